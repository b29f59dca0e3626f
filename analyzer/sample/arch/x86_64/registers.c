#include "analyzer/sample/arch/registers.h"

/* The kernel's own results, which it turns into a restart or into EINTR on the way out. */
enum { ERESTARTSYS = 512, ERESTARTNOHAND = 514, ERESTART_RESTARTBLOCK = 516 };

const bool registers_lose_first_argument = false;
const unsigned char registers_call_instruction[] = {0x0f, 0x05};
const size_t registers_call_instruction_bytes = sizeof registers_call_instruction;

uint64_t registers_sp(const struct user_regs_struct *registers)
{
    return registers->rsp;
}

bool registers_read_call(pid_t tid, const struct user_regs_struct *registers,
                         const struct task_wait *earlier, struct system_call *call)
{
    (void)tid, (void)earlier;
    const struct user_regs_struct *r = registers;
    int64_t result = registers_result(r);
    *call = (struct system_call){(int32_t)r->orig_rax,
                                 {r->rdi, r->rsi, r->rdx, r->r10, r->r8, r->r9},
                                 result,
                                 result <= -ERESTARTSYS && result >= -ERESTART_RESTARTBLOCK};
    return (int64_t)r->orig_rax >= 0;
}

int64_t registers_result(const struct user_regs_struct *registers)
{
    return (int64_t)registers->rax;
}

void registers_set_result(struct user_regs_struct *registers, int64_t result)
{
    registers->rax = (uint64_t)result;
}

/* If a signal handler does run, the call still fails. */
void registers_restart(struct user_regs_struct *registers, const struct system_call *call)
{
    (void)call;
    registers_set_result(registers, -ERESTARTNOHAND);
}

void registers_make_call(struct user_regs_struct *registers, const struct system_call *call,
                         uint64_t pc)
{
    registers->rip = pc ?: registers->rip - sizeof registers_call_instruction;
    registers->rax = (uint64_t)call->number;
    registers->orig_rax = UINT64_MAX;
    registers->rdi = call->arguments[0];
    registers->rsi = call->arguments[1];
    registers->rdx = call->arguments[2];
}
