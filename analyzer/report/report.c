#include "analyzer/report/report.h"

#include "analyzer/cli/options.h"
#include "analyzer/report/remarks.h"
#include "analyzer/report/view.h"
#include "analyzer/stats/stack_text.h"

enum { MOST_STAT_BLOCKS = 10, MOST_STACKS = 3 };

enum report_format report_parse_format(const char *text)
{
    static const char *const names[] = {"stat", "table", "tree", "json", "csv", NULL};
    return text ? (enum report_format)cli_choice("--format", text, names) : REPORT_AUTOMATIC;
}

static enum report_format choose_format(struct view *view)
{
    if (view->request->format != REPORT_AUTOMATIC)
        return view->request->format;
    size_t blocks = view->cut_count;
    for (size_t f = 0; f < view->function_count && blocks <= MOST_STAT_BLOCKS; f++) {
        const struct profile_function *function = view->functions[f].function;
        blocks += function->cell_count + (view_stray_row(view, function) != NULL);
    }
    return blocks <= MOST_STAT_BLOCKS ? REPORT_STAT : REPORT_TABLE;
}

static void write_stacks(const struct view *view, struct symbolizer *symbolizer,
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
    stacks_print(view->out, symbolizer, profile, function, MOST_STACKS);
}

static void write_for_people(struct view *view, enum report_format format)
{
    static void (*const writers[])(struct view *) = {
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
    remarks_write(view, format);
}

int report_write(FILE *out, const struct profile *profile, const struct report_request *request,
                 struct error *err)
{
    struct view view;
    int status = view_open(&view, out, profile, request, err);
    if (status == 0) {
        enum report_format format = choose_format(&view);
        if (format == REPORT_JSON)
            json_write(&view);
        else if (format == REPORT_CSV)
            csv_write(&view);
        else
            write_for_people(&view, format);
    }
    view_close(&view);
    return status;
}
