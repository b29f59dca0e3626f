#include "analyzer/unwind/cpu.h"

#include "analyzer/unwind/unwind.h"

#include <asm/perf_regs.h>
#include <signal.h>
#include <stddef.h>
#include <sys/user.h>
#include <ucontext.h>

const uint64_t unwind_perf_register_mask = 1ULL << PERF_REG_ARM64_X19 | 1ULL << PERF_REG_ARM64_X29 |
                                           1ULL << PERF_REG_ARM64_LR | 1ULL << PERF_REG_ARM64_SP |
                                           1ULL << PERF_REG_ARM64_PC;

void stack_sample_from_perf(struct stack_sample *sample, const uint64_t *values)
{
    stack_sample_from_blocked(sample, values[3], values[4]);
    sample->registers[FRAME_BASE] = values[0];
    sample->registers[FRAME_POINTER] = values[1];
    sample->registers[FRAME_LINK] = values[2];
    sample->known_registers = (1U << FRAME_REGISTERS) - 1;
}

void stack_sample_from_ptrace(struct stack_sample *sample, const struct user_regs_struct *registers)
{
    const uint64_t values[] = {registers->regs[19], registers->regs[29], registers->regs[30],
                               registers->sp, registers->pc};
    stack_sample_from_perf(sample, values);
}

const struct unwind_rule cpu_entry_rule = {
    .registers = {[FRAME_SP] = RULE_SUM(FRAME_SP, 0),
                  [FRAME_IP] = RULE_SUM(FRAME_LINK, 0),
                  [FRAME_POINTER] = RULE_SUM(FRAME_POINTER, 0),
                  [FRAME_BASE] = RULE_SUM(FRAME_BASE, 0)},
};

/* The stack pointer is at a siginfo_t, which a ucontext_t follows. */
#define SAVED(field)                                                                               \
    RULE_LOAD(FRAME_SP, sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.field))

const struct unwind_rule cpu_signal_rule = {
    .registers = {SAVED(sp), SAVED(pc), SAVED(regs[29]), SAVED(regs[19]), SAVED(regs[30])},
    .is_signal_frame = true,
};

/* A frame has the return address at its bottom, and the frame pointer just below that. */
struct unwind_rule cpu_go_rule(int32_t frame_size)
{
    if (!frame_size)
        return cpu_entry_rule;
    return (struct unwind_rule){.registers = {[FRAME_SP] = RULE_SUM(FRAME_SP, frame_size),
                                              [FRAME_IP] = RULE_LOAD(FRAME_SP, 0),
                                              [FRAME_POINTER] = RULE_LOAD(FRAME_SP, -8)}};
}

unsigned cpu_thunk_pushed_bytes(uint64_t offset)
{
    return offset ? 0 : 16;
}

unsigned cpu_trampoline_pushed_bytes(enum patch_state state)
{
    return state == PATCH_STATE_STUB || state == PATCH_STATE_PUSHED ? 16 : 0;
}

/* A function that makes calls has a frame record. Before its first call or store of x30, and in a
 * function that has none, the return address is in x30. */
bool cpu_rule_from_code(const struct code_segment *code, uint64_t file_vaddr, bool is_after_call,
                        struct unwind_rule *rule)
{
    enum { INSTRUCTIONS_MAX = 256 };
    struct instruction instruction;
    struct effects effects;
    for (int i = 0; !is_after_call && i < INSTRUCTIONS_MAX; i++) {
        if (!arch_decode_effects(code, file_vaddr, &instruction, &effects) ||
            instruction.flow == FLOW_CALL || effects.writes_link)
            return false;
        bool jumps = instruction.flow == FLOW_JUMP && instruction.direct;
        if (effects.saves_link || (!instruction_continues(&instruction) && !jumps)) {
            *rule = cpu_entry_rule;
            return true;
        }
        file_vaddr = jumps ? instruction.target : instruction_end(&instruction);
    }
    return false;
}

/* The frame record is usually at the bottom of the frame. */
struct frame_depth cpu_frame_depth(const struct code_segment *code, struct code_span function)
{
    (void)code, (void)function;
    return (struct frame_depth){.bytes = 8};
}
