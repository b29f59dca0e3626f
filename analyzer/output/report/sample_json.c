/* sample_json: the samples in the report for programs. See sample_view.h. */
#include "analyzer/output/report/sample_view.h"
#include "analyzer/util/amount.h"
#include "analyzer/util/json_values.h"

enum { MOST_INSIDE = 50, MOST_LOOKED_INTO = 200 };

static json_int_t integer(uint64_t value)
{
    return (json_int_t)amount_sum(value, 0);
}

static json_int_t margin(const struct samples *samples, enum sampled_measure measure,
                         struct sampled_amount amount)
{
    return integer(amount_round(sample_margin(samples, measure, amount)));
}

const char *sample_measure_key(const struct samples *samples, enum sampled_measure measure)
{
    if (measure == SAMPLED_CPU)
        return samples->counts_events ? NULL : "cpu_ns";
    if (measure == SAMPLED_EVENTS)
        return samples->whole[SAMPLED_EVENTS].value ? "events" : NULL;
    return measure == SAMPLED_OFF_CPU ? "off_cpu_ns" : "waiting_ns";
}

static json_t *with_amounts(const struct samples *samples, json_t *json,
                            const struct sampled_amount *amounts)
{
    for (size_t m = 0; m < SAMPLED_MEASURE_COUNT; m++)
        if (sample_measure_key(samples, m))
            json_object_set_new(json, sample_measure_key(samples, m),
                                json_integer(integer(amounts[m].value)));
    return json;
}

/* Frees the parts. */
static json_t *parts_json(const struct samples *samples, struct breakdown breakdown, size_t most)
{
    json_t *parts = json_array();
    for (size_t p = 0; p < breakdown.count && p < most; p++) {
        const struct part_key *key = &breakdown.parts[p].key;
        json_t *json = json_object();
        if (key->line) {
            json_object_set_new(json, "file", json_bytes(key->text));
            json_object_set_new(json, "line", json_integer(key->line));
        } else if (key->text) {
            json_t *stack = json_array();
            for (size_t i = 0; i < BREAKDOWN_CALLERS && key->functions[i]; i++)
                json_array_append_new(stack, json_bytes(key->functions[i]->name));
            json_object_set_new(json, "wait", json_bytes(key->text));
            json_object_set_new(json, "stack", stack);
        } else {
            json_object_set_new(json, "name",
                                json_bytes(key->functions[0] ? key->functions[0]->name : ""));
        }
        if (key->in_kernel)
            json_object_set_new(json, "in_kernel", json_true());
        json_array_append_new(parts, with_amounts(samples, json, breakdown.parts[p].amounts));
    }
    free(breakdown.parts);
    return parts;
}

static json_t *function_json(const struct samples *samples, const struct sampled_function *function)
{
    json_t *json =
        json_pack("{so,so,so,sb,sb}", "name", json_bytes(function->name), "symbol",
                  json_bytes(function->symbol), "module", json_bytes(function->module->path),
                  "inlined", function->inlined, "measurable", function->measurable);
    if (function->partly_inlined)
        json_object_set_new(json, "partly_inlined", json_true());
    if (*function->file)
        json_object_set_new(json, "file", json_bytes(function->file));
    if (function->start_line)
        json_object_set_new(json, "line", json_integer(function->start_line));
    for (size_t m = 0; m < SAMPLED_MEASURE_COUNT; m++)
        if (sample_measure_key(samples, m))
            json_object_set_new(json, sample_measure_key(samples, m),
                                json_pack("{sI,sI,sI,sI}", "self", integer(function->self[m].value),
                                          "total", integer(function->total[m].value), "self_margin",
                                          margin(samples, m, function->self[m]), "total_margin",
                                          margin(samples, m, function->total[m])));
    return json;
}

/* Each detail takes a pass over all stacks, so only so many functions get any. */
static json_t *functions_json(const struct sample_view *sampled)
{
    const struct samples *samples = sampled->samples;
    json_t *functions = json_array();
    for (size_t f = 0, looked_into = 0; f < sampled->function_count; f++) {
        const struct sampled_function *function = sampled->functions[f];
        json_t *json = function_json(samples, function);
        json_array_append_new(functions, json);
        if ((!function->measured && !sampled->chosen) || looked_into++ >= MOST_LOOKED_INTO)
            continue;
        if (function->measured)
            json_object_set_new(
                json, "inside",
                parts_json(samples, breakdown_inside(samples, function->measured), MOST_INSIDE));
        if (!sampled->chosen)
            continue;
        enum sampled_measure measure = sampled->measure;
        json_object_set_new(
            json, "lines",
            parts_json(samples, breakdown_lines(samples, function, measure), SIZE_MAX));
        json_object_set_new(
            json, "callers",
            parts_json(samples, breakdown_callers(samples, function, measure), SIZE_MAX));
        json_object_set_new(
            json, "callees",
            parts_json(samples, breakdown_callees(samples, function, measure), SIZE_MAX));
    }
    return functions;
}

static json_t *threads_json(const struct samples *samples)
{
    json_t *threads = json_array();
    for (size_t t = 0; t < samples->thread_count; t++) {
        const struct sampled_thread *thread = samples->threads[t];
        json_t *json =
            json_pack("{sI,sI,so,so}", "pid", integer(thread->pid), "tid", integer(thread->tid),
                      "name", json_bytes(thread->name), "program", json_bytes(thread->program));
        json_array_append_new(threads, with_amounts(samples, json, thread->amounts));
    }
    return threads;
}

json_t *sample_json(struct report_view *view)
{
    const struct sample_view *sampled = view->sampled;
    const struct samples *samples = sampled->samples;
    json_t *json = json_pack(
        "{sI,sI,so,so,sb,sI,sI,sI}", "hz", integer(samples->hz), "lost", integer(samples->lost),
        "method", json_bytes(samples->method), "event", json_bytes(samples->event), "kernel_frames",
        samples->has_kernel_frames, "duration_ns", integer(samples->duration_ns), "count",
        integer(samples->whole[samples_lead(samples)].samples), "cut_short",
        integer(samples->cut_short));
    with_amounts(samples, json, samples->whole);
    json_object_set_new(json, "functions", functions_json(sampled));
    json_t *waits = parts_json(samples, breakdown_waits(samples, false, sampled->chosen), SIZE_MAX);
    json_object_set_new(json, "waits", waits);
    if (!sampled->chosen)
        json_object_set_new(json, "idle_waits",
                            parts_json(samples, breakdown_waits(samples, true, NULL), SIZE_MAX));
    json_object_set_new(json, "threads", threads_json(samples));
    return json;
}
