#include "analyzer/output/report/view.h"

#include "analyzer/output/report/sample_view.h"
#include "analyzer/util/terminal.h"
#include "analyzer/util/text.h"
#include "common/util/util.h"

#include <errno.h>
#include <string.h>

static void add_event(struct report_view *view, size_t e)
{
    if (!(view->event_mask >> e & 1))
        view->events[view->event_count++] = e;
    view->event_mask |= 1U << e;
}

/* Up to a comma that is outside the slashes of perf's cpu/event=1,umask=2/. */
static size_t event_length(const char *text)
{
    size_t length = 0;
    for (bool inside = false; text[length] && (inside || text[length] != ','); length++)
        inside ^= text[length] == '/';
    return length;
}

static int choose_events(struct report_view *view, const char *text, struct error *err)
{
    const struct profile *profile = view->profile;
    while (text && *(text += strspn(text, ", \t"))) {
        char name[256];
        size_t length = event_length(text);
        while (strchr(" \t", text[length - 1]))
            length--;
        snprintf(name, sizeof name, "%.*s", (int)length, text);
        text += length;
        int e = profile_find_event(profile, name);
        if (e < 0)
            return profile_refuse_event(profile, name, err);
        add_event(view, (size_t)e);
    }
    if (!view->event_count)
        for (size_t e = 0; e < profile->event_count; e++)
            if (!profile_event_is_needless(profile, e))
                add_event(view, e);
    for (size_t i = view->event_count; i--;)
        if (profile->events[view->events[i]].available)
            view->lead = view->events[i];
    return 0;
}

static int choose_functions(struct report_view *view, struct error *err)
{
    const struct profile *profile = view->profile;
    const struct report_request *request = view->request;
    AUTO_FREE const struct profile_function **chosen = NULL;
    size_t count = profile->function_count;
    if (request->functions && profile_select(profile, request->functions, &chosen, &count, err) < 0)
        return err->code;
    view->functions = arena_alloc(&view->arena, count, sizeof *view->functions);
    for (size_t i = 0; i < count; i++) {
        const struct profile_function *function = chosen ? chosen[i] : profile->functions[i];
        view->functions[i] = (struct view_row){function, NULL, &function->row};
    }
    order_rows(&view->order, view->functions, count);
    view->function_count = request->limit && request->limit < count ? request->limit : count;
    view->cut_count = count - view->function_count;
    return 0;
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(struct profile_function *const *)a)->name,
                  (*(struct profile_function *const *)b)->name);
}

/* `same` all have one name. They are told apart as a selector would, or else by their address. */
static void name_apart(struct report_view *view, struct profile_function *const *same, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct profile_function *function = same[i];
        view->names[function->index] = function->name;
        if (count == 1 || !function->module)
            continue;
        const char *file = text_basename(function->module->path);
        bool shares_file = false;
        for (size_t j = 0; j < count && !shares_file; j++)
            shares_file = j != i && same[j]->module &&
                          strcmp(file, text_basename(same[j]->module->path)) == 0;
        AUTO_FREE char *name = shares_file
                                   ? memory_asprintf("%s@%s+%#llx", function->name, file,
                                                     (unsigned long long)function->file_vaddr)
                                   : memory_asprintf("%s@%s", function->name, file);
        view->names[function->index] = arena_strdup(&view->arena, name);
    }
}

static void name_functions(struct report_view *view)
{
    size_t count = view->profile->function_count;
    view->names = arena_alloc(&view->arena, count, sizeof *view->names);
    AUTO_FREE struct profile_function **sorted = memory_calloc(count, sizeof(void *));
    for (size_t i = 0; i < count; i++)
        sorted[i] = view->profile->functions[i];
    ARRAY_SORT(sorted, count, by_name);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && by_name(&sorted[first], &sorted[end]) == 0)
            end++;
        name_apart(view, sorted + first, end - first);
    }
}

int view_open(struct report_view *view, FILE *out, const struct profile *profile,
              const struct report_request *request, struct error *err)
{
    *view = (struct report_view){
        .profile = profile,
        .request = request,
        .out = out,
        .columns = terminal_columns(out),
        .color = terminal_has_color(out),
    };
    if (sample_view_open(view, err) < 0)
        return err->code;
    if (view->sampled && view->sampled->is_main)
        return 0;
    if (choose_events(view, request->events, err) < 0 ||
        order_parse(&view->order, profile, request->sort, view->lead, err) < 0)
        return err->code;
    name_functions(view);
    return choose_functions(view, err);
}

void view_close(struct report_view *view)
{
    arena_free(&view->arena);
}

const struct profile_row *view_unattributed_row(struct report_view *view,
                                                const struct profile_function *function)
{
    uint64_t on_threads = 0;
    for (size_t c = 0; c < function->thread_row_count; c++)
        on_threads += function->thread_rows[c].row.calls;
    if (on_threads >= function->row.calls)
        return NULL;
    struct profile_row *row = arena_alloc(&view->arena, 1, sizeof *row);
    row->calls = function->row.calls - on_threads;
    row->metrics = arena_alloc(&view->arena, view->profile->event_count, sizeof *row->metrics);
    return row;
}

const struct view_row *view_rows(struct report_view *view, size_t *count)
{
    *count = view->function_count;
    if (!view->request->per_thread)
        return view->functions;
    size_t most = view->function_count;
    for (size_t f = 0; f < view->function_count; f++)
        most += view->functions[f].function->thread_row_count;
    struct view_row *rows = arena_alloc(&view->arena, most, sizeof *rows);
    *count = 0;
    for (size_t f = 0; f < view->function_count; f++) {
        const struct profile_function *function = view->functions[f].function;
        for (size_t c = 0; c < function->thread_row_count; c++)
            rows[(*count)++] = (struct view_row){function, function->thread_rows[c].thread,
                                                 &function->thread_rows[c].row};
        const struct profile_row *unattributed = view_unattributed_row(view, function);
        if (unattributed)
            rows[(*count)++] = (struct view_row){function, NULL, unattributed};
    }
    order_rows(&view->order, rows, *count);
    return rows;
}
