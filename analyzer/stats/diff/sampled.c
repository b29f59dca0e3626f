#include "analyzer/stats/diff/sampled.h"

#include "analyzer/profile/sampled_select.h"
#include "analyzer/stats/diff/lengths.h"
#include "analyzer/stats/diff/matching.h"
#include "analyzer/util/number.h"
#include "analyzer/util/text.h"
#include "common/util/util.h"

#include <errno.h>
#include <math.h>
#include <string.h>

/* A figure that is less of the whole on both sides is compared only if its function is named. Each
 * further test would widen all intervals, and such a figure rests on few samples. */
#define LEAST_SHARE 0.005

/* With fewer in a run, a tenth of the program has a sampling error of over 10%. */
enum { FEW_SAMPLES = 1000 };

/* The row of all samples together. */
#define WHOLE_NAME "[whole program]"

enum figure { ON_CPU_SELF, ON_CPU, OFF_CPU, FIGURE_COUNT };

/* The functions of one name, in all runs. */
struct namesakes {
    const char *name;
    struct sampled_amount (*runs[SIDES])[FIGURE_COUNT];
    bool is_selected;
    bool may_be_renamed[SIDES]; /* on that side, as only one has the symbols of its module */
    const struct sampled_stack *latest; /* that was added to it */
    UT_hash_handle hh;
};

struct comparer {
    struct comparison *comparison;
    struct namesakes *by_name, *whole;
    const char *names[FIGURE_COUNT];
    const struct measure *measures[FIGURE_COUNT]; /* NULL for those that are not compared */
    double length_ns[SIDES];                      /* of a run, on average */
    bool lengths_differ, left_out_stripped, symbols_differ;
};

static bool has_only_samples(const struct side *side)
{
    for (size_t i = 0; i < side->run_count; i++)
        if (!side->runs[i]->samples || side->runs[i]->function_count)
            return false;
    return true;
}

static bool names_sampled_event(const char *name)
{
    return strcasecmp(name, "cpu") == 0 || strcasecmp(name, "cpu-self") == 0 ||
           strcasecmp(name, "off-cpu") == 0;
}

bool sampled_is_wanted(const struct side sides[SIDES], const struct diff_request *request)
{
    bool is_named = false;
    for (size_t i = 0; i < request->event_count; i++)
        is_named |= names_sampled_event(request->events[i]);
    for (size_t i = 0; i < request->gate_count; i++)
        is_named |= names_sampled_event(request->gates[i].event);
    return request->samples || (is_named && sides[BASE].runs[0]->samples) ||
           has_only_samples(&sides[BASE]) || has_only_samples(&sides[NEW]);
}

/* ---- What is compared ---- */

static const char *event_of(const struct samples *samples)
{
    return samples->counts_events ? samples->event : "cpu";
}

static int check_runs(const struct comparison *comparison, struct error *err)
{
    enum statistic statistic = comparison->request->statistic;
    if (statistic != STATISTIC_AUTO && statistic != STATISTIC_TOTAL)
        return error_set(err, -EINVAL,
                         "samples hold no calls, so --statistic %s does not apply; the event "
                         "cpu-self is a function's time without its callees",
                         statistic_names[statistic]);
    const struct samples *first = comparison->sides[BASE].runs[0]->samples;
    for (int side = BASE; side < SIDES; side++) {
        for (size_t i = 0; i < comparison->sides[side].run_count; i++) {
            const struct samples *samples = comparison->sides[side].runs[i]->samples;
            if (!samples || !first)
                return error_set(err, -ENODATA,
                                 "a %s run has no stack samples to compare; record both sides "
                                 "without -f, or both with it",
                                 side_names[side]);
            if (strcmp(event_of(samples), event_of(first)) != 0)
                return error_set(err, -EINVAL, "one run sampled %s and another %s", event_of(first),
                                 event_of(samples));
            if (samples->has_kernel_frames != first->has_kernel_frames ||
                strcmp(samples->method, first->method) != 0)
                return error_set(
                    err, -EINVAL,
                    "the runs were sampled in different ways (by perf or by ptrace, "
                    "with the kernel or without); record all with the same privileges");
        }
    }
    return 0;
}

static int find_figure(const struct comparer *comparer, const char *name, struct error *err)
{
    for (int figure = 0; figure < FIGURE_COUNT; figure++)
        if (strcasecmp(name, comparer->names[figure]) == 0)
            return figure;
    error_set(err, -ENOENT, "samples have no event '%s', only %s, %s and %s", name,
              comparer->names[ON_CPU], comparer->names[ON_CPU_SELF], comparer->names[OFF_CPU]);
    return -ENOENT;
}

static int choose_measures(struct comparer *comparer, struct error *err)
{
    struct comparison *comparison = comparer->comparison;
    const struct diff_request *request = comparison->request;
    const struct samples *first = comparison->sides[BASE].runs[0]->samples;
    AUTO_FREE char *self = memory_asprintf("%s-self", event_of(first));
    comparer->names[ON_CPU_SELF] = arena_strdup(&comparison->arena, self);
    comparer->names[ON_CPU] = event_of(first);
    comparer->names[OFF_CPU] = "off-cpu";

    comparison->measures = memory_calloc(FIGURE_COUNT, sizeof *comparison->measures);
    comparison->measure_count = FIGURE_COUNT;
    for (int figure = 0; figure < FIGURE_COUNT; figure++) {
        bool is_count = figure != OFF_CPU && first->counts_events;
        comparison->measures[figure] = (struct measure){
            .event = {.name = comparer->names[figure],
                      .unit = is_count ? PROFILE_UNIT_COUNT : PROFILE_UNIT_NS},
            .drifts = !comparison->took_turns && !strstr(comparer->names[figure], "instructions"),
            .limit = INFINITY};
        comparer->measures[figure] = request->event_count ? NULL : &comparison->measures[figure];
    }
    for (size_t i = 0; i < request->event_count; i++) {
        int figure = find_figure(comparer, request->events[i], err);
        if (figure < 0)
            return figure;
        comparer->measures[figure] = &comparison->measures[figure];
    }
    for (size_t i = 0; i < request->gate_count; i++) {
        const struct gate *gate = &request->gates[i];
        int figure = gate->names_no_event ? ON_CPU : find_figure(comparer, gate->event, err);
        if (figure < 0)
            return error_prefix(err, "--fail-above");
        struct measure *measure = &comparison->measures[figure];
        measure->limit = fmin(measure->limit, gate->fraction);
        comparer->measures[figure] = measure;
    }
    return 0;
}

/* ---- Functions, by name ---- */

static struct namesakes *namesakes_of(struct comparer *comparer, const char *name)
{
    struct comparison *comparison = comparer->comparison;
    size_t length = match_name_length(name);
    struct namesakes *found;
    HASH_FIND(hh, comparer->by_name, name, length, found);
    if (found)
        return found;
    found = arena_alloc(&comparison->arena, 1, sizeof *found);
    found->name = memcpy(arena_alloc(&comparison->arena, length + 1, 1), name, length);
    for (int side = BASE; side < SIDES; side++)
        found->runs[side] = arena_alloc(&comparison->arena, comparison->sides[side].run_count,
                                        sizeof *found->runs[side]);
    HASH_ADD_KEYPTR(hh, comparer->by_name, found->name, length, found);
    return found;
}

static void add_amount(struct sampled_amount *sum, struct sampled_amount more)
{
    sum->value += more.value;
    sum->samples += more.samples;
}

static bool is_nameless(const struct sampled_function *function)
{
    return !*function->symbol && function->module && strstr(function->name, "+0x");
}

static bool is_program(const struct samples *samples, const struct sampled_module *module)
{
    for (size_t t = 0; t < samples->thread_count; t++)
        if (!strcmp(text_basename(samples->threads[t]->program), text_basename(module->path)))
            return true;
    return false;
}

/* By module: whether nameless code has a share that matters. The caller frees the array. */
static bool *find_stripped(const struct samples *samples)
{
    bool *is_stripped = memory_calloc(samples->module_count, sizeof *is_stripped);
    enum sampled_measure lead = samples_lead(samples);
    for (size_t f = 0; f < samples->function_count; f++) {
        const struct sampled_function *function = samples->functions[f];
        if (is_nameless(function) &&
            (double)function->total[lead].value > LEAST_SHARE * (double)samples->whole[lead].value)
            is_stripped[function->module->index] = true;
    }
    return is_stripped;
}

/* These give an index among the modules of `other`, or SIZE_MAX. */
static size_t find_namesake(const struct sampled_module *module, const struct samples *other)
{
    for (size_t m = 0; m < other->module_count; m++)
        if (!strcmp(text_basename(module->path), text_basename(other->modules[m]->path)))
            return m;
    return SIZE_MAX;
}

/* Two builds of a program often have different names. */
static size_t find_twin(const struct samples *samples, const struct sampled_module *module,
                        const struct samples *other)
{
    size_t twin = find_namesake(module, other);
    if (twin != SIZE_MAX || !is_program(samples, module))
        return twin;
    for (size_t m = 0; m < other->module_count; m++)
        if (find_namesake(other->modules[m], samples) == SIZE_MAX &&
            is_program(other, other->modules[m]))
            return m;
    return SIZE_MAX;
}

enum naming { NAMED_ALIKE, NAMED_ONLY_HERE, NAMED_ONLY_THERE };

/* For each module of `samples`. The caller frees the array. */
static enum naming *compare_naming(const struct samples *samples, const struct samples *other)
{
    AUTO_FREE bool *here = find_stripped(samples);
    AUTO_FREE bool *there = find_stripped(other);
    enum naming *naming = memory_calloc(samples->module_count, sizeof *naming);
    for (size_t m = 0; m < samples->module_count; m++) {
        size_t twin = find_twin(samples, samples->modules[m], other);
        if (twin != SIZE_MAX && here[m] != there[twin])
            naming[m] = here[m] ? NAMED_ONLY_THERE : NAMED_ONLY_HERE;
    }
    return naming;
}

/* Stripped code is named by its address, which means nothing in another build. */
static bool is_named_by_address(const struct sampled_function *function,
                                const struct samples *other)
{
    if (!is_nameless(function))
        return false;
    for (size_t i = 0; i < other->module_count; i++)
        if (*function->module->build_id &&
            strcmp(other->modules[i]->build_id, function->module->build_id) == 0)
            return false;
    return true;
}

/* From the stacks, since namesakes that call each other must count once. */
static void add_run(struct comparer *comparer, int side, size_t run, const bool *selected)
{
    const struct side *sides = comparer->comparison->sides;
    const struct samples *samples = sides[side].runs[run]->samples;
    AUTO_FREE struct namesakes **rows = memory_calloc(samples->function_count, sizeof(void *));
    const struct samples *other = sides[!side].runs[0]->samples;
    AUTO_FREE enum naming *namings = compare_naming(samples, other);
    for (size_t i = 0; i < samples->function_count; i++) {
        const struct sampled_function *function = samples->functions[i];
        enum naming naming = function->module ? namings[function->module->index] : NAMED_ALIKE;
        if (is_named_by_address(function, other)) {
            comparer->left_out_stripped = true;
        } else if (strcmp(function->name, SAMPLED_UNKNOWN_CALLERS) != 0) {
            rows[i] = namesakes_of(comparer, function->name);
            rows[i]->is_selected |= selected[i];
            rows[i]->may_be_renamed[!side] |=
                naming == (is_nameless(function) ? NAMED_ONLY_THERE : NAMED_ONLY_HERE);
        }
    }
    enum sampled_measure on_cpu = samples_lead(samples);
    for (size_t s = 0; s < samples->stack_count; s++) {
        const struct sampled_stack *stack = &samples->stacks[s];
        for (size_t i = 0; i <= stack->depth; i++) {
            struct namesakes *row =
                i < stack->depth ? rows[stack->frames[i]->function->index] : comparer->whole;
            if (!row || row->latest == stack)
                continue;
            row->latest = stack;
            struct sampled_amount *sums = row->runs[side][run];
            if (i == 0)
                add_amount(&sums[ON_CPU_SELF], stack->amounts[on_cpu]);
            add_amount(&sums[ON_CPU], stack->amounts[on_cpu]);
            add_amount(&sums[OFF_CPU], stack->amounts[SAMPLED_WAITING]);
        }
    }
}

static int add_runs(struct comparer *comparer, struct error *err)
{
    const struct side *sides = comparer->comparison->sides;
    const char *selectors = comparer->comparison->request->functions;
    bool any_selected = !selectors, is_length_chosen = false;
    comparer->whole = namesakes_of(comparer, WHOLE_NAME);
    comparer->whole->is_selected = selectors && strcmp(selectors, WHOLE_NAME) == 0;
    for (int side = BASE; side < SIDES; side++) {
        for (size_t run = 0; run < sides[side].run_count; run++) {
            const struct samples *samples = sides[side].runs[run]->samples;
            AUTO_FREE bool *selected = memory_calloc(samples->function_count, sizeof *selected);
            if (selectors && !comparer->whole->is_selected)
                any_selected |= sampled_select(samples->functions, samples->function_count,
                                               selectors, selected, err) == 0;
            add_run(comparer, side, run, selected);
            comparer->length_ns[side] +=
                (double)samples->duration_ns / (double)sides[side].run_count;
            is_length_chosen |= sides[side].runs[run]->processes[0]->attached;
        }
    }
    const double *ns = comparer->length_ns;
    comparer->lengths_differ = is_length_chosen && ns[BASE] > 0 && ns[NEW] > 0;
    return any_selected || comparer->whole->is_selected ? 0 : err->code;
}

/* ---- Findings ---- */

static double mean_of(const struct comparer *comparer, const struct namesakes *row, int side,
                      enum figure figure)
{
    size_t count = comparer->comparison->sides[side].run_count;
    double sum = 0;
    for (size_t run = 0; run < count; run++)
        sum += (double)row->runs[side][run][figure].value;
    return sum / (double)count;
}

/* The standard error of a run's figure. One that has no sample is as unsure as one sample. */
static double sampling_error(struct sampled_amount amount, struct sampled_amount whole)
{
    if (amount.samples)
        return (double)amount.value / sqrt((double)amount.samples);
    return fmax((double)amount.value,
                whole.samples ? (double)whole.value / (double)whole.samples : 0);
}

/* Scaled to `length_ns`, unless that is 0. */
static struct run_series series_of(const struct comparer *comparer, const struct namesakes *row,
                                   int side, enum figure figure, double length_ns)
{
    const struct side *runs = &comparer->comparison->sides[side];
    struct run_series series = {.values = memory_calloc(runs->run_count, sizeof(double)),
                                .count = runs->run_count};
    double variance = 0;
    for (size_t run = 0; run < series.count; run++) {
        double run_ns = fmax((double)runs->runs[run]->samples->duration_ns, 1);
        double scale = length_ns > 0 ? length_ns / run_ns : 1;
        struct sampled_amount amount = row->runs[side][run][figure];
        series.values[run] = scale * (double)amount.value;
        const struct sampled_amount *whole = comparer->whole->runs[side][run];
        variance +=
            pow(scale * sampling_error(amount, whole[figure == OFF_CPU ? OFF_CPU : ON_CPU]), 2);
    }
    series.resolution = 2 * sqrt(variance / (double)series.count);
    return series;
}

static struct change change_of(const struct comparer *comparer, const struct namesakes *row,
                               enum figure figure, double length_ns)
{
    struct run_series base = series_of(comparer, row, BASE, figure, length_ns);
    struct run_series now = series_of(comparer, row, NEW, figure, length_ns);
    struct change change = change_between(&base, &now);
    if (!change.testable)
        change_assume_least_spread(&change, &base, &now);
    else if (comparer->measures[figure]->drifts)
        change_allow_drift(&change);
    free(base.values);
    free(now.values);
    return change;
}

static bool is_worth_a_test(const struct comparer *comparer, const struct namesakes *row,
                            enum figure figure)
{
    bool cpu_is_time = comparer->comparison->measures[ON_CPU].event.unit == PROFILE_UNIT_NS;
    bool is_worth = row->is_selected && isfinite(comparer->measures[figure]->limit);
    for (int side = BASE; side < SIDES; side++) {
        /* A wait counts against all busy time, or a program that hardly waits would list noise. */
        double whole = figure == OFF_CPU ? mean_of(comparer, comparer->whole, side, OFF_CPU) : 0;
        if (figure != OFF_CPU || cpu_is_time)
            whole += mean_of(comparer, comparer->whole, side, ON_CPU);
        is_worth |=
            mean_of(comparer, row, side, figure) > (row->is_selected ? 0 : LEAST_SHARE * whole);
    }
    return is_worth;
}

static void compare_function(struct comparer *comparer, const struct namesakes *row)
{
    struct comparison *comparison = comparer->comparison;
    struct compared_function function = {
        .name = row->name,
        .calls = {NAN, NAN},
        .time_ns = {NAN, NAN},
        .weight = row == comparer->whole ? INFINITY : 0,
        .findings = arena_alloc(&comparison->arena, FIGURE_COUNT, sizeof(struct finding))};
    enum bound bounds[SIDES] = {BOUND_EXACT, BOUND_EXACT};
    for (int side = BASE; side < SIDES; side++) {
        function.present[side] =
            mean_of(comparer, row, side, ON_CPU) + mean_of(comparer, row, side, OFF_CPU) > 0;
        function.measured_ns[side] = comparer->length_ns[side];
        if (function.present[side] || !row->may_be_renamed[side])
            continue;
        comparer->symbols_differ = true;
        if (!row->is_selected)
            return;
        function.incomparable = "only one side has the symbols of its code";
        bounds[side] = BOUND_LOWER;
    }
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
        if (!comparer->measures[figure] || !is_worth_a_test(comparer, row, figure))
            continue;
        struct finding finding = {
            .measure = comparer->measures[figure],
            .runs = {comparison->sides[BASE].run_count, comparison->sides[NEW].run_count},
            .bounds = {bounds[BASE], bounds[NEW]},
            .change = change_of(comparer, row, figure, 0)};
        if (comparer->lengths_differ)
            lengths_take_smaller(&finding,
                                 change_of(comparer, row, figure, comparer->length_ns[BASE]));
        function.findings[function.finding_count++] = finding;
        /* The callers of a function that changed change as much, and are to come after it. */
        double moved = fabs(finding.change.now - finding.change.base);
        function.weight = fmax(function.weight, figure == ON_CPU_SELF ? moved : moved / 2);
    }
    if (function.finding_count)
        ARRAY_PUSH(comparison->functions, comparison->function_count, function);
}

/* A function that one side lacks may have been renamed, so its change proves nothing. */
static void find_gaps(struct comparison *comparison)
{
    static const char *const reasons[SIDES] = {"no base run has a sample of it",
                                               "no new run has a sample of it"};
    bool fails = comparison->request->functions;
    for (size_t i = 0; i < comparison->function_count; i++) {
        const struct compared_function *function = &comparison->functions[i];
        for (int side = BASE; side < SIDES; side++) {
            if (function->present[side])
                continue;
            ARRAY_PUSH(
                comparison->gaps, comparison->gap_count,
                (struct gap){function->name, function->incomparable ?: reasons[side], fails});
            comparison->failures += fails;
        }
    }
}

static void note_doubts(const struct comparer *comparer)
{
    struct comparison *comparison = comparer->comparison;
    const double *ns = comparer->length_ns;
    if (comparer->left_out_stripped)
        COMPARISON_WARN(comparison, "Code without symbols is left out where the builds differ, as "
                                    "its addresses do; its callers' totals include it.");
    if (comparer->symbols_differ)
        COMPARISON_WARN(comparison,
                        "Only one side has the symbols of some code, so those of its "
                        "functions that the other side does not name are not compared.");
    uint64_t taken = comparer->whole->runs[BASE][0][ON_CPU].samples;
    if (taken < FEW_SAMPLES)
        COMPARISON_WARN(
            comparison,
            "A run has only about %s sample%s on the CPU. Longer runs would show smaller changes.",
            number_count(taken).text, number_plural(taken));
    if (comparer->lengths_differ)
        COMPARISON_WARN(comparison,
                        "A base run was sampled for %s and a new one for %s. A figure is also "
                        "compared scaled to the base's time, and the smaller change counts.",
                        number_duration(ns[BASE]).text, number_duration(ns[NEW]).text);
    for (int side = BASE; side < SIDES; side++) {
        uint64_t lost = 0;
        for (size_t i = 0; i < comparison->sides[side].run_count; i++)
            lost += comparison->sides[side].runs[i]->samples->lost;
        if (lost)
            COMPARISON_WARN(comparison, "The %s runs lost %s sample%s, which their figures lack.",
                            side_names[side], number_count(lost).text, number_plural(lost));
    }
}

int sampled_compare(struct comparison *comparison, struct error *err)
{
    struct comparer comparer = {.comparison = comparison};
    if (check_runs(comparison, err) < 0 || choose_measures(&comparer, err) < 0)
        return err->code;
    int status = add_runs(&comparer, err);
    for (const struct namesakes *row = comparer.by_name; row && !status; row = row->hh.next)
        if (row->is_selected || !comparison->request->functions)
            compare_function(&comparer, row);
    if (comparison->request->gate_count)
        find_gaps(comparison);
    note_doubts(&comparer);
    HASH_CLEAR(hh, comparer.by_name);
    return status;
}
