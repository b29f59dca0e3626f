#include "analyzer/output/report/sample_view.h"

#include "analyzer/profile/sampled_select.h"
#include "analyzer/util/amount.h"
#include "common/util/util.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

enum { SHOWN_BY_DEFAULT = 20, MOST_SKIPS_SOUGHT = 50 };

enum sort_key { BY_SELF, BY_TOTAL, BY_NAME };

struct ranked {
    const struct sampled_function *function;
    uint64_t first, second;
    const char *name;
};

static int choose_measure(struct sample_view *sampled, const char *text, struct error *err)
{
    const struct samples *samples = sampled->samples;
    const char *lead = samples->counts_events ? samples->event : "cpu";
    if (!text || strcasecmp(text, lead) == 0 ||
        (!samples->counts_events && strcasecmp(text, "cpu-time-ns") == 0))
        return 0;
    if (strcasecmp(text, "off-cpu") == 0)
        sampled->measure = SAMPLED_WAITING;
    else if (strcasecmp(text, "off-cpu-with-idle") == 0)
        sampled->measure = SAMPLED_OFF_CPU;
    else
        return error_set(err, -EINVAL,
                         "for samples, --event takes one of %s, off-cpu and off-cpu-with-idle, "
                         "not '%s'",
                         lead, text);
    return 0;
}

static int parse_sort(const char *text, struct error *err)
{
    static const char *const keys[] = {
        [BY_SELF] = "self", [BY_TOTAL] = "total", [BY_NAME] = "name"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (!text || strcasecmp(text, keys[i]) == 0)
            return (int)i;
    return error_set(err, -EINVAL,
                     "samples know nothing of single calls, so --sort takes self, total or name, "
                     "not '%s'",
                     text);
}

static int by_rank(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;
    return strcmp(a->name, b->name)
               ?: ORDER(b->first, a->first)
               ?: ORDER(b->second, a->second)
               ?: ORDER(a->function->index, b->function->index);
}

static void rank_functions(struct report_view *view, enum sort_key key, size_t limit)
{
    struct sample_view *sampled = view->sampled;
    const struct samples *samples = sampled->samples;
    AUTO_FREE struct ranked *ranks = memory_calloc(samples->function_count, sizeof *ranks);
    size_t count = 0;
    for (size_t f = 0; f < samples->function_count; f++) {
        const struct sampled_function *function = samples->functions[f];
        uint64_t self = function->self[sampled->measure].value;
        uint64_t total = function->total[sampled->measure].value;
        if (sampled->chosen ? sampled->chosen[f]
                            : total || !report_is_for_people(view->request->format))
            ranks[count++] = (struct ranked){function, key == BY_TOTAL ? total : self,
                                             key == BY_TOTAL ? self : total,
                                             key == BY_NAME ? function->name : ""};
    }
    ARRAY_SORT(ranks, count, by_rank);
    sampled->function_count = limit ? MIN(limit, count) : count;
    sampled->cut_count = count - sampled->function_count;
    sampled->functions = arena_alloc(&view->arena, sampled->function_count, sizeof(void *));
    for (size_t i = 0; i < sampled->function_count; i++)
        sampled->functions[i] = ranks[i].function;
}

/* The samples stand in for measured calls where none were asked for, or none match. */
static bool is_for_samples(const struct profile *profile, const struct report_request *request)
{
    bool measures = profile->function_count || profile->skipped_count || profile->uncalled_count;
    if (request->samples || !measures || !request->functions)
        return request->samples || !measures;
    const struct samples *samples = profile->samples;
    AUTO_FREE const struct profile_function **measured = NULL;
    AUTO_FREE bool *chosen = memory_calloc(samples->function_count, sizeof *chosen);
    size_t count;
    struct error ignored;
    return profile_select(profile, request->functions, &measured, &count, &ignored) < 0 &&
           sampled_select(samples->functions, samples->function_count, request->functions, chosen,
                          &ignored) == 0;
}

int sample_view_open(struct report_view *view, struct error *err)
{
    const struct report_request *request = view->request;
    const struct samples *samples = view->profile->samples;
    if (!samples && request->samples)
        return error_set(err, -ENODATA,
                         "the recording has no samples; 'hwprof record' takes them without -f, or "
                         "with --sample");
    if (!samples)
        return 0;
    struct sample_view *sampled = view->sampled = arena_alloc(&view->arena, 1, sizeof *sampled);
    *sampled = (struct sample_view){samples, is_for_samples(view->profile, request),
                                    .measure = samples_lead(samples)};
    if (request->functions) {
        bool *chosen = arena_alloc(&view->arena, samples->function_count, sizeof *chosen);
        sampled->chosen = chosen;
        if (sampled_select(samples->functions, samples->function_count, request->functions, chosen,
                           err) < 0 &&
            sampled->is_main)
            return err->code;
    }
    int key = BY_SELF;
    if (sampled->is_main && (choose_measure(sampled, request->events, err) < 0 ||
                             (key = parse_sort(request->sort, err)) < 0))
        return err->code;
    /* A thread waits inside the runtime, so the self time of waits names nothing of the program. */
    if (!request->sort && sampled->measure != samples_lead(samples))
        key = BY_TOTAL;
    bool is_brief = request->format == REPORT_AUTOMATIC && !request->has_limit;
    rank_functions(view, (enum sort_key)key, is_brief ? SHOWN_BY_DEFAULT : request->limit);
    return 0;
}

double sample_margin(const struct samples *samples, enum sampled_measure measure,
                     struct sampled_amount amount)
{
    const double unseen_samples = 3; /* 95% of such amounts would have had a sample */
    struct sampled_amount whole = samples->whole[measure];
    if (amount.samples)
        return sampled_margin(amount);
    double one_sample = measure == SAMPLED_EVENTS
                            ? (double)whole.value / fmax((double)whole.samples, 1)
                            : 1e9 / fmax(samples->hz, 1);
    return fmax(unseen_samples * one_sample, (double)amount.value);
}

struct number sample_amount_text(enum sampled_measure measure, struct sampled_amount amount)
{
    struct number text = {"-"};
    if (amount.value)
        snprintf(text.text, sizeof text.text, "~%.40s",
                 (measure == SAMPLED_EVENTS ? number_short : number_duration)((double)amount.value)
                     .text);
    return text;
}

struct number sample_share_text(struct sampled_amount amount, struct sampled_amount whole)
{
    struct number text = {"-"};
    if (amount.value)
        snprintf(text.text, sizeof text.text, "%.1f%%",
                 100 * (double)amount.value / (double)whole.value);
    return text;
}

/* The variance of a ratio whose two parts vary on their own. For samples of equal weight it is the
 * binomial one. */
struct number sample_margin_text(struct sampled_amount amount, struct sampled_amount whole)
{
    struct number text = {""};
    if (!amount.value)
        return text;
    struct sampled_amount rest = {amount_less(whole.value, amount.value),
                                  amount_less(whole.samples, amount.samples)};
    double share = (double)amount.value / (double)whole.value;
    double margin = hypot((1 - share) * sampled_margin(amount), share * sampled_margin(rest));
    snprintf(text.text, sizeof text.text, "%.1f", 100 * margin / (double)whole.value);
    return text;
}

const struct sampled_function **sample_view_unmeasured(struct report_view *view, size_t *count)
{
    const struct profile *profile = view->profile;
    const struct samples *samples = profile->samples;
    size_t most = samples->function_count;
    AUTO_FREE bool *is_missed = memory_calloc(most, sizeof *is_missed);
    AUTO_FREE bool *matches = memory_calloc(most, sizeof *matches);
    size_t skips = MIN(profile->skipped_count, MOST_SKIPS_SOUGHT);
    for (size_t i = 0; i < skips + MIN(profile->uncalled_count, MOST_SKIPS_SOUGHT); i++) {
        struct error ignored;
        const char *name =
            i < skips ? profile->skipped[i].name : profile->uncalled[i - skips]->name;
        if (i >= skips && !profile->uncalled[i - skips]->caveats[PROFILE_INLINED])
            continue;
        if (sampled_select(samples->functions, most, name, matches, &ignored) == 0)
            for (size_t f = 0; f < most; f++)
                is_missed[f] |= matches[f] && !samples->functions[f]->measured;
    }
    const struct sampled_function **found = arena_alloc(&view->arena, most, sizeof(void *));
    *count = 0;
    for (size_t f = 0; f < most; f++) {
        const struct sampled_function *function = samples->functions[f];
        if ((is_missed[f] || (function->measured && function->partly_inlined)) &&
            (!view->sampled->chosen || view->sampled->chosen[f]))
            found[(*count)++] = function;
    }
    return found;
}
