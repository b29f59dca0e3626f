#include "analyzer/output/report/report.h"

#include "analyzer/output/heap.h"
#include "analyzer/output/report/remarks.h"
#include "analyzer/output/report/sample_view.h"
#include "analyzer/output/stack_text.h"

enum { MOST_STAT_BLOCKS = 10, MOST_STACKS = 3 };

static enum report_format choose_format(struct report_view *view)
{
    if (view->request->format != REPORT_AUTOMATIC)
        return view->request->format;
    size_t blocks = view->cut_count;
    for (size_t f = 0; f < view->function_count && blocks <= MOST_STAT_BLOCKS; f++) {
        const struct profile_function *function = view->functions[f].function;
        blocks += function->thread_row_count + (view_unattributed_row(view, function) != NULL);
    }
    return blocks <= MOST_STAT_BLOCKS ? REPORT_STAT : REPORT_TABLE;
}

static void write_stacks(const struct report_view *view, struct symbolizer *symbolizer,
                         const struct profile_function *function)
{
    const struct profile *profile = view->profile;
    bool has_any = false;
    for (size_t i = 0; i < profile->stack_count && !has_any; i++)
        has_any = profile->stacks[i]->node->function == function;
    if (has_any && view->function_count > 1) {
        fputc('\n', view->out);
        remark(view, 0, STYLE_BOLD, "Callers of %s", view->names[function->index]);
    }
    size_t event = view->request->events ? view->lead : stacks_usual_event(profile);
    if (!profile->events[event].available)
        event = PROFILE_TIME;
    stacks_print_by(view->out, symbolizer, profile, function, event, MOST_STACKS);
}

static void write_heap(const struct report_view *view)
{
    if (!profile_has_heap(view->profile) || view->request->functions)
        return;
    if (view->function_count || view->sampled)
        fputc('\n', view->out);
    heap_print_brief(view->out, profile_heap(view->profile));
}

static void write_for_people(struct report_view *view, enum report_format format)
{
    static void (*const writers[])(struct report_view *) = {
        [REPORT_STAT] = stat_write, [REPORT_TABLE] = table_write, [REPORT_TREE] = tree_write};
    const struct report_request *request = view->request;
    if (view->function_count)
        writers[format](view);
    bool asked_for_one = request->functions && view->function_count == 1 && format != REPORT_TREE;
    bool with_stacks = view->profile->stack_count && (asked_for_one || format == REPORT_STAT);
    struct symbolizer *symbolizer = with_stacks ? symbolizer_open() : NULL;
    for (size_t f = 0; f < view->function_count; f++) {
        const struct profile_function *function = view->functions[f].function;
        if (request->histogram || asked_for_one)
            histogram_write(view, function);
        if (symbolizer)
            write_stacks(view, symbolizer, function);
    }
    if (symbolizer)
        symbolizer_close(symbolizer);
    if (view->sampled && format != REPORT_TREE)
        sample_text_append(view);
    write_heap(view);
    remarks_write(view, format);
}

static void write_samples(struct report_view *view, enum report_format format)
{
    if (format == REPORT_CSV)
        sample_csv_write(view);
    else if (format == REPORT_TREE)
        sample_tree_write(view);
    else
        sample_text_write(view);
    if (format != REPORT_CSV)
        write_heap(view);
    remarks_write(view, format);
}

int report_write(FILE *out, const struct profile *profile, const struct report_request *request,
                 struct error *err)
{
    struct report_view view;
    int status = view_open(&view, out, profile, request, err);
    if (status == 0) {
        enum report_format format = choose_format(&view);
        if (format == REPORT_JSON)
            json_write(&view);
        else if (view.sampled && view.sampled->is_main)
            write_samples(&view, format);
        else if (format == REPORT_CSV)
            csv_write(&view);
        else
            write_for_people(&view, format);
    }
    view_close(&view);
    return status;
}
