#include "preload/injector/thunk_removal.h"

#include "preload/injector/agent.h"

#include <sys/param.h>

enum { SEARCH_BYTES = 8 << 20 };

static void overwrite_all(const struct core *core, struct tracee *thread)
{
    size_t size;
    uint64_t sp = roundup(cpu_sp(&thread->registers), sizeof sp);
    AUTO_FREE uint64_t *words = stack_copy(core->process, sp, SEARCH_BYTES, &size);
    for (size_t i = 0; i < size / sizeof *words; i++) {
        uint64_t original = core_see_through_thunk(core, words[i]);
        if (original)
            process_write(core->process, sp + i * sizeof *words, &original, sizeof original);
    }
    uint64_t original = core_see_through_thunk(core, cpu_return_address(&thread->registers));
    if (original) {
        cpu_set_return_address(&thread->registers, original);
        tracee_set_registers(thread, &thread->registers);
    }
}

bool thunks_remove(struct stack *stack, const struct core *core, struct tracee *thread)
{
    if (!cpu_can_sign_addresses()) {
        if (stack->thunk_count || !stack->is_whole)
            overwrite_all(core, thread);
        stack->thunk_count = 0;
        return true;
    }
    for (size_t sent = 0; sent < stack->replaceable_count; sent += AGENT_OPEN_CALLS_MAX)
        stack->thunk_count -=
            agent_send_errand(core, thread, ERRAND_REMOVE_THUNKS, stack->replaceable + sent,
                              MIN(stack->replaceable_count - sent, AGENT_OPEN_CALLS_MAX));
    stack->replaceable_count = 0;
    /* One that runs may be in a prologue, whose stores clang's tables show only at its end. */
    return !stack->thunk_count && cpu_is_waiting(core->process, &thread->registers);
}

bool thunks_may_remain(const struct stack *stack, const struct core *core,
                       const struct tracee *thread)
{
    if (stack->thunk_count || stack->is_whole || !cpu_can_sign_addresses())
        return stack->thunk_count;
    size_t size;
    uint64_t sp = roundup(stack->last_sp, sizeof sp);
    AUTO_FREE uint64_t *words = stack_copy(core->process, sp, SEARCH_BYTES, &size);
    for (size_t i = 0; i < size / sizeof *words; i++)
        if (core_see_through_thunk(core, cpu_plain_address(words[i])))
            return true;
    return core_see_through_thunk(core, cpu_plain_address(cpu_return_address(&thread->registers)));
}
