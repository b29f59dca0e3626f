/* This kernel sets a thread up for the restart of its system call before it stops it, and keeps
 * neither the call's number nor its first argument where a tracer could read them. */
#include "analyzer/sample/arch/registers.h"

#include <string.h>

enum { NUMBER = 8 };

const bool registers_lose_first_argument = true;
const unsigned char registers_call_instruction[] = {0x01, 0x00, 0x00, 0xd4}; /* svc #0 */
const size_t registers_call_instruction_bytes = sizeof registers_call_instruction;

uint64_t registers_sp(const struct user_regs_struct *registers)
{
    return registers->sp;
}

static bool is_call_at(pid_t tid, uint64_t address)
{
    unsigned char code[sizeof registers_call_instruction];
    return task_read_memory(tid, address, code, sizeof code) == sizeof code &&
           !memcmp(code, registers_call_instruction, sizeof code);
}

/* Only a wait from the same frame, for the same buffer, is taken to have the same first argument.
 * A transfer of data is not: its descriptor may differ. */
bool registers_read_call(pid_t tid, const struct user_regs_struct *registers,
                         const struct task_wait *earlier, struct system_call *call)
{
    *call = (struct system_call){.number = (int32_t)registers->regs[NUMBER],
                                 .result = registers_result(registers),
                                 .will_restart = is_call_at(tid, registers->pc)};
    memcpy(call->arguments, registers->regs, sizeof call->arguments);
    if (call->will_restart)
        return true;
    call->arguments[0] = earlier->arguments[0];
    return call->result <= 0 && earlier->system_call == call->number &&
           earlier->pc == registers->pc && earlier->sp == registers->sp &&
           earlier->arguments[1] == call->arguments[1] &&
           earlier->arguments[2] == call->arguments[2];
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
    memcpy(registers->regs, call->arguments, sizeof(uint64_t[3]));
}
