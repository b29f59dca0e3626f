#include "analyzer/stats/diff/comparison.h"

#include "analyzer/profile/succession.h"
#include "analyzer/stats/diff/caveats.h"
#include "analyzer/stats/diff/gate.h"
#include "analyzer/stats/diff/lengths.h"
#include "analyzer/stats/diff/sampled.h"
#include "common/util/util.h"

#include <errno.h>
#include <math.h>
#include <string.h>

enum { MOST_NOTES = 5 };

const char *const side_names[SIDES] = {"base", "new"};
const char *const statistic_names[] = {"auto", "mean", "self", "total", "median", "p99", NULL};

/* ---- What is compared ---- */

/* The event as the first run that counted it has it, or NULL. */
static const struct profile_event *counted_in(const struct side *side, const char *name)
{
    for (size_t i = 0; i < side->run_count; i++) {
        int event = profile_find_event(side->runs[i], name);
        if (event >= 0 && side->runs[i]->events[event].available)
            return &side->runs[i]->events[event];
    }
    return NULL;
}

static bool depends_on_machine(const struct profile_event *event)
{
    return event->source != HWP_SOURCE_FAULTS && event->source != HWP_SOURCE_SOFTWARE_COUNTER &&
           !strstr(event->name, "instructions");
}

static bool began_before_end(const struct side *side, const struct side *other)
{
    return side->runs[0]->start_unix_ns < other->runs[other->run_count - 1]->start_unix_ns;
}

static struct measure *add_measure(struct comparison *comparison, const struct profile_event *event)
{
    static const struct profile_event calls = {.name = "calls", .unit = PROFILE_UNIT_COUNT};
    struct measure measure = {
        .event = event ? *event : calls,
        .is_calls = !event,
        .drifts = event && !comparison->took_turns && depends_on_machine(event),
        .limit = INFINITY,
    };
    for (size_t i = 0; i < comparison->measure_count; i++)
        if (strcmp(comparison->measures[i].event.name, measure.event.name) == 0)
            return &comparison->measures[i];
    ARRAY_PUSH(comparison->measures, comparison->measure_count, measure);
    return &comparison->measures[comparison->measure_count - 1];
}

static bool same_modes(const struct profile_event *a, const struct profile_event *b)
{
    return a->user == b->user && a->kernel == b->kernel;
}

static struct measure *add_named_measure(struct comparison *comparison, const char *name,
                                         struct error *err)
{
    if (strcasecmp(name, "calls") == 0)
        return add_measure(comparison, NULL);
    const struct profile_event *events[SIDES];
    for (int side = BASE; side < SIDES; side++) {
        events[side] = counted_in(&comparison->sides[side], name);
        if (!events[side]) {
            profile_require_event(comparison->sides[side].runs[0], name, err);
            error_prefix(err, "in the %s runs", side_names[side]);
            return NULL;
        }
    }
    if (same_modes(events[BASE], events[NEW]))
        return add_measure(comparison, events[BASE]);
    error_set(err, -EINVAL,
              "%s includes kernel mode on one side only; record both with the same privileges",
              events[BASE]->name);
    return NULL;
}

static void add_common_measures(struct comparison *comparison)
{
    for (int side = BASE; side < SIDES; side++) {
        const struct profile *run = comparison->sides[side].runs[0];
        for (size_t i = 0; i < run->event_count; i++) {
            const struct profile_event *event = &run->events[i];
            const struct profile_event *other = counted_in(&comparison->sides[!side], event->name);
            if (!event->available)
                continue;
            if (!other)
                COMPARISON_WARN(comparison, "%s is left out: only the %s runs counted it.",
                                event->name, side_names[side]);
            else if (same_modes(event, other))
                add_measure(comparison, event);
            else if (side == BASE)
                COMPARISON_WARN(comparison,
                                "%s is left out: it includes kernel mode on one side only.",
                                event->name);
        }
    }
    add_measure(comparison, NULL);
}

static int choose_measures(struct comparison *comparison, struct error *err)
{
    const struct diff_request *request = comparison->request;
    if (!request->event_count)
        add_common_measures(comparison);
    for (size_t i = 0; i < request->event_count; i++)
        if (!add_named_measure(comparison, request->events[i], err))
            return err->code;
    for (size_t i = 0; i < request->gate_count; i++) {
        struct measure *measure = add_named_measure(comparison, request->gates[i].event, err);
        if (!measure)
            return error_prefix(err, "--fail-above");
        measure->limit = fmin(measure->limit, request->gates[i].fraction);
    }
    return 0;
}

/* ---- Verdicts ---- */

static double mean_of(const struct match *match, int side, const struct measure *measure)
{
    struct run_series series = match_series(match, side, measure, STATISTIC_TOTAL);
    double sum = 0;
    for (size_t i = 0; i < series.count; i++)
        sum += series.values[i];
    free(series.values);
    return series.count ? sum / (double)series.count : NAN;
}

static struct compared_function compare_function(struct comparison *comparison,
                                                 const struct match *match)
{
    static const struct measure calls = {.is_calls = true}, time = {.event.name = "time-ns"};
    struct compared_function function = {
        .name = arena_strdup(&comparison->arena, match->name),
        .findings =
            arena_alloc(&comparison->arena, comparison->measure_count, sizeof(struct finding)),
    };
    for (int side = BASE; side < SIDES; side++) {
        function.present[side] = match->count[side] > 0;
        function.calls[side] = mean_of(match, side, &calls);
        function.calls_bound[side] = match_bound(match, side, &calls, STATISTIC_TOTAL);
        function.time_ns[side] = mean_of(match, side, &time);
        function.time_bound[side] = match_bound(match, side, &time, STATISTIC_TOTAL);
    }
    function.weight = fmax(0, fmax(function.time_ns[BASE], function.time_ns[NEW]));
    lengths_compare(match, &function);
    caveats_compare(comparison, match, &function);
    for (size_t i = 0; i < comparison->measure_count; i++) {
        const struct measure *measure = &comparison->measures[i];
        enum statistic statistic = comparison->request->statistic;
        struct finding finding = {.measure = measure}, median = finding;
        if (!lengths_find_change(match, &function, statistic, &finding))
            continue;
        for (int side = BASE; side < SIDES; side++)
            finding.bounds[side] = match_bound(match, side, measure, statistic);
        if (statistic == STATISTIC_AUTO && measure->event.unit == PROFILE_UNIT_NS)
            lengths_find_change(match, &function, STATISTIC_MEDIAN, &median);
        finding.median = median.change;
        function.findings[function.finding_count++] = finding;
    }
    return function;
}

static bool is_gated(const struct finding *finding)
{
    return isfinite(finding->measure->limit);
}

static void judge_finding(struct finding *finding, double alpha)
{
    const struct change *change = &finding->change;
    if (finding->median.testable) {
        alpha /= 2;
        finding->by_median = change_gives_way(change, &finding->median, alpha);
    }
    if (finding->by_median) {
        finding->change = finding->median;
        finding->is_scaled = finding->is_ambiguous = false;
    }
    finding->interval = change_interval(change, alpha);
    finding->exceeds_sampling_error = change->has_least_interval && change->p_value < alpha;
    if (!change->testable)
        finding->verdict = VERDICT_TOO_FEW_RUNS;
    else if (change->p_value >= alpha)
        finding->verdict = VERDICT_NO_CLEAR_CHANGE;
    else if (finding->is_ambiguous)
        finding->verdict = VERDICT_NOT_COMPARABLE;
    else
        finding->verdict = change->fraction > 0 ? VERDICT_WORSE : VERDICT_BETTER;
    finding->fails =
        finding->verdict == VERDICT_WORSE && change->fraction > finding->measure->limit;
}

/* Bounds prove a rise only when the base is an upper bound or exact, and the new value a lower
 * bound or exact. A rise past the limit still fails the gate: doubt is no reason to pass. */
static void doubt_finding(struct finding *finding, const struct compared_function *function)
{
    enum bound base = finding->bounds[BASE], now = finding->bounds[NEW];
    if (function->incomparable && !(function->present[BASE] && function->present[NEW])) {
        finding->verdict = VERDICT_NOT_COMPARABLE; /* more runs would not help */
        finding->exceeds_sampling_error = finding->fails = false;
    }
    if (!finding->change.testable || finding->fails || !(base || now || function->incomparable))
        return;
    if (function->incomparable || finding->verdict != VERDICT_WORSE || base & BOUND_LOWER ||
        now & BOUND_UPPER)
        finding->verdict = VERDICT_NOT_COMPARABLE;
}

static void judge(struct comparison *comparison)
{
    double tests[2] = {0}; /* by is_gated */
    for (size_t i = 0; i < comparison->function_count; i++) {
        for (size_t j = 0; j < comparison->functions[i].finding_count; j++) {
            const struct finding *finding = &comparison->functions[i].findings[j];
            tests[is_gated(finding)] += finding->change.has_least_interval ||
                                        (finding->change.testable && !finding->change.constant);
        }
    }
    for (size_t i = 0; i < comparison->function_count; i++) {
        struct compared_function *function = &comparison->functions[i];
        for (size_t j = 0; j < function->finding_count; j++) {
            struct finding *finding = &function->findings[j];
            judge_finding(finding,
                          comparison->request->significance / fmax(tests[is_gated(finding)], 1));
            doubt_finding(finding, function);
            finding->fails &= function->present[BASE]; /* otherwise it is a gap */
            function->worse |= finding->verdict == VERDICT_WORSE;
            function->better |= finding->verdict == VERDICT_BETTER;
            function->fails |= finding->fails;
            comparison->failures += finding->fails;
        }
    }
}

static int by_importance(const void *left, const void *right)
{
    const struct compared_function *a = left, *b = right;
    int order = ORDER(4 * b->fails + 2 * b->worse + (b->better && !b->worse),
                      4 * a->fails + 2 * a->worse + (a->better && !a->worse));
    if (!order)
        order = ORDER(b->weight, a->weight);
    return order ? order : strcmp(a->name, b->name);
}

/* ---- Doubts about the runs themselves ---- */

static bool have_a_run_in_common(const struct side sides[SIDES])
{
    for (size_t i = 0; i < sides[BASE].run_count; i++)
        for (size_t j = 0; j < sides[NEW].run_count; j++)
            if (sides[BASE].runs[i]->processes[0]->run_id ==
                sides[NEW].runs[j]->processes[0]->run_id)
                return true;
    return false;
}

/* Saves of one server are windows of their own only with a reset in between. Runs are in order. */
static bool have_calls_in_common(const struct side sides[SIDES])
{
    for (const struct side *side = sides; side < sides + SIDES; side++)
        for (size_t i = 1; i < side->run_count; i++)
            if (succession_overlaps(side->runs[i - 1], side->runs[i]))
                return true;
    return succession_overlaps(sides[BASE].runs[sides[BASE].run_count - 1], sides[NEW].runs[0]);
}

/* A function that vanished may only have been inlined. With --fail-above, the gaps report that. */
static void pass_on_notes(struct comparison *comparison, int side)
{
    const struct profile *run = comparison->sides[side].runs[0];
    size_t skipped = comparison->request->gate_count ? 0 : run->skipped_count;
    for (size_t i = 0; i < skipped && i < MOST_NOTES; i++)
        COMPARISON_WARN(comparison, "In the %s runs, %s was not measured: %s", side_names[side],
                        run->skipped[i].name, run->skipped[i].reason);
    if (skipped > MOST_NOTES)
        COMPARISON_WARN(comparison, "Nor were %zu more, which 'hwprof report' lists.",
                        skipped - MOST_NOTES);
    for (size_t i = 0; i < run->warning_count && i < MOST_NOTES; i++)
        COMPARISON_WARN(comparison, "In the %s runs: %s", side_names[side], run->warnings[i]);
}

bool comparison_has_enough_runs(const struct comparison *comparison)
{
    return comparison->sides[BASE].run_count >= CHANGE_LEAST_RUNS &&
           comparison->sides[NEW].run_count >= CHANGE_LEAST_RUNS;
}

static void note_inlining_unknown(struct comparison *comparison)
{
    const char *base = comparison->sides[BASE].runs[0]->inlining_unknown;
    const char *now = comparison->sides[NEW].runs[0]->inlining_unknown;
    if (base && now)
        comparison->inlining_unknown =
            memory_asprintf("In the new runs, and likewise in the base runs: %s", now);
    else if (base || now)
        comparison->inlining_unknown =
            memory_asprintf("In the %s runs: %s", side_names[now ? NEW : BASE], now ? now : base);
}

static void check_runs(struct comparison *comparison)
{
    const struct side *sides = comparison->sides;
    if (!comparison_has_enough_runs(comparison))
        COMPARISON_WARN(
            comparison,
            "Too few runs to tell a change from noise%s: each side needs %d, and 10 are better. "
            "Make them with 'hwprof record -r 10 -o DIR' or 'hwprof compare'; on a running "
            "server, with %s.",
            comparison->request->gate_count ? ", so --fail-above cannot see a rise" : "",
            CHANGE_LEAST_RUNS,
            comparison->is_sampled ? "'hwprof record -p PID -d 10s -o DIR' for each run"
                                   : "'hwprof reset' and 'hwprof save'");
    pass_on_notes(comparison, BASE);
    pass_on_notes(comparison, NEW);
    note_inlining_unknown(comparison);
    if (have_a_run_in_common(sides))
        COMPARISON_WARN(comparison, "Some runs are on both sides.");
    else if (!comparison->is_sampled && have_calls_in_common(sides))
        COMPARISON_WARN(comparison,
                        "Some saves hold the same calls, so they vary too little for a verdict to "
                        "be trusted. Give 'hwprof reset' before each window.");
    const char *base_host = sides[BASE].runs[0]->processes[0]->host;
    const char *new_host = sides[NEW].runs[0]->processes[0]->host;
    if (strcmp(base_host, new_host) != 0)
        COMPARISON_WARN(comparison,
                        "The sides ran on different hosts (%s and %s), which may be the change.",
                        base_host, new_host);
}

/* A gate with no function to check would always pass. */
static int check_gates(const struct comparison *comparison, struct error *err)
{
    for (size_t i = 0; i < comparison->function_count; i++)
        for (size_t j = 0; j < comparison->functions[i].finding_count; j++)
            if (is_gated(&comparison->functions[i].findings[j]))
                return 0;
    if (!comparison->request->gate_count)
        return 0;
    if (comparison->is_sampled)
        return error_set(
            err, -ENODATA,
            "--fail-above has nothing to check, as the runs have no samples of that event");
    const struct gap *gap = comparison->gaps; /* every function is one */
    return error_set(
        err, -ENODATA,
        "--fail-above has nothing to check, as no function was measured on both sides; "
        "%s: %s",
        gap->name, gap->reason);
}

static int compare_measured(struct comparison *comparison, struct error *err)
{
    const struct diff_request *request = comparison->request;
    struct match *matches;
    if (choose_measures(comparison, err) < 0 ||
        matches_find(&matches, comparison->sides, request->functions, err) < 0)
        return err->code;
    for (const struct match *match = matches; match; match = match->hh.next)
        ARRAY_PUSH(comparison->functions, comparison->function_count,
                   compare_function(comparison, match));
    judge(comparison);
    if (request->gate_count)
        gate_find_gaps(comparison, matches);
    matches_list_uncalled(comparison, matches);
    matches_free(matches);
    return 0;
}

static int compare_sampled(struct comparison *comparison, struct error *err)
{
    if (sampled_compare(comparison, err) < 0)
        return err->code;
    judge(comparison);
    return 0;
}

int comparison_make(struct comparison *comparison, const struct side sides[SIDES],
                    const struct diff_request *request, struct error *err)
{
    comparison->request = request;
    comparison->sides = sides;
    comparison->took_turns =
        began_before_end(&sides[BASE], &sides[NEW]) && began_before_end(&sides[NEW], &sides[BASE]);
    comparison->is_sampled = sampled_is_wanted(sides, request);
    check_runs(comparison);
    if ((comparison->is_sampled ? compare_sampled : compare_measured)(comparison, err) < 0)
        return err->code;
    ARRAY_SORT(comparison->functions, comparison->function_count, by_importance);
    return check_gates(comparison, err);
}

void comparison_free(struct comparison *comparison)
{
    for (size_t i = 0; i < comparison->warning_count; i++)
        free(comparison->warnings[i]);
    free(comparison->warnings);
    free(comparison->gaps);
    free(comparison->uncalled);
    free(comparison->inlining_unknown);
    free(comparison->measures);
    free(comparison->functions);
    arena_free(&comparison->arena);
}
