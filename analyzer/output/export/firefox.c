/* The Firefox Profiler's "processed" format: tables that are held by column, a set for each thread.
 * The profiler upgrades any older version of it when it loads a file.
 *
 * A recording keeps stacks and not their times. So each stack is one weighted sample, and the
 * samples of a thread follow each other without a gap. The profiler adds up all weights of a
 * thread, so time on and off the CPU are two threads. */
#include "analyzer/output/export/scope.h"
#include "analyzer/util/json_values.h"
#include "analyzer/util/text.h"
#include "common/util/util.h"

#include <errno.h>
#include <string.h>

enum { PROCESSED_VERSION = 56, GECKO_VERSION = 31, RESOURCE_IS_LIBRARY = 1, NS_PER_MS = 1000000 };

enum category { OTHER, USER, KERNEL, GENERATED, WAIT, CATEGORY_COUNT };

/* Gives each distinct key the next index. */
struct numbered {
    json_int_t index;
    UT_hash_handle hh;
};

struct writer {
    const struct scope *scope;
    const struct stack_table *table;
    json_t *strings;
    struct numbered *string_indexes;
    struct arena arena;
};

/* One thread of the file. */
struct track {
    struct writer *writer;
    json_t *stacks, *frames, *functions, *resources, *symbols, *samples;
    struct numbered *stack_indexes, *frame_indexes, *function_indexes, *resource_indexes,
        *symbol_indexes;
    double end_ms;
    uint64_t cpu_ns; /* that the last sample stands for */
};

/* Returns whether the key is new. */
static bool number(struct writer *writer, struct numbered **indexes, const void *key, size_t size,
                   json_int_t *index)
{
    struct numbered *found;
    HASH_FIND(hh, *indexes, key, size, found);
    bool is_new = !found;
    if (is_new) {
        found = arena_alloc(&writer->arena, 1, sizeof *found);
        found->index = HASH_COUNT(*indexes);
        void *kept = memcpy(arena_alloc(&writer->arena, size + 1, 1), key, size);
        HASH_ADD_KEYPTR(hh, *indexes, kept, size, found);
    }
    *index = found->index;
    return is_new;
}

static json_t *string(struct writer *writer, const char *bytes)
{
    AUTO_FREE char *text = text_printable(bytes);
    json_int_t index;
    if (number(writer, &writer->string_indexes, text, strlen(text), &index))
        json_array_append_new(writer->strings, json_string(text));
    return json_integer(index);
}

static json_t *index_or_null(json_int_t index)
{
    return index < 0 ? json_null() : json_integer(index);
}

/* `names` are separated by spaces. */
static json_t *empty_table(const char *names)
{
    json_t *table = json_pack("{si}", "length", 0);
    for (size_t length; (length = strcspn(names, " ")); names += length + (names[length] == ' '))
        json_object_setn_new(table, names, length, json_array());
    return table;
}

/* Takes over `row`, an object with a member for each column. */
static void add_row(json_t *table, json_t *row)
{
    const char *name;
    json_t *value, *length = json_object_get(table, "length");
    json_object_foreach(row, name, value) json_array_append(json_object_get(table, name), value);
    json_integer_set(length, json_integer_value(length) + 1);
    json_decref(row);
}

static json_int_t resource_of(struct track *track, const struct sampled_module *module)
{
    json_int_t index = -1;
    if (module &&
        number(track->writer, &track->resource_indexes, &module->index, sizeof(size_t), &index))
        add_row(track->resources,
                json_pack("{sI so sn si}", "lib", (json_int_t)module->index, "name",
                          string(track->writer, text_basename(module->path)), "host", "type",
                          RESOURCE_IS_LIBRARY));
    return index;
}

static json_int_t function_of(struct track *track, const struct sampled_function *function)
{
    struct writer *writer = track->writer;
    json_int_t index;
    if (number(writer, &track->function_indexes, &function->index, sizeof(size_t), &index))
        add_row(track->functions,
                json_pack(
                    "{so sb sb sI so so sn}", "name", string(writer, function->name), "isJS", false,
                    "relevantForJS", false, "resource", resource_of(track, function->module),
                    "fileName", *function->file ? string(writer, function->file) : json_null(),
                    "lineNumber", index_or_null(function->start_line ?: -1LL), "columnNumber"));
    return index;
}

/* An address that JavaScript can hold, which the kernel's are not, or -1. */
static json_int_t address_of(uint64_t file_vaddr)
{
    return file_vaddr <= INT32_MAX ? (json_int_t)file_vaddr : -1;
}

/* The profiler marks a frame as inlined only if it has the symbol of its machine function. */
static json_int_t symbol_of(struct track *track, const struct sampled_function *function)
{
    json_int_t index = -1;
    if (function->module &&
        number(track->writer, &track->symbol_indexes, &function->index, sizeof(size_t), &index))
        add_row(track->symbols,
                json_pack("{sI sI so sn}", "libIndex", (json_int_t)function->module->index,
                          "address", address_of(function->file_vaddr), "name",
                          string(track->writer, function->name), "functionSize"));
    return index;
}

static enum category category_of(const struct sampled_module *module)
{
    static const enum category categories[] = {[SAMPLE_MODULE_ELF] = USER,
                                               [SAMPLE_MODULE_KERNEL] = KERNEL,
                                               [SAMPLE_MODULE_GENERATED] = GENERATED,
                                               [SAMPLE_MODULE_HWPROF] = OTHER};
    return module ? categories[module->kind] : OTHER;
}

static json_int_t frame_of(struct track *track, const struct sampled_frame *frame)
{
    json_int_t index, inline_depth = 0;
    if (!number(track->writer, &track->frame_indexes, &frame->index, sizeof(size_t), &index))
        return index;
    const struct sampled_frame *machine = frame;
    for (; machine->inlined_into; machine = machine->inlined_into)
        inline_depth++;
    /* The profiler takes a line to be in its function's file. */
    bool has_line = frame->line && strcmp(frame->file, frame->function->file) == 0;
    add_row(track->frames,
            json_pack("{sI sI si si sI so sn so sn}", "address", address_of(frame->file_vaddr),
                      "inlineDepth", inline_depth, "category", category_of(frame->function->module),
                      "subcategory", 0, "func", function_of(track, frame->function), "nativeSymbol",
                      index_or_null(symbol_of(track, machine->function)), "innerWindowID", "line",
                      has_line ? json_integer(frame->line) : json_null(), "column"));
    return index;
}

static json_int_t frame_of_wait(struct track *track, const char *wait)
{
    struct writer *writer = track->writer;
    /* The padding keeps the name from being equal to the bytes of an index. */
    AUTO_FREE char *key = memory_asprintf("%-16s", wait), *name = memory_asprintf("[%s]", wait);
    json_int_t index, function;
    if (!number(writer, &track->frame_indexes, key, strlen(key), &index))
        return index;
    number(writer, &track->function_indexes, key, strlen(key), &function);
    add_row(track->functions, json_pack("{so sb sb si sn sn sn}", "name", string(writer, name),
                                        "isJS", false, "relevantForJS", false, "resource", -1,
                                        "fileName", "lineNumber", "columnNumber"));
    add_row(track->frames, json_pack("{si si si si sI sn sn sn sn}", "address", -1, "inlineDepth",
                                     0, "category", WAIT, "subcategory", 0, "func", function,
                                     "nativeSymbol", "innerWindowID", "line", "column"));
    return index;
}

static json_int_t stack_of(struct track *track, json_int_t prefix, json_int_t frame)
{
    json_int_t index, key[2];
    memset(key, 0, sizeof key);
    key[0] = prefix;
    key[1] = frame;
    if (number(track->writer, &track->stack_indexes, key, sizeof key, &index))
        add_row(track->stacks,
                json_pack("{so sI}", "prefix", index_or_null(prefix), "frame", frame));
    return index;
}

static void add_sample(struct track *track, const struct stack_entry *entry, size_t measure)
{
    json_int_t stack = -1;
    for (size_t i = entry->depth; i-- > 0;)
        stack = stack_of(track, stack, frame_of(track, entry->frames[i]));
    if (entry->wait)
        stack = stack_of(track, stack, frame_of_wait(track, entry->wait));
    struct sampled_amount amount = entry->amounts[measure];
    bool is_time = track->writer->table->measures[measure].unit == PROFILE_UNIT_NS;
    double weight = (double)amount.value / (is_time ? NS_PER_MS : 1);
    /* The profiler draws a thread, and picks the one to open, by its CPU time since each sample. */
    add_row(track->samples,
            json_pack("{sI sf sf sI}", "stack", stack, "time", track->end_ms, "weight", weight,
                      "threadCPUDelta", (json_int_t)track->cpu_ns));
    if (!entry->wait)
        track->cpu_ns = is_time ? amount.value : amount.samples * NS_PER_MS;
    track->end_ms += is_time ? weight : (double)amount.samples;
}

static json_t *track_json(struct track *track, const struct sampled_thread *thread,
                          const struct stack_measure *measure)
{
    static const char *const weight_types[] = {[PROFILE_UNIT_COUNT] = "samples",
                                               [PROFILE_UNIT_NS] = "tracing-ms",
                                               [PROFILE_UNIT_BYTES] = "bytes"};
    json_object_set_new(track->samples, "weightType", json_string(weight_types[measure->unit]));
    const char *program =
        thread ? text_basename(thread->program) : scope_program(track->writer->scope);
    AUTO_FREE char *name = memory_asprintf("%s%s", thread ? thread->name : measure->title,
                                           measure->is_off_cpu ? " (off the CPU)" : "");
    AUTO_FREE char *pid = thread && thread->pid ? memory_asprintf("%u", thread->pid)
                                                : memory_asprintf("several of %s", program);
    AUTO_FREE char *tid =
        memory_asprintf("%u.%zu%s", thread ? thread->tid : 0, thread ? thread->index : 0,
                        measure->is_off_cpu ? "w" : "");
    bool is_main = !thread || (thread->tid == thread->pid && !measure->is_off_cpu);
    return json_pack("{so so so ss sb ss si sn si sn s[] so so so so so so so}", "name",
                     json_bytes(name), "processName", json_bytes(program), "pid", json_bytes(pid),
                     "tid", tid, "isMainThread", is_main, "processType", "default",
                     "processStartupTime", 0, "processShutdownTime", "registerTime", 0,
                     "unregisterTime", "pausedRanges", "samples", track->samples, "markers",
                     empty_table("data name startTime endTime phase category"), "stackTable",
                     track->stacks, "frameTable", track->frames, "funcTable", track->functions,
                     "resourceTable", track->resources, "nativeSymbols", track->symbols);
}

/* Of `count` entries of one thread. NULL if they have none of the measure. */
static json_t *make_track(struct writer *writer, const struct stack_entry *entries, size_t count,
                          size_t measure)
{
    size_t first = 0;
    while (first < count && !entries[first].amounts[measure].value)
        first++;
    if (first == count)
        return NULL;
    struct track track = {
        .writer = writer,
        .stacks = empty_table("prefix frame"),
        .frames = empty_table(
            "address inlineDepth category subcategory func nativeSymbol innerWindowID line column"),
        .functions =
            empty_table("name isJS relevantForJS resource fileName lineNumber columnNumber"),
        .resources = empty_table("lib name host type"),
        .symbols = empty_table("libIndex address name functionSize"),
        .samples = empty_table("stack time weight threadCPUDelta"),
    };
    for (size_t i = first; i < count; i++)
        if (entries[i].amounts[measure].value)
            add_sample(&track, &entries[i], measure);
    HASH_CLEAR(hh, track.stack_indexes);
    HASH_CLEAR(hh, track.frame_indexes);
    HASH_CLEAR(hh, track.function_indexes);
    HASH_CLEAR(hh, track.resource_indexes);
    HASH_CLEAR(hh, track.symbol_indexes);
    return track_json(&track, entries->thread, &writer->table->measures[measure]);
}

/* Takes over `value`. */
static void write_value(FILE *out, const char *before, json_t *value)
{
    fputs(before, out);
    json_dumpf(value, out, JSON_COMPACT | JSON_REAL_PRECISION(15));
    json_decref(value);
}

/* By thread, and then by stack from the outermost frame, so that the stack chart is a flame graph.
 */
static int by_thread_and_stack(const void *left, const void *right)
{
    const struct stack_entry *a = left, *b = right;
    if (a->thread != b->thread)
        return ORDER(a->thread->index, b->thread->index);
    for (size_t i = 1; i <= a->depth && i <= b->depth; i++) {
        int order = ORDER(a->frames[a->depth - i]->function->index,
                          b->frames[b->depth - i]->function->index);
        if (order)
            return order;
    }
    return ORDER(a->depth, b->depth);
}

/* Unless an event was asked for, each thread's time off the CPU follows its time on it. */
static void write_threads(FILE *out, struct writer *writer)
{
    const struct stack_table *table = writer->table;
    size_t first = writer->scope->metric, last = first;
    if (!writer->scope->options->event && table->measures[first + 1].is_off_cpu)
        last++;
    ARRAY_SORT(table->entries, table->entry_count, by_thread_and_stack);
    const char *separator = "\n";
    for (size_t start = 0, end = 0; start < table->entry_count; start = end) {
        while (end < table->entry_count &&
               table->entries[end].thread == table->entries[start].thread)
            end++;
        for (size_t measure = first; measure <= last; measure++) {
            json_t *track = make_track(writer, &table->entries[start], end - start, measure);
            if (track) {
                write_value(out, separator, track);
                separator = ",\n";
            }
        }
    }
}

static json_t *libraries_json(const struct stack_table *table)
{
    json_t *list = json_array();
    for (size_t i = 0; i < table->names->module_count; i++) {
        const char *path = table->names->modules[i]->path, *name = text_basename(path);
        json_array_append_new(list, json_pack("{ss so so so so ss so}", "arch", "", "name",
                                              json_bytes(name), "path", json_bytes(path),
                                              "debugName", json_bytes(name), "debugPath",
                                              json_bytes(path), "breakpadId", "", "codeId",
                                              json_bytes(table->names->modules[i]->build_id)));
    }
    return list;
}

static json_t *note_json(const char *sentence)
{
    return json_pack("{ss ss so}", "label", "Note", "format", "string", "value",
                     json_bytes(sentence));
}

static json_t *meta_json(const struct scope *scope)
{
    static const char *const categories[CATEGORY_COUNT][2] = {
        [OTHER] = {"Other", "grey"},
        [USER] = {"User", "yellow"},
        [KERNEL] = {"Kernel", "orange"},
        [GENERATED] = {"Generated code", "green"},
        [WAIT] = {"Waiting", "blue"}};
    const struct profile *profile = scope->profile;
    json_t *list = json_array(), *notes = json_array();
    for (size_t i = 0; i < CATEGORY_COUNT; i++)
        json_array_append_new(list, json_pack("{ss ss s[s]}", "name", categories[i][0], "color",
                                              categories[i][1], "subcategories", "Other"));
    json_array_append_new(notes, note_json("equal stacks are added up, so the time axis does not "
                                           "tell when anything ran"));
    for (size_t i = 0; i < scope->table->note_count; i++)
        json_array_append_new(notes, note_json(scope->table->notes[i]));
    for (size_t i = 0; i < profile->warning_count; i++)
        json_array_append_new(notes, note_json(profile->warnings[i]));
    return json_pack("{si si so ss si sf si si sb sb sb so s[] s[{ss so}] s{ss ss ss}}", "version",
                     GECKO_VERSION, "preprocessedProfileVersion", PROCESSED_VERSION, "product",
                     json_bytes(scope_program(scope)), "importedFrom", "hwprof " HWPROF_VERSION,
                     "interval", 1, "startTime",
                     (double)(profile->start_unix_ns + profile->start_ns) / NS_PER_MS,
                     "processType", 0, "stackwalk", 1, "symbolicated", true, "usesOnlyOneStackType",
                     true, "sourceCodeIsNotOnSearchfox", true, "categories", list, "markerSchema",
                     "extra", "label", "hwprof", "entries", notes, "sampleUnits", "time", "ms",
                     "eventDelay", "ms", "threadCPUDelta", "ns");
}

int export_firefox(FILE *out, const struct profile *profile, const struct export_options *options,
                   struct error *err)
{
    struct export_options of_table = *options;
    of_table.samples |= profile->samples != NULL;
    AUTO_SCOPE struct scope scope;
    if (scope_open(&scope, profile, &of_table, err) < 0)
        return err->code;
    if (!scope.table)
        return error_set(err, -ENODATA,
                         "the firefox format holds stack samples, and the recording has none; the "
                         "Firefox Profiler shows its measured calls from -o trace.json");

    struct writer writer = {.scope = &scope, .table = scope.table, .strings = json_array()};
    write_value(out, "{\"meta\":", meta_json(&scope));
    write_value(out, ",\n\"libs\":", libraries_json(scope.table));
    fputs(",\n\"pages\":[],\"threads\":[", out);
    write_threads(out, &writer);
    write_value(out, "],\n\"shared\":{\"stringArray\":", writer.strings);
    fputs("}}\n", out);
    HASH_CLEAR(hh, writer.string_indexes);
    arena_free(&writer.arena);
    return export_flush(out, err);
}
