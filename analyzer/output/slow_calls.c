#include "analyzer/output/slow_calls.h"

#include "analyzer/output/caveats.h"
#include "analyzer/output/event_value.h"
#include "analyzer/output/prose.h"
#include "analyzer/output/stack_text.h"
#include "analyzer/output/wait_text.h"
#include "analyzer/profile/bound.h"
#include "analyzer/util/amount.h"
#include "analyzer/util/clock.h"
#include "analyzer/util/json_values.h"
#include "analyzer/util/text.h"
#include "common/util/util.h"

#include <string.h>
#include <time.h>

enum { INDENT = 4, NAME_COLUMNS = 100 };

static uint64_t start_unix_ns(const struct profile *profile, const struct profile_call *call)
{
    return amount_sum(profile->start_unix_ns, call->start_ns);
}

/* To the microsecond: in ISO 8601 and UTC, or in local time with the zone's name. */
static struct number wall_clock(uint64_t unix_ns, bool is_iso)
{
    time_t seconds = (time_t)(unix_ns / NS_PER_SECOND);
    struct tm parts = {0};
    char date[24], zone[12] = "Z";
    (is_iso ? gmtime_r : localtime_r)(&seconds, &parts);
    strftime(date, sizeof date, is_iso ? "%FT%T" : "%F %T", &parts);
    if (!is_iso && !strftime(zone, sizeof zone, " %Z", &parts))
        *zone = '\0';
    struct number text;
    snprintf(text.text, sizeof text.text, "%s.%06u%s", date,
             (unsigned)(unix_ns % NS_PER_SECOND / 1000), zone);
    return text;
}

static bool is_recorded(const struct profile_call *call, size_t event)
{
    return call->thread->process->events >> event & 1;
}

static enum bound bound_in(const struct profile *profile, uint32_t counted, size_t event)
{
    return bound_of_call_value(&profile->events[event]) | bound_of(!(counted >> event & 1), false);
}

static enum bound bound_of_start(const struct profile_call *call, size_t event)
{
    return bound_of_beginning(call->node->function, call->values[event]);
}

/* ---- For people ---- */

static void print_origin(const struct profile_call *call)
{
    const struct profile_call_details *details = call->details;
    const struct profile_thread *thread = call->thread;
    text_print(stdout, thread->process->program);
    if (details->pid)
        printf(" (pid %u)", details->pid);
    if (details->tid)
        printf(", thread %u", details->tid);
    if (details->tid && !call->node->function->is_go &&
        strcmp(thread->name, text_basename(thread->process->program)) != 0) {
        fputs(" (", stdout);
        text_print(stdout, thread->name);
        putchar(')');
    }
}

static void print_arguments(const struct profile_call_details *details)
{
    for (size_t i = 0; i < details->argument_count; i++) {
        struct value value = details->arguments[i].value;
        const char *quote =
            value.kind == VALUE_STRING || value.kind == VALUE_CUT_STRING ? "\"" : "";
        AUTO_FREE char *line =
            memory_asprintf("%s = %s%s%s%s", details->arguments[i].spec, quote, value.text, quote,
                            value.kind == VALUE_CUT_STRING ? " (cut)" : "");
        printf("%*s", INDENT, "");
        text_print(stdout, line);
        putchar('\n');
    }
}

/* A kind of wait that it did not have is left out, as are the states of what is no goroutine. */
static void print_counters(const struct profile *profile, const struct profile_call *call)
{
    AUTO_FREE char *line = NULL;
    for (size_t e = 1; e < profile->event_count; e++) {
        const struct profile_event *event = &profile->events[e];
        enum bound bound = bound_in(profile, call->counted, e) | bound_of_start(call, e);
        if (!is_recorded(call, e) ||
            (event->source == HWP_SOURCE_WAIT && !call->values[e] && !bound) ||
            (event->source == HWP_SOURCE_GOROUTINE && !call->node->function->is_go &&
             !call->values[e]))
            continue;
        AUTO_FREE char *item =
            memory_asprintf("%s %s%s", event->name, bound_mark(bound),
                            event_value_format(event, (double)call->values[e]).text);
        memory_append(&line, ", ", item);
    }
    if (line)
        prose("%*s%s", INDENT, "", line);
}

static void print_callers(const struct profile_call *call)
{
    AUTO_FREE char *line = NULL;
    for (const struct profile_node *node = call->node->parent; node; node = node->parent) {
        AUTO_FREE char *name = text_shorten(node->function->name, NAME_COLUMNS);
        memory_append(&line, ", from ", name);
    }
    if (line)
        prose("%*scalled from %s", INDENT, "", line);
}

static void print_callee_line(const char *mark, uint64_t ns, const struct profile_call *call,
                              const char *calls, uint32_t depth, const char *name)
{
    struct number time;
    snprintf(time.text, sizeof time.text, "%s%.40s", mark, number_duration((double)ns).text);
    printf("%*s%10s %4.0f%% %15s  %*s%s\n", INDENT, "", time.text,
           call->values[PROFILE_TIME] ? 100.0 * (double)ns / (double)call->values[PROFILE_TIME] : 0,
           calls, 2 * (int)depth, "", name);
}

static void print_callees(const struct profile_call *call)
{
    const struct profile_call_details *details = call->details;
    uint64_t rest_ns = call->values[PROFILE_TIME];
    bool is_rest_exact =
        !details->lacks_calls && !details->lacks_paths && !bound_of_start(call, PROFILE_TIME);
    for (size_t i = 0; i < details->callee_count; i++) {
        const struct profile_callee *callee = &details->callees[i];
        bool is_whole = !details->lacks_calls && callee->counted & 1;
        AUTO_FREE char *name = text_shorten(callee->name, NAME_COLUMNS);
        AUTO_FREE char *calls =
            memory_asprintf("%s%s call%s", details->lacks_calls ? ">" : "",
                            number_count(callee->calls).text, callee->calls == 1 ? " " : "s");
        print_callee_line(is_whole ? "" : ">", callee->values[PROFILE_TIME], call, calls,
                          callee->depth, name);
        rest_ns = amount_less(rest_ns, callee->depth ? 0 : callee->values[PROFILE_TIME]);
        is_rest_exact &= is_whole;
    }
    if (details->callee_count)
        print_callee_line(bound_mark(bound_shown(bound_of(false, !is_rest_exact), (double)rest_ns)),
                          rest_ns, call, "", 0, "(itself, and callees that are not measured)");
    if (details->lacks_paths)
        prose("%*sOnly the %d paths with the most time are kept.", INDENT, "", HWP_CALLEES);
    if (details->lacks_calls && (details->callee_count || call->node->first_child))
        prose("%*s%s", INDENT, "",
              details->callee_count ? "It may have made more measured calls than these."
                                    : "Its measured callees are not known.");
}

/* The stacks of small waits would bury the next call. */
static void print_waits(const struct profile_call *call, struct symbolizer *symbolizer)
{
    for (size_t i = 0; i < call->wait_count; i++) {
        struct profile_wait wait = call->waits[i];
        if (i && wait.ns < call->values[PROFILE_TIME] / 10)
            wait.depth = 0;
        wait_print(stdout, symbolizer, &wait, INDENT);
    }
}

static void print_call(const struct slow_listing *listing, size_t index,
                       struct symbolizer *symbolizer)
{
    const struct profile *profile = listing->profile;
    const struct profile_call *call = listing->calls[index];
    printf("\n%2zu. %s%s", index + 1, bound_mark(bound_of_start(call, PROFILE_TIME)),
           number_duration((double)call->values[PROFILE_TIME]).text);
    if (listing->function_count > 1) {
        AUTO_FREE char *name = text_shorten(call->node->function->name, NAME_COLUMNS);
        printf(" in %s", name);
    }
    printf(", began %s, ", wall_clock(start_unix_ns(profile, call), false).text);
    print_origin(call);
    putchar('\n');
    print_arguments(call->details);
    print_counters(profile, call);
    if (call->unwound)
        prose("%*sIt did not return: an exception, a panic or a jump ended it.", INDENT, "");
    if (call->preempted)
        prose("%*sIt never blocked, but another thread or process took its CPU.", INDENT, "");
    print_callers(call);
    print_callees(call);
    print_waits(call, symbolizer);
    if (call->stack)
        stack_print(stdout, symbolizer, call->stack, INDENT + 2);
}

static void print_heading(const struct slow_listing *listing)
{
    uint64_t calls = 0;
    for (size_t f = 0; f < listing->function_count; f++)
        amount_add(&calls,
                   metric_measured_calls(&listing->functions[f]->row.metrics[PROFILE_TIME]));
    const struct profile_function *first = listing->functions[0];
    AUTO_FREE char *subject = listing->function_count == 1
                                  ? memory_strdup(first->name)
                                  : memory_asprintf("%zu functions", listing->function_count);
    if (!listing->call_count) {
        prose("%s: no measured call has ended.", subject);
        return;
    }
    const struct profile_metric *time = &first->row.metrics[PROFILE_TIME];
    struct number median = bound_marked(
        bound_of_spread(time), number_duration((double)distribution_percentile(&time->ended, 50)));
    bool are_several = listing->call_count > 1;
    prose("%s: the %s%sslowest of %s measured call%s%s%s", subject,
          are_several ? number_count(listing->call_count).text : "", are_several ? " " : "",
          number_count(calls).text, number_plural(calls),
          listing->function_count == 1 ? ", whose median is " : "",
          listing->function_count == 1 ? median.text : "");
}

static void print_notes(const struct slow_listing *listing)
{
    for (size_t f = 0; f < listing->function_count; f++) {
        const struct profile_function *function = listing->functions[f];
        const struct profile_row *row = &function->row;
        uint64_t unmeasured = amount_less(row->calls, row->measured);
        if (row->open)
            prose("Note: %s call%s of %s had not ended, and may be slower.",
                  number_count(row->open).text, number_plural(row->open), function->name);
        if (unmeasured)
            prose("Note: %s call%s of %s %s only counted, and may be slower.",
                  number_count(unmeasured).text, number_plural(unmeasured), function->name,
                  unmeasured == 1 ? "was" : "were");
        for (enum profile_caveat c = 0; c < PROFILE_CAVEAT_COUNT; c++) {
            AUTO_FREE char *sentence =
                function->caveats[c] ? caveat_sentence(function->name, function, c) : NULL;
            if (sentence)
                prose("Note: %s", sentence);
        }
    }
    for (size_t i = 0; i < listing->profile->warning_count; i++)
        prose("Warning: %s", listing->profile->warnings[i]);
}

void slow_calls_print(const struct slow_listing *listing)
{
    struct symbolizer *symbolizer = symbolizer_open();
    print_heading(listing);
    for (size_t i = 0; i < listing->call_count; i++)
        print_call(listing, i, symbolizer);
    symbolizer_close(symbolizer);
    putchar('\n');
    print_notes(listing);
}

/* ---- For programs ---- */

static json_t *count_json(uint64_t count)
{
    return json_integer((json_int_t)amount_sum(count, 0));
}

/* Sets "counters", and "bounds" if any is not exact. */
static void set_counters(json_t *json, const struct profile *profile,
                         const struct profile_call *call, const uint64_t *values, uint32_t counted)
{
    json_t *counters = json_object(), *bounds = json_object();
    for (size_t e = 0; e < profile->event_count; e++) {
        enum bound bound = bound_in(profile, counted, e);
        if (values == call->values) /* and not a callee's */
            bound |= bound_of_start(call, e);
        if (is_recorded(call, e))
            json_object_set_new(counters, profile->events[e].name, count_json(values[e]));
        if (is_recorded(call, e) && bound)
            json_object_set_new(bounds, profile->events[e].name, json_string(bound_name(bound)));
    }
    json_object_set_new(json, "counters", counters);
    if (json_object_size(bounds))
        json_object_set(json, "bounds", bounds);
    json_decref(bounds);
}

/* The callees at `depth`, from *next on. */
static json_t *callees_json(const struct profile *profile, const struct profile_call *call,
                            size_t *next, uint32_t depth)
{
    const struct profile_call_details *details = call->details;
    json_t *list = json_array();
    while (*next < details->callee_count && details->callees[*next].depth == depth) {
        const struct profile_callee *callee = &details->callees[(*next)++];
        json_t *json = json_pack("{so,so}", "name", json_bytes(callee->name), "calls",
                                 count_json(callee->calls));
        set_counters(json, profile, call, callee->values,
                     details->lacks_calls ? 0 : callee->counted);
        json_object_set_new(json, "callees", callees_json(profile, call, next, depth + 1));
        json_array_append_new(list, json);
    }
    return list;
}

json_t *slow_calls_arguments_json(const struct profile_call *call)
{
    json_t *json = json_object();
    for (size_t i = 0; i < call->details->argument_count; i++)
        json_object_set_new(json, call->details->arguments[i].spec,
                            json_bytes(call->details->arguments[i].value.text));
    return json;
}

static json_t *argument_kinds_json(const struct profile_call *call)
{
    json_t *json = json_object();
    for (size_t i = 0; i < call->details->argument_count; i++)
        json_object_set_new(json, call->details->arguments[i].spec,
                            json_string(value_kind_name(call->details->arguments[i].value.kind)));
    return json;
}

static json_t *call_json(const struct profile *profile, const struct profile_call *call,
                         struct symbolizer *symbolizer)
{
    const struct profile_call_details *details = call->details;
    json_t *callers = json_array();
    for (const struct profile_node *node = call->node->parent; node; node = node->parent)
        json_array_append_new(callers, json_bytes(node->function->name));
    json_t *json = json_pack(
        "{so,ss,so,so,so,so,so,so,so,sb,sb,so}", "function", json_bytes(call->node->function->name),
        "start", wall_clock(start_unix_ns(profile, call), true).text, "start_unix_ns",
        count_json(start_unix_ns(profile, call)), "program",
        json_bytes(call->thread->process->program), "pid",
        details->pid ? count_json(details->pid) : json_null(), "tid",
        details->tid ? count_json(details->tid) : json_null(), "thread_name",
        json_bytes(call->thread->name), "args", slow_calls_arguments_json(call), "arg_kinds",
        argument_kinds_json(call), "unwound", call->unwound, "preempted", call->preempted,
        "callers", callers);
    set_counters(json, profile, call, call->values, call->counted);
    json_object_set_new(json, "callees", callees_json(profile, call, &(size_t){0}, 0));
    json_object_set_new(json, "waits", waits_json(symbolizer, call));
    json_object_set_new(json, "has_all_callees",
                        json_boolean(!details->lacks_calls && !details->lacks_paths));
    return json;
}

json_t *slow_calls_json(const struct slow_listing *listing)
{
    json_t *calls = json_array(), *warnings = json_array();
    struct symbolizer *symbolizer = symbolizer_open();
    for (size_t i = 0; i < listing->call_count; i++)
        json_array_append_new(calls, call_json(listing->profile, listing->calls[i], symbolizer));
    symbolizer_close(symbolizer);
    for (size_t i = 0; i < listing->profile->warning_count; i++)
        json_array_append_new(warnings, json_bytes(listing->profile->warnings[i]));
    return json_pack("{si,so,so}", "schema", 1, "calls", calls, "warnings", warnings);
}
