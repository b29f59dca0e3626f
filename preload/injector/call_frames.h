/* call_frames: the unwind tables of a process's modules, read from their files by libdw.
 *
 * libunwind needs an .eh_frame_hdr, which a static program lacks. */
#pragma once
#include "preload/injector/arch/cpu.h"
#include "preload/injector/core.h"

struct call_frames;

/* Opens every module, so that no thread waits for that later. NULL when out of memory. */
struct call_frames *call_frames_open(const struct core *core);
void call_frames_close(struct call_frames *frames);

/* The name of the Go function at this address, or NULL. */
const char *call_frames_go_function(const struct call_frames *frames, uint64_t address);
bool call_frames_have_go(const struct call_frames *frames);

enum step_result { STEP_DONE, STEP_OUTERMOST, STEP_SIGNAL_FRAME, STEP_UNKNOWN };

struct step {
    bool (*read)(void *context, uint64_t address, uint64_t *word);
    void *context;
    uint64_t cfa;
    uint64_t slot;                  /* where the return address lay, or 0 for a register */
    enum signing signing;           /* of the return address */
    bool saves_exception_registers; /* as only an unwinder's entry points do */
};

/* Turns the registers of a frame into its caller's, whose `pc` is then the return address as it was
 * stored. `address` lies in the instruction that the frame is running. */
enum step_result call_frames_step(struct call_frames *frames, uint64_t address,
                                  struct frame_registers *registers, struct step *step);
