/* csv: the report for spreadsheets. A figure that is not known is an empty field. */
#include "analyzer/output/report/remarks.h"
#include "analyzer/output/report/sample_view.h"
#include "analyzer/util/text.h"
#include "common/util/util.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

struct sheet {
    const struct report_view *view;
    struct ratio ratios[PROFILE_MAX_EVENTS];
    size_t ratio_count;
    bool has_polls;
};

/* A spreadsheet takes a field that starts with one of =+-@ for a formula, quoted or not. Some split
 * at semicolons too, so fields that hold one are quoted. */
static void put_text(FILE *out, const char *bytes)
{
    AUTO_FREE char *text = text_printable(bytes);
    char first = text[strspn(text, " ")];
    const char *quote = strpbrk(text, ",;\"") ? "\"" : "";
    fprintf(out, "%s%s", quote, first && strchr("=+-@", first) ? "'" : "");
    for (const char *c = text; *c; c++) {
        if (*c == '"')
            fputc('"', out);
        fputc(*c, out);
    }
    fputs(quote, out);
}

static void put_names(FILE *out, const char *name, const char *symbol, const char *module)
{
    put_text(out, name);
    fputc(',', out);
    put_text(out, symbol);
    fputc(',', out);
    put_text(out, module);
}

static void put_title(FILE *out, const struct profile_event *event, const char *key)
{
    AUTO_FREE char *title = memory_asprintf("%s.%s", event->name, key);
    fputc(',', out);
    put_text(out, title);
}

/* The marks have columns of their own, after all others, so that figures stay plain numbers. */
static void put_mark_titles(const struct report_view *view)
{
    static const char *const keys[] = {"bound", "self_bound", "per_call_bound", "probe_error",
                                       "self_probe_error"};
    fputs(",calls_bound,caveats", view->out);
    for (const size_t *e = view->events; e < view->events + view->event_count; e++)
        for (size_t i = 0; view->profile->events[*e].available && i < COUNT_OF(keys); i++)
            put_title(view->out, &view->profile->events[*e], keys[i]);
}

static bool has_async_function(const struct profile *profile)
{
    for (size_t f = 0; f < profile->function_count; f++)
        if (profile->functions[f]->is_async || profile->functions[f]->shows_polls)
            return true;
    return false;
}

static void put_titles(const struct sheet *sheet)
{
    static const char *const marks[] = {"zero_calls", "partial_calls", "margin"};
    const struct report_view *view = sheet->view;
    const struct profile_event *events = view->profile->events;
    fputs("name,symbol,module", view->out);
    if (view->function_count && view->functions->function->by.spec)
        fputs(",value,value_kind", view->out);
    if (view->request->per_thread)
        fputs(",thread,pid,tid,thread_name", view->out);
    fputs(",calls,open,unwound,measured", view->out);
    for (const size_t *e = view->events; e < view->events + view->event_count; e++) {
        if (!events[*e].available)
            continue;
        for (enum statistic s = 0; s < STATISTIC_COUNT; s++)
            put_title(view->out, &events[*e], statistic_key(s));
        for (size_t i = 0; i < COUNT_OF(marks); i++)
            put_title(view->out, &events[*e], marks[i]);
    }
    for (const struct ratio *ratio = sheet->ratios; ratio < sheet->ratios + sheet->ratio_count;
         ratio++)
        if (ratio->is_ipc)
            fputs(",ipc", view->out);
        else
            put_title(view->out, &events[ratio->above], "per_1000_instructions");
    put_mark_titles(view);
    fputs(",measured_for_ns,measured_for_bound", view->out);
    fputs(sheet->has_polls ? ",polls,wait_ns\n" : "\n", view->out);
}

static void put_count(FILE *out, bool known, uint64_t count)
{
    fputc(',', out);
    if (known)
        fprintf(out, "%" PRIu64, count);
}

static void put_real(FILE *out, double value, int decimals)
{
    fputc(',', out);
    if (!isnan(value))
        fprintf(out, "%.*f", decimals, value);
}

static void put_metric(FILE *out, const struct profile_metric *metric)
{
    for (enum statistic s = 0; s < STATISTIC_COUNT; s++)
        if (s == STATISTIC_MEAN)
            put_real(out, statistic_is_known(metric, s) ? metric->mean : NAN, 3);
        else
            put_count(out, statistic_is_known(metric, s), statistic_value(metric, s));
    put_count(out, statistic_is_known(metric, STATISTIC_MIN), metric->ended.zero_calls);
    put_count(out, metric->counted, metric->partial);
    put_real(out, metric->counted ? metric->margin : NAN, 0);
}

static void put_marks(const struct report_view *view, const struct view_row *line)
{
    static const enum statistic bounded[] = {STATISTIC_TOTAL, STATISTIC_SELF, STATISTIC_MEAN};
    const struct profile_function *function = line->function;
    FILE *out = view->out;
    fprintf(out, ",%s,", bound_name(bound_of_calls(function)));
    const char *separator = "";
    for (enum profile_caveat c = 0; c < PROFILE_CAVEAT_COUNT; c++)
        if (function->caveats[c]) {
            fprintf(out, "%s%s", separator, caveat_name(c));
            separator = " ";
        }
    for (const size_t *e = view->events; e < view->events + view->event_count; e++) {
        const struct profile_metric *metric = &line->row->metrics[*e];
        if (!view->profile->events[*e].available)
            continue;
        for (size_t i = 0; i < COUNT_OF(bounded); i++)
            fprintf(out, ",%s",
                    statistic_is_known(metric, bounded[i])
                        ? bound_name(statistic_bound(function, metric, bounded[i]))
                        : "");
        put_count(out, metric->counted, metric->total_error);
        put_count(out, metric->counted, metric->self_error);
    }
}

static void put_row(const struct sheet *sheet, const struct view_row *line)
{
    const struct report_view *view = sheet->view;
    const struct profile_row *row = line->row;
    FILE *out = view->out;
    put_names(out, line->function->name, line->function->symbol,
              line->function->module ? line->function->module->path : "");
    if (line->function->by.spec) {
        fputc(',', out);
        put_text(out, line->function->by.value.text);
        fprintf(out, ",%s", value_kind_name(line->function->by.value.kind));
    }
    if (line->thread) {
        fprintf(out, ",%zu,%u,%u,", line->thread->index, line->thread->process->pid,
                line->thread->tid);
        put_text(out, line->thread->name);
    } else if (view->request->per_thread) {
        fputs(",,,,", out);
    }
    fprintf(out, ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64, row->calls, row->open,
            row->unwound, row->measured);
    for (const size_t *e = view->events; e < view->events + view->event_count; e++)
        if (view->profile->events[*e].available)
            put_metric(out, &row->metrics[*e]);
    for (size_t i = 0; i < sheet->ratio_count; i++)
        put_real(out, ratio_value(&sheet->ratios[i], row), 4);
    put_marks(view, line);
    fprintf(out, ",%" PRIu64 ",%s", line->function->measured_for.ns,
            bound_name(bound_of_measured_time(line->function)));
    if (sheet->has_polls) {
        bool is_async = line->function->is_async;
        put_count(out, is_async || line->function->shows_polls, is_async ? row->polls : row->calls);
        put_count(out, is_async, row->wait_ns);
    }
    fputc('\n', out);
}

void csv_write(struct report_view *view)
{
    struct sheet sheet = {.view = view, .has_polls = has_async_function(view->profile)};
    sheet.ratio_count = ratios_find(view->profile, view->event_mask, sheet.ratios);
    put_titles(&sheet);
    size_t count;
    const struct view_row *rows = view_rows(view, &count);
    for (size_t i = 0; i < count; i++)
        put_row(&sheet, &rows[i]);
    remarks_write(view, REPORT_CSV);
}

void sample_csv_write(struct report_view *view)
{
    const struct sample_view *sampled = view->sampled;
    FILE *out = view->out;
    fputs("name,symbol,module,inlined,measurable", out);
    for (enum sampled_measure m = 0; m < SAMPLED_MEASURE_COUNT; m++) {
        const char *key = sample_measure_key(sampled->samples, m);
        if (key)
            fprintf(out, ",%s.self,%s.self_margin,%s.total,%s.total_margin", key, key, key, key);
    }
    fputc('\n', out);
    for (size_t f = 0; f < sampled->function_count; f++) {
        const struct sampled_function *function = sampled->functions[f];
        put_names(out, function->name, function->symbol, function->module->path);
        put_count(out, true, function->inlined);
        put_count(out, true, function->measurable);
        for (enum sampled_measure m = 0; m < SAMPLED_MEASURE_COUNT; m++) {
            if (!sample_measure_key(sampled->samples, m))
                continue;
            put_count(out, true, function->self[m].value);
            put_real(out, sample_margin(sampled->samples, m, function->self[m]), 0);
            put_count(out, true, function->total[m].value);
            put_real(out, sample_margin(sampled->samples, m, function->total[m]), 0);
        }
        fputc('\n', out);
    }
}
