#include "analyzer/stats/diff/gate.h"

#include "analyzer/stats/diff/wanted.h"
#include "common/select/name.h"
#include "common/util/util.h"

#include <math.h>
#include <string.h>

/* A function that a side could not patch, and why. */
struct miss {
    UT_hash_handle hh;
    const char *reasons[SIDES];
    const char *counted_as[SIDES]; /* as in profile_skip */
    bool is_optimised_away[SIDES];
};

/* A path without parameters or template arguments, of which one function was checked. */
struct checked_path {
    UT_hash_handle hh;
};

struct checker {
    struct comparison *comparison;
    struct wanted_list wanted;
    struct miss *skipped; /* functions, by their name less a clone's suffix */
    struct checked_path *checked_paths;
};

static void add_gap(struct comparison *comparison, const char *name, const char *reason, bool fails)
{
    ARRAY_PUSH(comparison->gaps, comparison->gap_count,
               (struct gap){arena_strdup(&comparison->arena, name),
                            arena_strdup(&comparison->arena, reason), fails});
    comparison->failures += fails;
}

static const char *where(bool in_base, bool in_new)
{
    if (in_base && in_new)
        return "on both sides";
    return in_base ? "in the base runs" : "in the new runs";
}

/* After a "not". */
static const char *where_not(bool in_base, bool in_new)
{
    return in_base && in_new ? "on either side" : where(in_base, in_new);
}

static char *describe_miss(const char *const reasons[SIDES])
{
    return memory_asprintf("it was not measured %s: %s", where_not(reasons[BASE], reasons[NEW]),
                           reasons[NEW] ? reasons[NEW] : reasons[BASE]);
}

/* ---- What the runs say of functions that have no calls ---- */

static void note_skip(struct checker *checker, int side, const struct profile_skip *skip)
{
    if (skip->is_selector) {
        struct wanted *wanted;
        HASH_FIND_STR(checker->wanted.items, skip->name, wanted);
        if (wanted)
            wanted->miss[side] = skip->reason;
        return;
    }
    size_t length = match_name_length(skip->name);
    struct miss *miss;
    HASH_FIND(hh, checker->skipped, skip->name, length, miss);
    if (!miss) {
        struct arena *arena = &checker->comparison->arena;
        char *name = memcpy(arena_alloc(arena, length + 1, 1), skip->name, length);
        miss = arena_alloc(arena, 1, sizeof *miss);
        HASH_ADD_KEYPTR(hh, checker->skipped, name, length, miss);
    }
    miss->reasons[side] = skip->reason;
    miss->counted_as[side] = skip->counted_as;
    miss->is_optimised_away[side] = skip->is_optimised_away;
}

static size_t selectors_of(const struct checker *checker, const struct profile_function *function,
                           struct wanted ***found)
{
    return wanted_find(&checker->wanted, function->name, function->symbol, function->module, found);
}

/* All runs of a side are of one build, so the first run's skipped functions stand for all. */
static void note_side(struct checker *checker, int side)
{
    const struct profile *run = checker->comparison->sides[side].runs[0];
    for (size_t i = 0; i < run->skipped_count; i++)
        note_skip(checker, side, &run->skipped[i]);
    for (size_t i = 0; i < run->uncalled_count; i++) {
        AUTO_FREE struct wanted **found;
        for (size_t count = selectors_of(checker, run->uncalled[i], &found); count--;)
            found[count]->is_uncalled = true;
    }
}

/* ---- Functions ---- */

static const struct finding *finding_of(const struct compared_function *function,
                                        const struct measure *measure)
{
    for (size_t i = 0; i < function->finding_count; i++)
        if (function->findings[i].measure == measure)
            return &function->findings[i];
    return NULL;
}

/* For a function that both sides called. NULL when the measure was checked. */
static char *why_unchecked(const struct comparison *comparison, const struct match *match,
                           const struct compared_function *function, const struct measure *measure)
{
    const struct finding *finding = finding_of(function, measure);
    const char *event = measure->event.name;
    if (!finding) {
        bool lacks[SIDES];
        for (int side = BASE; side < SIDES; side++) {
            struct run_series series =
                match_series(match, side, measure, comparison->request->statistic);
            lacks[side] = !series.count;
            free(series.values);
        }
        const char *reason = match_why_incomplete(match, lacks[NEW] ? NEW : BASE, measure);
        return memory_asprintf("its %s was not counted %s%s%s", event,
                               where_not(lacks[BASE], lacks[NEW]), *reason ? ": " : "", reason);
    }
    if (finding->bounds[BASE] || finding->bounds[NEW]) {
        const char *reason =
            match_why_incomplete(match, finding->bounds[NEW] ? NEW : BASE, measure);
        return memory_asprintf("its figure of %s is only a bound %s%s%s", event,
                               where(finding->bounds[BASE], finding->bounds[NEW]),
                               *reason ? ": " : "", reason);
    }
    if (finding->change.testable || !comparison_has_enough_runs(comparison))
        return NULL;
    int side = finding->runs[NEW] < CHANGE_LEAST_RUNS ? NEW : BASE;
    return memory_asprintf("only %zu of the %s runs measured its %s, and a verdict needs %d",
                           finding->runs[side], side_names[side], event, CHANGE_LEAST_RUNS);
}

static char *why_absent(int side, struct wanted *const *selectors, size_t count)
{
    const char *reasons[SIDES] = {0};
    for (size_t i = 0; i < count; i++)
        reasons[side] = reasons[side] ? reasons[side] : selectors[i]->miss[side];
    return reasons[side] ? describe_miss(reasons)
                         : memory_asprintf("no %s run called it", side_names[side]);
}

/* NULL when every gated measure was checked. `selectors` are those that mean it. */
static char *why_gap(const struct checker *checker, const struct match *match,
                     const struct compared_function *function, struct wanted *const *selectors,
                     size_t count)
{
    const struct comparison *comparison = checker->comparison;
    const struct miss *miss;
    HASH_FIND_STR(checker->skipped, function->name, miss);
    bool is_on_both = function->present[BASE] && function->present[NEW];
    /* If both sides skip a clone or a function of the same name, they still measured the same
     * calls. */
    if (miss && !(is_on_both && miss->reasons[BASE] && miss->reasons[NEW]))
        return describe_miss(miss->reasons);
    if (!is_on_both)
        return why_absent(function->present[BASE] ? NEW : BASE, selectors, count);
    if (function->incomparable)
        return memory_strdup(function->incomparable);
    char *reason = NULL;
    for (size_t i = 0; i < comparison->measure_count && !reason; i++)
        if (isfinite(comparison->measures[i].limit))
            reason = why_unchecked(comparison, match, function, &comparison->measures[i]);
    return reason;
}

/* The result lasts until the next name is parsed. */
static const char *plain_path(const struct checker *checker, const char *name)
{
    struct name *parsed = checker->wanted.narrowing.scratch;
    name_parse_text(parsed, name);
    return parsed->plain;
}

static bool has_checked_overload(const struct checker *checker, const char *name)
{
    const char *path = plain_path(checker, name);
    const struct checked_path *checked;
    HASH_FIND_STR(checker->checked_paths, path, checked);
    return checked;
}

static void note_checked(struct checker *checker, const char *name)
{
    if (has_checked_overload(checker, name))
        return;
    struct arena *arena = &checker->comparison->arena;
    const char *path = arena_strdup(arena, plain_path(checker, name));
    struct checked_path *checked = arena_alloc(arena, 1, sizeof *checked);
    HASH_ADD_KEYPTR(hh, checker->checked_paths, path, strlen(path), checked);
}

/* Tells a function's selectors whether it was checked. Returns whether one of them names it. */
static bool settle(struct wanted *const *selectors, size_t count, bool is_checked)
{
    bool is_named = false;
    for (size_t i = 0; i < count; i++) {
        is_named |= wanted_is_exact(selectors[i]);
        selectors[i]->is_settled |= is_checked || wanted_is_exact(selectors[i]);
    }
    return is_named;
}

static void check_function(struct checker *checker, const struct match *match,
                           const struct compared_function *function)
{
    AUTO_FREE struct wanted **selectors = NULL;
    size_t count = 0;
    for (int side = BASE; side < SIDES; side++) {
        const struct sighting *sightings = match->sightings[side];
        for (size_t i = 0; i < match->count[side] && sightings[i].run == sightings[0].run; i++) {
            AUTO_FREE struct wanted **found;
            for (size_t n = selectors_of(checker, sightings[i].function, &found); n--;) {
                found[n]->is_called = true;
                ARRAY_PUSH(selectors, count, found[n]);
            }
        }
    }
    AUTO_FREE char *reason = why_gap(checker, match, function, selectors, count);
    bool is_named = settle(selectors, count, !reason);
    if (reason)
        add_gap(checker->comparison, function->name, reason, is_named);
    else
        note_checked(checker, function->name);
}

static bool has_gap(const struct comparison *comparison, const char *name)
{
    for (size_t i = 0; i < comparison->gap_count; i++)
        if (strcmp(comparison->gaps[i].name, name) == 0)
            return true;
    return false;
}

/* Functions that share their code have one row, and the others are listed as skipped. */
static bool is_checked_as_another(const struct comparison *comparison, const struct miss *miss)
{
    const char *name = miss->counted_as[NEW];
    if (!name || !miss->counted_as[BASE] || strcmp(miss->counted_as[BASE], name) != 0)
        return false;
    for (size_t i = 0; i < comparison->function_count; i++) {
        const struct compared_function *function = &comparison->functions[i];
        if (function->caveats[NEW][PROFILE_SHARED] && strcmp(function->name, name) == 0)
            return !has_gap(comparison, function->name);
    }
    return false;
}

/* Whether both builds inlined it everywhere, or folded it into the same function. */
static bool is_optimised_away_alike(const struct comparison *comparison, const struct miss *miss)
{
    const char *base = miss->counted_as[BASE], *new = miss->counted_as[NEW];
    if (!miss->is_optimised_away[BASE] || !miss->is_optimised_away[NEW])
        return false;
    return base && new ? strcmp(base, new) == 0 && !has_gap(comparison, new) : base == new;
}

/* Checks a skipped function that no run has a call of. An overload or instance that neither build
 * has code for is only listed, if another of its name was checked: no commit could satisfy the
 * gate. It settles no selector, so one that names it alone still fails. */
static void check_skipped(struct checker *checker, const struct miss *miss)
{
    const char *name = miss->hh.key;
    AUTO_FREE struct wanted **selectors;
    size_t count = wanted_find(&checker->wanted, name, NULL, NULL, &selectors);
    bool is_checked = is_checked_as_another(checker->comparison, miss);
    bool is_excused = !is_checked && is_optimised_away_alike(checker->comparison, miss) &&
                      has_checked_overload(checker, name);
    bool fails = !is_excused && settle(selectors, count, is_checked);
    AUTO_FREE char *reason = describe_miss(miss->reasons);
    if (count && !is_checked)
        add_gap(checker->comparison, name, reason, fails);
}

/* ---- Selectors ---- */

static void check_selector(struct comparison *comparison, const struct wanted *wanted)
{
    const char *text = wanted->selector.text;
    bool is_missed = wanted->miss[BASE] || wanted->miss[NEW];
    /* --thread is meant to leave out the functions of other threads. */
    if (wanted->is_settled ||
        (comparison->request->threads && !wanted->in_request && !is_missed && !wanted->is_called))
        return;
    AUTO_FREE char *reason = NULL;
    if (is_missed)
        reason = describe_miss(wanted->miss);
    else if (wanted->is_called)
        reason = memory_strdup("none of the functions that it matches could be checked");
    else if (wanted->is_uncalled)
        reason = memory_strdup("no run called it");
    else
        reason = memory_strdup("no function that a run called matches it");
    add_gap(comparison, text, reason, true);
}

void gate_find_gaps(struct comparison *comparison, const struct match *matches)
{
    struct checker checker = {.comparison = comparison};
    wanted_collect(&checker.wanted, comparison);
    note_side(&checker, BASE);
    note_side(&checker, NEW);
    const struct compared_function *function = comparison->functions;
    for (const struct match *match = matches; match; match = match->hh.next)
        check_function(&checker, match, function++);
    for (const struct miss *miss = checker.skipped; miss; miss = miss->hh.next) {
        const struct match *match;
        HASH_FIND(hh, matches, miss->hh.key, miss->hh.keylen, match);
        if (!match)
            check_skipped(&checker, miss);
    }
    for (const struct wanted *wanted = checker.wanted.items; wanted; wanted = wanted->hh.next)
        check_selector(comparison, wanted);
    HASH_CLEAR(hh, checker.skipped);
    HASH_CLEAR(hh, checker.checked_paths);
    wanted_free(&checker.wanted);
}
