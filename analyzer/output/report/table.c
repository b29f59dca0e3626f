/* table: a line for each function, with the spread of the lead event and the totals of the rest. */
#include "analyzer/output/report/grid.h"
#include "analyzer/util/number.h"
#include "common/util/util.h"

#include <math.h>

enum kind { CALLS, MEASURED, METRIC, MARGIN, RATIO };

/* In order of importance: the last column is the first to be left out. */
enum rank { ESSENTIAL, INTERVAL, MAIN, MEDIAN, COUNTER, IPC, USEFUL, MISS_RATE, FINE };

enum { MAIN_COUNTERS = 2 };

struct table {
    struct report_view *view;
    const struct view_row *rows;
    size_t row_count;
    struct ratio ratios[PROFILE_MAX_EVENTS];
};

static struct number cell(const void *context, size_t index, const struct grid_column *column)
{
    const struct table *table = context;
    const struct profile_row *row = table->rows[index].row;
    const struct profile_function *function = table->rows[index].function;
    if (column->kind == CALLS)
        return bound_marked(bound_of_calls(function), number_count(row->calls));
    if (column->kind == MEASURED)
        return number_count(row->measured);
    if (column->kind == RATIO) {
        double value = ratio_value(&table->ratios[column->event], row);
        return isnan(value) ? GRID_UNKNOWN : number_decimal(value, 2);
    }
    const struct profile_event *event = &table->view->profile->events[column->event];
    const struct profile_metric *metric = &row->metrics[column->event];
    if (!statistic_is_known(metric, column->statistic))
        return GRID_UNKNOWN;
    if (column->kind == MARGIN && metric->estimated)
        return metric_margin(event, metric);
    if (column->kind == MARGIN)
        return bound_of_total(function, metric) || statistic_error(metric, STATISTIC_TOTAL)
                   ? (struct number){"?"}
                   : (struct number){"exact"};
    return statistic_text(event, function, metric, column->statistic);
}

static void label(const void *context, size_t index, struct grid_label *label)
{
    const struct table *table = context;
    const struct view_row *line = &table->rows[index];
    label->name = table->view->names[line->function->index];
    if (line->thread)
        grid_mark(label, " (thread %zu, %s)", line->thread->index, line->thread->name);
    label->open = line->row->open;
    label->open_age_ns = line->row->open_age_ns;
    label->function = line->function;
    const struct profile_metric *lead = &line->row->metrics[table->view->lead];
    label->within_noise = lead->within_noise;
    label->total_error = statistic_error(lead, STATISTIC_TOTAL);
    label->self_error = statistic_error(lead, STATISTIC_SELF);
    if (line->row->polls)
        grid_mark(label, " [%s polls]", number_count(line->row->polls).text);
    if (line->row->unwound)
        grid_mark(label, " [%s unwound]", number_count(line->row->unwound).text);
}

static void add_lead_columns(struct grid *grid, const struct report_view *view, bool estimated)
{
    static const enum rank ranks[STATISTIC_COUNT] = {
        [STATISTIC_SELF] = MAIN,  [STATISTIC_MEAN] = USEFUL, [STATISTIC_MIN] = FINE,
        [STATISTIC_P50] = MEDIAN, [STATISTIC_P90] = FINE,    [STATISTIC_P95] = FINE,
        [STATISTIC_P99] = MAIN,   [STATISTIC_MAX] = USEFUL,
    };
    const struct order *order = &view->order;
    grid_add_event(grid, view, (struct grid_column){.kind = METRIC, .event = view->lead});
    if (estimated)
        grid_add(grid,
                 (struct grid_column){"+-", NULL, INTERVAL, MARGIN, view->lead, STATISTIC_TOTAL});
    for (enum statistic s = STATISTIC_SELF; s < STATISTIC_COUNT; s++) {
        bool sorts =
            order->kind == ORDER_BY_METRIC && order->event == view->lead && order->statistic == s;
        grid_add(grid, (struct grid_column){statistic_title(s), NULL, sorts ? ESSENTIAL : ranks[s],
                                            METRIC, view->lead, s});
    }
}

static const char *joined(struct report_view *view, const char *first, const char *second)
{
    AUTO_FREE char *title = memory_asprintf("%s%s", first, second);
    return arena_strdup(&view->arena, title);
}

static void add_other_columns(struct grid *grid, struct table *table)
{
    struct report_view *view = table->view;
    const struct profile_event *events = view->profile->events;
    const struct order *order = &view->order;
    size_t counters = 0;
    bool sorts_by_other = order->kind == ORDER_BY_METRIC && order->event != view->lead;
    for (const size_t *e = view->events; e < view->events + view->event_count; e++) {
        bool sorts = sorts_by_other && order->event == *e && order->statistic == STATISTIC_TOTAL;
        enum rank rank = view->request->events      ? INTERVAL
                         : counters < MAIN_COUNTERS ? MAIN
                                                    : COUNTER;
        counters += *e != view->lead && events[*e].available;
        sorts_by_other &= !sorts;
        if (*e != view->lead && events[*e].available)
            grid_add_event(grid, view,
                           (struct grid_column){
                               .rank = sorts ? ESSENTIAL : rank, .kind = METRIC, .event = *e});
    }
    if (sorts_by_other)
        grid_add(grid, (struct grid_column){view->request->sort, NULL, ESSENTIAL, METRIC,
                                            order->event, order->statistic});
    size_t count = ratios_find(view->profile, view->event_mask, table->ratios);
    for (size_t i = 0; i < count; i++) {
        struct grid_column column = {"IPC", .rank = order->kind == ORDER_BY_RATIO ? ESSENTIAL : IPC,
                                     .kind = RATIO, .event = i};
        if (!table->ratios[i].is_ipc) {
            column.title = joined(view, events[table->ratios[i].above].name, "/1k-instr");
            column.rank = MISS_RATE;
        }
        grid_add(grid, column);
    }
}

void table_write(struct report_view *view)
{
    struct table table = {.view = view};
    table.rows = view_rows(view, &table.row_count);
    struct grid grid = {.row_count = table.row_count,
                        .label_title = "function",
                        .context = &table,
                        .cell = cell,
                        .label = label};
    bool estimated = false, all_measured = true;
    for (size_t i = 0; i < table.row_count; i++) {
        estimated |= table.rows[i].row->metrics[view->lead].estimated;
        all_measured &= table.rows[i].row->measured == table.rows[i].row->calls;
    }
    grid_add(&grid, (struct grid_column){"calls", .kind = CALLS});
    if (!all_measured)
        grid_add(&grid, (struct grid_column){"measured", .rank = USEFUL, .kind = MEASURED});
    add_lead_columns(&grid, view, estimated);
    add_other_columns(&grid, &table);
    grid_write(&grid, view);
}
