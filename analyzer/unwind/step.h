/* step: from one frame of a sample to its caller.
 *
 * The first of these that leads into code is taken: the rule of a table, a rule inferred from the
 * instructions, the frame pointer, and a search of the stack for the return address. All but the
 * first must lead to an instruction that follows a call which can have made this frame. So must a
 * return address from beyond the sample's copy of the stack, since the thread has run on. */
#pragma once
#include "analyzer/unwind/address_space.h"
#include "analyzer/unwind/places.h"

enum { STACK_WINDOW_BYTES = 8192 };

/* A sample's stack: its copy, and beyond that the process's memory. */
struct stack_reader {
    struct address_space *space;
    const struct stack_sample *sample;
    pid_t tid;
    unsigned steps_left; /* for searches */
    uint64_t window_start;
    size_t window_size;
    uint8_t window[STACK_WINDOW_BYTES];
};

struct frame {
    uint64_t values[FRAME_REGISTERS];
    unsigned known;      /* a bit for each value */
    bool is_interrupted; /* its IP is no return address */
    bool has_rough_sp;   /* the stack pointer is only a lower bound */
    bool is_late;        /* its IP was read after the thread had run on */

    /* Where its IP is. */
    struct code_file *file; /* NULL for generated code, and where no code is */
    struct place *place;    /* NULL there too, and in a thunk */
    uint64_t file_vaddr;
    bool is_mapped;
    bool is_entry_stub; /* the rest describes the function that the stub leads to */
    uint64_t thunk_return_address, thunk_offset;
};

/* Prepares the reader, and gives the innermost frame. */
void step_begin(struct stack_reader *reader, struct address_space *space,
                const struct stack_sample *sample, struct frame *frame);

enum step_result { STEP_DONE, STEP_AT_START, STEP_LOST };

enum step_result step_to_caller(struct stack_reader *reader, const struct frame *frame,
                                struct frame *caller);

/* A frame of which only the return address is known. False if that is in no code. */
bool step_to_address(struct stack_reader *reader, uint64_t return_address, struct frame *frame);
