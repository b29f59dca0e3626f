#include "preload/collect/stacks.h"

#include "preload/os/list.h"
#include "preload/probe/thread.h"
#include "preload/probe/thunks.h"
#include "preload/recording/notes.h"
#include "preload/recording/recording.h"
#include "preload/unwind/rule_cache.h"

#include <string.h>

enum { STACKS_PER_THREAD_MAX = 1 << 16 };

/* A thunk changes no register but the stack pointer. */
static bool leave_thunk(uint64_t *ip, uint64_t *sp)
{
    if (!thunks_contain(*ip))
        return false;
    *sp = arch_caller_sp_in_thunk(*ip, *sp);
    *ip = thunks_return_address(*ip);
    return true;
}

static struct walker walker = {.leave_thunk = leave_thunk};

size_t stacks_walk(const struct walk_origin *origin, uint64_t addresses[HWP_STACK_DEPTH],
                   bool *is_cut)
{
    return walk_stack(&walker, origin, addresses, is_cut);
}

uint64_t stacks_hash(const uint64_t *addresses, size_t depth, bool is_cut)
{
    uint64_t hash = 2 * depth + is_cut;
    for (size_t i = 0; i < depth; i++)
        hash = ((hash << 23 | hash >> 41) ^ addresses[i]) * 0x9e3779b97f4a7c15ULL;
    return hash;
}

static struct hwp_stack *find_stack(struct thread *thread, const struct call *call,
                                    const uint64_t *addresses, size_t depth, bool is_cut)
{
    struct table_key key = {call->node, NULL, stacks_hash(addresses, depth, is_cut)};
    struct hwp_stack *stack = table_find(&thread->stacks, key)->value;
    if (stack)
        return stack;
    if (thread->stacks.count == STACKS_PER_THREAD_MAX) {
        static bool has_warned;
        notes_warn(thread->recording, &has_warned,
                   "a thread has 65,536 different native stacks; its new ones are not kept");
        return NULL;
    }
    stack = recording_alloc(thread->recording,
                            sizeof *stack + (thread->events->count + depth) * sizeof *stack->words);
    if (!stack)
        return NULL;
    *stack = (struct hwp_stack){.node = call->node_ref,
                                .depth = (uint32_t)depth,
                                .flags = is_cut ? HWP_STACK_CUT_SHORT : 0,
                                .weight = thread->recording->settings.stacks_one_in,
                                .first_ticks = thread->meter.stored->raw[0]};
    memcpy(stack->words + thread->events->count, addresses, depth * sizeof *addresses);
    LIST_PUSH(&thread->meter.stored->stacks, stack, recording_ref(thread->recording, stack));
    table_add(&thread->stacks, &(struct table_entry){key, .value = stack});
    return stack;
}

static void take(struct thread *thread, struct call *call, const struct walk_origin *origin)
{
    /* The host's stack may have no room for the addresses, so they go on the side stack. */
    uint64_t *addresses = (uint64_t *)thread->side_stack_end - HWP_STACK_DEPTH;
    bool is_cut;
    size_t depth = stacks_walk(origin, addresses, &is_cut);
    struct hwp_stack *stack = depth ? find_stack(thread, call, addresses, depth, is_cut) : NULL;
    if (!stack)
        return;
    FOR_EACH_BIT (e, thread->events->available)
        stack->words[e] += call->value[e];
    stack->calls++;
    call->stack = recording_ref(thread->recording, stack);
}

static void take_and_count_down(struct thread *thread, struct call *call,
                                const struct walk_origin *origin)
{
    /* The interval is random, since a fixed one could coincide with a pattern in the host's calls.
     */
    thread->stack_countdown =
        (uint32_t)(thread_random(thread) % (2ULL * thread->recording->settings.stacks_one_in - 1));
    take(thread, call, origin);
}

bool stacks_start(struct probe *probe, struct code_range own_code)
{
    walker.hidden_start = own_code.start;
    walker.hidden_size = own_code.size;
    probe->take_stack = take_and_count_down;
    return rule_cache_start();
}
