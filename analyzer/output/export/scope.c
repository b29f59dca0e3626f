#include "analyzer/output/export/scope.h"

#include "analyzer/util/memory.h"
#include "analyzer/util/number.h"
#include "analyzer/util/text.h"
#include "common/util/util.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

static const struct profile_event calls_event = {
    .name = "calls", .available = true, .reason = "", .remedy = "", .method = ""};

const struct profile_event *metric_event(const struct profile *profile, size_t metric)
{
    return metric < profile->event_count ? &profile->events[metric] : &calls_event;
}

const char *scope_program(const struct scope *scope)
{
    const struct profile *profile = scope->profile;
    if (profile->process_count)
        return text_basename(profile->processes[0]->program);
    const struct samples *samples = profile->samples;
    return samples && samples->thread_count ? text_basename(samples->threads[0]->program) : "";
}

struct profile_event scope_event(const struct scope *scope)
{
    if (!scope->table)
        return *metric_event(scope->profile, scope->metric);
    const struct stack_measure *measure = &scope->table->measures[scope->metric];
    return (struct profile_event){.name = measure->name, .unit = measure->unit};
}

/* The heap is left out where it is not needed, as its names may have to be looked up. */
static void open_tables(struct scope *scope)
{
    const struct profile *profile = scope->profile;
    if (profile->samples)
        stack_table_of_samples(&scope->tables[scope->table_count++], profile->samples);
    const char *event = scope->options->event;
    bool wants_heap = scope->options->every_table || (event && stack_table_is_of_heap(event)) ||
                      (!profile->function_count && !profile->samples);
    if (wants_heap && profile_has_heap(profile))
        stack_table_of_heap(&scope->tables[scope->table_count++], profile_heap(profile),
                            profile->end_ns - profile->start_ns);
}

static int refuse_measure(const struct scope *scope, const char *name, struct error *err)
{
    AUTO_FREE char *all = memory_strdup("");
    for (const struct stack_table *table = scope->tables;
         table < END_OF(scope->tables, scope->table_count); table++) {
        for (size_t i = 0; i < table->measure_count; i++) {
            AUTO_FREE char *before = all;
            all = memory_asprintf("%s%s%s", before, *before ? ", " : "", table->measures[i].name);
        }
    }
    return error_set(err, -ENOENT, "the sampled stacks have no event '%s', only %s", name, all);
}

/* Where a measured event and a table's measure have one name, it means the event. */
static int choose_metric(struct scope *scope, struct error *err)
{
    const struct profile *profile = scope->profile;
    const char *name = scope->options->event;
    if (scope->options->samples && !profile->samples)
        return error_set(err, -ENODATA,
                         "the recording has no stack samples; record without -f, or with --sample");
    if (name && stack_table_is_of_heap(name) && !profile_has_heap(profile))
        return error_set(err, -ENODATA,
                         "no process samples its heap; record with --heap, or set HWPROF_HEAP=1");
    bool wants_table = scope->options->samples || (scope->table_count && !profile->function_count);
    if (!name) {
        scope->table = wants_table ? scope->tables : NULL;
        return wants_table ? 0 : PROFILE_TIME;
    }
    if (!wants_table && strcasecmp(name, calls_event.name) == 0)
        return (int)profile->event_count;
    bool is_measured = !wants_table && profile_find_event(profile, name) >= 0;
    for (size_t i = 0; i < scope->table_count && !is_measured; i++) {
        int measure = stack_table_find_measure(&scope->tables[i], name);
        if (measure >= 0) {
            scope->table = &scope->tables[i];
            return measure;
        }
    }
    return wants_table ? refuse_measure(scope, name, err)
                       : profile_require_event(profile, name, err);
}

/* Selectors have to match only in what was asked for. */
static int select_stacks(struct scope *scope, struct error *err)
{
    const char *selectors = scope->options->functions;
    struct error ignored;
    for (struct stack_table *table = scope->tables;
         selectors && table < END_OF(scope->tables, scope->table_count); table++)
        if (stack_table_select(table, selectors, table == scope->table ? err : &ignored) < 0 &&
            table == scope->table)
            return err->code;
    return 0;
}

static int select_nodes(struct scope *scope, struct error *err)
{
    const struct profile *profile = scope->profile;
    const char *selectors = scope->options->functions;
    AUTO_FREE const struct profile_function **functions = NULL;
    size_t count = 0;
    if (selectors && profile_select(profile, selectors, &functions, &count, err) < 0 &&
        !scope->table)
        return err->code;
    AUTO_FREE bool *selected = memory_calloc(profile->function_count, sizeof *selected);
    for (size_t i = 0; i < count; i++)
        selected[functions[i]->index] = true;

    scope->has_node = memory_calloc(profile->node_count, sizeof *scope->has_node);
    scope->has_function = memory_calloc(profile->function_count, sizeof *scope->has_function);
    for (size_t i = 0; i < profile->node_count; i++) {
        const struct profile_node *node = profile->nodes[i];
        scope->has_node[i] = !selectors || selected[node->function->index] ||
                             (node->parent && scope->has_node[node->parent->index]);
        scope->has_function[node->function->index] |= scope->has_node[i];
    }
    return 0;
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(const struct profile_function *const *)a)->name,
                  (*(const struct profile_function *const *)b)->name);
}

static char *distinct_name(const struct profile_function *function)
{
    if (!function->module)
        return memory_asprintf("%s (region)", function->name);
    AUTO_FREE char *module = text_utf8(text_basename(function->module->path));
    return memory_asprintf("%s (%s+0x%" PRIx64 ")", function->name, module, function->file_vaddr);
}

static char **name_functions(const struct profile *profile)
{
    size_t count = profile->function_count;
    char **names = memory_calloc(count, sizeof *names);
    AUTO_FREE const struct profile_function **sorted = memory_calloc(count, sizeof(void *));
    for (size_t i = 0; i < count; i++)
        sorted[i] = profile->functions[i];
    ARRAY_SORT(sorted, count, by_name);
    for (size_t i = 0; i < count; i++) {
        bool shared = (i > 0 && by_name(&sorted[i - 1], &sorted[i]) == 0) ||
                      (i + 1 < count && by_name(&sorted[i], &sorted[i + 1]) == 0);
        names[sorted[i]->index] =
            shared ? distinct_name(sorted[i]) : memory_strdup(sorted[i]->name);
    }
    return names;
}

int scope_open(struct scope *scope, const struct profile *profile,
               const struct export_options *options, struct error *err)
{
    *scope = (struct scope){.profile = profile,
                            .options = options,
                            .from_ns = options->from_ns,
                            .to_ns = options->to_ns ? options->to_ns : UINT64_MAX};
    open_tables(scope);
    int metric = choose_metric(scope, err);
    if (metric < 0)
        return metric;
    scope->metric = (size_t)metric;
    if (scope->from_ns > profile->end_ns)
        return error_set(err, -ERANGE, "the range starts at %s, and the recording ends at %s",
                         number_duration((double)scope->from_ns).text,
                         number_duration((double)profile->end_ns).text);
    if (select_nodes(scope, err) < 0 || select_stacks(scope, err) < 0)
        return err->code;
    scope->names = name_functions(profile);
    return 0;
}

void scope_close(struct scope *scope)
{
    for (size_t i = 0; scope->names && i < scope->profile->function_count; i++)
        free(scope->names[i]);
    for (size_t i = 0; i < scope->table_count; i++)
        stack_table_free(&scope->tables[i]);
    free(scope->names);
    free(scope->has_node);
    free(scope->has_function);
}

char *scope_uncounted(const struct scope *scope, size_t metric)
{
    const struct profile *profile = scope->profile;
    const char *example = NULL;
    size_t count = 0;
    for (size_t i = 0; metric < profile->event_count && i < profile->function_count; i++)
        if (scope->has_function[i] && !profile->functions[i]->row.metrics[metric].counted &&
            count++ == 0)
            example = scope->names[i];
    if (!count)
        return NULL;
    AUTO_FREE char *name = text_shorten(example, 60);
    return memory_asprintf("%s was not counted in %s function%s (%s%s): there it is unknown, not 0",
                           profile->events[metric].name, number_count(count).text,
                           number_plural(count), name, count > 1 ? ", ..." : "");
}

void scope_warn_uncounted(const struct scope *scope)
{
    AUTO_FREE char *sentence = scope->table ? NULL : scope_uncounted(scope, scope->metric);
    if (sentence && scope->options->warn)
        scope->options->warn("%s", sentence);
}

int export_flush(FILE *out, struct error *err)
{
    if (fflush(out) != 0 || ferror(out)) {
        errno = errno ? errno : EIO;
        return error_set_errno(err, "cannot write the export");
    }
    return 0;
}
