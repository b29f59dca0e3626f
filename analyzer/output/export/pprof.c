/* Protobuf messages that follow each other are read as one, with their repeated fields joined. So
 * the profile is written as many small Profile messages, and is never whole in memory. */
#include "analyzer/output/export/flame.h"
#include "analyzer/output/export/gzip.h"
#include "analyzer/output/export/marks.h"
#include "analyzer/util/text.h"
#include "common/util/util.h"
#include "pprof.pb-c.h"

#include <string.h>

struct string {
    int64_t index;
    UT_hash_handle hh;
};

struct writer {
    ProtobufCBuffer buffer; /* first, so that append() finds the rest */
    FILE *out;
    const struct scope *scope;
    size_t metrics[PROFILE_MAX_EVENTS + 1], metric_count; /* by sample type */
    struct string *strings;
    struct arena arena;
};

static void append(ProtobufCBuffer *buffer, size_t size, const uint8_t *bytes)
{
    fwrite_unlocked(bytes, 1, size, ((struct writer *)buffer)->out);
}

/* Writes a Profile that has only `item` in its repeated `field`. */
#define WRITE_ONE(writer, field, item)                                                             \
    do {                                                                                           \
        Pprof__Profile part = PPROF__PROFILE__INIT;                                                \
        __typeof__(*part.field) only = (item);                                                     \
        part.n_##field = 1;                                                                        \
        part.field = &only;                                                                        \
        pprof__profile__pack_to_buffer(&part, &(writer)->buffer);                                  \
    } while (0)

static int64_t string_index(struct writer *writer, const char *text)
{
    struct string *string;
    HASH_FIND_STR(writer->strings, text, string);
    if (string)
        return string->index;
    string = arena_alloc(&writer->arena, 1, sizeof *string);
    string->index = HASH_COUNT(writer->strings);
    char *kept = arena_strdup(&writer->arena, text);
    HASH_ADD_KEYPTR(hh, writer->strings, kept, strlen(kept), string);
    WRITE_ONE(writer, string_table, kept);
    return string->index;
}

static int64_t printable_index(struct writer *writer, const char *bytes)
{
    AUTO_FREE char *text = text_printable(bytes);
    return string_index(writer, text);
}

static Pprof__ValueType value_type(struct writer *writer, const char *name, enum profile_unit unit)
{
    static const char *const units[] = {[PROFILE_UNIT_COUNT] = "count",
                                        [PROFILE_UNIT_NS] = "nanoseconds",
                                        [PROFILE_UNIT_BYTES] = "bytes"};
    Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;
    type.type = printable_index(writer, name);
    type.unit = string_index(writer, units[unit]);
    return type;
}

static void write_sample_type(struct writer *writer, const char *name, enum profile_unit unit)
{
    Pprof__ValueType type = value_type(writer, name, unit);
    WRITE_ONE(writer, sample_type, &type);
}

static void write_comment(struct writer *writer, const char *text)
{
    if (text)
        WRITE_ONE(writer, comment, printable_index(writer, text));
}

static void write_measured_types(struct writer *writer)
{
    const struct profile *profile = writer->scope->profile;
    write_sample_type(writer, "calls", PROFILE_UNIT_COUNT);
    writer->metrics[writer->metric_count++] = profile->event_count;
    for (size_t i = 0; i < profile->event_count; i++) {
        const struct profile_event *event = &profile->events[i];
        AUTO_FREE char *gap = event->available ? scope_uncounted(writer->scope, i)
                                               : memory_asprintf("%s was not counted: %s",
                                                                 event->name, event->reason);
        write_comment(writer, gap);
        if (event->available) {
            write_sample_type(writer, event->name, event->unit);
            writer->metrics[writer->metric_count++] = i;
        }
    }
}

static void write_table_types(struct writer *writer, const struct stack_table *table)
{
    if (table->has_sample_counts)
        write_sample_type(writer, "samples", PROFILE_UNIT_COUNT);
    bool has_asked = false;
    for (size_t i = 0; i < table->pprof_type_count; i++) {
        writer->metrics[writer->metric_count++] = table->pprof_types[i];
        has_asked |= table->pprof_types[i] == writer->scope->metric;
    }
    if (!has_asked)
        writer->metrics[writer->metric_count++] = writer->scope->metric;
    for (size_t i = 0; i < writer->metric_count; i++) {
        const struct stack_measure *measure = &table->measures[writer->metrics[i]];
        write_sample_type(writer, measure->name, measure->unit);
    }
}

static void write_header(struct writer *writer)
{
    const struct profile *profile = writer->scope->profile;
    const struct stack_table *table = writer->scope->table;
    string_index(writer, "");
    if (table)
        write_table_types(writer, table);
    else
        write_measured_types(writer);
    AUTO_NOTES struct marks_notes notes = marks_notes(writer->scope, UINT32_MAX);
    for (size_t i = 0; i < notes.count; i++)
        write_comment(writer, notes.items[i]);
    for (size_t i = 0; i < profile->warning_count; i++)
        write_comment(writer, profile->warnings[i]);

    /* pprof merges and subtracts only profiles that have the same period type. */
    Pprof__ValueType period =
        table ? value_type(writer, table->period_type.name, table->period_type.unit)
              : value_type(writer, "calls", PROFILE_UNIT_COUNT);
    Pprof__Profile header = PPROF__PROFILE__INIT;
    header.time_nanos = (int64_t)(profile->start_unix_ns + profile->start_ns);
    header.duration_nanos =
        (int64_t)(table ? table->duration_ns : profile->end_ns - profile->start_ns);
    header.period_type = &period;
    header.period = table ? (int64_t)table->period : 1;
    header.default_sample_type = printable_index(writer, scope_event(writer->scope).name);
    pprof__profile__pack_to_buffer(&header, &writer->buffer);
}

static void write_mapping(struct writer *writer, const struct profile_module *module)
{
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;
    mapping.id = module->index + 1;
    mapping.memory_start = module->start;
    mapping.memory_limit = module->end;
    mapping.filename = printable_index(writer, module->path);
    mapping.build_id = printable_index(writer, module->build_id);
    /* Otherwise pprof would look the addresses up again, and undo our names. */
    mapping.has_functions = mapping.has_filenames = true;
    mapping.has_line_numbers = mapping.has_inline_frames = true;
    WRITE_ONE(writer, mapping, &mapping);
}

enum likeness { HAS_PROGRAM_NAME, IS_NO_LIBRARY, IS_OTHER, LIKENESS_COUNT };

/* A program that was started through a link has another name than its file. */
static enum likeness likeness_to(const char *program, const char *path)
{
    const char *name = text_basename(path);
    return strcmp(name, program) == 0             ? HAS_PROGRAM_NAME
           : *path == '/' && !strstr(name, ".so") ? IS_NO_LIBRARY
                                                  : IS_OTHER;
}

/* pprof takes the first mapping for the main program. */
static void write_mappings(struct writer *writer, const struct places *places)
{
    const char *program = scope_program(writer->scope);
    for (enum likeness likeness = 0; likeness < LIKENESS_COUNT; likeness++)
        for (size_t i = 0; i < places->module_count; i++)
            if (likeness_to(program, places->modules[i]->path) == likeness)
                write_mapping(writer, places->modules[i]);
}

static void write_function(struct writer *writer, const struct place *place)
{
    Pprof__Function function = PPROF__FUNCTION__INIT;
    function.id = place->index + 1;
    const struct scope *scope = writer->scope;
    AUTO_FREE char *name =
        marks_name(scope->profile, place->label->name, place->label->function, scope->metric);
    function.name = string_index(writer, name);
    /* When the two are equal, pprof cuts what is in brackets out of the name. */
    if (strcmp(place->symbol, name) != 0 || !strpbrk(place->symbol, "<("))
        function.system_name = string_index(writer, place->symbol);
    function.filename = string_index(writer, place->file);
    function.start_line = place->start_line;
    WRITE_ONE(writer, function, &function);
}

static void write_location(struct writer *writer, const struct place *place)
{
    Pprof__Location location = PPROF__LOCATION__INIT;
    location.id = place->index + 1;
    location.mapping_id = place->module ? place->module->index + 1 : 0;
    location.address = place->file_vaddr + (place->module ? place->module->load_bias : 0);
    for (const struct place *level = place; level; level = level->inlined_into) {
        Pprof__Line *line = arena_alloc(&writer->arena, 1, sizeof *line);
        pprof__line__init(line);
        line->function_id = level->index + 1;
        line->line = level->line;
        ARRAY_PUSH(location.line, location.n_line, line);
    }
    WRITE_ONE(writer, location, &location);
    free(location.line);
}

static void write_sample(struct writer *writer, const struct branch *leaf)
{
    int64_t values[COUNT_OF(writer->metrics)];
    bool any = false;
    for (size_t i = 0; i < writer->metric_count; i++) {
        values[i] = (int64_t)leaf->self[writer->metrics[i]];
        any |= values[i] != 0;
    }
    if (!any)
        return;

    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    AUTO_FREE uint64_t *ids = memory_calloc(leaf->depth + 1, sizeof *ids);
    bool in_location = false;
    for (const struct branch *branch = leaf; branch; branch = branch->parent) {
        if (!in_location)
            ids[sample.n_location_id++] = branch->place->index + 1;
        in_location = branch->place->inlined_into != NULL;
    }
    sample.location_id = ids;
    sample.n_value = writer->metric_count;
    sample.value = values;
    WRITE_ONE(writer, sample, &sample);
}

/* The most that one sample has. */
enum { MOST_LABELS = 5 };

struct labels {
    Pprof__Label items[MOST_LABELS], *pointers[MOST_LABELS];
    size_t count;
};

static void add_label(struct writer *writer, struct labels *labels, const char *key,
                      const char *text)
{
    if (!text || !*text)
        return;
    Pprof__Label *label = &labels->items[labels->count];
    pprof__label__init(label);
    label->key = string_index(writer, key);
    label->str = printable_index(writer, text);
    labels->pointers[labels->count++] = label;
}

/* As text, since pprof would scale a number as if it were a size. */
static void add_id_label(struct writer *writer, struct labels *labels, const char *key, uint32_t id)
{
    AUTO_FREE char *text = id ? memory_asprintf("%u", id) : NULL;
    add_label(writer, labels, key, text);
}

static void write_entry(struct writer *writer, const struct stack_entry *entry)
{
    const struct stack_table *table = writer->scope->table;
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    int64_t values[STACK_TABLE_MOST_MEASURES + 1];
    if (table->has_sample_counts)
        values[sample.n_value++] = (int64_t)entry->amounts[0].samples;
    for (size_t i = 0; i < writer->metric_count; i++) {
        size_t measure = writer->metrics[i];
        values[sample.n_value++] =
            (int64_t)(entry->amounts[measure].value - entry->earlier[measure]);
    }
    sample.value = values;

    AUTO_FREE uint64_t *ids = memory_calloc(entry->depth, sizeof *ids);
    for (size_t i = 0; i < entry->depth; i++)
        if (i == 0 || !entry->frames[i - 1]->inlined_into)
            ids[sample.n_location_id++] = entry->frames[i]->index + 1;
    sample.location_id = ids;

    struct labels labels = {0};
    if (entry->thread) {
        add_label(writer, &labels, "program", text_basename(entry->thread->program));
        add_label(writer, &labels, "thread", entry->thread->name);
        add_id_label(writer, &labels, "pid", entry->thread->pid);
        add_id_label(writer, &labels, "tid", entry->thread->tid);
    }
    add_label(writer, &labels, "wait", entry->wait);
    sample.label = labels.pointers;
    sample.n_label = labels.count;
    WRITE_ONE(writer, sample, &sample);
}

static void write_places(struct writer *writer, const struct places *places)
{
    write_mappings(writer, places);
    for (size_t i = 0; i < places->place_count; i++) {
        write_function(writer, places->places[i]);
        write_location(writer, places->places[i]);
    }
}

static void write_measured(struct writer *writer)
{
    struct flame flame;
    flame_build(&flame, writer->scope, true);
    write_places(writer, &flame.places);
    for (size_t i = 0; i < flame.count; i++)
        write_sample(writer, flame.branches[i]);
    flame_free(&flame);
}

static void write_table(struct writer *writer, const struct stack_table *table)
{
    struct places places;
    places_open_table(&places, table);
    write_places(writer, &places);
    for (size_t i = 0; i < table->entry_count; i++)
        write_entry(writer, &table->entries[i]);
    places_close(&places);
}

int export_pprof(FILE *out, const struct profile *profile, const struct export_options *options,
                 struct error *err)
{
    AUTO_SCOPE struct scope scope;
    if (scope_open(&scope, profile, options, err) < 0)
        return err->code;
    scope_warn_uncounted(&scope);

    struct writer writer = {.buffer = {append}, .out = gzip_open(out), .scope = &scope};
    write_header(&writer);
    if (scope.table)
        write_table(&writer, scope.table);
    else
        write_measured(&writer);
    fclose(writer.out);
    HASH_CLEAR(hh, writer.strings);
    arena_free(&writer.arena);
    return export_flush(out, err);
}
