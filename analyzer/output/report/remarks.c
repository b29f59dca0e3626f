#include "analyzer/output/report/remarks.h"

#include "analyzer/output/caveats.h"
#include "analyzer/output/report/sample_view.h"
#include "analyzer/profile/heap.h"
#include "analyzer/util/number.h"
#include "analyzer/util/text.h"
#include "common/select/match.h"
#include "common/util/util.h"

#include <stdarg.h>
#include <string.h>
#include <sys/param.h>

enum {
    MOST_LISTED = 10,
    MOST_OF_RUNTIME = 3,
    MOST_ADDED = 2,
    HANGING_INDENT = 2,
    NARROWEST_TEXT = 8
};

void remark(const struct report_view *view, size_t indent, const char *style, const char *format,
            ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *bytes = memory_vasprintf(format, args);
    va_end(args);
    AUTO_FREE char *text = text_printable(bytes);
    size_t margin = indent;
    for (const char *line = text; *line; margin = indent + HANGING_INDENT) {
        size_t room =
            view->columns ? MAX(view->columns, margin + NARROWEST_TEXT) - margin : SIZE_MAX;
        size_t length = text_line_length(line, room);
        fprintf(view->out, "%*s%s%.*s%s\n", (int)margin, "", view_style(view, style), (int)length,
                line, view_style(view, *style ? STYLE_PLAIN : ""));
        line += length + strspn(line + length, " ");
    }
}

struct names {
    char text[1024];
};

static struct names names_of(const struct profile *profile, uint32_t events)
{
    struct names names = {""};
    for (size_t e = 0; e < profile->event_count; e++) {
        size_t length = strlen(names.text);
        if (events >> e & 1)
            snprintf(names.text + length, sizeof names.text - length, "%s%s", length ? ", " : "",
                     profile->events[e].name);
    }
    return names;
}

/* Says `what` of the events in the mask, once for each cause. */
static void give_causes(const struct report_view *view, uint32_t events, const char *what)
{
    const struct profile *profile = view->profile;
    while (events) {
        const struct profile_event *first = &profile->events[__builtin_ctz(events)];
        uint32_t alike = 0;
        for (size_t e = 0; e < profile->event_count; e++)
            if (events >> e & 1 && strcmp(profile->events[e].reason, first->reason) == 0 &&
                strcmp(profile->events[e].remedy, first->remedy) == 0)
                alike |= 1U << e;
        events &= ~alike;
        remark(view, 0, STYLE_CAUTION, "%s %s%s%s%s%s", what, names_of(profile, alike).text,
               *first->reason ? ": " : "", first->reason, *first->remedy ? "; " : "",
               first->remedy);
    }
}

static void describe_events(const struct report_view *view)
{
    const struct profile *profile = view->profile;
    uint32_t unavailable = 0, incomplete = 0, partial = 0, modes[2][2] = {{0}};
    for (const size_t *e = view->events; e < view->events + view->event_count; e++) {
        const struct profile_event *event = &profile->events[*e];
        unavailable |= (uint32_t)!event->available << *e;
        incomplete |= (uint32_t)event->incomplete << *e;
        if (event->available && event->source == HWP_SOURCE_PERF)
            modes[event->user][event->kernel] |= 1U << *e;
        for (size_t f = 0; f < view->function_count && event->available; f++) {
            const struct profile_metric *metric = &view->functions[f].row->metrics[*e];
            partial |= (uint32_t)(metric->partial && (metric->counted || *event->reason)) << *e;
        }
    }
    give_causes(view, unavailable, "<not supported>");
    give_causes(view, incomplete, "Not all can be seen, so every figure is a lower bound, for");
    give_causes(view, partial & ~incomplete,
                "Some calls were counted only in part, so totals are too low, for");
    if (modes[true][true])
        remark(view, 0, "", "Counted in user and kernel mode: %s",
               names_of(profile, modes[true][true]).text);
    if (modes[true][false])
        remark(view, 0, "", "Counted in user mode only, without the kernel: %s",
               names_of(profile, modes[true][false]).text);
    if (modes[false][true])
        remark(view, 0, "", "Counted in kernel mode only: %s",
               names_of(profile, modes[false][true]).text);
}

/* The stat format says this in each block. */
static void describe_unmeasured(const struct report_view *view)
{
    size_t count = 0;
    for (const struct view_row *line = view->functions;
         line < END_OF(view->functions, view->function_count); line++) {
        const struct profile_row *row = line->row;
        if (row->calls <= row->measured + row->skipped_calls || count++ >= MOST_LISTED)
            continue;
        const char *reason = line->function->reason;
        remark(view, 0, STYLE_CAUTION, "Counted but not measured: %s of %s calls of %s%s%s",
               number_count(row->calls - row->measured - row->skipped_calls).text,
               number_count(row->calls).text, line->function->name, *reason ? ": " : "", reason);
    }
    if (count > MOST_LISTED)
        remark(view, 0, STYLE_CAUTION,
               "%s more functions have such calls; --format json lists them",
               number_count(count - MOST_LISTED).text);
}

/* The stat format says this in each block. */
static void describe_caveats(const struct report_view *to, const struct report_view *view)
{
    size_t count = 0;
    for (size_t f = 0; f < view->function_count; f++) {
        const struct profile_function *function = view->functions[f].function;
        if (!bound_of_calls(function) || count++ >= MOST_LISTED)
            continue;
        for (enum profile_caveat c = 0; c < PROFILE_CAVEAT_COUNT; c++) {
            if (!function->caveats[c])
                continue;
            AUTO_FREE char *sentence = caveat_sentence(view->names[function->index], function, c);
            remark(to, 0, STYLE_CAUTION, "%s", sentence);
        }
    }
    if (count > MOST_LISTED)
        remark(to, 0, STYLE_CAUTION,
               "%s more functions have such marks; --format json has the details",
               number_count(count - MOST_LISTED).text);
}

static bool is_of_cxx_runtime(const struct profile_function *function)
{
    return name_is_mangled(function->symbol) && match_is_runtime(function->module->path);
}

/* The user named each of these, so all are listed. The exception is the C++ runtime, in which a
 * short name such as `put` also matches dozens of methods. Nor did the user name what `record
 * --auto` added. */
static void describe_uncalled(const struct report_view *view)
{
    const struct profile *profile = view->profile;
    if (view->request->functions)
        return;
    size_t of_runtime = 0;
    for (size_t i = 0; i < profile->uncalled_count; i++)
        of_runtime += is_of_cxx_runtime(profile->uncalled[i]);
    bool sums_up = of_runtime > MOST_OF_RUNTIME;
    size_t added = 0;
    for (size_t i = 0; i < profile->uncalled_count; i++) {
        if (profile->samples && profile->uncalled[i]->measured_for.is_partial &&
            added++ >= MOST_ADDED)
            continue;
        if (sums_up && is_of_cxx_runtime(profile->uncalled[i]))
            continue;
        AUTO_FREE char *sentence = caveat_uncalled_sentence(profile->uncalled[i]);
        remark(view, 0, STYLE_CAUTION, "%s", sentence);
    }
    if (added > MOST_ADDED)
        remark(view, 0, STYLE_CAUTION,
               "%s more were not called while they were measured; --format json lists them",
               number_count(added - MOST_ADDED).text);
    if (sums_up)
        remark(view, 0, STYLE_CAUTION,
               "Never called: %s functions of the C++ runtime; --format json lists them",
               number_count(of_runtime).text);
}

/* For CSV, whose columns have the bounds and not their causes. */
static void describe_incomplete(const struct report_view *to, const struct report_view *view)
{
    for (const size_t *e = view->events; e < view->events + view->event_count; e++) {
        if (!view->profile->events[*e].incomplete)
            continue;
        AUTO_FREE char *sentence = caveat_event_sentence(&view->profile->events[*e]);
        remark(to, 0, STYLE_CAUTION, "Warning: %s", sentence);
    }
}

static void describe_skipped(const struct report_view *view)
{
    const struct profile *profile = view->profile;
    size_t functions = 0;
    for (const struct profile_skip *skip = profile->skipped;
         skip < END_OF(profile->skipped, profile->skipped_count); skip++) {
        if (skip->is_selector)
            remark(view, 0, STYLE_CAUTION, "No match for '%s': %s", skip->name, skip->reason);
        if (skip->is_selector || view->request->functions || functions++ >= MOST_LISTED)
            continue;
        AUTO_FREE char *name =
            view->columns ? text_shorten(skip->name, view->columns) : memory_strdup(skip->name);
        remark(view, 0, STYLE_CAUTION, "Skipped %s: %s", name, skip->reason);
    }
    if (functions > MOST_LISTED)
        remark(view, 0, STYLE_CAUTION, "%s more were skipped; --format json lists them",
               number_count(functions - MOST_LISTED).text);
}

static void describe_process(const struct report_view *view, const struct profile_process *process)
{
    static const char *const states[] = {
        [PROCESS_LIVE] = "still running",
        [PROCESS_EXITED] = "exited",
        [PROCESS_EXECED] = "went on as another program",
        [PROCESS_KILLED] = "no exit seen (killed, or the file is a copy)",
        [PROCESS_DETACHED] = "detached",
        [PROCESS_SAVED] = "running when it was saved",
    };
    remark(view, 0, STYLE_DIM, "%s, pid %u: %s%s recorded%s; %s%s", text_basename(process->program),
           process->pid, process->attached ? "attached, " : "",
           number_duration((double)process->active_ns).text,
           process->generation ? " since its last reset" : "", states[process->state],
           process->paused ? ", paused" : "");
}

static struct number count_or_none(size_t count)
{
    return count ? number_count(count) : (struct number){"none"};
}

static void describe_source(const struct report_view *view)
{
    const struct profile *profile = view->profile;
    size_t count = profile_count_processes(profile), folded = 0, by_state[PROCESS_SAVED + 1] = {0};
    bool attached = false;
    for (size_t p = 0; p < profile->process_count; p++) {
        const struct profile_process *process = profile->processes[p];
        if (!profile_is_second_heap(profile, p))
            by_state[process->state] += process->folded ?: 1;
        folded += process->folded;
        attached |= process->attached;
    }
    bool is_save = by_state[PROCESS_SAVED] && !by_state[PROCESS_LIVE];
    struct number live = count_or_none(by_state[is_save ? PROCESS_SAVED : PROCESS_LIVE]);
    struct number killed = count_or_none(by_state[PROCESS_KILLED]);
    if (count == 1 && !folded)
        describe_process(view, profile->processes[0]);
    else if (attached)
        remark(view, 0, STYLE_DIM,
               "Sums over %s processes: attached, %s recorded; %s detached, %s %s, %s killed",
               number_count(count).text, number_duration((double)profile->active_ns).text,
               count_or_none(by_state[PROCESS_DETACHED]).text, live.text,
               is_save ? "measured when saved" : "still measured", killed.text);
    else if (count)
        remark(view, 0, STYLE_DIM, "Sums over %s processes: %s %s, %s killed",
               number_count(count).text, live.text,
               is_save ? "running when saved" : "still running", killed.text);
    if (folded)
        remark(view, 0, STYLE_DIM,
               "%s that had ended %s folded, with all figures but the ring's records; "
               "HWPROF_KEEP_ENDED sets how many stay apart",
               number_count(folded).text, folded == 1 ? "is" : "are");
    if (profile->ring_overflowed)
        remark(view, 0, STYLE_DIM,
               "The ring, which explain and traces read, has lost its older records; these figures "
               "do not depend on it. HWPROF_RING sets its size");
}

static void explain_emptiness(const struct report_view *view)
{
    const struct profile *profile = view->profile;
    const struct profile_process *first = profile->process_count ? profile->processes[0] : NULL;
    if (!first)
        remark(view, 0, "", "No calls: no process has made one since the start or the last reset");
    else if (first->paused)
        remark(view, 0, "", "No calls: recording is paused%s",
               first->state == PROCESS_LIVE ? "; 'hwprof start' resumes it" : "");
    else if (*first->selectors)
        remark(view, 0, "", "No calls were recorded for '%.200s'", first->selectors);
    else
        remark(view, 0, "", "No calls were recorded; name functions with -f or HWPROF_FUNCS");
}

void remarks_write(const struct report_view *view, enum report_format format)
{
    const struct profile *profile = view->profile;
    const struct report_view aside = {.profile = profile, .request = view->request, .out = stderr};
    bool is_of_samples = view->sampled && view->sampled->is_main;
    bool shows_samples =
        is_of_samples || (view->sampled && format != REPORT_TREE && format != REPORT_CSV);
    if (format == REPORT_CSV) {
        fflush(view->out);
        describe_incomplete(&aside, view);
        describe_caveats(&aside, view);
        view = &aside;
    } else if (view->function_count) {
        fputc('\n', view->out);
        describe_events(view);
        if (format != REPORT_STAT) {
            describe_unmeasured(view);
            describe_caveats(view, view);
        }
    } else {
        bool is_of_heap = profile_has_heap(profile) && !*profile->processes[0]->selectors;
        if (shows_samples || profile_has_heap(profile))
            fputc('\n', view->out);
        if (!is_of_samples && !is_of_heap)
            explain_emptiness(view);
    }
    describe_uncalled(view);
    describe_skipped(view);
    if (profile->inlining_unknown)
        remark(view, 0, "", "Note: %s", profile->inlining_unknown);
    for (size_t i = 0; i < profile->warning_count; i++)
        remark(view, 0, STYLE_CAUTION, "Warning: %s", profile->warnings[i]);
    if (view->cut_count)
        remark(view, 0, "", "%s more function%s not shown; 'hwprof report' without --limit has all",
               number_count(view->cut_count).text, view->cut_count == 1 ? " is" : "s are");
    if (shows_samples)
        sample_remarks_write(view, format);
    if (format != REPORT_CSV)
        describe_source(view);
}
