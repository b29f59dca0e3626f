#include "analyzer/recording/sample_packing.h"

#include "analyzer/recording/sample_set.h"
#include "common/util/util.h"

#include <string.h>

enum { MOST_SOURCES = 256 };

/* Locations repeat their names and files. So a string is stored where it first occurs, after a 0,
 * and later by its number, from 1 on. */
struct sample_packing {
    struct sample_set *set;
    struct numbered_string {
        const char *text;
        size_t number;
        UT_hash_handle hh;
    } * written;
    const char **strings;
    size_t string_count;
    struct arena arena;
};

static void pack_name(struct packer *packer, const char **text)
{
    struct sample_packing *packing = packer->samples;
    struct numbered_string *known = NULL;
    if (!packer->reads)
        HASH_FIND_PTR(packing->written, text, known);
    uint64_t number = packer_number(packer, known ? known->number : 0);
    if (number && packer_require(packer, number <= packing->string_count)) {
        *text = packing->strings[number - 1];
        return;
    }
    packer_text(packer, text);
    ARRAY_PUSH(packing->strings, packing->string_count, *text);
    if (packer->reads)
        return;
    known = arena_alloc(&packing->arena, 1, sizeof *known);
    *known = (struct numbered_string){.text = *text, .number = packing->string_count};
    HASH_ADD_PTR(packing->written, text, known);
}

static void pack_process(struct packer *packer, void *element, size_t index)
{
    (void)index;
    struct sample_process *process = element;
    PACK_NUMBER(packer, process->pid);
    PACK_NUMBER(packer, process->parent_pid);
    PACK_NUMBER(packer, process->start);
    pack_name(packer, &process->program);
    pack_name(packer, &process->command);
}

static void pack_thread(struct packer *packer, void *element, size_t index)
{
    (void)index;
    struct sample_thread *thread = element;
    packer_required_index(packer, &thread->process, packer->samples->set->process_count);
    PACK_NUMBER(packer, thread->tid);
    pack_name(packer, &thread->name);
}

static void pack_module(struct packer *packer, void *element, size_t index)
{
    (void)index;
    struct sample_module *module = element;
    PACK_NUMBER(packer, module->kind);
    packer_string(packer, &module->path);
    packer_text(packer, &module->build_id);
    packer_optional_index(packer, &module->process, packer->samples->set->process_count);
    if (module->kind > SAMPLE_MODULE_HWPROF) /* a later version's */
        module->kind = SAMPLE_MODULE_GENERATED;
}

static void pack_source(struct packer *packer, void *element, size_t index)
{
    (void)index;
    struct sample_source *source = element;
    pack_name(packer, &source->name);
    pack_name(packer, &source->symbol);
    pack_name(packer, &source->file);
    PACK_NUMBER(packer, source->line);
    PACK_NUMBER(packer, source->start_line);
}

static void pack_location(struct packer *packer, void *element, size_t index)
{
    (void)index;
    struct sample_location *location = element;
    packer_required_index(packer, &location->module, packer->samples->set->module_count);
    PACK_NUMBER(packer, location->file_vaddr);
    PACK_NUMBER(packer, location->function_vaddr);
    PACK_NUMBER(packer, location->measurable);
    size_t count = location->source_count;
    location->sources = packer_objects(packer, (void *)location->sources, &count,
                                       sizeof *location->sources, pack_source);
    location->source_count = (uint32_t)count;
    packer_require(packer, count <= MOST_SOURCES);
}

/* There are many, so they are two numbers each and no objects. A parent is counted back. */
static void pack_nodes(struct packer *packer, struct sample_set *set)
{
    set->node_count = packer_list_length(packer, set->node_count);
    set->nodes = packer_room(packer, set->nodes, set->node_count, sizeof *set->nodes);
    AUTO_FREE uint16_t *callers = memory_calloc(set->node_count, sizeof *callers);
    for (size_t i = 0; i < set->node_count && !packer->failed; i++) {
        struct sample_node *node = &set->nodes[i];
        uint64_t back = packer_number(packer, node->parent == SAMPLE_NONE ? 0 : i - node->parent);
        node->parent = back ? (uint32_t)(i - back) : SAMPLE_NONE;
        packer_required_index(packer, &node->location, set->location_count);
        if (back && packer_require(packer, back <= i))
            packer_require(packer, (callers[i] = callers[node->parent] + 1) < SAMPLE_MAX_DEPTH);
    }
}

static void pack_count(struct packer *packer, void *element, size_t index)
{
    (void)index;
    struct sample_count *count = element;
    const struct sample_set *set = packer->samples->set;
    packer_required_index(packer, &count->key.thread, set->thread_count);
    packer_optional_index(packer, &count->key.node, set->node_count);
    count->key.system_call =
        (int32_t)((uint32_t)packer_number(packer, (uint32_t)count->key.system_call + 1) - 1);
    pack_name(packer, &count->system_call_name);
    PACK_NUMBER(packer, count->key.state);
    PACK_NUMBER(packer, count->key.cut_short);
    packer_figure(packer, &count->samples);
    packer_figure(packer, &count->ns);
    packer_figure(packer, &count->events);
    packer_require(packer, count->key.state <= SAMPLE_RUNNABLE);
}

static void pack_warning(struct packer *packer, void *element, size_t index)
{
    (void)index;
    packer_text(packer, element);
}

static void pack_set(struct packer *packer, struct sample_set *set)
{
    PACK_NUMBER(packer, set->hz);
    packer_text(packer, &set->method);
    packer_text(packer, &set->event);
    PACK_NUMBER(packer, set->has_kernel_frames);
    PACK_NUMBER(packer, set->start_unix_ns);
    packer_figure(packer, &set->duration_ns);
    packer_figure(packer, &set->lost);
    PACK_OBJECTS(packer, set->processes, set->process_count, pack_process);
    PACK_OBJECTS(packer, set->threads, set->thread_count, pack_thread);
    PACK_OBJECTS(packer, set->modules, set->module_count, pack_module);
    PACK_OBJECTS(packer, set->locations, set->location_count, pack_location);
    pack_nodes(packer, set);
    PACK_OBJECTS(packer, set->counts, set->count_count, pack_count);
    PACK_OBJECTS(packer, set->warnings, set->warning_count, pack_warning);
}

void sample_packing(struct packer *packer, struct sample_set **set)
{
    if (!packer_number(packer, *set != NULL))
        return;
    *set = packer_room(packer, *set, 1, sizeof **set);
    struct sample_packing packing = {.set = *set};
    packer->samples = &packing;
    struct packed_object object = packer_begin_object(packer);
    pack_set(packer, *set);
    packer_end_object(packer, object);
    packer->samples = NULL;
    HASH_CLEAR(hh, packing.written);
    free(packing.strings);
    arena_free(&packing.arena);
}
