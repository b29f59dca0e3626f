/* This kernel sets a thread up for the restart of its system call before it stops it, and forgets
 * that it was in one. The result has overwritten the first argument. */
#include "analyzer/sample/arch/registers.h"

#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>

enum { NUMBER = 8 };

const unsigned char registers_call_instruction[] = {0x01, 0x00, 0x00, 0xd4}; /* svc #0 */
const size_t registers_call_instruction_bytes = sizeof registers_call_instruction;

uint64_t registers_sp(const struct user_regs_struct *registers)
{
    return registers->sp;
}

uint64_t registers_pc(const struct user_regs_struct *registers)
{
    return registers->pc;
}

uint64_t registers_frame_pointer(const struct user_regs_struct *registers)
{
    return registers->regs[29];
}

static bool is_call_at(pid_t tid, uint64_t address)
{
    unsigned char code[sizeof registers_call_instruction];
    return task_read_memory(tid, address, code, sizeof code) == sizeof code &&
           !memcmp(code, registers_call_instruction, sizeof code);
}

/* The kernel still has the first argument of the thread's last system call, and tells it for a stop
 * whose signal information is that of seccomp. Setting the call's number again would make /proc
 * show it too, but newer kernels then overwrite it with the result. */
static bool read_first_argument(pid_t tid, struct system_call *call)
{
    siginfo_t real;
    if (ptrace(PTRACE_GETSIGINFO, tid, 0, &real))
        return false;
    siginfo_t disguise = real;
    disguise.si_code = SIGTRAP | PTRACE_EVENT_SECCOMP << 8;
    struct __ptrace_syscall_info info = {0};
    if (!ptrace(PTRACE_SETSIGINFO, tid, 0, &disguise)) {
        ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof info, &info);
        ptrace(PTRACE_SETSIGINFO, tid, 0, &real);
    }
    call->arguments[0] = info.seccomp.args[0];
    return info.op == PTRACE_SYSCALL_INFO_SECCOMP;
}

/* Whether the last system call may have been rt_sigreturn, from a handler that interrupted the call
 * before this instruction. The handler's frame then lies below, with these very registers. Go's
 * handlers have a stack of their own, and are known by its signal for preemption; its programs
 * expect what a signal does to a call. */
static bool may_follow_handler(pid_t tid, const struct user_regs_struct *registers)
{
    enum { LARGEST_FRAME = 16384, PAGE = 4096 };
    struct task_status status;
    if (!task_read_status(tid, &status) || task_may_be_go(&status))
        return true;
    char below[LARGEST_FRAME];
    for (size_t size = sizeof below; size >= PAGE; size -= PAGE)
        if (task_read_memory(tid, registers->sp - size, below, size) == size)
            return memmem(below, size, registers, offsetof(struct user_regs_struct, pstate));
    return false;
}

bool registers_read_call(struct task_id id, const struct user_regs_struct *registers,
                         struct system_call *call)
{
    *call = (struct system_call){.number = (int32_t)registers->regs[NUMBER],
                                 .result = registers_result(registers),
                                 .will_restart = is_call_at(id.tid, registers->pc)};
    memcpy(call->arguments, registers->regs, sizeof call->arguments);
    if (call->will_restart)
        call->result = -ERESTARTSYS;
    return call->will_restart ||
           (call->number >= 0 &&
            is_call_at(id.tid, registers->pc - sizeof registers_call_instruction) &&
            !may_follow_handler(id.tid, registers) && read_first_argument(id.tid, call));
}

int64_t registers_result(const struct user_regs_struct *registers)
{
    return (int64_t)registers->regs[0];
}

void registers_set_result(struct user_regs_struct *registers, int64_t result)
{
    registers->regs[0] = (uint64_t)result;
}

void registers_restart(struct user_regs_struct *registers, const struct system_call *call)
{
    registers_make_call(registers, call, 0);
}

void registers_make_call(struct user_regs_struct *registers, const struct system_call *call,
                         uint64_t pc)
{
    registers->pc = pc ?: registers->pc - sizeof registers_call_instruction;
    registers->regs[NUMBER] = (uint64_t)call->number;
    memcpy(registers->regs, call->arguments, sizeof call->arguments);
}
