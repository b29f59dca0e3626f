/* sample_remarks: the sentences below sampled figures. See sample_view.h. */
#include "analyzer/output/report/remarks.h"
#include "analyzer/output/report/sample_view.h"

enum { FEW_SAMPLES = 100 };

static void describe_gaps(const struct report_view *view, const struct samples *samples)
{
    uint64_t taken = samples->whole[samples_lead(samples)].samples;
    if (samples->lost)
        remark(view, 0, STYLE_CAUTION,
               "%s samples were lost, %.1f%% of those on the CPU, so the figures are too low by "
               "about that much; a lower rate (--sample) loses fewer",
               number_count(samples->lost).text,
               100 * (double)samples->lost / ((double)samples->lost + (double)taken));
    if (samples->cut_short)
        remark(view, 0, samples->cut_short > taken / 100 ? STYLE_CAUTION : STYLE_DIM,
               "%s of the %s stacks on the CPU do not reach their thread's start, so the totals of "
               "the outer functions lack them",
               number_count(samples->cut_short).text, number_count(taken).text);
    if (taken < FEW_SAMPLES)
        remark(view, 0, STYLE_CAUTION,
               "The program was seldom on the CPU when a sample was due, so shares are rough; "
               "record for longer, under load, or with a higher --sample");
}

void sample_remarks_write(const struct report_view *view, enum report_format format)
{
    const struct samples *samples = view->profile->samples;
    describe_gaps(view, samples);
    if (format == REPORT_CSV)
        return;
    remark(view, 0, STYLE_DIM,
           "~ an estimate from samples; +- the 95%% margin of a share, in points; - no sample");
    remark(view, 0, STYLE_DIM, "Sampled %s times a second with %s (%s), in %s%s thread%s of %s %s",
           number_count(samples->hz).text, samples->method, samples->event,
           samples->has_uncounted_tasks ? "at least " : "",
           number_count(samples->distinct_thread_count).text,
           number_plural(samples->distinct_thread_count), number_count(samples->process_count).text,
           samples->process_count == 1 ? "process" : "processes");
    if (view->request->format == REPORT_AUTOMATIC && !view->request->functions &&
        !view->profile->function_count)
        remark(view, 0, "",
               "Next: 'hwprof report --format tree' shows who calls what, and 'hwprof report -f "
               "NAME' a function's lines and callers. 'hwprof record --auto' counts and times "
               "every call of the functions that matter");
}
