/* stack: what a stopped thread has on its stack that matters to a change of its code. */
#pragma once
#include "preload/injector/call_frames.h"
#include "preload/injector/tracee.h"

struct stack_reader {
    const struct core *core;
    struct call_frames *frames;
    const struct agent_function *added; /* sorted by address */
    size_t added_count;
};

/* Where a signal handler will return to. */
struct signal_return {
    uint64_t pc;
    uint64_t place; /* of that value */
    bool is_sure;   /* the frame was reached by unwinding; one that was searched for may be stale */
};

struct stack {
    struct agent_open_call *calls; /* of the added functions, the innermost first */
    size_t call_count;
    size_t thunk_count;                  /* of the calls that return through a thunk */
    struct agent_open_call *replaceable; /* all of those whose place is known */
    size_t replaceable_count;
    struct signal_return *signals;
    size_t signal_count;
    bool has_core_frames; /* other than thunks */
    bool is_unwinding;    /* it throws or takes a backtrace, and so reads return addresses */
    bool is_go_resuming;  /* Go has put away the address at which some code will go on */
    bool is_read;
    bool is_whole;    /* it was unwound to its end, or to Go's frames */
    uint64_t last_sp; /* where the unwinding ended */
};

/* Takes a stack that is zeroed, or was read before. */
void stack_read(struct stack *stack, const struct stack_reader *reader,
                const struct tracee *thread);
void stack_free(struct stack *stack);

/* The words from `sp` up, at most `limit` bytes. The caller frees them. */
uint64_t *stack_copy(const struct process *process, uint64_t sp, size_t limit, size_t *size);
