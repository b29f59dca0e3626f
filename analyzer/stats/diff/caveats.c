#include "analyzer/stats/diff/caveats.h"

#include "analyzer/stats/diff/lengths.h"
#include "common/util/util.h"

#include <math.h>
#include <string.h>

static const char *caveat_of(const struct match *match, int side, enum profile_caveat caveat)
{
    for (size_t i = 0; i < match->count[side]; i++)
        if (match->sightings[side][i].function->caveats[caveat])
            return match->sightings[side][i].function->caveats[caveat];
    return NULL;
}

/* The fraction by which the number of calls changed, or 0 if that may be noise. */
static double change_of_calls(const struct comparison *comparison, const struct match *match,
                              const struct compared_function *function)
{
    const struct measure calls = {.is_calls = true};
    struct finding finding = {.measure = &calls};
    lengths_find_change(match, function, STATISTIC_TOTAL, &finding);
    bool is_clear = finding.change.p_value < comparison->request->significance;
    return is_clear && !finding.is_ambiguous ? finding.change.fraction : 0;
}

/* NULL when the caveat is no obstacle. The caller frees the text. */
static char *why_incomparable(const struct comparison *comparison, const struct match *match,
                              const struct compared_function *function, enum profile_caveat caveat)
{
    const char *base = function->caveats[BASE][caveat], *now = function->caveats[NEW][caveat];
    if (!base && !now)
        return NULL;
    if (caveat == PROFILE_BUDGET)
        return memory_asprintf("in the %s runs, %s", now ? "new" : "base", now ?: base);
    double calls = change_of_calls(comparison, match, function);
    if (!base || !now) {
        /* The other build may have had it too, if its file is gone or has no debug information. */
        int other = base ? NEW : BASE;
        if (match->sightings[other][0].run->inlining_unknown && fabs(calls) <= CHANGE_DRIFT)
            return NULL;
        return memory_asprintf("%s, %s", now ? "in the new runs" : "in the base runs alone",
                               now ? now : base);
    }
    bool is_same = strcmp(base, now) == 0;
    if (caveat == PROFILE_SHARED || caveat == PROFILE_EARLY)
        return is_same ? NULL
                       : memory_asprintf("in the new runs, %s; in the base runs, %s", now, base);
    /* If a caller that already had an inlined copy gains another, only the call count changes. */
    if (calls < (is_same ? -CHANGE_DRIFT : 0))
        return memory_asprintf(
            "the new runs counted %.3g%% fewer calls, which may be more inlining: %s", -100 * calls,
            now);
    return NULL;
}

void caveats_compare(struct comparison *comparison, const struct match *match,
                     struct compared_function *function)
{
    for (enum profile_caveat caveat = 0; caveat < PROFILE_CAVEAT_COUNT; caveat++) {
        function->caveats[BASE][caveat] = caveat_of(match, BASE, caveat);
        function->caveats[NEW][caveat] = caveat_of(match, NEW, caveat);
        if (!match->count[BASE] || !match->count[NEW] || function->incomparable)
            continue;
        AUTO_FREE char *reason = why_incomparable(comparison, match, function, caveat);
        function->incomparable = reason ? arena_strdup(&comparison->arena, reason) : NULL;
    }
}
