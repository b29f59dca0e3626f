#include "analyzer/cmd/why/search.h"

#include "analyzer/cmd/options.h"
#include "analyzer/profile/samples.h"
#include "analyzer/stats/why/descent.h"
#include "analyzer/target/child.h"
#include "analyzer/util/amount.h"
#include "analyzer/util/clock.h"
#include "analyzer/util/number.h"
#include "analyzer/util/text.h"
#include "common/util/util.h"

#include <math.h>
#include <sys/param.h>
#include <sys/resource.h>

#define MS UINT64_C(1000000)
#define FIRST_LOOK_NS (40 * MS)
#define LONGEST_LOOK_NS (500 * MS)
#define SHORTEST_ROUND_NS (500 * MS)
#define HURRIED_ROUND_NS (1500 * MS)
#define LONGEST_ROUND_NS (4000 * MS) /* for one that has a cause */
#define SLOW_CHANGE_NS (1000 * MS)   /* as in a server with many processes */
#define PROGRESS_NS (5000 * MS)

enum { PROBE_NS = 100, PLENTY_OF_SLOW_CALLS = 15, NAME_COLUMNS = 60 };

enum outcome {
    ROUND_HAS_CAUSE,
    ROUND_HAS_NONE,
    ROUND_COSTS_TOO_MUCH, /* and functions have been dropped */
    ROUND_CUT_SHORT,
};

struct rounds {
    struct search *search;
    struct descent *descent;
    uint64_t began_ns, change_ns; /* the latter is how long the last change took */
    double system_call_ns, spent_ns;
    char *chosen;           /* the name of the function, once it has been called */
    struct finding current; /* of this round, so far */
    size_t confirmations;   /* rounds that had a cause */
};

/* Stolen time and interrupts only add, so the quickest batch is the truest. */
static double time_system_call(void)
{
    enum { BATCHES = 8, CALLS = 16 };
    uint64_t best_ns = UINT64_MAX;
    for (int batch = 0; batch < BATCHES; batch++) {
        uint64_t began_ns = clock_now_ns();
        for (int i = 0; i < CALLS; i++)
            getrusage(RUSAGE_THREAD, &(struct rusage){0});
        best_ns = MIN(best_ns, clock_now_ns() - began_ns);
    }
    return (double)best_ns / CALLS;
}

/* Faults take a system call at each end, and perf events may. */
static double call_cost_ns(const struct rounds *rounds, const struct profile *profile)
{
    int calls = 2 * (profile_find_event(profile, "page-faults") >= 0) +
                2 * (tail_event_from(profile, HWP_SOURCE_PERF) >= 0);
    return PROBE_NS + calls * rounds->system_call_ns;
}

static double cost_ns(const struct rounds *rounds, const struct profile *profile)
{
    double calls = 0;
    for (size_t f = 0; profile && f < profile->function_count; f++)
        calls += (double)profile->functions[f]->row.calls;
    return calls > 0 ? calls * call_cost_ns(rounds, profile) : 0;
}

static double round_cost_ns(const struct rounds *rounds)
{
    return cost_ns(rounds, rounds->current.profile);
}

static uint64_t elapsed_ns(const struct rounds *rounds)
{
    return clock_now_ns() - rounds->began_ns;
}

/* Returns false when the search is to end. */
static bool rest(struct rounds *rounds, uint64_t rest_ns)
{
    struct search *search = rounds->search;
    uint64_t left_ns = amount_less(search->limit_ns, elapsed_ns(rounds));
    if (!background_rests(&search->thread, MIN(rest_ns, left_ns)) || !subject_runs(search->subject))
        search->answer.ending = WHY_INTERRUPTED;
    else if (rest_ns >= left_ns)
        search->answer.ending = WHY_OUT_OF_TIME;
    return search->answer.ending == WHY_FINISHED;
}

/* Pauses the probes until `spent_ns` fits the budget. It may run ahead by half a second's worth. */
static bool repay(struct rounds *rounds, double spent_ns)
{
    struct search *search = rounds->search;
    double owed_ns = spent_ns / search->budget - (double)elapsed_ns(rounds);
    if (owed_ns < SHORTEST_ROUND_NS)
        return true;
    AUTO_FREE char *selection = descent_selection(rounds->descent);
    memory_append(&selection, ",", search->first_selection);
    struct subject *subject = search->subject;
    struct error ignored;
    if (subject->was_measured)
        subject_change(subject, selection, NULL, &ignored);
    subject_pause(subject);
    bool goes_on = rest(rounds, (uint64_t)owed_ns);
    if (goes_on && subject->was_measured)
        subject_change(subject, NULL, selection, &ignored);
    return goes_on;
}

/* Of several matches, the one with the most time when the first has been called. */
static const struct profile_function *find_function(struct rounds *rounds,
                                                    const struct profile *profile)
{
    struct why_answer *answer = &rounds->search->answer;
    AUTO_FREE const struct profile_function **functions = NULL;
    size_t count = 0;
    struct error ignored;
    profile_select(profile, rounds->search->selector, &functions, &count, &ignored);
    answer->matches = MAX(answer->matches, count);
    for (size_t i = 0; i < count; i++)
        if (!rounds->chosen || !strcmp(rounds->chosen, functions[i]->name))
            return functions[i];
    return NULL;
}

static int look(struct rounds *rounds, const struct profile *earlier, uint64_t from_unix_ns)
{
    struct search *search = rounds->search;
    struct profile *later;
    if (subject_load(search->subject, &later, &search->failure) < 0)
        return search->failure.code;
    struct profile *window = earlier ? profile_window(earlier, later) : later;
    if (earlier)
        profile_free(later);
    /* Reading the records of a flood of calls takes long, and the flood would go on meanwhile. */
    if (rounds->spent_ns + cost_ns(rounds, window) >
        search->budget * (double)(elapsed_ns(rounds) + SHORTEST_ROUND_NS))
        subject_pause(search->subject);
    finding_free(&rounds->current);
    return finding_make(&rounds->current, window, find_function(rounds, window), from_unix_ns,
                        &search->failure);
}

static bool has_kind(const struct finding *finding, enum cause_kind kind)
{
    for (size_t i = 0; i < finding->cause_count; i++)
        if (finding->causes[i].cause->kind == kind)
            return true;
    return false;
}

/* A second cause may be rarer than the first, so a round gives it time to show. */
static bool has_enough(const struct rounds *rounds, uint64_t round_ns)
{
    const struct finding *now = &rounds->current, *before = &rounds->search->answer.finding;
    if (!now->cause_count || round_ns < SHORTEST_ROUND_NS)
        return false;
    bool expects_more = now->hints || (now->doubts && rounds->confirmations);
    for (size_t i = 0; i < before->cause_count; i++)
        expects_more |= finding_share(before, &before->causes[i]) >= 0.15 &&
                        !has_kind(now, before->causes[i].cause->kind);
    if (expects_more)
        return round_ns >= LONGEST_ROUND_NS;
    bool is_hurried = elapsed_ns(rounds) > rounds->search->limit_ns / 2;
    return round_ns >= (is_hurried ? HURRIED_ROUND_NS : LONGEST_ROUND_NS) ||
           now->causes[0].cause->calls >= PLENTY_OF_SLOW_CALLS;
}

static bool has_waited_in_vain(const struct rounds *rounds, uint64_t round_ns)
{
    const struct finding *now = &rounds->current, *before = &rounds->search->answer.finding;
    return round_ns >= rounds->search->patience_ns && !now->cause_count && !now->hints &&
           now->tail.calls >= MAX(FINDING_LEAST_CALLS, 2 * before->tail.calls);
}

static void change(struct rounds *rounds, struct descent_step step)
{
    struct search *search = rounds->search;
    uint64_t began_ns = elapsed_ns(rounds);
    bool is_needed = step.dropped || step.added;
    bool is_late = is_needed && began_ns + rounds->change_ns >= search->limit_ns;
    if (is_late)
        search->answer.ending = WHY_OUT_OF_TIME;
    struct error err;
    /* Callees that match nothing, or cannot be patched, are seen through in the next round. */
    if (!is_late && is_needed &&
        subject_change(search->subject, step.dropped, step.added, &err) < 0 &&
        subject_runs(search->subject) && !strstr(err.text, "match"))
        search->answer.obstacle = err;
    rounds->change_ns = elapsed_ns(rounds) - began_ns;
    free(step.dropped);
    free(step.added);
}

/* What is left of the probes' cost after its subtraction would then pass for a cause. */
static bool probes_outweigh_gap(const struct rounds *rounds)
{
    const struct finding *now = &rounds->current;
    double extra_calls = 0;
    for (size_t i = 0; i < now->tree.count; i++)
        extra_calls += now->tree.nodes[i]->slow_calls - now->tree.nodes[i]->typical_calls;
    return now->cause_count && extra_calls * call_cost_ns(rounds, now->profile) > now->split.gap_ns;
}

static bool exceeds_budget(const struct rounds *rounds, uint64_t measured_ns)
{
    double budget = rounds->search->budget, round_ns = round_cost_ns(rounds);
    return round_ns >= budget * (double)MAX(measured_ns, NS_PER_SECOND) &&
           rounds->spent_ns + round_ns >= budget * (double)elapsed_ns(rounds);
}

/* Drops the busiest functions, until the rest have cost `most_ns` in this round. Returns whether it
 * dropped any. */
static bool shed(struct rounds *rounds, double most_ns)
{
    const struct search *search = rounds->search;
    double most_calls = most_ns / call_cost_ns(rounds, rounds->current.profile);
    struct descent_step step = descent_shed(rounds->descent, &rounds->current, most_calls);
    if (step.dropped && !search->is_quiet)
        cli_warn("dropping %zu function%s that %s called too often to measure", step.dropped_count,
                 number_plural(step.dropped_count), step.dropped_count == 1 ? "is" : "are");
    if (step.dropped)
        subject_pause(search->subject);
    change(rounds, step);
    return step.dropped_count;
}

static void tell_of_waiting(const struct rounds *rounds)
{
    uint64_t calls = rounds->current.tail.calls;
    if (!rounds->search->is_quiet)
        cli_warn("waiting for slow calls: %s call%s in this round, and no cause yet",
                 number_count(calls).text, number_plural(calls));
}

static enum outcome watch_calls(struct rounds *rounds, const struct profile *earlier)
{
    uint64_t from_unix_ns = earlier ? clock_read_ns(CLOCK_REALTIME) : 0;
    uint64_t began_ns = clock_now_ns(), told_ns = 0, paused_ns = 0;
    for (uint64_t rest_ns = FIRST_LOOK_NS;;) {
        bool goes_on = rounds->search->answer.ending == WHY_FINISHED && rest(rounds, rest_ns);
        if (look(rounds, earlier, from_unix_ns) < 0 || !goes_on)
            return ROUND_CUT_SHORT;
        uint64_t looked_ns = clock_now_ns(), round_ns = looked_ns - began_ns;
        if (probes_outweigh_gap(rounds) && shed(rounds, round_cost_ns(rounds) / 2))
            return ROUND_COSTS_TOO_MUCH;
        if (has_enough(rounds, round_ns)) {
            subject_pause(rounds->search->subject);
            return ROUND_HAS_CAUSE;
        }
        if (has_waited_in_vain(rounds, round_ns))
            return ROUND_HAS_NONE;
        if (exceeds_budget(rounds, round_ns - paused_ns) &&
            shed(rounds, rounds->search->budget * (double)(round_ns - paused_ns)))
            return ROUND_COSTS_TOO_MUCH;
        if (round_ns >= told_ns + PROGRESS_NS) {
            told_ns = round_ns;
            tell_of_waiting(rounds);
        }
        /* The next look comes before a second's budget is spent. */
        double rate = round_cost_ns(rounds) / (double)(round_ns - paused_ns);
        double affordable_ns = rounds->search->budget * NS_PER_SECOND / fmax(rate, 1e-3);
        rest_ns =
            MAX(FIRST_LOOK_NS, MIN(MIN(2 * rest_ns, LONGEST_LOOK_NS), (uint64_t)affordable_ns));
        if (repay(rounds, rounds->spent_ns + round_cost_ns(rounds)))
            subject_resume(rounds->search->subject);
        paused_ns += clock_now_ns() - looked_ns;
    }
}

static enum outcome run_round(struct rounds *rounds)
{
    struct search *search = rounds->search;
    finding_free(&rounds->current);
    struct profile *earlier = NULL;
    subject_mark(search->subject);
    bool starts_with_command = search->starts_with_subject && !search->answer.rounds;
    if (!starts_with_command && subject_load(search->subject, &earlier, &search->failure) < 0)
        return ROUND_CUT_SHORT;
    search->answer.rounds++;
    subject_resume(search->subject);
    enum outcome outcome = watch_calls(rounds, earlier);
    rounds->spent_ns += round_cost_ns(rounds);
    profile_free(earlier);
    return outcome;
}

static void adopt_current(struct rounds *rounds)
{
    struct finding *finding = &rounds->search->answer.finding;
    finding_free(finding);
    *finding = rounds->current;
    rounds->current = (struct finding){0};
    if (!rounds->chosen && finding->tail.function)
        rounds->chosen = memory_strdup(finding->tail.function->name);
}

static void tell_of_round(const struct rounds *rounds, const struct descent_step *step)
{
    const struct finding *finding = &rounds->search->answer.finding;
    const struct gap_leaf *cause = finding->causes;
    AUTO_FREE char *name = text_shorten(cause->node->function->name, NAME_COLUMNS);
    AUTO_FREE char *next = memory_asprintf("; measuring %zu more function%s", step->added_count,
                                           number_plural(step->added_count));
    if (!rounds->search->is_quiet)
        cli_warn("%s of %s calls were slow; %.0f%% of their extra time is in %s, %s%s",
                 number_count(finding->tail.slow.count).text,
                 number_count(finding->tail.calls).text, 100 * finding_share(finding, cause), name,
                 gap_cause_phrase(cause->cause->kind), step->added ? next : "");
}

/* Returns whether another round is needed. A cause has to show in two. */
static bool descend(struct rounds *rounds)
{
    struct search *search = rounds->search;
    adopt_current(rounds);
    const struct profile *profile = search->answer.finding.profile;
    double cheap_share = rounds->change_ns < SLOW_CHANGE_NS ? 0.1 : 0.5; /* of the budget */
    double cheap_calls =
        cheap_share * search->budget * (double)profile->active_ns / call_cost_ns(rounds, profile);
    struct profile *sampled = subject_load_samples(search->subject);
    struct descent_step step = descent_next(rounds->descent, &search->answer.finding,
                                            sampled ? sampled->samples : NULL, cheap_calls);
    profile_free(sampled);
    tell_of_round(rounds, &step);
    bool goes_on = ++rounds->confirmations < 2 || step.added;
    change(rounds, step);
    return goes_on;
}

static void run_rounds(struct rounds *rounds)
{
    struct why_answer *answer = &rounds->search->answer;
    enum outcome outcome;
    do
        outcome = run_round(rounds);
    while ((outcome == ROUND_COSTS_TOO_MUCH || (outcome == ROUND_HAS_CAUSE && descend(rounds))) &&
           answer->ending == WHY_FINISHED && repay(rounds, rounds->spent_ns));
    if (outcome == ROUND_COSTS_TOO_MUCH && !rounds->confirmations)
        adopt_current(rounds);
    if (outcome != ROUND_HAS_NONE && outcome != ROUND_CUT_SHORT)
        return;
    bool is_refuted = outcome == ROUND_HAS_NONE && rounds->confirmations < 2;
    if (is_refuted || !rounds->confirmations ||
        rounds->current.cause_count >= answer->finding.cause_count)
        adopt_current(rounds);
    else if (outcome == ROUND_HAS_NONE)
        answer->ending = WHY_CAUSE_CEASED;
}

static void *search_for_causes(void *context)
{
    struct search *search = context;
    struct why_answer *answer = &search->answer;
    struct rounds rounds = {search, descent_open(search->subject->pid), search->began_ns,
                            clock_now_ns() - search->began_ns,
                            .system_call_ns = time_system_call()};
    /* However long the first change took, the function gets a round. */
    search->limit_ns =
        MAX(search->limit_ns, rounds.change_ns + MIN(search->limit_ns, LONGEST_ROUND_NS));
    run_rounds(&rounds);
    finding_drop_doubts(&answer->finding);
    answer->duration_ns = elapsed_ns(&rounds);
    answer->overhead = rounds.spent_ns / (double)answer->duration_ns;
    answer->busy_callees = memory_calloc(answer->finding.cause_count, sizeof(char *));
    for (size_t i = 0; i < answer->finding.cause_count; i++)
        answer->busy_callees[i] =
            descent_shed_callees(rounds.descent, answer->finding.causes[i].node->function);
    finding_free(&rounds.current);
    descent_close(rounds.descent);
    free(rounds.chosen);
    subject_restore(search->subject);
    if (search->ends_subject && answer->ending != WHY_INTERRUPTED)
        child_end_tree(search->subject->pid);
    search->is_done = true;
    return NULL;
}

int search_start(struct search *search, struct error *err)
{
    return background_start(&search->thread, search_for_causes, search, err);
}

void search_end(struct search *search)
{
    background_end(&search->thread);
}
