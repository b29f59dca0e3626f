#include "analyzer/recording/sample_set.h"

#include "common/util/util.h"

#include <string.h>

struct entry {
    UT_hash_handle hh;
    uint32_t index;
    char key[];
};

struct sample_tables {
    struct entry *modules, *locations, *nodes, *processes, *threads, *counts, *strings;
    struct arena arena;
    struct arena count_arena; /* apart, since the counts can be cleared */
};

static struct sample_tables *tables_of(struct sample_set *set)
{
    if (!set->tables)
        set->tables = memory_calloc(1, sizeof *set->tables);
    return set->tables;
}

static struct entry *find(struct entry *table, const void *key, size_t size)
{
    struct entry *entry;
    HASH_FIND(hh, table, key, size, entry);
    return entry;
}

static struct entry *insert(struct arena *arena, struct entry **table, const void *key, size_t size,
                            size_t index)
{
    struct entry *entry = arena_alloc(arena, 1, sizeof *entry + size);
    entry->index = (uint32_t)index;
    memcpy(entry->key, key, size);
    HASH_ADD_KEYPTR(hh, *table, entry->key, size, entry);
    return entry;
}

/* Many locations have the same names and files, so each string is held once. */
static const char *keep(struct sample_set *set, const char *text)
{
    struct sample_tables *tables = tables_of(set);
    text = text ?: "";
    size_t size = strlen(text) + 1;
    struct entry *entry = find(tables->strings, text, size);
    return (entry ?: insert(&tables->arena, &tables->strings, text, size, 0))->key;
}

uint32_t sample_set_module(struct sample_set *set, const struct sample_module *module)
{
    struct sample_tables *tables = tables_of(set);
    struct sample_module kept = {module->kind, keep(set, module->path), keep(set, module->build_id),
                                 module->process};
    const uint64_t key[] = {kept.kind, (uintptr_t)kept.path, (uintptr_t)kept.build_id,
                            kept.process};
    struct entry *entry = find(tables->modules, key, sizeof key);
    if (entry)
        return entry->index;
    ARRAY_PUSH(set->modules, set->module_count, kept);
    return insert(&tables->arena, &tables->modules, key, sizeof key, set->module_count - 1)->index;
}

uint32_t sample_set_location(struct sample_set *set, uint32_t module, uint64_t file_vaddr)
{
    struct sample_tables *tables = tables_of(set);
    const uint64_t key[] = {module, file_vaddr};
    struct entry *entry = find(tables->locations, key, sizeof key);
    if (entry)
        return entry->index;
    if (set->location_count >= SAMPLE_MAX_LOCATIONS && file_vaddr) {
        sample_set_warn(set, "samples fell on more addresses than a recording holds, so the later "
                             "ones count as unknown code");
        return sample_set_location(set, module, 0);
    }
    ARRAY_PUSH(set->locations, set->location_count,
               (struct sample_location){.module = module, .file_vaddr = file_vaddr});
    return insert(&tables->arena, &tables->locations, key, sizeof key, set->location_count - 1)
        ->index;
}

uint32_t sample_set_process(struct sample_set *set, const struct sample_process *process)
{
    struct sample_tables *tables = tables_of(set);
    const char *program = keep(set, process->program);
    const uint64_t key[] = {process->pid, process->start, (uintptr_t)program};
    struct entry *entry = find(tables->processes, key, sizeof key);
    if (entry)
        return entry->index;
    if (set->process_count >= SAMPLE_MAX_PROCESSES && process->pid)
        return sample_set_process(set, &(struct sample_process){.program = program});
    ARRAY_PUSH(set->processes, set->process_count,
               (struct sample_process){process->pid, process->parent_pid, process->start, program,
                                       keep(set, process->command)});
    return insert(&tables->arena, &tables->processes, key, sizeof key, set->process_count - 1)
        ->index;
}

uint32_t sample_set_thread(struct sample_set *set, const struct sample_thread *thread)
{
    struct sample_tables *tables = tables_of(set);
    const uint32_t key[] = {thread->process, thread->tid};
    struct entry *entry = find(tables->threads, key, sizeof key);
    if (!entry && set->thread_count >= SAMPLE_MAX_THREADS && thread->tid)
        return sample_set_thread(set, &(struct sample_thread){thread->process, 0, ""});
    if (!entry) {
        entry = insert(&tables->arena, &tables->threads, key, sizeof key, set->thread_count);
        ARRAY_PUSH(set->threads, set->thread_count, *thread);
    }
    set->threads[entry->index].name = keep(set, thread->name);
    return entry->index;
}

/* SAMPLE_NONE when it is new, has a parent, and there is no room. */
static uint32_t node_of(struct sample_set *set, struct sample_node node)
{
    struct sample_tables *tables = tables_of(set);
    struct entry *entry = find(tables->nodes, &node, sizeof node);
    if (entry)
        return entry->index;
    if (set->node_count >= SAMPLE_MAX_NODES && node.parent != SAMPLE_NONE)
        return SAMPLE_NONE;
    ARRAY_PUSH(set->nodes, set->node_count, node);
    return insert(&tables->arena, &tables->nodes, &node, sizeof node, set->node_count - 1)->index;
}

static uint32_t without_callers(struct sample_set *set, uint32_t location, bool *cut_short)
{
    sample_set_warn(set, "there were more different stacks than a recording holds, so the later "
                         "ones lack their callers");
    *cut_short = true;
    return node_of(set, (struct sample_node){SAMPLE_NONE, location});
}

uint32_t sample_set_stack(struct sample_set *set, const uint32_t *locations, size_t depth,
                          bool *cut_short)
{
    if (depth > SAMPLE_MAX_DEPTH) {
        depth = SAMPLE_MAX_DEPTH;
        *cut_short = true;
    }
    uint32_t node = SAMPLE_NONE;
    while (depth--)
        if ((node = node_of(set, (struct sample_node){node, locations[depth]})) == SAMPLE_NONE)
            return without_callers(set, locations[0], cut_short);
    return node;
}

/* The next coarser key, while the table is so full that this one is not to be added. */
static bool coarsen(struct sample_set *set, struct sample_key *key)
{
    const struct sample_thread *thread = &set->threads[key->thread];
    if (set->count_count >= SAMPLE_MAX_COUNTS / 2 && thread->tid) {
        key->thread = sample_set_thread(set, &(struct sample_thread){thread->process, 0, ""});
        return true;
    }
    if (set->count_count < SAMPLE_MAX_COUNTS * 3 / 4 || key->node == SAMPLE_NONE)
        return false;
    if (set->nodes[key->node].parent != SAMPLE_NONE)
        key->node = without_callers(set, set->nodes[key->node].location, &key->cut_short);
    else if (set->count_count >= SAMPLE_MAX_COUNTS)
        key->node = SAMPLE_NONE;
    else
        return false;
    return true;
}

struct count_key {
    uint32_t words[4];
};

static struct count_key without_padding(struct sample_key key)
{
    return (struct count_key){{key.thread, key.node, (uint32_t)key.system_call,
                               (uint32_t)key.state << 1 | key.cut_short}};
}

static struct entry *find_count(const struct sample_tables *tables, struct sample_key key)
{
    struct count_key words = without_padding(key);
    return find(tables->counts, &words, sizeof words);
}

static struct sample_count *count_of(struct sample_set *set, const struct sample_count *like)
{
    struct sample_tables *tables = tables_of(set);
    for (struct sample_key key = like->key;;) {
        struct entry *entry = find_count(tables, key);
        if (entry)
            return &set->counts[entry->index];
        if (coarsen(set, &key))
            continue;
        struct count_key words = without_padding(key);
        insert(&tables->count_arena, &tables->counts, &words, sizeof words, set->count_count);
        ARRAY_PUSH(
            set->counts, set->count_count,
            (struct sample_count){key, .system_call_name = keep(set, like->system_call_name)});
        return &set->counts[set->count_count - 1];
    }
}

void sample_set_add(struct sample_set *set, const struct sample_count *count)
{
    struct sample_count *sum = count_of(set, count);
    sum->samples += count->samples;
    sum->ns += count->ns;
    sum->events += count->events;
}

/* `thread` is SAMPLE_NONE for all of the process's. */
static void drop_counts(struct sample_set *set, uint32_t process, uint32_t thread)
{
    struct sample_tables *tables = tables_of(set);
    for (size_t i = set->count_count; tables->counts && i--;) {
        struct sample_count *count = &set->counts[i], *last = &set->counts[set->count_count - 1];
        if (set->threads[count->key.thread].process != process ||
            (thread != SAMPLE_NONE && count->key.thread != thread))
            continue;
        struct entry *entry = find_count(tables, count->key);
        find_count(tables, last->key)->index = (uint32_t)i;
        HASH_DEL(tables->counts, entry);
        *count = *last;
        set->count_count--;
    }
}

void sample_set_drop_process(struct sample_set *set, uint32_t process)
{
    if (set->processes[process].pid)
        drop_counts(set, process, SAMPLE_NONE);
}

void sample_set_drop_thread(struct sample_set *set, uint32_t thread)
{
    if (set->threads[thread].tid)
        drop_counts(set, set->threads[thread].process, thread);
}

void sample_set_name(struct sample_set *set, uint32_t location, const struct sample_location *names)
{
    struct sample_source *sources = arena_alloc(&set->arena, names->source_count, sizeof *sources);
    for (size_t i = 0; i < names->source_count; i++) {
        const struct sample_source *source = &names->sources[i];
        sources[i] =
            (struct sample_source){keep(set, source->name), keep(set, source->symbol),
                                   keep(set, source->file), source->line, source->start_line};
    }
    struct sample_location *named = &set->locations[location];
    named->function_vaddr = names->function_vaddr;
    named->measurable = names->measurable;
    named->sources = sources;
    named->source_count = names->source_count;
}

void sample_set_warn(struct sample_set *set, const char *sentence)
{
    sentence = keep(set, sentence);
    for (size_t i = 0; i < set->warning_count; i++)
        if (set->warnings[i] == sentence)
            return;
    ARRAY_PUSH(set->warnings, set->warning_count, sentence);
}

void sample_set_clear_counts(struct sample_set *set)
{
    struct sample_tables *tables = tables_of(set);
    HASH_CLEAR(hh, tables->counts);
    arena_free(&tables->count_arena);
    free(set->counts);
    set->counts = NULL;
    set->count_count = 0;
    set->lost = 0;
}

void sample_set_free(struct sample_set *set)
{
    sample_set_clear_counts(set);
    struct sample_tables *tables = set->tables;
    HASH_CLEAR(hh, tables->modules);
    HASH_CLEAR(hh, tables->locations);
    HASH_CLEAR(hh, tables->nodes);
    HASH_CLEAR(hh, tables->processes);
    HASH_CLEAR(hh, tables->threads);
    HASH_CLEAR(hh, tables->strings);
    arena_free(&tables->arena);
    free(tables);
    free(set->modules);
    free(set->locations);
    free(set->nodes);
    free(set->processes);
    free(set->threads);
    free(set->warnings);
    arena_free(&set->arena);
    *set = (struct sample_set){0};
}
