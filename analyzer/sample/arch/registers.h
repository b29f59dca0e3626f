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

/* The kernel's own results, which it turns into a restart or into EINTR on the way out. */
enum { ERESTARTSYS = 512, ERESTARTNOHAND = 514, ERESTART_RESTARTBLOCK = 516 };

static inline bool registers_is_restart(int64_t result)
{
    return result <= -ERESTARTSYS && result >= -ERESTART_RESTARTBLOCK;
}

/* The instruction that makes a system call. */
extern const unsigned char registers_call_instruction[];
extern const size_t registers_call_instruction_bytes;

uint64_t registers_sp(const struct user_regs_struct *registers);
uint64_t registers_pc(const struct user_regs_struct *registers);
uint64_t registers_frame_pointer(const struct user_regs_struct *registers);

/* The call from which the thread is returning. Returns false if there is none. */
bool registers_read_call(struct task_id id, const struct user_regs_struct *registers,
                         struct system_call *call);

int64_t registers_result(const struct user_regs_struct *registers);
void registers_set_result(struct user_regs_struct *registers, int64_t result);

/* Has a call that failed with EINTR made again. */
void registers_restart(struct user_regs_struct *registers, const struct system_call *call);

/* Has the thread make `call`: by the instruction at `pc`, or if that is 0, by the one that it has
 * just executed. */
void registers_make_call(struct user_regs_struct *registers, const struct system_call *call,
                         uint64_t pc);
