/* The script works out functions, callers and callees from the tree. The tree has neither lines nor
 * threads, so those are added up here. */
#include "analyzer/output/export/page_table.h"

#include "analyzer/output/export/flame.h"
#include "analyzer/output/export/page_json.h"
#include "analyzer/profile/sampled_select.h"
#include "analyzer/stats/breakdown.h"
#include "analyzer/util/text.h"
#include "common/util/util.h"

#include <string.h>

/* A line or a thread is listed if it has at least one in this many parts of its function's total.
 */
enum { LISTED_PARTS = 100 };

/* A selector takes a pass over all names, so it is sought for a function with this part of all. */
enum { COSTLY_PARTS = 1000 };

/* The stacks that have one function: all of them, those with one line of it, or one thread's. */
struct tally {
    struct tally_key {
        const struct sampled_function *function;
        const struct sampled_thread *thread;
        const struct file_name *file;
        uint64_t line;
    } key;
    const struct stack_entry *latest; /* so that a recursive function counts once in a stack */
    uint64_t self[STACK_TABLE_MOST_MEASURES], total[STACK_TABLE_MOST_MEASURES];
    UT_hash_handle hh;
};

struct file_name {
    const char *text;
    UT_hash_handle hh;
};

struct writer {
    const struct stack_table *table;
    struct flame flame;
    struct tally *tallies;
    struct file_name *files;
    const struct tally **listed_lines, **listed_threads;
    size_t listed_line_count, listed_thread_count;
    bool *is_costly; /* by function index */
    struct arena arena;
};

static struct tally *tally_of(struct writer *writer, const struct sampled_function *function,
                              const struct sampled_thread *thread,
                              const struct sampled_frame *frame)
{
    struct tally_key key;
    memset(&key, 0, sizeof key);
    key.function = function;
    key.thread = thread;
    if (frame) {
        struct file_name *file;
        HASH_FIND_STR(writer->files, frame->file, file);
        if (!file) {
            file = arena_alloc(&writer->arena, 1, sizeof *file);
            file->text = frame->file;
            HASH_ADD_KEYPTR(hh, writer->files, file->text, strlen(file->text), file);
        }
        key.file = file;
        key.line = frame->line;
    }
    struct tally *tally;
    HASH_FIND(hh, writer->tallies, &key, sizeof key, tally);
    if (!tally) {
        tally = arena_alloc(&writer->arena, 1, sizeof *tally);
        tally->key = key;
        HASH_ADD(hh, writer->tallies, key, sizeof key, tally);
    }
    return tally;
}

static void count_in(struct tally *tally, const struct stack_entry *entry, bool is_innermost)
{
    for (size_t i = 0; tally->latest != entry && i < STACK_TABLE_MOST_MEASURES; i++) {
        tally->total[i] += entry->amounts[i].value;
        tally->self[i] += is_innermost ? entry->amounts[i].value : 0;
    }
    tally->latest = entry;
}

static bool is_listed(const struct tally *part, const struct tally *whole)
{
    for (size_t i = 0; i < STACK_TABLE_MOST_MEASURES; i++)
        if (part->total[i] > whole->total[i] / LISTED_PARTS ||
            part->self[i] > whole->self[i] / LISTED_PARTS)
            return true;
    return false;
}

static void add_up_lines_and_threads(struct writer *writer)
{
    const struct stack_table *table = writer->table;
    AUTO_FREE struct tally **wholes = memory_calloc(table->names->function_count, sizeof(void *));
    AUTO_FREE struct tally **lines = memory_calloc(table->names->frame_count, sizeof(void *));
    for (size_t i = 0; i < table->names->function_count; i++)
        wholes[i] = tally_of(writer, table->names->functions[i], NULL, NULL);
    for (size_t i = 0; i < table->names->frame_count; i++)
        lines[i] =
            tally_of(writer, table->names->frames[i]->function, NULL, table->names->frames[i]);
    for (size_t e = 0; e < table->entry_count; e++) {
        const struct stack_entry *entry = &table->entries[e];
        for (size_t i = 0; i < entry->depth; i++) {
            const struct sampled_function *function = entry->frames[i]->function;
            count_in(wholes[function->index], entry, i == 0);
            count_in(lines[entry->frames[i]->index], entry, i == 0);
            count_in(tally_of(writer, function, entry->thread, NULL), entry, i == 0);
        }
    }
    writer->is_costly = arena_alloc(&writer->arena, table->names->function_count, sizeof(bool));
    for (size_t i = 0; i < table->names->function_count; i++)
        for (size_t m = 0; m < table->measure_count; m++)
            writer->is_costly[i] |= wholes[i]->total[m] > writer->flame.total[m] / COSTLY_PARTS;
    for (const struct tally *tally = writer->tallies; tally; tally = tally->hh.next) {
        if (!is_listed(tally, wholes[tally->key.function->index]))
            continue;
        if (tally->key.line)
            ARRAY_PUSH(writer->listed_lines, writer->listed_line_count, tally);
        if (tally->key.thread)
            ARRAY_PUSH(writer->listed_threads, writer->listed_thread_count, tally);
    }
}

/* Zeros at the end are left out, as most branches have only those. */
static json_t *by_measure(const struct writer *writer, const uint64_t *values)
{
    size_t count = writer->table->measure_count;
    while (count && !values[count - 1])
        count--;
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, page_number(values[i]));
    return list;
}

static json_t *line_json(void *context, size_t index)
{
    const struct writer *writer = context;
    const struct tally *tally = writer->listed_lines[index];
    return json_pack("[ooooo]", page_number(tally->key.function->index),
                     page_text(text_basename(tally->key.file->text)), page_number(tally->key.line),
                     by_measure(writer, tally->self), by_measure(writer, tally->total));
}

static json_t *thread_json(void *context, size_t index)
{
    const struct writer *writer = context;
    const struct tally *tally = writer->listed_threads[index];
    return json_pack("[oooo]", page_number(tally->key.function->index),
                     page_text(tally->key.thread->name), page_number(tally->key.thread->tid),
                     by_measure(writer, tally->total));
}

static json_t *selector_json(const struct writer *writer, const struct sampled_function *function)
{
    if (!function->measurable || !*function->symbol || !writer->is_costly[function->index])
        return NULL;
    AUTO_FREE char *selector = sampled_selector(writer->table->names, function);
    return page_text(selector);
}

static json_t *function_json(void *context, size_t index)
{
    const struct writer *writer = context;
    const struct sampled_function *function = writer->table->names->functions[index];
    const struct sampled_module *module = function->module;
    const char *inlined = function->partly_inlined ? "partly inlined" : "";
    return json_pack("{so* so so so ss sb sb sI}", "selector", selector_json(writer, function),
                     "module", page_text(module ? text_basename(module->path) : ""), "file",
                     page_text(function->file), "line", page_number(function->start_line),
                     "inlined", function->inlined ? "inlined" : inlined, "runtime",
                     module && breakdown_is_runtime(function), "measurable", function->measurable,
                     "measured", function->measured ? (json_int_t)function->measured->index : -1);
}

static json_t *basis_json(const struct writer *writer, const double *basis)
{
    json_t *list = json_array();
    for (size_t i = 0; basis && i < writer->table->measure_count; i++)
        json_array_append_new(list, basis[i] < 0x1p53 ? page_number((uint64_t)basis[i])
                                                      : json_real(basis[i]));
    return list;
}

static json_t *branch_json(void *context, size_t index)
{
    const struct writer *writer = context;
    const struct branch *branch = writer->flame.branches[index];
    return json_pack("[Iooo]", branch->parent ? (json_int_t)branch->parent->index : -1,
                     page_number(branch->place->label->index), by_measure(writer, branch->self),
                     basis_json(writer, branch->basis));
}

static json_t *label_json(void *context, size_t index)
{
    const struct writer *writer = context;
    return page_label(writer->flame.places.labels[index]->name);
}

static json_t *note_json(void *context, size_t index)
{
    const struct writer *writer = context;
    return page_text(writer->table->notes[index]);
}

static json_t *measure_json(void *context, size_t index)
{
    const struct writer *writer = context;
    const struct stack_measure *measure = &writer->table->measures[index];
    return json_pack("{si so so ss}", "bound", measure->bound, "name", page_text(measure->name),
                     "title", page_text(measure->title), "unit", page_unit(measure->unit));
}

void page_table_write(FILE *out, const struct stack_table *table)
{
    struct writer writer = {.table = table};
    flame_build_table(&writer.flame, table);
    add_up_lines_and_threads(&writer);
    fprintf(out, "{\"name\":\"%s\",\"isExact\":%s,\"addsVariances\":%s", table->name,
            table->is_exact ? "true" : "false", table->adds_variances ? "true" : "false");
    page_write_list(out, "measures", table->measure_count, measure_json, &writer);
    page_write_list(out, "notes", table->note_count, note_json, &writer);
    page_write_list(out, "labels", writer.flame.places.label_count, label_json, &writer);
    page_write_list(out, "functions", table->names->function_count, function_json, &writer);
    page_write_list(out, "branches", writer.flame.count, branch_json, &writer);
    page_write_list(out, "lines", writer.listed_line_count, line_json, &writer);
    page_write_list(out, "threads", writer.listed_thread_count, thread_json, &writer);
    fputc('}', out);
    free(writer.listed_lines);
    free(writer.listed_threads);
    HASH_CLEAR(hh, writer.tallies);
    HASH_CLEAR(hh, writer.files);
    arena_free(&writer.arena);
    flame_free(&writer.flame);
}
