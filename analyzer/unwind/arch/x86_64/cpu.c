#include "analyzer/unwind/cpu.h"

#include "analyzer/unwind/unwind.h"

#include <asm/perf_regs.h>
#include <stddef.h>
#include <sys/user.h>
#include <ucontext.h>

const uint64_t unwind_perf_register_mask = 1 << PERF_REG_X86_BX | 1 << PERF_REG_X86_BP |
                                           1 << PERF_REG_X86_SP | 1 << PERF_REG_X86_IP |
                                           1 << PERF_REG_X86_R12;

void stack_sample_from_perf(struct stack_sample *sample, const uint64_t *values)
{
    stack_sample_from_blocked(sample, values[2], values[3]);
    sample->registers[FRAME_BASE] = values[0];
    sample->registers[FRAME_POINTER] = values[1];
    sample->registers[FRAME_LINK] = values[4]; /* only hwprof's probe for Go returns by r12 */
    sample->known_registers = (1U << FRAME_REGISTERS) - 1;
}

void stack_sample_from_ptrace(struct stack_sample *sample, const struct user_regs_struct *registers)
{
    const uint64_t values[] = {registers->rbx, registers->rbp, registers->rsp, registers->rip,
                               registers->r12};
    stack_sample_from_perf(sample, values);
}

const struct unwind_rule cpu_entry_rule = {
    .registers = {[FRAME_SP] = RULE_SUM(FRAME_SP, 8),
                  [FRAME_IP] = RULE_LOAD(FRAME_SP, 0),
                  [FRAME_POINTER] = RULE_SUM(FRAME_POINTER, 0),
                  [FRAME_BASE] = RULE_SUM(FRAME_BASE, 0)},
};

/* Once the handler has returned, the stack pointer is at a ucontext_t. */
#define SAVED(name) RULE_LOAD(FRAME_SP, offsetof(ucontext_t, uc_mcontext.gregs[name]))

const struct unwind_rule cpu_signal_rule = {
    .registers = {[FRAME_SP] = SAVED(REG_RSP),
                  [FRAME_IP] = SAVED(REG_RIP),
                  [FRAME_POINTER] = SAVED(REG_RBP),
                  [FRAME_BASE] = SAVED(REG_RBX)},
    .is_signal_frame = true,
};

/* The prologue may have made room for rbp and not yet stored it. Go's own frames never need it. */
struct unwind_rule cpu_go_rule(int32_t frame_size)
{
    struct unwind_rule rule = {.registers = {[FRAME_SP] = RULE_SUM(FRAME_SP, frame_size + 8),
                                             [FRAME_IP] = RULE_LOAD(FRAME_SP, frame_size),
                                             [FRAME_POINTER] = RULE_SUM(FRAME_POINTER, 0)}};
    if (frame_size)
        rule.registers[FRAME_POINTER] = (struct register_rule)RULE_LOAD(FRAME_SP, frame_size - 8);
    return rule;
}

unsigned cpu_thunk_pushed_bytes(uint64_t offset)
{
    enum { AFTER_PUSH = 10 };
    return offset >= AFTER_PUSH ? 8 : 0;
}

unsigned cpu_trampoline_pushed_bytes(enum patch_state state)
{
    return state == PATCH_STATE_PUSHED ? 8 : 0;
}
