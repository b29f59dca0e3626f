#include "analyzer/output/export/places.h"

#include "analyzer/symbolize/symbolize.h"
#include "analyzer/util/memory.h"
#include "analyzer/util/text.h"
#include "common/util/util.h"

#include <string.h>

struct named_label {
    struct label label; /* first, so that places_wait finds the rest */
    const struct place *wait_place;
    UT_hash_handle hh;
};

struct return_address {
    struct return_key {
        struct profile_frame frame;
        const struct profile_function *measured;
    } key;
    const struct place *innermost;
    UT_hash_handle hh;
};

struct places_store {
    const struct scope *scope;
    struct symbolizer *symbolizer;
    bool lines;
    bool *module_was_read;        /* by module index */
    const struct place **entries; /* by function index */
    struct named_label *labels;
    struct return_address *returns;
    struct arena arena;
};

static const char *keep_printable(struct places *places, const char *text)
{
    if (!text)
        return "";
    AUTO_FREE char *printable = text_printable(text);
    return arena_strdup(&places->store->arena, printable);
}

static struct label *add_label(struct places *places, const char *name,
                               const struct profile_function *function)
{
    struct named_label *entry = arena_alloc(&places->store->arena, 1, sizeof *entry);
    entry->label = (struct label){
        .index = places->label_count, .name = keep_printable(places, name), .function = function};
    HASH_ADD_KEYPTR(hh, places->store->labels, entry->label.name, strlen(entry->label.name), entry);
    ARRAY_PUSH(places->labels, places->label_count, &entry->label);
    return &entry->label;
}

static const struct label *native_label(struct places *places, const char *name, bool inlined)
{
    AUTO_FREE char *printable = text_printable(name);
    struct named_label *found;
    HASH_FIND_STR(places->store->labels, printable, found);
    if (!found)
        return add_label(places, printable, NULL);
    if (!found->label.function)
        return &found->label;
    AUTO_FREE char *marked =
        memory_asprintf("%s (%s)", printable, inlined ? "inlined" : "not measured");
    return native_label(places, marked, inlined);
}

static struct source_frames look_up(struct places *places, const struct profile_module *module,
                                    uint64_t file_vaddr)
{
    if (!module)
        return symbolize(places->store->symbolizer, NULL, "", file_vaddr);
    places->store->module_was_read[module->index] = true;
    return symbolize(places->store->symbolizer, module->path, module->build_id, file_vaddr);
}

static struct place *add_place(struct places *places, const struct label *label,
                               struct profile_frame address, const struct source_frame *source)
{
    struct place *place = arena_alloc(&places->store->arena, 1, sizeof *place);
    *place = (struct place){
        .index = places->place_count,
        .label = label,
        .module = address.module,
        .file_vaddr = address.file_vaddr,
        .symbol =
            keep_printable(places, label->function ? label->function->symbol : source->symbol),
        .file = keep_printable(places, source->file),
        .line = source->line,
        .start_line = source->start_line,
    };
    ARRAY_PUSH(places->places, places->place_count, place);
    return place;
}

void places_open(struct places *places, const struct scope *scope, bool lines)
{
    const struct profile *profile = scope->profile;
    struct places_store *store = memory_calloc(1, sizeof *store);
    *places = (struct places){.store = store};
    *store = (struct places_store){.scope = scope, .symbolizer = symbolizer_open(), .lines = lines};
    store->module_was_read = arena_alloc(&store->arena, profile->module_count, sizeof(bool));
    store->entries = arena_alloc(&store->arena, profile->function_count, sizeof(void *));
    for (size_t i = 0; i < profile->module_count; i++)
        ARRAY_PUSH(places->modules, places->module_count, profile->modules[i]);
    for (size_t i = 0; i < profile->function_count; i++)
        add_label(places, scope->names[i], profile->functions[i]);
}

void places_open_table(struct places *places, const struct stack_table *table)
{
    struct places_store *store = memory_calloc(1, sizeof *store);
    *places = (struct places){.store = store};
    struct profile_module *modules =
        arena_alloc(&store->arena, table->names->module_count, sizeof *modules);
    for (size_t i = 0; i < table->names->module_count; i++) {
        modules[i] = (struct profile_module){.index = i,
                                             .path = table->names->modules[i]->path,
                                             .build_id = table->names->modules[i]->build_id};
        ARRAY_PUSH(places->modules, places->module_count, &modules[i]);
    }
    for (size_t i = 0; i < table->names->function_count; i++)
        add_label(places, table->names->functions[i]->name, NULL)->sampled =
            table->names->functions[i];

    AUTO_FREE struct place **made = memory_calloc(table->names->frame_count, sizeof(void *));
    for (size_t i = 0; i < table->names->frame_count; i++) {
        const struct sampled_frame *frame = table->names->frames[i];
        const struct sampled_function *function = frame->function;
        struct profile_module *module = function->module ? &modules[function->module->index] : NULL;
        if (module && frame->file_vaddr >= module->end)
            module->end = frame->file_vaddr + 1;
        const struct source_frame source = {.symbol = function->symbol,
                                            .file = *frame->file ? frame->file : function->file,
                                            .line = frame->line,
                                            .start_line = function->start_line};
        made[i] = add_place(places, places->labels[function->index],
                            (struct profile_frame){module, frame->file_vaddr}, &source);
    }
    for (size_t i = 0; i < table->names->frame_count; i++)
        if (table->names->frames[i]->inlined_into)
            made[i]->inlined_into = made[table->names->frames[i]->inlined_into->index];
}

const struct place *places_wait(struct places *places, const char *wait)
{
    AUTO_FREE char *printable = text_printable(wait);
    AUTO_FREE char *name = memory_asprintf("[%s]", printable);
    struct named_label *found;
    HASH_FIND_STR(places->store->labels, name, found);
    if (found && found->wait_place)
        return found->wait_place;
    struct label *label = add_label(places, name, NULL);
    label->is_wait = true;
    return ((struct named_label *)label)->wait_place =
               add_place(places, label, (struct profile_frame){0}, &(struct source_frame){0});
}

static void warn_of_unread_modules(const struct places_store *store)
{
    const struct scope *scope = store->scope;
    for (size_t i = 0; scope->options->warn && i < scope->profile->module_count; i++) {
        const struct profile_module *module = scope->profile->modules[i];
        if (!store->module_was_read[i])
            continue;
        const char *problem = symbolizer_problem(store->symbolizer, module->path, module->build_id);
        if (problem)
            scope->options->warn("no source lines or native names from %s: %s (a copy of that "
                                 "build in a folder of HWPROF_DEBUG_PATH will do)",
                                 module->path, problem);
    }
}

void places_close(struct places *places)
{
    struct places_store *store = places->store;
    if (store->symbolizer) {
        warn_of_unread_modules(store);
        symbolizer_close(store->symbolizer);
    }
    HASH_CLEAR(hh, store->labels);
    HASH_CLEAR(hh, store->returns);
    arena_free(&store->arena);
    free(store);
    free(places->modules);
    free(places->labels);
    free(places->places);
}

const struct place *places_entry(struct places *places, const struct profile_function *function)
{
    const struct place **entry = &places->store->entries[function->index];
    if (*entry)
        return *entry;
    struct source_frame source = {0};
    if (places->store->lines && function->module) {
        struct source_frames found = look_up(places, function->module, function->file_vaddr);
        source = found.frames[found.count - 1];
    }
    struct profile_frame address = {function->module, function->file_vaddr};
    return *entry = add_place(places, places->labels[function->index], address, &source);
}

const struct place *places_return(struct places *places, const struct profile_frame *frame,
                                  const struct profile_function *measured)
{
    struct return_key key;
    memset(&key, 0, sizeof key);
    key.frame = (struct profile_frame){frame->module, frame->file_vaddr - 1};
    key.measured = measured;
    struct return_address *address;
    HASH_FIND(hh, places->store->returns, &key, sizeof key, address);
    if (address)
        return address->innermost;

    address = arena_alloc(&places->store->arena, 1, sizeof *address);
    address->key = key;
    struct source_frames found = look_up(places, key.frame.module, key.frame.file_vaddr);
    for (size_t i = found.count; i-- > 0;) {
        const struct source_frame *source = &found.frames[i];
        const struct label *label = measured && !source->inlined
                                        ? places->labels[measured->index]
                                        : native_label(places, source->name, source->inlined);
        struct place *place = add_place(places, label, key.frame, source);
        place->inlined_into = address->innermost;
        address->innermost = place;
    }
    HASH_ADD(hh, places->store->returns, key, sizeof key, address);
    return address->innermost;
}

bool places_returns_into(struct places *places, const struct profile_frame *frame,
                         const struct profile_function *function)
{
    if (!frame->module || frame->module != function->module)
        return false;
    if (frame->file_vaddr - 1 - function->file_vaddr < function->size)
        return true;
    struct source_frames found = look_up(places, frame->module, frame->file_vaddr - 1);
    const char *symbol = found.frames[found.count - 1].symbol;
    size_t length = strlen(function->symbol);
    return symbol && strncmp(symbol, function->symbol, length) == 0 &&
           (symbol[length] == '.' || symbol[length] == '\0');
}
