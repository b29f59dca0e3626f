/* A comparison for programs. docs/json.md lists the keys. */
#include "analyzer/output/diff/print.h"
#include "analyzer/util/json_values.h"

static void set_bound(json_t *object, const char *key, enum bound bound)
{
    if (bound)
        json_object_set_new(object, key, json_string(bound_name(bound)));
}

/* Only when there are any. */
static void set_caveats(json_t *object, const struct compared_function *function)
{
    json_t *caveats = json_array();
    for (int side = BASE; side < SIDES; side++)
        for (enum profile_caveat c = 0; c < PROFILE_CAVEAT_COUNT; c++)
            if (function->caveats[side][c])
                json_array_append_new(caveats,
                                      json_pack("{s:s, s:s, s:o}", "side", side_names[side], "kind",
                                                caveat_name(c), "text",
                                                json_bytes(function->caveats[side][c])));
    if (json_array_size(caveats))
        json_object_set(object, "caveats", caveats);
    json_decref(caveats);
}

static json_t *interval_json(const struct finding *finding)
{
    return json_pack("[o,o]", json_finite(100 * finding->interval.low),
                     json_finite(100 * finding->interval.high));
}

static json_t *finding_json(const struct finding *finding)
{
    static const char *const verdicts[] = {"too-few-runs", "not-comparable", "no-clear-change",
                                           "better", "worse"};
    const struct change *change = &finding->change;
    json_t *object =
        json_pack("{s:o, s:o, s:o, s:[I,I], s:s, s:b}", "base", json_finite(change->base), "new",
                  json_finite(change->now), "change_percent", json_finite(100 * change->fraction),
                  "runs", (json_int_t)finding->runs[BASE], (json_int_t)finding->runs[NEW],
                  "verdict", verdicts[finding->verdict], "fails", finding->fails);
    json_object_set_new(object, "by_median", json_boolean(finding->by_median));
    if (finding->is_scaled)
        json_object_set_new(object, "scaled", json_true());
    set_bound(object, "base_bound", finding->bounds[BASE]);
    set_bound(object, "new_bound", finding->bounds[NEW]);
    if (change->testable) {
        json_object_set_new(object, "interval_percent", interval_json(finding));
        json_object_set_new(object, "p_value", json_finite(change->p_value));
    }
    if (change->has_least_interval) {
        json_object_set_new(object, "sampling_interval_percent", interval_json(finding));
        json_object_set_new(object, "exceeds_sampling_error",
                            json_boolean(finding->exceeds_sampling_error));
    }
    return object;
}

static json_t *functions_json(const struct comparison *comparison)
{
    json_t *array = json_array();
    for (size_t i = 0; i < comparison->function_count; i++) {
        const struct compared_function *function = &comparison->functions[i];
        if (!function->finding_count)
            continue;
        json_t *events = json_object();
        for (size_t j = 0; j < function->finding_count; j++)
            json_object_set_new(events, function->findings[j].measure->event.name,
                                finding_json(&function->findings[j]));
        json_t *object = json_pack("{s:s, s:o}", "name", function->name, "events", events);
        json_object_set_new(object, "measured_for_ns",
                            json_pack("[o,o]", json_finite(function->measured_ns[BASE]),
                                      json_finite(function->measured_ns[NEW])));
        set_caveats(object, function);
        json_array_append_new(array, object);
    }
    return array;
}

static json_t *only_in_json(const struct comparison *comparison, int side)
{
    json_t *array = json_array();
    for (size_t i = 0; i < comparison->function_count; i++) {
        const struct compared_function *function = &comparison->functions[i];
        if (function->present[!side])
            continue;
        json_t *object = json_pack("{s:s, s:o, s:o}", "name", function->name, "calls",
                                   json_finite(function->calls[side]), "time_ns",
                                   json_finite(function->time_ns[side]));
        set_bound(object, "calls_bound", function->calls_bound[side]);
        set_bound(object, "time_bound", function->time_bound[side]);
        set_caveats(object, function);
        json_array_append_new(array, object);
    }
    return array;
}

static json_t *gaps_json(const struct comparison *comparison)
{
    json_t *array = json_array();
    for (size_t i = 0; i < comparison->gap_count; i++) {
        const struct gap *gap = &comparison->gaps[i];
        json_array_append_new(array,
                              json_pack("{s:o, s:o, s:b}", "name", json_bytes(gap->name), "reason",
                                        json_bytes(gap->reason), "fails", gap->fails));
    }
    return array;
}

static json_t *side_json(const struct side *side)
{
    return json_pack("{s:o, s:I}", "label", json_bytes(side->label), "runs",
                     (json_int_t)side->run_count);
}

void comparison_print_json(const struct comparison *comparison)
{
    const struct diff_request *request = comparison->request;
    json_t *warnings = json_array();
    for (size_t i = 0; i < comparison->warning_count; i++)
        json_array_append_new(warnings, json_bytes(comparison->warnings[i]));
    json_t *uncalled = json_array();
    for (size_t i = 0; i < comparison->uncalled_count; i++)
        json_array_append_new(uncalled, json_bytes(comparison->uncalled[i]));
    json_t *document = json_pack(
        "{s:i, s:o, s:o, s:s, s:f, s:o, s:o, s:o, s:o, s:b, s:b}", "schema", 1, "base",
        side_json(&comparison->sides[BASE]), "new", side_json(&comparison->sides[NEW]), "statistic",
        statistic_names[request->statistic], "significance", request->significance, "functions",
        functions_json(comparison), "appeared", only_in_json(comparison, NEW), "vanished",
        only_in_json(comparison, BASE), "warnings", warnings, "took_turns", comparison->took_turns,
        "failed", comparison->failures > 0);
    if (comparison->is_sampled)
        json_object_set_new(document, "sampled", json_true());
    json_object_set_new(document, "unchecked", gaps_json(comparison));
    json_object_set_new(document, "uncalled", uncalled);
    if (comparison->inlining_unknown)
        json_object_set_new(document, "inlining_unknown", json_bytes(comparison->inlining_unknown));
    json_print(document);
}
