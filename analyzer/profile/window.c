/* window: what happened between two loads, and over which span of time. See profile.h.
 *
 * The span runs from one load to the other, whichever processes lived through it. A reset takes
 * away what a process did before it, so the span then starts at the reset. That is impossible when
 * another process ran on through the reset, as its figures cannot be split there: the span then
 * stays whole, and the figures of the process that was reset are lower bounds.
 *
 * Instants here count back from the later load. A running process gives them by its own clock,
 * which after weeks has drifted from the system's. */
#include "analyzer/profile/window.h"

#include "analyzer/profile/merge.h"
#include "analyzer/profile/succession.h"
#include "analyzer/recording/sum.h"
#include "common/util/util.h"

#include <sys/param.h>

enum {
    /* Resets that are closer together than this fraction of a window are taken for one command
     * given to several processes. */
    SIMULTANEOUS_PARTS = 50,
    /* The most that is expected between the start of a recording and its file's appearance. */
    APPEARANCE_NS = 1000000000,
};

/* One process of the later load. */
struct member {
    const struct profile_process *process;
    struct snapshot *metrics;
    uint64_t began_ago_ns, ended_ago_ns; /* what `metrics` cover */
    bool ran_throughout;                 /* it was running at both loads, with no reset between */
    bool was_reset;
    bool is_late; /* it began before the window, and the earlier load did not have its file */
};

static void leave_out(struct member *member)
{
    struct snapshot *metrics = member->metrics;
    member->metrics = snapshot_subtract(metrics, metrics);
    member->began_ago_ns = member->ended_ago_ns;
    snapshot_release(metrics);
}

/* What a process's or a sum's figures were in the earlier load. */
struct past {
    struct snapshots snapshots; /* not held; a process has one at most */
    bool was_reset;             /* so they are gone */
    uint64_t to_ticks;          /* the last instant that the earlier load saw of the run */
};

static struct snapshot *gained_since(struct snapshot *now, const struct past *past)
{
    if (!past->snapshots.count)
        return snapshot_hold(now);
    return now->sum.processes ? sum_subtract(now, &past->snapshots, past->to_ticks)
                              : snapshot_subtract(now, past->snapshots.items[0]);
}

static struct member member_of(const struct profile *later, const struct input *now,
                               const struct past *past, uint64_t length_ns)
{
    const struct profile_process *process = now->process;
    bool continues = past->snapshots.count, before = continues || past->was_reset;
    struct member member = {
        .process = process,
        .metrics = gained_since(now->snapshot, past),
        .ran_throughout = continues && process->state == PROCESS_LIVE &&
                          past->snapshots.items[0]->state == PROCESS_LIVE,
    };
    if (process->state != PROCESS_LIVE)
        member.ended_ago_ns = amount_less(later->store->load_time.unix_ns,
                                          amount_sum(later->start_unix_ns, process->end_ns));
    uint64_t span_ticks = amount_less(member.metrics->to_ticks, member.metrics->from_ticks);
    member.began_ago_ns = amount_sum(member.ended_ago_ns, input_ns(now, span_ticks));
    if (process->folded && continues)
        member.began_ago_ns = MIN(member.began_ago_ns, MAX(length_ns, member.ended_ago_ns));

    const struct hwp_header *header = &now->snapshot->header;
    member.is_late = !before && member.began_ago_ns > length_ns + APPEARANCE_NS;
    member.was_reset = !continues && !member.is_late && header->window_ticks > header->start_ticks;
    if (member.is_late)
        leave_out(&member);
    return member;
}

static uint64_t last_ticks_of_run(const struct profile *profile, const struct snapshot *like)
{
    uint64_t ticks = 0;
    for (size_t i = 0; i < profile->process_count; i++) {
        const struct snapshot *snapshot = profile->store->inputs[i].snapshot;
        if (snapshot->header.run_id == like->header.run_id &&
            snapshot->header.clock == like->header.clock)
            ticks = MAX(ticks, snapshot->to_ticks);
    }
    return ticks;
}

/* The caller frees the array, which is by process index. */
static struct member *list_members(const struct profile *earlier, const struct profile *later,
                                   uint64_t length_ns)
{
    AUTO_FREE struct past *pasts = memory_calloc(later->process_count, sizeof *pasts);
    AUTO_FREE struct successor *successors = succession_find(&earlier, 1, &later, 1);
    for (size_t i = 0; i < earlier->process_count; i++) {
        if (!successors[i].process)
            continue;
        struct past *past = &pasts[successors[i].process->index];
        if (successors[i].was_reset)
            past->was_reset = true;
        else
            ARRAY_PUSH(past->snapshots.items, past->snapshots.count,
                       earlier->store->inputs[i].snapshot);
    }
    struct member *members = memory_calloc(later->process_count, sizeof *members);
    for (size_t i = 0; i < later->process_count; i++) {
        const struct input *now = &later->store->inputs[i];
        if (now->process->folded)
            pasts[i].to_ticks = last_ticks_of_run(earlier, now->snapshot);
        members[i] = member_of(later, now, &pasts[i], length_ns);
        free(pasts[i].snapshots.items);
    }
    return members;
}

/* A load takes a while, so the time between a process's own two readings is more exact than the
 * time between the loads. */
static uint64_t refine_length(const struct member *members, size_t count, uint64_t length_ns)
{
    uint64_t longest_ns = 0;
    for (const struct member *member = members; member < members + count; member++)
        if (member->ran_throughout)
            longest_ns = MAX(longest_ns, member->began_ago_ns);
    return longest_ns ? longest_ns : length_ns;
}

/* Returns the window's length, after it has left out the processes that ended before the reset. */
static uint64_t start_at_reset(struct member *members, size_t count, uint64_t length_ns)
{
    uint64_t reset_ago_ns = 0, slack_ns = length_ns / SIMULTANEOUS_PARTS;
    for (const struct member *member = members; member < members + count; member++)
        if (member->was_reset)
            reset_ago_ns = MAX(reset_ago_ns, member->began_ago_ns);
    if (!reset_ago_ns)
        return length_ns;
    for (const struct member *member = members; member < members + count; member++)
        if (member->began_ago_ns > reset_ago_ns + slack_ns && member->ended_ago_ns < reset_ago_ns)
            return length_ns;
    for (struct member *member = members; member < members + count; member++)
        if (member->ended_ago_ns >= reset_ago_ns)
            leave_out(member);
    return reset_ago_ns;
}

static void warn_of(struct profile *window, const struct profile_process *process, const char *what)
{
    AUTO_FREE char *name = profile_name_process(process);
    AUTO_FREE char *sentence = memory_asprintf("%s %s", name, what);
    notes_warn(window, sentence);
    window->store->shortfall = window->warnings[window->warning_count - 1];
}

static void mark_as_lower_bounds(struct profile *window, size_t process_index)
{
    for (size_t f = 0; f < window->function_count; f++) {
        struct profile_function *function = window->functions[f];
        for (size_t c = 0; c < function->thread_row_count; c++) {
            struct profile_thread_row *thread_row = &function->thread_rows[c];
            if (thread_row->thread->process->index != process_index)
                continue;
            for (size_t e = 0; e < window->event_count; e++)
                thread_row->row.metrics[e].lower_bound = function->row.metrics[e].lower_bound =
                    true;
        }
    }
    const struct input *input = &window->store->inputs[process_index];
    for (size_t i = 0; i < input->node_count; i++)
        input->nodes[i].node->lower_bound = UINT32_MAX;
}

static void note_what_is_missing(struct profile *window, const struct member *member,
                                 uint64_t length_ns)
{
    const struct profile_process *process = member->process;
    if (member->is_late && member->ended_ago_ns < length_ns)
        warn_of(window, process, "is left out: its recording appeared during the window");
    if (member->was_reset && member->began_ago_ns < length_ns - length_ns / SIMULTANEOUS_PARTS) {
        warn_of(window, process, "was reset during the window, which lacks its earlier calls");
        mark_as_lower_bounds(window, process->index);
    }
}

struct profile *profile_window(const struct profile *earlier, const struct profile *later)
{
    size_t count = later->process_count;
    struct load_time end = later->store->load_time;
    uint64_t length_ns = amount_less(end.monotonic_ns, earlier->store->load_time.monotonic_ns);
    AUTO_FREE struct member *members = list_members(earlier, later, length_ns);
    uint64_t refined_ns = refine_length(members, count, length_ns);
    /* What that adds is time that the later load took to reach its reading. */
    uint64_t end_unix_ns = amount_sum(end.unix_ns, amount_less(refined_ns, length_ns));
    length_ns = start_at_reset(members, count, refined_ns);

    AUTO_FREE struct snapshot **snapshots = memory_calloc(count, sizeof(void *));
    for (size_t i = 0; i < count; i++)
        snapshots[i] = members[i].metrics;
    uint64_t start_unix_ns = amount_less(end_unix_ns, length_ns);
    struct profile *window = merge_from(start_unix_ns, snapshots, count, later->store->threads);
    window->store->load_time = end;
    window->start_ns = start_unix_ns - window->start_unix_ns;
    window->end_ns = window->start_ns + length_ns;
    for (size_t i = 0; i < count; i++)
        note_what_is_missing(window, &members[i], length_ns);
    return window;
}

const char *window_shortfall(const struct profile *window)
{
    return window->store->shortfall;
}
