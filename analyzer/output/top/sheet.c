#include "analyzer/output/top/sheet.h"

#include "analyzer/output/top/caption.h"
#include "analyzer/output/top/sampled.h"
#include "analyzer/util/memory.h"
#include "analyzer/util/number.h"
#include "analyzer/util/text.h"
#include "common/util/util.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

enum {
    LEAST_WIDTH = 7, /* of most figures, so that columns seldom move */
    NAME_ROOM = 28,  /* that columns give way to */
    TID_WIDTH = 7,
    THREAD_WIDTH = 15,
};

#define NAME_KEY "name"
#define NAME_TITLE "function"

struct layout {
    struct scale scale;
    struct column columns[COLUMNS_MOST];
    size_t widths[COLUMNS_MOST]; /* 0 for one that is left out */
    size_t count;
    size_t sorted; /* `count` for the name */
    bool threads;
    size_t thread_width, name_width;
};

static size_t find_sorted(const struct layout *layout, const char *key)
{
    if (strcmp(key, NAME_KEY) == 0)
        return layout->count;
    size_t usual = 0;
    for (size_t i = 0; i < layout->count; i++) {
        if (strcmp(key, layout->columns[i].key) == 0)
            return i;
        if (layout->columns[i].kind == (layout->scale.is_sampled ? COLUMN_SELF : COLUMN_TIME))
            usual = i;
    }
    return usual;
}

static void layout_init(struct layout *layout, const struct interval *interval,
                        const struct display *display)
{
    const struct profile *sampled = interval_sampled(interval), *window = interval->window;
    *layout = (struct layout){.scale = {.profile = sampled ?: interval->whole,
                                        .is_sampled = sampled,
                                        .per_call = display->per_call},
                              .threads = display->threads};
    if (sampled && sampled == window) {
        layout->scale.seconds = (double)MAX(window->samples->duration_ns, 1) / 1e9;
    } else if (!sampled && window && !display->totals && watch_count_live(interval->whole)) {
        layout->scale.profile = window;
        layout->scale.seconds = (double)interval_measured_ns(interval) / 1e9;
    }
    layout->count = sampled ? sampled_columns(layout->columns)
                            : columns_list(layout->scale.profile, layout->columns);
    layout->sorted = find_sorted(layout, display->sort);
}

static char *title_of(const struct layout *layout, size_t column)
{
    return (layout->scale.is_sampled ? sampled_title : column_title)(&layout->columns[column],
                                                                     &layout->scale);
}

static size_t printed_width(const char *name)
{
    AUTO_FREE char *printable = text_printable(name);
    return text_width(printable);
}

static void measure(struct layout *layout, const struct row *rows, size_t count)
{
    for (size_t c = 0; c < layout->count; c++) {
        const struct column *column = &layout->columns[c];
        AUTO_FREE char *title = title_of(layout, c);
        size_t width = MAX(text_width(title), column->kind == COLUMN_OPEN ? 0 : LEAST_WIDTH);
        for (size_t i = 0; i < count; i++) {
            struct number number = row_text(&rows[i], column, &layout->scale);
            width = MAX(width, strlen(number.text));
        }
        layout->widths[c] = width;
    }
    layout->name_width = strlen(NAME_TITLE);
    layout->thread_width = strlen("thread");
    for (size_t i = 0; i < count; i++) {
        size_t name = printed_width(rows[i].name) + strlen(rows[i].mark ?: "");
        size_t thread = printed_width(rows[i].thread_name ?: "");
        layout->name_width = MAX(layout->name_width, name);
        layout->thread_width = MAX(layout->thread_width, MIN(thread, THREAD_WIDTH));
    }
}

static void fit(struct layout *layout, size_t width)
{
    size_t used = 1 + (layout->threads ? TID_WIDTH + layout->thread_width + 2 : 0);
    for (size_t c = 0; c < layout->count; c++)
        used += layout->widths[c] + 1;
    size_t wanted = MIN(layout->name_width, NAME_ROOM);
    for (size_t c = layout->count; c-- > 0 && used + wanted > width;) {
        if (c != layout->sorted) {
            used -= layout->widths[c] + 1;
            layout->widths[c] = 0;
        }
    }
    layout->name_width = MAX(width > used ? width - used : 0, strlen(NAME_TITLE));
}

/* With no row, the titles. */
static char *format_line(struct sheet *sheet, const struct layout *layout, const struct row *row)
{
    char *line = NULL;
    size_t bytes;
    FILE *out = open_memstream(&line, &bytes);
    if (!out)
        memory_exhausted();
    for (size_t c = 0; c < layout->count; c++) {
        int width = (int)layout->widths[c];
        if (!width)
            continue;
        if (row) {
            fprintf(out, "%*s ", width, row_text(row, &layout->columns[c], &layout->scale).text);
            continue;
        }
        AUTO_FREE char *title = title_of(layout, c);
        fprintf(out, "%*s ", width, title);
        if (c == layout->sorted) {
            sheet->sorted_width = strlen(title);
            sheet->sorted_at = (size_t)ftell(out) - 1 - strlen(title);
        }
    }
    if (layout->threads && row && row->thread_name) {
        AUTO_FREE char *name = text_shorten(row->thread_name, layout->thread_width);
        fprintf(out, "%*" PRIu32 " %s%*s ", TID_WIDTH, row->tid, name,
                (int)(layout->thread_width - text_width(name)), "");
    } else if (layout->threads) {
        fprintf(out, "%*s %-*s ", TID_WIDTH, row ? "-" : "tid", (int)layout->thread_width,
                row ? "-" : "thread");
    }
    if (!row && layout->sorted == layout->count) {
        sheet->sorted_width = strlen(NAME_TITLE);
        sheet->sorted_at = (size_t)ftell(out) + 1;
    }
    const char *mark = row && row->mark && layout->name_width > strlen(row->mark) ? row->mark : "";
    AUTO_FREE char *name =
        text_shorten(row ? row->name : NAME_TITLE, layout->name_width - strlen(mark));
    fprintf(out, " %s%s", name, mark);
    if (fclose(out) != 0)
        memory_exhausted();
    return line;
}

static void write_captions(struct sheet *sheet, const struct interval *interval,
                           const struct scale *scale, const char *filter, const struct rows *rows)
{
    if (scale->is_sampled) {
        const struct profile *profile = scale->profile;
        sheet->status = sampled_status(scale, interval->live && !interval->has_ended);
        sheet->notes = sampled_notes(scale, interval->threads, filter, rows);
        sheet->remark = text_printable(profile->warning_count ? profile->warnings[0] : "");
        return;
    }
    sheet->status = caption_status(interval->whole, scale);
    sheet->notes = caption_notes(interval->whole, scale, interval->threads, filter, rows);
    sheet->remark = text_printable(interval->whole->inlining_unknown ?: "");
}

void sheet_make(struct sheet *sheet, const struct interval *interval, const struct display *display,
                struct extent extent)
{
    struct layout layout;
    layout_init(&layout, interval, display);
    struct rows rows =
        layout.scale.is_sampled
            ? sampled_rows(layout.scale.profile->samples, display->filter, display->threads)
            : rows_collect(layout.scale.profile, display->filter, display->threads);
    rows_sort(&rows, layout.sorted < layout.count ? &layout.columns[layout.sorted] : NULL,
              &layout.scale, display->reverse);

    size_t shown = MIN(extent.most_rows, rows.count);
    *sheet = (struct sheet){.first_row = MIN(extent.first_row, rows.count - shown),
                            .row_count = rows.count};
    write_captions(sheet, interval, &layout.scale, display->filter, &rows);
    const struct row *first = shown ? &rows.items[sheet->first_row] : NULL;
    measure(&layout, first, shown);
    if (extent.width)
        fit(&layout, extent.width);
    sheet->titles = format_line(sheet, &layout, NULL);
    for (size_t i = 0; i < shown; i++)
        ARRAY_PUSH(sheet->lines, sheet->line_count, format_line(sheet, &layout, &first[i]));
    free(rows.items);
}

void sheet_move_sort(const struct interval *interval, struct display *display, int step)
{
    struct layout layout;
    layout_init(&layout, interval, display);
    size_t places = layout.count + 1;
    size_t next = (layout.sorted + (step > 0 ? 1 : places - 1)) % places;
    snprintf(display->sort, sizeof display->sort, "%s",
             next < layout.count ? layout.columns[next].key : NAME_KEY);
}

int sheet_choose_sort(const struct interval *interval, struct display *display, const char *key,
                      struct error *err)
{
    const struct profile *profile = interval->whole;
    bool is_sampled = interval_sampled(interval);
    struct column columns[COLUMNS_MOST];
    size_t count = is_sampled ? sampled_columns(columns) : columns_list(profile, columns);
    const char *found = strcasecmp(key, NAME_TITLE) == 0 ? NAME_KEY : NULL;
    for (size_t i = 0; i <= count && !found; i++) {
        const char *candidate = i < count ? columns[i].key : NAME_KEY;
        if (strcasecmp(key, candidate) == 0)
            found = candidate;
    }
    if (!found && is_sampled)
        return error_set(err, -EINVAL,
                         "for samples, --sort takes self, total, off-cpu or name, not '%s'", key);
    if (!found && profile->process_count) {
        int event = profile_require_event(profile, key, err);
        if (event < 0)
            return error_prefix(err, "--sort takes calls, time, self, p50, p99, open, mean, max, "
                                     "name or an event");
        found = profile->events[event].name;
    }
    snprintf(display->sort, sizeof display->sort, "%s", found ? found : key);
    return 0;
}

void sheet_free(struct sheet *sheet)
{
    for (size_t i = 0; i < sheet->line_count; i++)
        free(sheet->lines[i]);
    free(sheet->lines);
    free(sheet->status);
    free(sheet->notes);
    free(sheet->remark);
    free(sheet->titles);
}
