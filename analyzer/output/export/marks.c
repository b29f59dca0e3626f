#include "analyzer/output/export/marks.h"

#include "analyzer/output/caveats.h"
#include "analyzer/output/event_value.h"
#include "analyzer/util/memory.h"
#include "analyzer/util/number.h"
#include "analyzer/util/text.h"
#include "common/util/util.h"

enum { MOST_CAVEATS = 10, MOST_NAMES = 5, NAME_COLUMNS = 60 };

enum bound marks_bound(const struct profile *profile, const struct profile_function *function,
                       size_t metric)
{
    if (metric == profile->event_count)
        return bound_of_calls(function);
    const struct profile_metric *totals = &function->row.metrics[metric];
    return bound_of_total(function, totals) | bound_of(!totals->counted, false);
}

const char *marks_symbol(enum bound bound)
{
    return (const char *const[]){"", "≥", "≤", "?"}[bound];
}

char *marks_name(const struct profile *profile, const char *name,
                 const struct profile_function *function, size_t metric)
{
    if (!function)
        return memory_strdup(name);
    enum bound bound = marks_bound(profile, function, metric);
    /* Viewers compare runs by name, so a name is marked as noisy only when the error exceeds the
     * total. */
    const struct profile_metric *metrics = function->row.metrics;
    bool is_noise =
        metric < profile->event_count && metrics[metric].total_error > metrics[metric].total;
    if (!bound && !is_noise)
        return memory_strdup(name);
    char caveats[16 * PROFILE_CAVEAT_COUNT] = "";
    for (enum profile_caveat c = 0; c < PROFILE_CAVEAT_COUNT; c++) {
        size_t used = strlen(caveats);
        if (function->caveats[c])
            snprintf(caveats + used, sizeof caveats - used, " %s", caveat_name(c));
    }
    return memory_asprintf("%s [%s%s%s%s]", name, marks_symbol(bound), is_noise ? "~" : "", caveats,
                           is_noise ? " noise" : "");
}

enum doubt { LACKS, EXCEEDS, ENDED_LATE, SELF_LACKS, SELF_EXCEEDS, NOISY, DOUBT_COUNT };

static bool has_doubt(const struct profile_metric *metric, enum doubt doubt)
{
    switch (doubt) {
    case LACKS:
        return metric->gaps & ~PROFILE_GAP_UNSEEN; /* the event has a sentence of its own */
    case EXCEEDS:
        return metric->upper_bound;
    case ENDED_LATE:
        return metric->ended_late;
    case SELF_LACKS:
        return metric->self_lower_bound;
    case SELF_EXCEEDS:
        return metric->self_upper_bound;
    default:
        return probe_error_matters(metric->total, metric->total_error) ||
               probe_error_matters(metric->self, metric->self_error);
    }
}

/* One sentence that names the functions whose figure of event `e` has this doubt. */
static void add_doubt(struct marks_notes *notes, const struct scope *scope, size_t e,
                      enum doubt doubt)
{
    static const char *const claims[DOUBT_COUNT] = {
        [LACKS] = "lacks some calls or part of their cost (≥)",
        [EXCEEDS] = "includes cost from before the window (≤)",
        [ENDED_LATE] = "includes what followed a jump that was seen late (≤)",
        [SELF_LACKS] = "outside measured callees lacks what followed a jump out of one (≥)",
        [SELF_EXCEEDS] = "outside measured callees may include calls that were only counted (≤)",
        [NOISY] = "has the probe's noise of its measured callees (~)",
    };
    const struct profile *profile = scope->profile;
    const struct profile_event *event = &profile->events[e];
    AUTO_FREE char *names = memory_strdup("");
    size_t count = 0;
    for (size_t f = 0; f < profile->function_count; f++) {
        const struct profile_metric *totals = &profile->functions[f]->row.metrics[e];
        if (!scope->has_function[f] || !totals->counted || !has_doubt(totals, doubt) ||
            count++ >= MOST_NAMES)
            continue;
        AUTO_FREE char *before = names, *name = text_shorten(scope->names[f], NAME_COLUMNS);
        names = memory_asprintf(
            "%s%s%s%s%s", before, count > 1 ? ", " : "", name, doubt == NOISY ? " ±" : "",
            doubt == NOISY ? event_value_format(event, (double)totals->total_error).text : "");
    }
    if (count)
        ARRAY_PUSH(notes->items, notes->count,
                   memory_asprintf("%s %s in %s function%s: %s%s", event->name, claims[doubt],
                                   number_count(count).text, number_plural(count), names,
                                   count > MOST_NAMES ? ", ..." : ""));
}

static void add_caveats(struct marks_notes *notes, const struct scope *scope)
{
    const struct profile *profile = scope->profile;
    size_t count = 0;
    for (size_t f = 0; f < profile->function_count; f++) {
        const struct profile_function *function = profile->functions[f];
        if (!scope->has_function[f] || !bound_of_calls(function) || count++ >= MOST_CAVEATS)
            continue;
        for (enum profile_caveat c = 0; c < PROFILE_CAVEAT_COUNT; c++)
            if (function->caveats[c])
                ARRAY_PUSH(notes->items, notes->count,
                           caveat_sentence(scope->names[f], function, c));
    }
    if (count > MOST_CAVEATS)
        ARRAY_PUSH(notes->items, notes->count,
                   memory_asprintf("%s more functions have such marks",
                                   number_count(count - MOST_CAVEATS).text));
}

struct marks_notes marks_notes(const struct scope *scope, uint32_t events)
{
    const struct profile *profile = scope->profile;
    struct marks_notes notes = {0};
    if (scope->table) {
        for (size_t i = 0; i < scope->table->note_count; i++)
            ARRAY_PUSH(notes.items, notes.count, memory_strdup(scope->table->notes[i]));
        return notes;
    }
    for (size_t e = 0; e < profile->event_count; e++) {
        if (!(events >> e & 1))
            continue;
        if (profile->events[e].incomplete)
            ARRAY_PUSH(notes.items, notes.count, caveat_event_sentence(&profile->events[e]));
        for (enum doubt doubt = 0; doubt < DOUBT_COUNT; doubt++)
            add_doubt(&notes, scope, e, doubt);
    }
    add_caveats(&notes, scope);
    for (size_t i = 0; !scope->options->functions && i < profile->uncalled_count; i++)
        ARRAY_PUSH(notes.items, notes.count, caveat_uncalled_sentence(profile->uncalled[i]));
    if (profile->inlining_unknown)
        ARRAY_PUSH(notes.items, notes.count, memory_strdup(profile->inlining_unknown));
    return notes;
}

void marks_notes_free(struct marks_notes *notes)
{
    for (size_t i = 0; i < notes->count; i++)
        free(notes->items[i]);
    free(notes->items);
}
