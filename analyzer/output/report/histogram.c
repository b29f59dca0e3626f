/* histogram: how one event was spread over a function's ended calls, as bars of text. */
#include "analyzer/output/event_value.h"
#include "analyzer/output/report/remarks.h"
#include "analyzer/util/number.h"
#include "analyzer/util/text.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

enum { MOST_BARS = 20, LONGEST_BAR = 40, FINEST_BITS = 5, FINEST_TIME_BITS = 3 };

/* Bars divide each power of two into 2^bits parts. With up to FINEST_BITS, each bar holds whole
 * buckets of a count. Times are bucketed in ticks, so with fine bars some would be empty by
 * aliasing. */
static unsigned bar_of(uint64_t value, unsigned bits)
{
    unsigned shift = 63 - (unsigned)__builtin_clzll(value | 1ULL << bits) - bits;
    return (shift << bits) + (unsigned)(value >> shift);
}

static double bar_start(unsigned bar, unsigned bits)
{
    unsigned parts = 1U << bits;
    return bar < 2 * parts ? bar : ldexp(parts + bar % parts, (int)(bar / parts) - 1);
}

struct chart {
    const struct report_view *view;
    const struct profile_event *event;
    enum bound bound; /* of each call's value */
    uint64_t all, most;
    unsigned bits;
    int count_width;
};

static void write_bar(const struct chart *chart, unsigned bar, uint64_t calls)
{
    const struct report_view *view = chart->view;
    double start = bar_start(bar, chart->bits), end = bar_start(bar + 1, chart->bits);
    bool is_single = end - start <= 1;
    int taken = fprintf(
        view->out, "%10s %2s %-9s %*s %5.1f%%",
        metric_text(chart->event, start, chart->bound, false).text, is_single ? "" : "..",
        is_single ? "" : metric_text(chart->event, end - 1, chart->bound, false).text,
        chart->count_width, number_count(calls).text, 100 * (double)calls / (double)chart->all);
    size_t left = view->columns - MIN(view->columns, (size_t)MAX(taken, 0) + 1);
    double room = (double)(view->columns ? MIN(left, LONGEST_BAR) : LONGEST_BAR);
    size_t length = (size_t)ceil(room * (double)calls / (double)chart->most);
    char marks[LONGEST_BAR + 1] = "";
    memset(marks, '#', MIN(length, LONGEST_BAR));
    if (length)
        fprintf(view->out, " %s%s%s", view_style(view, STYLE_NAME), marks,
                view_style(view, STYLE_PLAIN));
    fputc('\n', view->out);
}

void histogram_write(const struct report_view *view, const struct profile_function *function)
{
    const struct profile_metric *metric = &function->row.metrics[view->lead];
    const struct distribution *ended = &metric->ended;
    if (!metric->counted || !ended->calls)
        return;
    struct chart chart = {view, &view->profile->events[view->lead], bound_of_spread(metric),
                          ended->calls, .bits = FINEST_BITS};
    if (chart.event->unit == PROFILE_UNIT_NS)
        chart.bits = FINEST_TIME_BITS;
    /* Calls that came to 0 get a bar of their own, with no run of empty ones after it. */
    uint64_t least = ended->bins[ended->zero_calls && ended->bin_count > 1].value;
    uint64_t greatest = ended->bins[ended->bin_count - 1].value;
    while (chart.bits && bar_of(greatest, chart.bits) - bar_of(least, chart.bits) >= MOST_BARS)
        chart.bits--;
    unsigned first = bar_of(least, chart.bits), last = bar_of(greatest, chart.bits);
    uint64_t calls[(64 << FINEST_BITS) + 1] = {0};
    for (size_t i = 0; i < ended->bin_count; i++) {
        uint64_t *bar = &calls[bar_of(ended->bins[i].value, chart.bits)];
        *bar += ended->bins[i].calls;
        chart.most = MAX(chart.most, *bar);
    }
    chart.count_width = (int)strlen(number_count(chart.most).text);

    fputc('\n', view->out);
    remark(view, 0, STYLE_BOLD, "Histogram of %s in %s, over %s ended call%s", chart.event->name,
           view->names[function->index], number_count(ended->calls).text,
           number_plural(ended->calls));
    if (metric->stood_for)
        remark(view, 0, STYLE_CAUTION,
               "Its counts are estimates from the %s that the budget let be measured",
               number_count(metric_measured_calls(metric)).text);
    if (function->caveats[PROFILE_BUDGET])
        remark(view, 0, STYLE_CAUTION, "Calls that the budget left uncounted are not among them");
    if (function->caveats[PROFILE_INLINED])
        remark(view, 0, STYLE_CAUTION, "Calls of its inlined copies are not among them");
    if (function->caveats[PROFILE_SHARED])
        remark(view, 0, STYLE_CAUTION, "Calls of the functions that share its code are among them");
    if (statistic_error(metric, STATISTIC_P50))
        remark(view, 0, STYLE_CAUTION, "The probe's noise in measured callees is +-%s in a call",
               event_value_format(chart.event, (double)metric->call_error).text);
    if (first && calls[0])
        write_bar(&chart, 0, calls[0]);
    for (unsigned bar = first; bar <= last; bar++)
        write_bar(&chart, bar, calls[bar]);
}
