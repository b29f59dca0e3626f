/* stat: a block for each function and thread. Its title and its lines of counts are fixed, since
 * scripts read them; the sentences below them are for people. */
#include "analyzer/output/caveats.h"
#include "analyzer/output/event_value.h"
#include "analyzer/output/report/remarks.h"
#include "analyzer/output/wait_text.h"
#include "analyzer/util/number.h"
#include "analyzer/util/text.h"
#include "common/util/util.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

enum { COUNT_WIDTH = 16, INDENT = 2 };

/* The length of a C++ name without its parameters and what follows them. */
static size_t path_length(const struct profile_function *function)
{
    const char *name = function->name, *close = strrchr(name, ')');
    if (strncmp(function->symbol, "_Z", 2) != 0 || !close || !strchr(" ", close[1]))
        return strlen(name);
    size_t depth = 0;
    for (const char *c = close; c > name; c--) {
        depth += *c == ')';
        if (*c == '(' && --depth == 0)
            return (size_t)(c - name);
    }
    return strlen(name);
}

struct path_entry {
    size_t functions;
    UT_hash_handle hh;
};

/* By function index: the path alone, unless another function has it too. */
static const char **make_titles(struct report_view *view)
{
    const struct profile *profile = view->profile;
    struct path_entry *table = NULL;
    AUTO_FREE struct path_entry **entries = memory_calloc(profile->function_count, sizeof(void *));
    for (size_t f = 0; f < profile->function_count; f++) {
        const struct profile_function *function = profile->functions[f];
        size_t length = path_length(function);
        HASH_FIND(hh, table, function->name, length, entries[f]);
        if (!entries[f]) {
            entries[f] = arena_alloc(&view->arena, 1, sizeof **entries);
            HASH_ADD_KEYPTR(hh, table, function->name, length, entries[f]);
        }
        entries[f]->functions++;
    }
    const char **titles = arena_alloc(&view->arena, profile->function_count, sizeof *titles);
    for (size_t f = 0; f < profile->function_count; f++) {
        char *title = arena_strdup(&view->arena, view->names[f]);
        if (entries[f]->functions == 1)
            title[path_length(profile->functions[f])] = '\0';
        titles[f] = title;
    }
    HASH_CLEAR(hh, table);
    return titles;
}

/* A count stays a plain number for scripts, so its mark follows it, as a comment. */
static void write_bound(FILE *out, enum bound bound, const char *why, struct number count)
{
    static const char *const words[] = {
        [BOUND_LOWER] = "at least", [BOUND_UPPER] = "at most", [BOUND_NEITHER] = "uncertain"};
    if (bound)
        fprintf(out, "  # %s%s%s (%s)", words[bound], *why ? ": " : "", why,
                bound_marked(bound, count).text);
}

struct causes {
    char text[256];
};

static void add_cause(struct causes *causes, bool applies, const char *cause)
{
    size_t length = strlen(causes->text);
    if (applies)
        snprintf(causes->text + length, sizeof causes->text - length, "%s%s", length ? ", " : "",
                 cause);
}

static struct causes causes_of_calls(const struct profile_function *function)
{
    struct causes causes = {""};
    add_cause(&causes, function->caveats[PROFILE_INLINED], "inlined copies");
    add_cause(&causes, function->caveats[PROFILE_SHARED], "shared code");
    add_cause(&causes, function->caveats[PROFILE_BUDGET], "uncounted calls");
    add_cause(&causes, function->caveats[PROFILE_EARLY], "calls may begin early");
    return causes;
}

static struct causes causes_of_total(const struct profile_function *function,
                                     const struct profile_metric *metric)
{
    struct causes causes = causes_of_calls(function);
    AUTO_FREE char *partial = memory_asprintf(
        "%s partial call%s", number_count(metric->partial).text, number_plural(metric->partial));
    add_cause(&causes, metric->partial, partial);
    add_cause(&causes, metric->gaps & PROFILE_GAP_UNMEASURED, "unmeasured calls");
    add_cause(&causes, metric->gaps & PROFILE_GAP_OPEN || metric->upper_bound,
              function->is_go ? "a goroutine's open call is known only in part"
                              : "an open call's reading is old");
    add_cause(&causes, metric->gaps & PROFILE_GAP_RESUMED, "a call went on elsewhere");
    add_cause(&causes, metric->gaps & PROFILE_GAP_UNSEEN, "not all can be seen");
    add_cause(&causes, metric->ended_late, "a jump was seen late");
    add_cause(&causes, estimate_is_rough(function, metric), "a rough estimate");
    return causes;
}

/* Over the calls whose cost is in the total. Partial calls are left out where others are whole. */
static void write_average(FILE *out, const struct profile_row *row,
                          const struct profile_metric *metric, const char *name)
{
    double average = (double)metric->total / (double)MAX(row->measured + row->skipped_calls, 1);
    enum bound bound = bound_of(metric->gaps & ~PROFILE_GAP_UNMEASURED,
                                metric->upper_bound || calls_may_exceed(metric));
    if (metric->partial && metric->ended.calls) {
        average = metric->mean;
        bound = bound_of_spread(metric);
    }
    fprintf(out, "%*s avg %s", COUNT_WIDTH, number_decimal(average, 1).text, name);
    write_bound(out, bound_shown(bound, average), "", number_decimal(average, 1));
    if (statistic_error(metric, STATISTIC_TOTAL))
        fprintf(out, "  # probe's noise, +-%s", number_count(metric->call_error).text);
    fputc('\n', out);
}

static void write_counts(const struct report_view *view, const struct view_row *line, size_t e)
{
    const struct profile_event *event = &view->profile->events[e];
    const struct profile_metric *metric = &line->row->metrics[e];
    AUTO_FREE char *name = text_printable(event->name);
    if (!metric->counted) {
        fprintf(view->out, "%s%*s %s%s\n", view_style(view, STYLE_DIM), COUNT_WIDTH,
                event->available ? "<not counted>" : "<not supported>", name,
                view_style(view, STYLE_PLAIN));
        return;
    }
    fprintf(view->out, "%*s %s", COUNT_WIDTH, number_count(metric->total).text, name);
    if (metric->estimated)
        fprintf(view->out, "  # estimate, +-%s", metric_margin(event, metric).text);
    write_bound(view->out,
                bound_shown(bound_of_total(line->function, metric), (double)metric->total),
                causes_of_total(line->function, metric).text, number_count(metric->total));
    if (statistic_error(metric, STATISTIC_TOTAL))
        fprintf(view->out, "  # probe's noise, +-%s", number_count(metric->total_error).text);
    fputc('\n', view->out);
    write_average(view->out, line->row, metric, name);
}

static void describe_thread(const struct report_view *view, const struct profile_thread *thread)
{
    const char *program = text_basename(thread->process->program);
    if (thread->process->folded)
        remark(view, INDENT, "", "%s thread%s named '%s', in ended processes of %s",
               number_count(thread->lives).text, number_plural(thread->lives), thread->name,
               program);
    else if (thread->lives > 1)
        remark(view, INDENT, "", "%s threads together, the latest '%s', tid %u; in %s, pid %u",
               number_count(thread->lives).text, thread->name, thread->tid, program,
               thread->process->pid);
    else
        remark(view, INDENT, "", "thread '%s', tid %u, in %s, pid %u", thread->name, thread->tid,
               program, thread->process->pid);
}

static void describe_spread(const struct report_view *view, const struct view_row *line)
{
    const struct profile_event *event = &view->profile->events[view->lead];
    const struct profile_metric *metric = &line->row->metrics[view->lead];
    if (!metric->counted)
        return;
    remark(view, INDENT, "", "%s: %s in all, %s outside measured callees",
           view->lead == PROFILE_TIME ? "time" : event->name,
           statistic_text(event, line->function, metric, STATISTIC_TOTAL).text,
           statistic_text(event, line->function, metric, STATISTIC_SELF).text);
    if (!metric->ended.calls)
        return;
    char titles[128] = "", values[128] = "";
    for (enum statistic s = STATISTIC_MIN; s <= STATISTIC_MAX; s++) {
        size_t end = strlen(titles);
        snprintf(titles + end, sizeof titles - end, " %9s", statistic_title(s));
        snprintf(values + end, sizeof values - end, " %9.12s",
                 statistic_text(event, line->function, metric, s).text);
    }
    fprintf(view->out, "%*s%s%-8s%s%s\n%*s%-8s%s\n", INDENT, "", view_style(view, STYLE_DIM), "",
            titles, view_style(view, STYLE_PLAIN), INDENT, "", "per call", values);
}

/* The waits that hold a hundredth of the time or more, largest first. */
static void describe_waits(const struct report_view *view, const struct view_row *line)
{
    const struct profile_event *events = view->profile->events;
    const struct profile_metric *metrics = line->row->metrics;
    uint32_t left = 0;
    for (const size_t *e = view->events; e < view->events + view->event_count; e++)
        if (wait_kind_of_event(events[*e].name) != HWP_WAIT_KINDS && metrics[*e].counted &&
            metrics[*e].total > metrics[PROFILE_TIME].total / 100)
            left |= 1U << *e;
    struct causes waits = {""};
    for (size_t top; left; left &= ~(1U << top)) {
        top = (size_t)__builtin_ctz(left);
        for (size_t e = top; e < view->profile->event_count; e++)
            top = left >> e & 1 && metrics[e].total > metrics[top].total ? e : top;
        AUTO_FREE char *text = memory_asprintf(
            "%s %s", wait_kind_name(wait_kind_of_event(events[top].name)),
            statistic_text(&events[top], line->function, &metrics[top], STATISTIC_TOTAL).text);
        add_cause(&waits, true, text);
    }
    if (*waits.text)
        remark(view, INDENT, "", "off the CPU: %s", waits.text);
}

static void describe_ratios(const struct report_view *view, const struct profile_row *row)
{
    struct ratio ratios[PROFILE_MAX_EVENTS];
    size_t count = ratios_find(view->profile, view->event_mask, ratios);
    for (size_t i = 0; i < count; i++) {
        double value = ratio_value(&ratios[i], row);
        if (isnan(value))
            continue;
        if (ratios[i].is_ipc)
            remark(view, INDENT, "", "%.2f instructions per cycle (IPC)", value);
        else
            remark(view, INDENT, "", "%.2f %s per 1,000 instructions", value,
                   view->profile->events[ratios[i].above].name);
    }
}

static void describe_open_calls(const struct report_view *view, const struct profile_row *row,
                                enum process_state state)
{
    const char *verb = row->open == 1 ? "call was" : "calls were",
               *when = "before the process ended";
    if (state == PROCESS_LIVE) {
        verb = row->open == 1 ? "call is" : "calls are";
        when = "old";
    } else if (state == PROCESS_KILLED) {
        when = "before the process's last sign of life; what came later is lost";
    } else if (state == PROCESS_DETACHED) {
        when = "before the detach";
    } else if (state == PROCESS_SAVED) {
        when = "before the save";
    }
    if (row->metrics[PROFILE_TIME].counted)
        remark(view, INDENT, STYLE_CAUTION, "%s %s still open, and counted up to a reading %s %s",
               number_count(row->open).text, verb, number_duration((double)row->open_age_ns).text,
               when);
    else
        remark(view, INDENT, STYLE_CAUTION,
               "%s %s still open, and the process was killed before any later reading",
               number_count(row->open).text, verb);
}

static void describe_calls(const struct report_view *view, const struct view_row *line)
{
    const struct profile_row *row = line->row;
    if (line->function->measured_for.is_partial)
        remark(view, INDENT, STYLE_CAUTION, "measured for %s of the %s recorded",
               caveat_measured_time(line->function).text,
               number_duration((double)view->profile->active_ns).text);
    if (row->open && line->thread)
        describe_open_calls(view, row, line->thread->process->state);
    AUTO_FREE char *polls = caveat_polls_sentence(line->function, row);
    if (polls)
        remark(view, INDENT, line->function->shows_polls ? STYLE_CAUTION : "", "%s", polls);
    if (row->unwound)
        remark(view, INDENT, "", "%s call%s %s", number_count(row->unwound).text,
               row->unwound == 1 ? " was" : "s were",
               line->function->is_async
                   ? "dropped unfinished, or unwound by a panic or an exception"
                   : "unwound by an exception, a cancellation or a longjmp");
    if (row->skipped_calls)
        remark(
            view, INDENT, STYLE_CAUTION,
            "the budget let %s of the calls be measured; totals are estimates with 95%% intervals",
            number_count(row->measured).text);
    const char *reason = line->function->reason;
    if (row->calls > row->measured + row->skipped_calls)
        remark(view, INDENT, STYLE_CAUTION, "%s of the calls were counted but not measured%s%s",
               number_count(row->calls - row->measured - row->skipped_calls).text,
               *reason ? ": " : "", reason);
}

static void describe_noise(const struct report_view *view, const struct profile_row *row)
{
    for (const size_t *e = view->events; e < view->events + view->event_count; e++) {
        const struct profile_event *event = &view->profile->events[*e];
        const struct profile_metric *metric = &row->metrics[*e];
        /* CPU time comes from the same clock as time, so its remark would be a repeat. */
        bool repeats = event->source == HWP_SOURCE_CPU && view->event_mask >> PROFILE_TIME & 1 &&
                       row->metrics[PROFILE_TIME].within_noise;
        if (metric->counted && metric->within_noise && !repeats)
            remark(
                view, INDENT, STYLE_CAUTION,
                "a typical call's %s is within the probe's noise of %s", event->name,
                event_value_format(event, (double)event->probe_noise + (double)metric->call_error)
                    .text);
    }
    const struct profile_event *event = &view->profile->events[view->lead];
    const struct profile_metric *lead = &row->metrics[view->lead];
    if (lead->counted &&
        (statistic_error(lead, STATISTIC_TOTAL) || statistic_error(lead, STATISTIC_SELF)))
        remark(view, INDENT, STYLE_CAUTION,
               "~ the probe's noise adds up over measured callees: +-%s in all, +-%s outside them",
               event_value_format(event, (double)lead->total_error).text,
               event_value_format(event, (double)lead->self_error).text);
}

static void describe_caveats(const struct report_view *view, const struct view_row *line)
{
    for (enum profile_caveat c = 0; c < PROFILE_CAVEAT_COUNT; c++)
        if (line->function->caveats[c])
            remark(view, INDENT, STYLE_CAUTION, "[%s] %s", caveat_name(c),
                   line->function->caveats[c]);
    if (line->row->metrics[view->lead].self_upper_bound)
        remark(view, INDENT, STYLE_CAUTION,
               "its cost outside measured callees may include calls that were only counted");
    if (line->row->metrics[view->lead].self_lower_bound)
        remark(view, INDENT, STYLE_CAUTION,
               "its cost outside measured callees lacks what followed a jump out of one of them");
}

static void write_block(const struct report_view *view, const struct view_row *line,
                        const char *title)
{
    FILE *out = view->out;
    fprintf(out, "Performance counter stats for '%s", view_style(view, STYLE_NAME));
    text_print(out, title);
    fputs(view_style(view, STYLE_PLAIN), out);
    if (line->thread)
        fprintf(out, " (thread %zu)", line->thread->index);
    else
        fputs(" (any thread)", out);
    fprintf(out, "' (%s calls):", number_count(line->row->calls).text);
    write_bound(out, bound_of_calls(line->function), causes_of_calls(line->function).text,
                number_count(line->row->calls));
    fputs("\n\n", out);
    for (size_t i = 0; i < view->event_count; i++)
        if (view->events[i] != PROFILE_TIME)
            write_counts(view, line, view->events[i]);
    if (view->event_mask >> PROFILE_TIME & 1)
        write_counts(view, line, PROFILE_TIME);
    fputc('\n', out);
    if (line->thread)
        describe_thread(view, line->thread);
    describe_spread(view, line);
    describe_waits(view, line);
    describe_ratios(view, line->row);
    describe_calls(view, line);
    describe_caveats(view, line);
    describe_noise(view, line->row);
}

void stat_write(struct report_view *view)
{
    const char **titles = make_titles(view);
    size_t blocks = 0;
    for (size_t f = 0; f < view->function_count; f++) {
        const struct profile_function *function = view->functions[f].function;
        const struct profile_row *unattributed = view_unattributed_row(view, function);
        for (size_t c = 0; c < function->thread_row_count + (unattributed != NULL); c++) {
            struct view_row line = {function, NULL, unattributed};
            if (c < function->thread_row_count)
                line = (struct view_row){function, function->thread_rows[c].thread,
                                         &function->thread_rows[c].row};
            if (blocks++)
                fputc('\n', view->out);
            write_block(view, &line, titles[function->index]);
        }
    }
}
