#include "analyzer/output/caveats.h"

#include "analyzer/profile/bound.h"
#include "analyzer/util/json_values.h"
#include "analyzer/util/memory.h"
#include "analyzer/util/text.h"
#include "common/util/util.h"

enum { NAME_COLUMNS = 80 };

void caveats_set_json(json_t *object, const struct profile_function *function)
{
    if (!bound_of_calls(function))
        return;
    json_t *caveats = json_array();
    for (enum profile_caveat c = 0; c < PROFILE_CAVEAT_COUNT; c++)
        if (function->caveats[c])
            json_array_append_new(caveats, json_pack("{ss,so}", "kind", caveat_name(c), "text",
                                                     json_bytes(function->caveats[c])));
    json_object_set_new(object, "caveats", caveats);
}

char *caveat_sentence(const char *name, const struct profile_function *function,
                      enum profile_caveat caveat)
{
    AUTO_FREE char *brief = text_shorten(name, NAME_COLUMNS);
    return memory_asprintf("%s [%s]: %s", brief, caveat_name(caveat), function->caveats[caveat]);
}

char *caveat_polls_sentence(const struct profile_function *function, const struct profile_row *row)
{
    if (function->shows_polls)
        return memory_strdup(
            "it is async, and its polls cannot be joined, so each poll is shown as "
            "a call");
    if (!function->is_async || !row->polls)
        return NULL;
    return memory_asprintf(
        "it is async: a call lasts from its first poll to its end, and %s of its "
        "time lay between its %s poll%s; other events are those of the polls",
        number_duration((double)row->wait_ns).text, number_count(row->polls).text,
        number_plural(row->polls));
}

struct number caveat_measured_time(const struct profile_function *function)
{
    return bound_marked(bound_of_measured_time(function),
                        number_duration((double)function->measured_for.ns));
}

char *caveat_uncalled_sentence(const struct profile_function *function)
{
    const char *inlined = function->caveats[PROFILE_INLINED];
    if (inlined)
        return memory_asprintf("No call seen (>0 calls) of %s [inlined]: %s", function->name,
                               inlined);
    if (function->lacks_calls)
        return memory_asprintf("No call seen (>=0 calls) of %s: %s", function->name,
                               PROFILE_OPEN_IS_HIDDEN);
    if (function->measured_for.is_partial)
        return memory_asprintf("Not called in the %s for which it was measured: %s",
                               caveat_measured_time(function).text, function->name);
    return memory_asprintf("Never called: %s", function->name);
}

char *caveat_event_sentence(const struct profile_event *event)
{
    return memory_asprintf("every figure of %s is a lower bound%s%s", event->name,
                           *event->reason ? ": " : "", event->reason);
}
