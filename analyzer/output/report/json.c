/* json: the report for programs. Arrays are written an element to a line, as they are made, so the
 * memory it takes is that of one function. */
#include "analyzer/output/caveats.h"
#include "analyzer/output/heap.h"
#include "analyzer/output/report/sample_view.h"
#include "analyzer/profile/bound.h"
#include "analyzer/util/amount.h"
#include "analyzer/util/json_values.h"
#include "analyzer/util/text.h"
#include "common/util/util.h"

#include <jansson.h>
#include <math.h>

enum { SCHEMA = 1, REAL_DIGITS = 15 };

struct writer {
    const struct report_view *view;
    struct ratio ratios[PROFILE_MAX_EVENTS];
    size_t ratio_count;
    size_t elements; /* in the array that is open */
};

static void set(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new_nocheck(object, key, value) != 0)
        memory_exhausted();
}

static void append(json_t *array, json_t *value)
{
    if (json_array_append_new(array, value) != 0)
        memory_exhausted();
}

static json_t *count(uint64_t value)
{
    return json_integer((json_int_t)amount_sum(value, 0));
}

static void set_text(json_t *object, const char *key, const char *bytes)
{
    set(object, key, json_bytes(bytes));
}

static void set_text_if_any(json_t *object, const char *key, const char *bytes)
{
    if (*bytes)
        set_text(object, key, bytes);
}

static void dump(const struct writer *writer, json_t *value)
{
    /* ASCII alone, since the output may go to a terminal. */
    AUTO_FREE char *text =
        json_dumps(value, JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(REAL_DIGITS));
    if (!text)
        memory_exhausted();
    fputs(text, writer->view->out);
    json_decref(value);
}

static void begin_array(struct writer *writer, const char *key)
{
    fprintf(writer->view->out, ",\n \"%s\": [", key);
    writer->elements = 0;
}

static void add_element(struct writer *writer, json_t *value)
{
    fputs(writer->elements++ ? ",\n  " : "\n  ", writer->view->out);
    dump(writer, value);
}

static void end_array(const struct writer *writer)
{
    fputc(']', writer->view->out);
}

static json_t *event_json(const struct profile_event *event)
{
    static const char *const units[] = {
        [PROFILE_UNIT_COUNT] = "count", [PROFILE_UNIT_NS] = "ns", [PROFILE_UNIT_BYTES] = "bytes"};
    json_t *json = json_object();
    set_text(json, "name", event->name);
    set_text(json, "status", event->available ? "ok" : "unavailable");
    set_text_if_any(json, "reason", event->reason);
    set_text_if_any(json, "remedy", event->remedy);
    if (!event->available)
        return json;
    if (event->incomplete)
        set(json, "incomplete", json_true());
    set_text(json, "unit", units[event->unit]);
    set_text_if_any(json, "method", event->method);
    if (event->user || event->kernel) {
        set(json, "user", json_boolean(event->user));
        set(json, "kernel", json_boolean(event->kernel));
    }
    set(json, "probe_share", count(event->probe_inner));
    set(json, "probe_noise", count(event->probe_noise));
    return json;
}

static json_t *histogram_json(const struct distribution *ended)
{
    json_t *bins = json_array();
    for (size_t i = 0; i < ended->bin_count; i++)
        append(bins, json_pack("[oo]", count(ended->bins[i].value), count(ended->bins[i].calls)));
    return bins;
}

static json_t *metric_json(const struct report_view *view, const struct profile_function *function,
                           const struct profile_metric *metric)
{
    json_t *json = json_object();
    for (enum statistic s = 0; s < STATISTIC_COUNT && statistic_is_known(metric, s); s++)
        set(json, statistic_key(s),
            s == STATISTIC_MEAN ? json_real(metric->mean) : count(statistic_value(metric, s)));
    set_text_if_any(json, "bound", bound_name(bound_of_total(function, metric)));
    set_text_if_any(json, "self_bound", bound_name(bound_of_self(function, metric)));
    if (metric->ended.calls)
        set_text_if_any(json, "per_call_bound", bound_name(bound_of_spread(metric)));
    if (metric->total_error)
        set(json, "probe_error", count(metric->total_error));
    if (metric->self_error)
        set(json, "self_probe_error", count(metric->self_error));
    if (metric->ended.calls)
        set(json, "zero_calls", count(metric->ended.zero_calls));
    if (metric->partial)
        set(json, "partial_calls", count(metric->partial));
    if (metric->within_noise)
        set(json, "within_noise", json_true());
    if (metric->estimated)
        set(json, "estimated", json_true());
    if (metric->estimated && !isnan(metric->margin)) {
        uint64_t margin = amount_round(metric->margin);
        set(json, "interval",
            json_pack("[oo]", count(amount_less(metric->total, margin)),
                      count(amount_sum(metric->total, margin))));
    }
    if (view->request->histogram && metric->ended.calls)
        set(json, "histogram", histogram_json(&metric->ended));
    return json;
}

static void set_row(const struct writer *writer, json_t *json,
                    const struct profile_function *function, const struct profile_row *row)
{
    const struct report_view *view = writer->view;
    const struct profile_event *events = view->profile->events;
    set(json, "calls", count(row->calls));
    set_text_if_any(json, "calls_bound", bound_name(bound_of_calls(function)));
    set(json, "open", count(row->open));
    set(json, "unwound", count(row->unwound));
    set(json, "measured", count(row->measured));
    if (function->is_async) {
        set(json, "polls", count(row->polls));
        set(json, "wait_ns", count(row->wait_ns));
    } else if (function->shows_polls) {
        set(json, "polls", count(row->calls));
        set(json, "shows_polls", json_true());
    }
    if (row->open)
        set(json, "open_age_ns", count(row->open_age_ns));
    json_t *counters = json_object();
    for (const size_t *e = view->events; e < view->events + view->event_count; e++)
        if (row->metrics[*e].counted)
            set(counters, events[*e].name, metric_json(view, function, &row->metrics[*e]));
    for (size_t i = 0; i < writer->ratio_count; i++) {
        const struct ratio *ratio = &writer->ratios[i];
        double value = ratio_value(ratio, row);
        if (!isnan(value))
            set(ratio->is_ipc ? json : json_object_get(counters, events[ratio->above].name),
                ratio->is_ipc ? "ipc" : "per_1000_instructions", json_real(value));
    }
    set(json, "counters", counters);
}

static json_t *thread_row_json(const struct writer *writer, const struct profile_function *function,
                               const struct profile_thread_row *thread_row)
{
    json_t *json = json_object();
    set(json, "thread", count(thread_row->thread->index));
    set(json, "pid", count(thread_row->thread->process->pid));
    set(json, "tid", count(thread_row->thread->tid));
    set_text(json, "name", thread_row->thread->name);
    if (thread_row->thread->lives > 1)
        set(json, "folded_threads", count(thread_row->thread->lives));
    set_row(writer, json, function, &thread_row->row);
    return json;
}

static json_t *function_json(const struct writer *writer, const struct profile_function *function)
{
    json_t *json = json_object(), *threads = json_array();
    set_text(json, "name", function->name);
    set_text(json, "symbol", function->symbol);
    set_text(json, "module", function->module ? function->module->path : "");
    if (function->by.spec) {
        set_text(json, "by", function->by.spec);
        set_text(json, "value", function->by.value.text);
        set_text(json, "value_kind", value_kind_name(function->by.value.kind));
    }
    if (function->entry_only)
        set(json, "entry_only", json_true());
    set_text_if_any(json, "reason", function->reason);
    caveats_set_json(json, function);
    set(json, "measured_for_ns", count(function->measured_for.ns));
    set_text_if_any(json, "measured_for_bound", bound_name(bound_of_measured_time(function)));
    set_row(writer, json, function, &function->row);
    for (size_t c = 0; c < function->thread_row_count; c++)
        append(threads, thread_row_json(writer, function, &function->thread_rows[c]));
    set(json, "threads", threads);
    return json;
}

static json_t *skip_json(const struct profile_skip *skip)
{
    json_t *json = json_object();
    set_text(json, "name", skip->name);
    set_text(json, "reason", skip->reason);
    return json;
}

static json_t *process_json(const struct profile_process *process)
{
    static const char *const states[] = {
        [PROCESS_LIVE] = "live",     [PROCESS_EXITED] = "exited",     [PROCESS_EXECED] = "execed",
        [PROCESS_KILLED] = "killed", [PROCESS_DETACHED] = "detached", [PROCESS_SAVED] = "saved"};
    json_t *json = json_object();
    set(json, "pid", count(process->pid));
    if (process->folded)
        set(json, "folded_processes", count(process->folded));
    set_text(json, "program", process->program);
    set_text(json, "command", process->command);
    set_text(json, "host", process->host);
    set_text(json, "file", process->path);
    set_text(json, "state", states[process->state]);
    set(json, "attached", json_boolean(process->attached));
    set(json, "paused", json_boolean(process->paused));
    set(json, "resets", count(process->generation));
    set(json, "duration_ns", count(process->active_ns));
    return json;
}

static void write_uncalled(struct writer *writer)
{
    const struct profile *profile = writer->view->profile;
    begin_array(writer, "uncalled");
    for (size_t i = 0; i < profile->uncalled_count; i++)
        add_element(writer, json_bytes(profile->uncalled[i]->name));
    end_array(writer);
    begin_array(writer, "uncalled_caveats");
    for (size_t i = 0; i < profile->uncalled_count; i++) {
        if (!bound_of_calls(profile->uncalled[i]))
            continue;
        json_t *json = json_object();
        set_text(json, "name", profile->uncalled[i]->name);
        caveats_set_json(json, profile->uncalled[i]);
        add_element(writer, json);
    }
    end_array(writer);
}

void json_write(struct report_view *view)
{
    const struct profile *profile = view->profile;
    struct writer writer = {.view = view};
    writer.ratio_count = ratios_find(profile, view->event_mask, writer.ratios);
    fprintf(view->out, "{\"schema\": %d", SCHEMA);
    fputs(",\n \"duration_ns\": ", view->out);
    dump(&writer, count(profile->active_ns));
    begin_array(&writer, "events");
    for (size_t i = 0; i < view->event_count; i++)
        add_element(&writer, event_json(&profile->events[view->events[i]]));
    end_array(&writer);
    begin_array(&writer, "functions");
    for (size_t i = 0; i < view->function_count; i++)
        add_element(&writer, function_json(&writer, view->functions[i].function));
    end_array(&writer);
    if (view->sampled) {
        fputs(",\n \"samples\": ", view->out);
        dump(&writer, sample_json(view));
    }
    if (profile_has_heap(profile)) {
        fputs(",\n \"heap\": ", view->out);
        dump(&writer, heap_json(profile_heap(profile), &(struct heap_request){0}));
    }
    write_uncalled(&writer);
    if (profile->inlining_unknown) {
        fputs(",\n \"inlining_unknown\": ", view->out);
        dump(&writer, json_bytes(profile->inlining_unknown));
    }
    begin_array(&writer, "skipped");
    for (size_t i = 0; i < profile->skipped_count; i++)
        add_element(&writer, skip_json(&profile->skipped[i]));
    end_array(&writer);
    begin_array(&writer, "warnings");
    for (size_t i = 0; i < profile->warning_count; i++)
        add_element(&writer, json_string(profile->warnings[i]));
    end_array(&writer);
    begin_array(&writer, "processes");
    for (size_t i = 0; i < profile->process_count; i++)
        add_element(&writer, process_json(profile->processes[i]));
    end_array(&writer);
    fputs(",\n \"ring\": ", view->out);
    dump(&writer, json_pack("{so,so}", "records", count(profile->ring_records), "overwritten",
                            count(profile->ring_overwritten)));
    fputs("}\n", view->out);
}
