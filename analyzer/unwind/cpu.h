/* cpu: what unwinding must know of a CPU. arch/<cpu>/ implements this, and the stack_sample_from_*
 * of unwind.h. */
#pragma once
#include "common/control/unwind_rule.h"
#include "common/patch/arch.h"

#define RULE_SUM(base, distance)                                                                   \
    {                                                                                              \
        .offset = (distance), .kind = REGISTER_SUM, .from = (base)                                 \
    }
#define RULE_LOAD(base, distance)                                                                  \
    {                                                                                              \
        .offset = (distance), .kind = REGISTER_LOAD, .from = (base)                                \
    }

/* At a function's first instruction, and where a signal handler returns to. */
extern const struct unwind_rule cpu_entry_rule, cpu_signal_rule;

/* For a Go function whose stack pointer is that far below its value at the entry. */
struct unwind_rule cpu_go_rule(int32_t frame_size);

/* How much is still pushed at an offset within a thunk, and in a trampoline. */
unsigned cpu_thunk_pushed_bytes(uint64_t offset);
unsigned cpu_trampoline_pushed_bytes(enum patch_state state);

/* Works out the rule of code with no unwind table, from the instructions between `file_vaddr` and
 * a return. It may be wrong, so the caller checks where it leads. */
bool cpu_rule_from_code(const struct code_segment *code, uint64_t file_vaddr, bool is_after_call,
                        struct unwind_rule *rule);

/* How far above the stack pointer a function has its return address at least, during its calls. */
struct frame_depth {
    uint32_t bytes;
    bool is_exact; /* the function does not align its stack or allocate on it, as far as is seen */
};

struct frame_depth cpu_frame_depth(const struct code_segment *code, struct code_span function);
