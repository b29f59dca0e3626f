#include "analyzer/sample/arch/registers.h"

#include <string.h>
#include <sys/syscall.h>

const unsigned char registers_call_instruction[] = {0x0f, 0x05};
const size_t registers_call_instruction_bytes = sizeof registers_call_instruction;

uint64_t registers_sp(const struct user_regs_struct *registers)
{
    return registers->rsp;
}

uint64_t registers_pc(const struct user_regs_struct *registers)
{
    return registers->rip;
}

uint64_t registers_frame_pointer(const struct user_regs_struct *registers)
{
    return registers->rbp;
}

static bool is_call_at(pid_t tid, uint64_t address)
{
    unsigned char code[sizeof registers_call_instruction];
    return task_read_memory(tid, address, code, sizeof code) == sizeof code &&
           !memcmp(code, registers_call_instruction, sizeof code);
}

/* orig_rax outlasts the call. The kernel may have set the thread up for a restart already, with the
 * call's number in the place of a result, or for a signal handler. */
bool registers_read_call(struct task_id id, const struct user_regs_struct *registers,
                         struct system_call *call)
{
    const struct user_regs_struct *r = registers;
    if ((int64_t)r->orig_rax < 0)
        return false;
    int64_t result = registers_result(r);
    bool is_rewound =
        (r->rax == r->orig_rax || r->rax == SYS_restart_syscall) && is_call_at(id.tid, r->rip);
    *call = (struct system_call){(int32_t)r->orig_rax,
                                 {r->rdi, r->rsi, r->rdx, r->r10, r->r8, r->r9},
                                 is_rewound ? -ERESTARTSYS : result,
                                 is_rewound || registers_is_restart(result)};
    return is_rewound || is_call_at(id.tid, r->rip - sizeof registers_call_instruction);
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
    registers->r10 = call->arguments[3];
    registers->r8 = call->arguments[4];
    registers->r9 = call->arguments[5];
}
