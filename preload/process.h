/* process: the recording's life in one process, from its first patch through forks to its end. */
#pragma once
#include "preload/base/memory.h"

#include <stdbool.h>
#include <stdint.h>

/* The kernel zeroes this in the child of any fork, so no call there takes a common path before
 * process_adopt has given the child a recording of its own. */
struct process_gate {
    /* What a thread's state is compared with: THREAD_TUNED, THREAD_OPEN and THREAD_PAUSED. */
    uintptr_t tuned, open, paused;
    uint32_t phase; /* process_phase */
    int pid;
} __attribute__((aligned(MEMORY_PAGE_MAX)));

enum process_phase {
    PROCESS_FORKED,
    PROCESS_ADOPTING,
    PROCESS_IDLE, /* nothing is patched yet */
    PROCESS_MEASURING,
    PROCESS_COUNTING, /* the clock may not be read: calls are only counted */
};

extern struct process_gate process_gate;

/* Differs between a process and the child of its fork, once that is adopted. */
extern uint32_t process_era;

/* These two run aside, and return false when there can be no recording. */
bool process_open_recording(void);
bool process_start_measuring(void);

/* The rest is safe in the probe. */

void process_start(void);

/* Gives the child of a fork its own recording, if it has none yet. Returns false when that cannot
 * be done now. */
bool process_adopt(void);

/* In the child, straight after a fork. */
void process_forked(void);

void process_stop_measuring(const char *why);

/* The process is about to exit or exec, or its exec has failed. */
void process_end(bool by_exec);
void process_goes_on(void);

static inline enum process_phase process_phase(void)
{
    return __atomic_load_n(&process_gate.phase, __ATOMIC_ACQUIRE);
}
