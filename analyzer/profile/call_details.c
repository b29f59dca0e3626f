#include "analyzer/profile/call_details.h"

#include "common/util/util.h"

struct listing {
    struct profile *profile;
    const struct input *input;
    const struct snapshot_call *call;
    const struct snapshot_callee **by_time;
    struct profile_callee *callees;
    size_t count;
};

static int by_falling_time(const void *left, const void *right)
{
    const struct snapshot_callee *a = *(void *const *)left, *b = *(void *const *)right;
    return ORDER(b->values[0], a->values[0]) ?: ORDER(a, b);
}

static void list_callees_of(struct listing *listing, uint32_t parent, uint32_t depth)
{
    for (size_t i = 0; i < listing->call->callee_count; i++) {
        const struct snapshot_callee *from = listing->by_time[i];
        if (from->parent != parent)
            continue;
        struct profile_callee *callee = &listing->callees[listing->count++];
        *callee = (struct profile_callee){
            .name = *from->function->name ? from->function->name : from->function->symbol,
            .function = listing->input->functions[from->function->index],
            .depth = depth,
            .calls = from->calls,
            .values = arena_alloc(&listing->profile->store->arena, listing->profile->event_count,
                                  sizeof *callee->values),
        };
        callee->counted = input_values(listing->input, from->values, from->missing, callee->values);
        list_callees_of(listing, (uint32_t)(from - listing->call->callees), depth + 1);
    }
}

const struct profile_call_details *call_details_of(struct profile *profile,
                                                   const struct input *input,
                                                   const struct snapshot_call *call)
{
    struct arena *arena = &profile->store->arena;
    struct profile_argument *arguments =
        arena_alloc(arena, call->argument_count, sizeof *arguments);
    for (size_t i = 0; i < call->argument_count; i++)
        arguments[i] = (struct profile_argument){call->arguments[i].spec, call->arguments[i].value};

    AUTO_FREE const struct snapshot_callee **by_time =
        memory_calloc(call->callee_count, sizeof(void *));
    for (size_t i = 0; i < call->callee_count; i++)
        by_time[i] = &call->callees[i];
    ARRAY_SORT(by_time, call->callee_count, by_falling_time);
    struct listing listing = {profile, input, call, by_time,
                              .callees =
                                  arena_alloc(arena, call->callee_count, sizeof *listing.callees)};
    list_callees_of(&listing, SNAPSHOT_NONE, 0);

    struct profile_call_details *details = arena_alloc(arena, 1, sizeof *details);
    *details = (struct profile_call_details){
        .pid = call->pid,
        .tid = call->tid,
        .arguments = arguments,
        .argument_count = call->argument_count,
        .callees = listing.callees,
        .callee_count = listing.count,
        .lacks_calls =
            !(call->flags & HWP_CALL_DETAILED) || call->details_flags & HWP_DETAILS_LACK_CALLS,
        .lacks_paths = call->details_flags & HWP_DETAILS_LACK_PATHS,
    };
    return details;
}
