#include "analyzer/stats/explain/slow_value.h"

#include "analyzer/profile/by_value.h"
#include "common/util/util.h"

#include <gsl/gsl_cdf.h>
#include <math.h>

/* How unlikely the value's number of slow calls must be, if those were a random draw. */
#define CHANCE 1e-4

/* The slow calls that kept their arguments. */
struct known_calls {
    const struct profile_call_details *details[HWP_KEPT_CALLS];
    double ns[HWP_KEPT_CALLS];
    size_t count;
};

static bool is_same(const struct profile_argument *a, const struct profile_argument *b)
{
    return a->value.kind == b->value.kind && !strcmp(a->spec, b->spec) &&
           !strcmp(a->value.text, b->value.text);
}

static struct slow_value count_calls(const struct known_calls *known,
                                     const struct profile_argument *argument)
{
    struct slow_value found = {argument, .known_calls = known->count};
    double sum_ns = 0;
    for (size_t i = 0; i < known->count; i++)
        for (size_t a = 0; a < known->details[i]->argument_count; a++)
            if (is_same(&known->details[i]->arguments[a], argument)) {
                found.calls++;
                sum_ns += known->ns[i];
                break;
            }
    found.mean_ns = sum_ns / (double)found.calls;
    return found;
}

/* Where rows cannot tell, all calls may have had the value. */
static void find_fraction(const struct profile *profile, const struct profile_function *function,
                          struct slow_value *found)
{
    struct profile *by = NULL;
    struct error ignored;
    uint64_t with = 0, others = 0, all = 0;
    found->fraction = 1;
    found->is_upper_bound = true;
    if (profile_by(profile, found->argument->spec, SIZE_MAX, &by, &ignored) < 0)
        return;
    for (size_t f = 0; f < by->function_count; f++) {
        const struct profile_function *row = by->functions[f];
        if (row->file_vaddr != function->file_vaddr || strcmp(row->symbol, function->symbol) != 0)
            continue;
        all += row->row.calls;
        others += row->by.value.kind == VALUE_OTHERS ? row->row.calls : 0;
        if (is_same(&row->by, found->argument)) {
            with = row->row.calls;
            found->is_upper_bound = row->lacks_calls;
        }
    }
    if (all)
        found->fraction = (double)(with + (found->is_upper_bound ? others : 0)) / (double)all;
    profile_free(by);
}

static bool is_beyond_chance(const struct slow_value *found)
{
    return found->fraction <= 0.6 * (double)found->calls / (double)found->known_calls &&
           gsl_cdf_binomial_Q((unsigned)found->calls - 1, found->fraction,
                              (unsigned)found->known_calls) <= CHANCE;
}

struct slow_value slow_value_find(const struct profile *profile, const struct tail *tail,
                                  const struct split *split)
{
    struct known_calls known = {0};
    double typical_ns = split->typical[PROFILE_TIME], gap_ns = 0;
    for (size_t i = 0; i < tail->slow.count && known.count < HWP_KEPT_CALLS; i++) {
        const struct profile_call *kept = tail_find_kept(tail, tail->slow.calls[i]);
        if (!kept || !kept->details || !kept->details->argument_count)
            continue;
        known.details[known.count] = kept->details;
        known.ns[known.count] = (double)tail->slow.calls[i]->values[PROFILE_TIME];
        gap_ns += fmax(known.ns[known.count++] - typical_ns, 0);
    }
    struct slow_value best = {0};
    const struct profile_argument **tried = NULL;
    size_t tried_count = 0;
    for (size_t i = 0; i < known.count; i++) {
        for (size_t a = 0; a < known.details[i]->argument_count; a++) {
            struct slow_value found = count_calls(&known, &known.details[i]->arguments[a]);
            bool is_new = true;
            for (size_t t = 0; t < tried_count; t++)
                is_new &= !is_same(tried[t], found.argument);
            if (!is_new || found.calls < 2 ||
                (found.mean_ns - typical_ns) * (double)found.calls <= 0.5 * gap_ns)
                continue;
            ARRAY_PUSH(tried, tried_count, found.argument);
            find_fraction(profile, tail->function, &found);
            if (is_beyond_chance(&found) && (!best.argument || found.fraction < best.fraction))
                best = found;
        }
    }
    free((void *)tried);
    return best;
}
