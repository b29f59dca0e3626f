#include "analyzer/output/report/grid.h"

#include "analyzer/output/caveats.h"
#include "analyzer/output/event_value.h"
#include "analyzer/output/report/remarks.h"
#include "analyzer/output/wait_text.h"
#include "analyzer/util/number.h"
#include "analyzer/util/text.h"
#include "common/util/util.h"

#include <limits.h>
#include <stdarg.h>
#include <string.h>
#include <sys/param.h>

enum { GAP = 2, LEVEL_WIDTH = 2, DEEPEST_INDENT = 128, ROOMY_NAME = 26, NARROWEST_NAME = 12 };

struct layout {
    size_t cell_widths[GRID_MAX_COLUMNS];
    bool hidden[GRID_MAX_COLUMNS];
    bool short_titles;
    size_t label_width;
    bool has_approximate, has_unknown, has_open, has_noise, has_partial, has_async, has_polls;
    bool has_bound[BOUND_NEITHER + 1];
    uint64_t open_age_ns;
};

void grid_add(struct grid *grid, struct grid_column column)
{
    grid->columns[grid->column_count++] = column;
}

/* Whether a wait holds a hundredth of some function's time. */
static bool wait_matters(const struct report_view *view, size_t event)
{
    for (size_t f = 0; f < view->function_count; f++) {
        const struct profile_metric *metrics = view->functions[f].row->metrics;
        if (metrics[event].total > metrics[PROFILE_TIME].total / 100)
            return true;
    }
    return false;
}

void grid_add_event(struct grid *grid, const struct report_view *view, struct grid_column column)
{
    static const char *const short_names[][2] = {
        {"context-switches", "switches"}, {"cpu-time-ns", "cpu"},        {"instructions", "instr"},
        {"cache-misses", "cache-m"},      {"branch-misses", "branch-m"}, {"page-faults", "faults"},
    };
    const char *name = view->profile->events[column.event].name;
    column.title = column.event == PROFILE_TIME ? "time" : name;
    if (strcmp(name, "cpu-time-ns") == 0)
        column.title = "cpu-time";
    enum hwp_wait_kind wait = wait_kind_of_event(name);
    if (wait != HWP_WAIT_KINDS) {
        column.title = wait_kind_name(wait);
        column.short_title = wait_kind_short_name(wait);
        if (column.rank && !wait_matters(view, column.event))
            column.rank = UINT_MAX;
    }
    for (size_t i = 0; i < COUNT_OF(short_names); i++)
        if (strcmp(name, short_names[i][0]) == 0)
            column.short_title = short_names[i][1];
    grid_add(grid, column);
}

void grid_mark(struct grid_label *label, const char *format, ...)
{
    size_t length = strlen(label->marks);
    va_list args;
    va_start(args, format);
    vsnprintf(label->marks + length, sizeof label->marks - length, format, args);
    va_end(args);
}

static struct grid_label label_of(const struct grid *grid, const struct report_view *view,
                                  size_t row)
{
    struct grid_label label = {0};
    grid->label(grid->context, row, &label);
    if (!label.function)
        return label;
    for (enum profile_caveat c = 0; c < PROFILE_CAVEAT_COUNT; c++)
        if (label.function->caveats[c])
            grid_mark(&label, " [%s]", caveat_name(c));
    if (label.function->shows_polls)
        grid_mark(&label, " [polls]");
    if (label.function->measured_for.is_partial)
        grid_mark(&label, " [for %s]", caveat_measured_time(label.function).text);
    if (label.open)
        grid_mark(&label, " [%s open]", number_count(label.open).text);
    const struct profile_event *lead = &view->profile->events[view->lead];
    if (label.total_error)
        grid_mark(&label, " [noise +-%s]",
                  event_value_format(lead, (double)label.total_error).text);
    else if (label.self_error)
        grid_mark(&label, " [self +-%s]", event_value_format(lead, (double)label.self_error).text);
    else if (label.within_noise)
        grid_mark(&label, " [noise]");
    return label;
}

static size_t printed_width(const char *bytes)
{
    AUTO_FREE char *text = text_printable(bytes);
    return text_width(text);
}

static void measure(const struct grid *grid, const struct report_view *view, struct layout *layout)
{
    for (size_t row = 0; row < grid->row_count; row++) {
        for (size_t c = 0; c < grid->column_count; c++) {
            struct number cell = grid->cell(grid->context, row, &grid->columns[c]);
            layout->cell_widths[c] = MAX(layout->cell_widths[c], strlen(cell.text));
            layout->has_approximate |= strchr(cell.text, '~') != NULL;
            for (enum bound bound = BOUND_LOWER; bound <= BOUND_NEITHER; bound++)
                layout->has_bound[bound] |= cell.text[0] == *bound_mark(bound) && cell.text[1];
            layout->has_unknown |= cell.text[0] == '-';
        }
        struct grid_label label = label_of(grid, view, row);
        layout->has_noise |= label.within_noise && !label.total_error && !label.self_error;
        layout->has_partial |= label.function && label.function->measured_for.is_partial;
        layout->has_async |= label.function && label.function->is_async;
        layout->has_polls |= label.function && label.function->shows_polls;
        layout->has_open |= label.open != 0;
        layout->open_age_ns = MAX(layout->open_age_ns, label.open ? label.open_age_ns : 0);
        if (layout->label_width < ROOMY_NAME * 2) {
            size_t width =
                label.depth * LEVEL_WIDTH + printed_width(label.name) + strlen(label.marks);
            layout->label_width = MAX(layout->label_width, width);
        }
    }
}

static const char *title_of(const struct grid *grid, const struct layout *layout, size_t c)
{
    const struct grid_column *column = &grid->columns[c];
    return layout->short_titles && column->short_title ? column->short_title : column->title;
}

static size_t width_of(const struct grid *grid, const struct layout *layout, size_t c)
{
    return MAX(layout->cell_widths[c], printed_width(title_of(grid, layout, c)));
}

static size_t metrics_width(const struct grid *grid, const struct layout *layout)
{
    size_t width = 0;
    for (size_t c = 0; c < grid->column_count; c++)
        width += layout->hidden[c] ? 0 : width_of(grid, layout, c) + GAP;
    return width;
}

/* Sets label_width to the room that is left for labels. */
static void fit(const struct grid *grid, struct layout *layout, size_t columns)
{
    size_t fair_share = MIN(MAX(columns / 3, ROOMY_NAME), ROOMY_NAME * 2);
    size_t wanted = MAX(MIN(layout->label_width, fair_share), strlen(grid->label_title));
    layout->short_titles = metrics_width(grid, layout) + wanted > columns;
    while (metrics_width(grid, layout) + wanted > columns) {
        size_t least = 0;
        unsigned rank = 0;
        for (size_t c = 0; c < grid->column_count; c++)
            if (!layout->hidden[c] && grid->columns[c].rank >= rank) {
                rank = grid->columns[c].rank;
                least = c;
            }
        if (!rank)
            break;
        layout->hidden[least] = true;
    }
    size_t taken = metrics_width(grid, layout);
    layout->label_width = MAX(columns, taken + NARROWEST_NAME) - taken;
}

/* A level that is too deep to indent is given by its number. */
static void write_label(const struct report_view *view, const struct grid_label *label, size_t room)
{
    char level[32] = "";
    size_t indent = MIN(label->depth * LEVEL_WIDTH, MIN(room / 2, DEEPEST_INDENT));
    if (indent < label->depth * LEVEL_WIDTH)
        snprintf(level, sizeof level, "%zu: ", label->depth);
    else if (label->prefix)
        snprintf(level, sizeof level, "%s", label->prefix);
    room -= MIN(room, indent + strlen(level));
    /* Marks that do not fit are dropped whole, since the values have marks of their own. */
    size_t marks_room = room - MIN(room / 2, printed_width(label->name));
    AUTO_FREE char *kept = memory_strdup(label->marks);
    for (char *last; printed_width(kept) > marks_room && (last = strrchr(kept, '[')) &&
                     last > kept + 1 && last[-2] == ']';)
        last[-1] = '\0';
    AUTO_FREE char *marks = text_shorten(kept, marks_room);
    AUTO_FREE char *name = text_shorten(label->name, room - text_width(marks));
    fprintf(view->out, "%*s%s%s%s%s", (int)indent, "", level,
            view_style(view, label->faint ? STYLE_DIM : STYLE_NAME), name,
            view_style(view, STYLE_PLAIN));
    if (*marks)
        fprintf(view->out, "%s%s%s", view_style(view, STYLE_CAUTION), marks,
                view_style(view, STYLE_PLAIN));
    fputc('\n', view->out);
}

static void explain_approximation(const struct report_view *view)
{
    bool estimated = false, noisy = false;
    for (size_t f = 0; f < view->profile->function_count; f++)
        for (const size_t *e = view->events; e < view->events + view->event_count; e++) {
            const struct profile_metric *metric = &view->profile->functions[f]->row.metrics[*e];
            estimated |= metric->estimated;
            noisy |= metric->total_error || metric->self_error;
        }
    if (estimated)
        remark(view, 0, STYLE_DIM, "~ an estimate: the budget passed over some of the calls");
    if (noisy)
        remark(view, 0, STYLE_DIM,
               "~ may be off by over 10%%: the probe's noise adds up over measured callees");
}

static void write_key(const struct grid *grid, const struct report_view *view,
                      const struct layout *layout)
{
    char hidden[1024] = "";
    for (size_t c = 0; c < grid->column_count; c++) {
        size_t length = strlen(hidden);
        if (layout->hidden[c])
            snprintf(hidden + length, sizeof hidden - length, "%s%s", length ? ", " : "",
                     grid->columns[c].title);
    }
    const bool *has_bound = layout->has_bound;
    if (*hidden || layout->has_approximate || has_bound[BOUND_LOWER] || has_bound[BOUND_UPPER] ||
        has_bound[BOUND_NEITHER] || layout->has_unknown || layout->has_open || layout->has_noise ||
        layout->has_partial)
        fputc('\n', view->out);
    if (layout->has_approximate)
        explain_approximation(view);
    if (has_bound[BOUND_LOWER])
        remark(view, 0, STYLE_DIM,
               "> at least this: some calls, or part of their cost, are missing");
    bool is_by_value = view->function_count && view->functions->function->by.spec;
    if (has_bound[BOUND_UPPER])
        remark(view, 0, STYLE_DIM, "< at most this: it may include calls of other functions%s",
               is_by_value ? ", or count recursive calls twice" : "");
    if (has_bound[BOUND_NEITHER])
        remark(view, 0, STYLE_DIM,
               "? may be too low or too high: it lacks some, and includes others or is a rough "
               "estimate");
    if (layout->has_unknown)
        remark(view, 0, STYLE_DIM, "- not known: it was not counted, or no call has ended");
    if (layout->has_partial)
        remark(view, 0, STYLE_DIM, "[for] measured only that long, of the %s recorded",
               number_duration((double)view->profile->active_ns).text);
    if (layout->has_async)
        remark(view, 0, STYLE_DIM,
               "An async call's time runs from its first poll to its end, so such calls overlap");
    if (layout->has_polls)
        remark(view, 0, STYLE_DIM,
               "[polls] each poll is shown as a call, as they cannot be joined");
    if (layout->has_open)
        remark(view, 0, STYLE_DIM, "[open] totals include open calls, by readings up to %s old",
               number_duration((double)layout->open_age_ns).text);
    const struct profile_event *lead = &view->profile->events[view->lead];
    if (layout->has_noise)
        remark(view, 0, STYLE_DIM, "[noise] a typical call is within the probe's noise of %s",
               event_value_format(lead, (double)lead->probe_noise).text);
    if (*hidden)
        remark(view, 0, STYLE_DIM, "No room for %s; widen the window, or choose with --event",
               hidden);
}

void grid_write(const struct grid *grid, const struct report_view *view)
{
    struct layout layout = {0};
    measure(grid, view, &layout);
    if (view->columns)
        fit(grid, &layout, view->columns);
    else
        layout.label_width = SIZE_MAX;

    int widths[GRID_MAX_COLUMNS] = {0};
    fputs(view_style(view, STYLE_BOLD), view->out);
    for (size_t c = 0; c < grid->column_count; c++) {
        AUTO_FREE char *title = text_printable(title_of(grid, &layout, c));
        widths[c] = (int)width_of(grid, &layout, c);
        if (!layout.hidden[c])
            fprintf(view->out, "%*s%*s", widths[c], title, GAP, "");
    }
    fprintf(view->out, "%s%s\n", grid->label_title, view_style(view, STYLE_PLAIN));
    for (size_t row = 0; row < grid->row_count; row++) {
        for (size_t c = 0; c < grid->column_count; c++)
            if (!layout.hidden[c])
                fprintf(view->out, "%*s%*s", widths[c],
                        grid->cell(grid->context, row, &grid->columns[c]).text, GAP, "");
        struct grid_label label = label_of(grid, view, row);
        write_label(view, &label, layout.label_width);
    }
    if (!grid->has_own_key)
        write_key(grid, view, &layout);
}
