#include "analyzer/output/export/page_data.h"

#include "analyzer/output/caveats.h"
#include "analyzer/output/export/bars.h"
#include "analyzer/output/export/flame.h"
#include "analyzer/output/export/page_answers.h"
#include "analyzer/output/export/page_json.h"
#include "analyzer/output/export/page_table.h"
#include "analyzer/output/slow_calls.h"
#include "analyzer/output/wait_text.h"
#include "analyzer/profile/bound.h"
#include "analyzer/profile/heap.h"
#include "analyzer/util/text.h"
#include "common/util/util.h"

#include <jansson.h>
#include <math.h>

enum { NS_PER_MS = 1000000 };

/* Of one function: with thousands of functions on many threads, these would be most of the file. */
enum { MOST_THREADS = 64, MOST_FRAMES = 64 };

struct page {
    FILE *out;
    const struct scope *scope;
    const struct profile *profile;
    const struct calls *calls;
    struct flame flame;
    struct symbolizer *symbolizer;                       /* NULL until a wait needs it */
    size_t metrics[PROFILE_MAX_EVENTS + 1], event_count; /* the counted events, then calls */
};

/* The first `count` metrics of `values`, with null for the events that are not in `counted`. */
static json_t *by_metric(const struct page *page, const uint64_t *values, uint32_t counted,
                         size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) {
        size_t metric = page->metrics[i];
        bool known = i == page->event_count || counted >> metric & 1;
        json_array_append_new(list, known ? page_number(values[metric]) : json_null());
    }
    return list;
}

static json_t *event_json(const struct profile_event *event)
{
    return json_pack("{so ss so so sb si}", "name", page_text(event->name), "unit",
                     page_unit(event->unit), "reason", page_text(event->reason), "remedy",
                     page_text(event->remedy), "userOnly",
                     event->source == HWP_SOURCE_PERF && event->user && !event->kernel, "bound",
                     bound_of_call_value(event));
}

static json_t *sampled_json(const struct samples *samples)
{
    if (!samples)
        return json_null();
    json_t *programs = json_object();
    for (size_t i = 0; i < samples->thread_count; i++) {
        AUTO_FREE char *name = text_printable(text_basename(samples->threads[i]->program));
        json_object_set_new(programs, name, json_true());
    }
    return json_pack("{so sb so so so so so}", "programs", programs, "hasUncounted",
                     samples->has_uncounted_tasks, "processes", page_number(samples->process_count),
                     "threads", page_number(samples->distinct_thread_count), "hz",
                     page_number(samples->hz), "lost", page_number(samples->lost), "durationNs",
                     page_number(samples->duration_ns));
}

static json_t *summary_json(const struct page *page)
{
    const struct profile *profile = page->profile;
    json_t *metrics = json_array(), *uncounted = json_array(), *warnings = json_array();
    const struct scope *scope = page->scope;
    size_t first_metric = scope->metric;
    for (size_t i = 0; i <= page->event_count; i++) {
        json_array_append_new(metrics, event_json(metric_event(profile, page->metrics[i])));
        if (!scope->table && page->metrics[i] == scope->metric)
            first_metric = i;
    }
    for (size_t i = 0; i < profile->event_count; i++)
        if (!profile->events[i].available)
            json_array_append_new(uncounted, event_json(&profile->events[i]));
    for (size_t i = 0; i < profile->warning_count; i++)
        json_array_append_new(warnings, page_text(profile->warnings[i]));
    AUTO_FREE char *missing = calls_missing(page->calls, page->scope);
    uint64_t to_ns = page->scope->to_ns < profile->end_ns ? page->scope->to_ns : profile->end_ns;
    return json_pack(
        "{ss sI sb so so so so so so so so so so so so}", "version", HWPROF_VERSION, "firstTable",
        scope->table ? (json_int_t)(scope->table - scope->tables) : -1, "isWindow",
        scope->options->is_window, "sampled", sampled_json(profile->samples), "withoutStack",
        by_metric(page, page->flame.without_stack, UINT32_MAX, page->event_count + 1),
        "startUnixMs", page_number((profile->start_unix_ns + profile->start_ns) / NS_PER_MS),
        "durationNs", page_number(profile->end_ns - profile->start_ns), "metrics", metrics,
        "firstMetric", page_number(first_metric), "uncounted", uncounted, "warnings", warnings,
        "missingCalls", page_text(missing ? missing : ""), "fromNs",
        page_number(page->scope->from_ns), "toNs", page_number(to_ns), "inliningUnknown",
        page_text(profile->inlining_unknown ?: ""));
}

static json_t *process_json(void *context, size_t index)
{
    struct page *page = context;
    static const char *const states[] = {
        [PROCESS_LIVE] = "live",     [PROCESS_EXITED] = "exited",     [PROCESS_EXECED] = "execed",
        [PROCESS_KILLED] = "killed", [PROCESS_DETACHED] = "detached", [PROCESS_SAVED] = "saved"};
    const struct profile_process *process = page->profile->processes[index];
    return json_pack("{so so so ss sb sb}", "program", page_text(text_basename(process->program)),
                     "pid", page_number(process->pid), "folded", page_number(process->folded),
                     "state", states[process->state], "attached", process->attached, "isSecondHeap",
                     profile_is_second_heap(page->profile, index));
}

static json_t *thread_json(void *context, size_t index)
{
    struct page *page = context;
    const struct profile_thread *thread = page->profile->threads[index];
    return json_pack("{so so so so}", "name", page_text(thread->name), "tid",
                     page_number(thread->tid), "process", page_number(thread->process->index),
                     "lives", page_number(thread->lives));
}

static json_t *skip_json(void *context, size_t index)
{
    struct page *page = context;
    const struct profile_skip *skip = &page->profile->skipped[index];
    return json_pack("[oo]", page_text(skip->name), page_text(skip->reason));
}

static json_t *answer_json(void *context, size_t index)
{
    struct page *page = context;
    return page_answer(&page->profile->answers[index]);
}

/* NULL for a function that was measured all along. */
static json_t *measured_time_json(const struct profile_function *function)
{
    if (!function->measured_for.is_partial)
        return NULL;
    return json_pack("[oi]", page_number(function->measured_for.ns),
                     bound_of_measured_time(function));
}

static json_t *uncalled_json(void *context, size_t index)
{
    struct page *page = context;
    const struct profile_function *function = page->profile->uncalled[index];
    const char *hidden = function->lacks_calls ? PROFILE_OPEN_IS_HIDDEN : "";
    return json_pack("[ooo*]", page_text(function->name),
                     page_text(function->caveats[PROFILE_INLINED] ?: hidden),
                     measured_time_json(function));
}

static json_t *caveats_json(const struct profile_function *function)
{
    json_t *list = json_array();
    for (enum profile_caveat c = 0; c < PROFILE_CAVEAT_COUNT; c++)
        if (function->caveats[c])
            json_array_append_new(
                list, json_pack("[so]", caveat_name(c), page_text(function->caveats[c])));
    return list;
}

/* Left out when it is 0, which most are. */
static void set_if_any(json_t *object, const char *key, uint64_t value)
{
    if (value)
        json_object_set_new(object, key, page_number(value));
}

static json_t *spread_json(const struct profile_metric *metric)
{
    const struct distribution *ended = &metric->ended;
    struct bars bars = bars_of(ended);
    json_t *heights = json_array();
    for (size_t i = 0; i < bars.count; i++)
        json_array_append_new(heights, page_number(bars.calls[i]));
    return json_pack("[ooooooooiio]", page_number((uint64_t)round(metric->mean * 1000)),
                     page_number(ended->min), page_number(distribution_percentile(ended, 50)),
                     page_number(distribution_percentile(ended, 90)),
                     page_number(distribution_percentile(ended, 95)),
                     page_number(distribution_percentile(ended, 99)), page_number(ended->max),
                     page_number(bars.zero_calls), bars.per_octave, bars.first, heights);
}

static json_t *metric_json(const struct profile_function *function,
                           const struct profile_metric *metric)
{
    if (!metric->counted)
        return json_null();
    json_t *json = json_pack("{so so}", "total", page_number(metric->total), "self",
                             page_number(metric->self));
    if (metric->ended.calls)
        json_object_set_new(json, "ended", spread_json(metric));
    if (metric->estimated)
        json_object_set_new(json, "margin",
                            isfinite(metric->margin) ? json_real(round(metric->margin))
                                                     : json_null());
    set_if_any(json, "partial", metric->partial);
    set_if_any(json, "gaps", metric->gaps);
    set_if_any(json, "totalBound", bound_of_total(function, metric));
    set_if_any(json, "selfBound", bound_of_self(function, metric));
    set_if_any(json, "callBound", bound_of_spread(metric));
    set_if_any(json, "totalError", metric->total_error);
    set_if_any(json, "selfError", metric->self_error);
    set_if_any(json, "callError", metric->call_error);
    if (metric->within_noise)
        json_object_set_new(json, "noise", json_true());
    return json;
}

static int by_falling_time(const void *left, const void *right)
{
    const struct profile_thread_row *a = *(const struct profile_thread_row *const *)left;
    const struct profile_thread_row *b = *(const struct profile_thread_row *const *)right;
    return ORDER(b->row.metrics[PROFILE_TIME].total, a->row.metrics[PROFILE_TIME].total);
}

static json_t *thread_rows_json(const struct page *page, const struct profile_function *function)
{
    AUTO_FREE const struct profile_thread_row **thread_rows =
        memory_calloc(function->thread_row_count, sizeof(void *));
    for (size_t i = 0; i < function->thread_row_count; i++)
        thread_rows[i] = &function->thread_rows[i];
    ARRAY_SORT(thread_rows, function->thread_row_count, by_falling_time);
    json_t *list = json_array();
    for (size_t i = 0; i < function->thread_row_count && i < MOST_THREADS; i++) {
        uint64_t totals[PROFILE_MAX_EVENTS + 1];
        uint32_t counted = 0;
        for (size_t event = 0; event < page->profile->event_count; event++) {
            totals[event] = thread_rows[i]->row.metrics[event].total;
            counted |= (uint32_t)thread_rows[i]->row.metrics[event].counted << event;
        }
        totals[page->profile->event_count] = thread_rows[i]->row.calls;
        json_t *bounds = json_array();
        for (size_t m = 0; m < page->event_count; m++)
            json_array_append_new(bounds,
                                  page_number(bound_of_total(
                                      function, &thread_rows[i]->row.metrics[page->metrics[m]])));
        json_array_append_new(bounds, page_number(bound_of_calls(function)));
        json_array_append_new(
            list, json_pack("[ooo]", page_number(thread_rows[i]->thread->index),
                            by_metric(page, totals, counted, page->event_count + 1), bounds));
    }
    return list;
}

/* Labels, innermost first: the native stack where there is one, or else the measured callers. */
static json_t *callers_json(struct page *page, const struct profile_call *call)
{
    json_t *labels = json_array();
    const struct profile_node *caller = call->node->parent;
    if (!call->stack || page->scope->options->no_native) {
        for (; caller && json_array_size(labels) < MOST_FRAMES; caller = caller->parent)
            json_array_append_new(labels, page_number(caller->function->index));
        return labels;
    }
    struct places *places = &page->flame.places;
    for (size_t i = 0; i < call->stack->depth && i < MOST_FRAMES; i++) {
        const struct profile_frame *frame = &call->stack->frames[i];
        const struct profile_node *owner = caller;
        while (owner && !places_returns_into(places, frame, owner->function))
            owner = owner->parent;
        const struct place *place = places_return(places, frame, owner ? owner->function : NULL);
        for (; place; place = place->inlined_into)
            json_array_append_new(labels, page_number(place->label->index));
    }
    return labels;
}

static json_t *call_json(const struct page *page, const struct kept_call *call)
{
    return json_pack("[ooooio]", page_number(call->node->function->index),
                     page_number(call->thread->index), page_number(call->start_ns),
                     page_number(call->end_ns - call->start_ns), call->open ? 2 : call->unwound,
                     by_metric(page, call->values, call->counted, page->event_count));
}

static json_t *callee_json(const struct profile_callee *callee)
{
    return json_pack("[oooob]",
                     callee->function ? page_number(callee->function->index)
                                      : page_label(callee->name),
                     page_number(callee->depth), page_number(callee->calls),
                     page_number(callee->values[PROFILE_TIME]), callee->counted & 1);
}

static json_t *described_waits_json(struct page *page, const struct profile_call *call)
{
    page->symbolizer = page->symbolizer ?: symbolizer_open();
    json_t *waits = waits_json(page->symbolizer, call);
    for (size_t i = 0; i < call->wait_count; i++) {
        AUTO_FREE char *text = wait_describe(page->symbolizer, &call->waits[i]);
        json_object_set_new(json_array_get(waits, i), "text", json_string(text));
    }
    return waits;
}

/* Only the keys that say something, since there may be thousands of these. */
static json_t *details_json(struct page *page, const struct profile_call *call)
{
    const struct profile_call_details *details = call->details;
    json_t *json = json_object();
    if (details->argument_count && !page->scope->options->hides_arguments)
        json_object_set_new(json, "args", slow_calls_arguments_json(call));
    if (details->callee_count)
        json_object_set_new(json, "callees", json_array());
    for (size_t i = 0; i < details->callee_count; i++)
        json_array_append_new(json_object_get(json, "callees"), callee_json(&details->callees[i]));
    if (details->lacks_calls && (details->callee_count || call->node->first_child))
        json_object_set_new(json, "lacksCalls", json_true());
    if (call->wait_count)
        json_object_set_new(json, "waits", described_waits_json(page, call));
    if (details->lacks_paths)
        json_object_set_new(json, "lacksPaths", json_true());
    return json;
}

static json_t *slowest_json(struct page *page, const struct profile_function *function)
{
    json_t *list = json_array();
    for (size_t i = 0; i < function->slowest_count; i++) {
        const struct profile_call *call = &function->slowest[i];
        struct kept_call view = calls_view(call);
        json_t *json = call_json(page, &view);
        json_array_append_new(json, callers_json(page, call));
        json_array_append_new(json, details_json(page, call));
        json_array_append_new(list, json);
    }
    return list;
}

static json_t *function_json(void *context, size_t index)
{
    struct page *page = context;
    if (!page->scope->has_function[index])
        return json_null();
    const struct profile_function *function = page->profile->functions[index];
    const struct profile_row *row = &function->row;
    json_t *metrics = json_array();
    for (size_t i = 0; i < page->event_count; i++)
        json_array_append_new(metrics, metric_json(function, &row->metrics[page->metrics[i]]));
    AUTO_FREE char *polls = caveat_polls_sentence(function, row);
    return json_pack("{so* so* si so so so so so so so so so so so}", "polls",
                     polls ? page_text(polls) : NULL, "measuredFor", measured_time_json(function),
                     "callsBound", bound_of_calls(function), "caveats", caveats_json(function),
                     "module",
                     page_text(function->module ? text_basename(function->module->path) : "region"),
                     "reason", page_text(function->reason), "calls", page_number(row->calls),
                     "open", page_number(row->open), "unwound", page_number(row->unwound),
                     "measured", page_number(row->measured), "figures", metrics, "threadCount",
                     page_number(function->thread_row_count), "threads",
                     thread_rows_json(page, function), "slowest", slowest_json(page, function));
}

static json_t *branch_json(void *context, size_t index)
{
    struct page *page = context;
    const struct branch *branch = page->flame.branches[index];
    json_int_t parent = branch->parent ? (json_int_t)branch->parent->index : -1;
    uint32_t counted = ~branch->uncounted;
    for (size_t event = 0; event < page->profile->event_count; event++)
        counted |= (uint32_t)(branch->self[event] != 0) << event;
    return json_pack("[Ioo]", parent, page_number(branch->place->label->index),
                     by_metric(page, branch->self, counted, page->event_count + 1));
}

static json_t *timeline_json(void *context, size_t index)
{
    struct page *page = context;
    return call_json(page, page->calls->items[index]);
}

static json_t *label_json(void *context, size_t index)
{
    struct page *page = context;
    return page_label(page->flame.places.labels[index]->name);
}

void page_data_write(FILE *out, const struct scope *scope, const struct calls *calls)
{
    const struct profile *profile = scope->profile;
    struct page page = {.out = out, .scope = scope, .profile = profile, .calls = calls};
    for (size_t i = 0; i < profile->event_count; i++)
        if (profile->events[i].available &&
            (!profile_event_is_needless(profile, i) || (!scope->table && i == scope->metric)))
            page.metrics[page.event_count++] = i;
    page.metrics[page.event_count] = profile->event_count;
    flame_build(&page.flame, scope, false);

    fputs("{\"summary\":", out);
    page_write_value(out, summary_json(&page));
    page_write_list(out, "processes", profile->process_count, process_json, &page);
    page_write_list(out, "threads", profile->thread_count, thread_json, &page);
    page_write_list(out, "answers", profile->answer_count, answer_json, &page);
    page_write_list(out, "skipped", profile->skipped_count, skip_json, &page);
    page_write_list(out, "uncalled", scope->options->functions ? 0 : profile->uncalled_count,
                    uncalled_json, &page);
    page_write_list(out, "functions", profile->function_count, function_json, &page);
    page_write_list(out, "branches", page.flame.count, branch_json, &page);
    page_write_list(out, "timeline", calls->count, timeline_json, &page);
    /* Last, since the stacks of the slowest calls may add some. */
    page_write_list(out, "labels", page.flame.places.label_count, label_json, &page);
    fputs(",\n\"tables\":[", out);
    for (size_t i = 0; i < scope->table_count; i++) {
        fputs(i ? "," : "", out);
        page_table_write(out, &scope->tables[i]);
    }
    fputs("]}", out);
    if (page.symbolizer)
        symbolizer_close(page.symbolizer);
    flame_free(&page.flame);
}
