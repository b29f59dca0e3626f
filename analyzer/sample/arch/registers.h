/* registers: the system call of a thread that the tracer has stopped. arch/<cpu>/ implements it. */
#pragma once
#include "analyzer/sample/task_files.h"

#include <sys/user.h>

struct system_call {
    int32_t number;
    uint64_t arguments[6];
    int64_t result;
    bool will_restart; /* the kernel makes the call again by itself */
};

/* Whether a result overwrites the first argument, which then only an earlier wait can tell. */
extern const bool registers_lose_first_argument;

/* The instruction that makes a system call. */
extern const unsigned char registers_call_instruction[];
extern const size_t registers_call_instruction_bytes;

uint64_t registers_sp(const struct user_regs_struct *registers);

/* The call from which the thread is returning. Returns false if there is none, or if its arguments
 * are not known. `earlier` is the last wait that the thread was seen in. */
bool registers_read_call(pid_t tid, const struct user_regs_struct *registers,
                         const struct task_wait *earlier, struct system_call *call);

int64_t registers_result(const struct user_regs_struct *registers);
void registers_set_result(struct user_regs_struct *registers, int64_t result);

/* Has a call that failed with EINTR made again. */
void registers_restart(struct user_regs_struct *registers, const struct system_call *call);

/* Has the thread make `call`: by the instruction at `pc`, or if that is 0, by the one that it has
 * just executed. */
void registers_make_call(struct user_regs_struct *registers, const struct system_call *call,
                         uint64_t pc);
