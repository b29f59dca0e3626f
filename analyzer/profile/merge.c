/* merge: builds a profile from snapshots: its processes, then each thread in turn. */
#include "analyzer/profile/merge.h"

#include "analyzer/profile/by_value.h"
#include "analyzer/profile/goroutines.h"
#include "analyzer/profile/heap.h"
#include "analyzer/profile/sample_merge.h"
#include "common/control/window.h"
#include "common/util/util.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/param.h>

struct first_call {
    uint64_t ns;
    struct input *input;
    const struct snapshot_thread *thread;
};

static void add_process(struct profile *profile, struct snapshot *snapshot)
{
    const struct hwp_header *header = &snapshot->header;
    struct input *input = &profile->store->inputs[profile->process_count];
    *input = (struct input){
        .snapshot = snapshot,
        .process = arena_alloc(&profile->store->arena, 1, sizeof *input->process),
        .origin_ns = header->start_unix_ns - profile->start_unix_ns,
        .ns_per_tick = amount_scale_of(1000000000, header->ticks_per_second),
    };
    struct profile_process *process = input->process;
    *process = (struct profile_process){
        .index = profile->process_count,
        .path = snapshot->path,
        .program = snapshot->program,
        .command = snapshot->command,
        .host = snapshot->host,
        .selectors = snapshot->selectors,
        .pid = header->pid,
        .parent_pid = header->parent_pid,
        .folded = snapshot->sum.processes,
        .run_id = snapshot_run(snapshot),
        .state =
            snapshot->save_id && snapshot->state == PROCESS_LIVE ? PROCESS_SAVED : snapshot->state,
        .is_child = *snapshot->lineage && strchr(snapshot->lineage + 1, '/'),
        .attached = header->flags & HWP_HEADER_ATTACHED,
        .paused = header->control & HWP_CONTROL_PAUSED,
        .was_paused = header->control & HWP_CONTROL_PAUSED || header->paused_ticks,
        .generation = window_generation(header->control),
        .budget_ppm = header->budget_ppm,
        .start_ns = input_instant(input, snapshot->from_ticks),
        .end_ns = input_instant(input, snapshot->to_ticks),
        .active_ns = input_ns(input, snapshot->active_ticks),
    };
    profile->start_ns =
        process->index ? MIN(profile->start_ns, process->start_ns) : process->start_ns;
    /* The figures of a paused process end where the pause began. */
    uint64_t last_ticks =
        MIN(MAX(header->pause_start_ticks, snapshot->from_ticks), snapshot->to_ticks);
    profile->end_ns =
        MAX(profile->end_ns, process->paused ? input_instant(input, last_ticks) : process->end_ns);
    amount_add(&profile->ring_records, snapshot->ring_records);
    amount_add(&profile->ring_overwritten, snapshot->ring_overwritten);
    profile->ring_overflowed |= header->ring_overflowed && header->ring_bytes;
    ARRAY_PUSH(profile->processes, profile->process_count, process);
    catalog_events(profile, input);
    catalog_modules(profile, input);
}

static int by_first_call(const void *left, const void *right)
{
    const struct first_call *a = left, *b = right;
    if (a->ns != b->ns)
        return ORDER(a->ns, b->ns);
    return a->input != b->input ? ORDER(a->input, b->input) : ORDER(a->thread, b->thread);
}

static bool item_names(const char *item, const struct profile_thread *thread, size_t thread_count)
{
    if (strcmp(item, thread->name) == 0 || fnmatch(item, thread->name, 0) == 0)
        return true;
    if (item[strspn(item, "0123456789")])
        return false;
    uint64_t number = strtoull(item, NULL, 10);
    return number == (number < thread_count ? thread->index : thread->tid);
}

bool merge_thread_is_wanted(const char *items, const struct profile_thread *thread,
                            size_t thread_count)
{
    if (!items || item_names(items, thread, thread_count))
        return true;
    AUTO_FREE char *copy = memory_strdup(items);
    for (char *rest = copy, *item; (item = strsep(&rest, ","));) {
        item += strspn(item, " ");
        for (size_t length = strlen(item); length && item[length - 1] == ' ';)
            item[--length] = '\0';
        if (*item && item_names(item, thread, thread_count))
            return true;
    }
    return false;
}

static void add_thread(struct profile *profile, const struct first_call *first, size_t thread_count)
{
    struct profile_store *store = profile->store;
    bool is_goroutines = goroutines_is_sum(first->input->goroutines, first->thread);
    struct profile_thread *thread = arena_alloc(&store->arena, 1, sizeof *thread);
    *thread = (struct profile_thread){
        .index = profile->thread_count,
        .process = first->input->process,
        .tid = first->thread->tid,
        .lives = is_goroutines ? 1 : first->thread->lives,
        .name = first->thread->name,
        .ended = first->thread->ended,
    };
    ARRAY_PUSH(profile->threads, profile->thread_count, thread);
    if (!merge_thread_is_wanted(store->threads, thread, thread_count))
        return;
    store->thread_matched = true;
    AUTO_FREE struct profile_node **nodes =
        memory_calloc(first->thread->node_count, sizeof(void *));
    struct snapshot_thread shown = by_value_filter(store, first->input, first->thread);
    struct thread_merge merge = {profile, first->input, &shown, thread, nodes};
    costs_merge(&merge);
    single_calls_merge(&merge);
    if (is_goroutines)
        goroutines_place(&merge);
    for (size_t i = 0; !is_goroutines && i < first->thread->node_count; i++)
        if (nodes[i])
            ARRAY_PUSH(first->input->nodes, first->input->node_count,
                       (struct placed_node){first->thread->nodes[i].ref, thread, nodes[i]});
}

static void add_threads(struct profile *profile)
{
    AUTO_FREE struct first_call *order = NULL;
    size_t count = 0;
    for (size_t p = 0; p < profile->process_count; p++) {
        struct input *input = &profile->store->inputs[p];
        const struct goroutines *split = input->goroutines = goroutines_split(input->snapshot);
        const struct snapshot_thread *threads = split ? split->threads : input->snapshot->threads;
        for (size_t t = 0; t < (split ? split->thread_count : input->snapshot->thread_count); t++) {
            const struct snapshot_thread *thread = &threads[t];
            ARRAY_PUSH(
                order, count,
                (struct first_call){input_instant(input, thread->first_ticks), input, thread});
        }
    }
    ARRAY_SORT(order, count, by_first_call);
    for (size_t i = 0; i < count; i++)
        add_thread(profile, &order[i], count);
}

static void add_unattributed_calls(struct profile *profile, struct input *input)
{
    struct profile_store *store = profile->store;
    for (size_t i = 0; i < input->snapshot->function_count; i++) {
        const struct snapshot_function *function = input->snapshot->functions[i];
        if (!function->unattributed_calls)
            continue;
        struct profile_row row = {
            .calls = function->unattributed_calls,
            .metrics = arena_alloc(&store->arena, profile->event_count, sizeof *row.metrics),
        };
        ARRAY_PUSH(store->parts, store->part_count,
                   (struct row_part){catalog_function(profile, input, function), {NULL, row}});
    }
}

static void add_snapshots(struct profile *profile, struct snapshot **snapshots, size_t count)
{
    struct profile_store *store = profile->store;
    for (size_t i = 0; i < count; i++)
        if (snapshots[i]->is_for_notes)
            ARRAY_PUSH(store->for_notes, store->for_notes_count, snapshots[i]);
        else if (snapshots[i]->sampled)
            ARRAY_PUSH(store->sampled.items, store->sampled.count, snapshots[i]);
        else
            add_process(profile, snapshots[i]);
    if (!profile->process_count)
        for (size_t i = 0; i < store->sampled.count; i++)
            add_process(profile, snapshot_hold(store->sampled.items[i]));
}

static struct profile *build(uint64_t origin_unix_ns, struct snapshot **snapshots, size_t count,
                             const char *threads, const struct split *split)
{
    struct profile *profile = memory_calloc(1, sizeof *profile);
    struct profile_store *store = profile->store = memory_calloc(1, sizeof *store);
    store->inputs = arena_alloc(&store->arena, count, sizeof *store->inputs);
    store->threads = threads ? arena_strdup(&store->arena, threads) : NULL;
    store->split = split;
    profile->start_unix_ns = origin_unix_ns;
    for (size_t i = 0; i < count; i++)
        if (!snapshots[i]->is_for_notes)
            profile->start_unix_ns =
                MIN(snapshots[i]->header.start_unix_ns, profile->start_unix_ns);
    if (profile->start_unix_ns == UINT64_MAX)
        profile->start_unix_ns = 0;
    profile->events[profile->event_count++] = (struct profile_event){
        .name = "time-ns", .reason = "", .remedy = "", .method = "", .unit = PROFILE_UNIT_NS};
    add_snapshots(profile, snapshots, count);
    add_threads(profile);
    for (struct input *input = store->inputs; input < store->inputs + profile->process_count;
         input++) {
        if (!threads && !split)
            add_unattributed_calls(profile, input);
        ARRAY_SORT(input->nodes, input->node_count, snapshot_by_ref);
    }
    rows_finish(profile);
    tree_finish(profile);
    single_calls_finish(profile);
    notes_merge(profile);
    catalog_finish(profile);
    measured_time_finish(profile);
    profile->events[PROFILE_TIME].available = true; /* also with no process */
    sample_merge(profile);
    arena_free(&store->scratch);
    return profile;
}

struct profile *merge_from(uint64_t origin_unix_ns, struct snapshot **snapshots, size_t count,
                           const char *threads)
{
    return build(origin_unix_ns, snapshots, count, threads, NULL);
}

struct profile *merge_split(const struct profile *whole, const struct split *split)
{
    AUTO_FREE struct snapshot **snapshots = memory_calloc(whole->process_count, sizeof(void *));
    for (size_t i = 0; i < whole->process_count; i++)
        snapshots[i] = snapshot_hold(whole->store->inputs[i].snapshot);
    return build(whole->start_unix_ns, snapshots, whole->process_count, whole->store->threads,
                 split);
}

struct profile *merge_snapshots(struct snapshot **snapshots, size_t count, const char *threads)
{
    return merge_from(UINT64_MAX, snapshots, count, threads);
}

void merge_more(struct profile **profile, const struct snapshots *more)
{
    struct profile *old = *profile;
    const struct profile_store *store = old->store;
    AUTO_FREE struct snapshot **all = NULL;
    size_t count = 0;
    for (size_t i = 0; i < old->process_count; i++)
        if (!store->inputs[i].snapshot->sampled)
            ARRAY_PUSH(all, count, snapshot_hold(store->inputs[i].snapshot));
    const struct snapshots lists[] = {
        {store->for_notes, store->for_notes_count}, store->sampled, *more};
    for (size_t l = 0; l < COUNT_OF(lists); l++)
        for (size_t i = 0; i < lists[l].count; i++)
            ARRAY_PUSH(all, count, snapshot_hold(lists[l].items[i]));
    struct profile *merged = *profile = merge_snapshots(all, count, store->threads);
    merged->store->load_time = store->load_time;
    if (old->unread) {
        notes_warn(merged, old->unread);
        merged->unread = merged->warnings[merged->warning_count - 1];
    }
    profile_free(old);
}

struct profile *profile_of_samples(struct snapshot *samples, const char *threads)
{
    return merge_snapshots(&samples, 1, threads);
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    for (size_t i = 0; i < profile->process_count; i++) {
        snapshot_release(profile->store->inputs[i].snapshot);
        free(profile->store->inputs[i].nodes);
        goroutines_free(profile->store->inputs[i].goroutines);
    }
    for (size_t i = 0; i < profile->store->for_notes_count; i++)
        snapshot_release(profile->store->for_notes[i]);
    free(profile->store->for_notes);
    heap_free(profile->store->heap);
    sample_merge_free(profile->samples);
    snapshots_free(&profile->store->sampled);
    free(profile->processes);
    free(profile->threads);
    free(profile->modules);
    free(profile->functions);
    free(profile->nodes);
    free(profile->stacks);
    free(profile->open_calls);
    free(profile->skipped);
    free(profile->uncalled);
    free(profile->answers);
    free(profile->warnings);
    arena_free(&profile->store->arena);
    free(profile->store);
    free(profile);
}
