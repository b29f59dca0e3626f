/* sample_sums: adds stacks up by thread, by function and by path. See sample_merge.h. */
#include "analyzer/profile/sample_merge.h"

#include "analyzer/util/text.h"
#include "common/select/match.h"
#include "common/util/util.h"

#include <string.h>

struct path {
    struct sampled_node node; /* first, so that a node leads to its path */
    struct path_key {
        const struct path *parent;
        uintptr_t function; /* its address, plus 1 where it is inlined */
    } key;
    UT_hash_handle hh;
};

static void sum_functions(struct samples *samples)
{
    AUTO_FREE size_t *last_stack = memory_calloc(samples->function_count, sizeof *last_stack);
    for (size_t s = 0; s < samples->stack_count; s++) {
        const struct sampled_stack *stack = &samples->stacks[s];
        sampled_add(samples->whole, stack->amounts);
        sampled_add(samples->threads[stack->thread->index]->amounts, stack->amounts);
        sampled_add(samples->functions[stack->frames[0]->function->index]->self, stack->amounts);
        for (size_t i = 0; i < stack->depth; i++) {
            size_t f = stack->frames[i]->function->index;
            if (last_stack[f] != s + 1)
                sampled_add(samples->functions[f]->total, stack->amounts);
            last_stack[f] = s + 1;
        }
    }
}

static int by_falling(const struct sampled_amount *a, const struct sampled_amount *b)
{
    static const enum sampled_measure measures[] = {SAMPLED_CPU, SAMPLED_EVENTS, SAMPLED_WAITING,
                                                    SAMPLED_OFF_CPU};
    int order = 0;
    for (size_t i = 0; i < COUNT_OF(measures) && !order; i++)
        order = ORDER(b[measures[i]].value, a[measures[i]].value);
    return order;
}

static int by_self(const void *left, const void *right)
{
    const struct sampled_function *a = *(void *const *)left, *b = *(void *const *)right;
    return by_falling(a->self, b->self) ?: by_falling(a->total, b->total) ?: ORDER(a->index, b->index);
}

static int by_total(const void *left, const void *right)
{
    const struct sampled_node *a = *(void *const *)left, *b = *(void *const *)right;
    return by_falling(a->total, b->total) ?: ORDER(a->index, b->index);
}

static struct path *path_to(struct arena *arena, struct samples *samples, struct path **table,
                            const struct path *parent, const struct sampled_frame *frame)
{
    struct path_key key;
    memset(&key, 0, sizeof key);
    key.parent = parent;
    key.function = (uintptr_t)frame->function + (frame->inlined_into != NULL);
    struct path *path;
    HASH_FIND(hh, *table, &key, sizeof key, path);
    if (path)
        return path;
    path = arena_alloc(arena, 1, sizeof *path);
    path->key = key;
    path->node = (struct sampled_node){
        .index = samples->node_count,
        .function = frame->function,
        .parent = parent ? &parent->node : NULL,
        .depth = parent ? parent->node.depth + 1 : 0,
        .inlined = frame->inlined_into != NULL,
    };
    HASH_ADD(hh, *table, key, sizeof key, path);
    ARRAY_PUSH(samples->nodes, samples->node_count, &path->node);
    return path;
}

static void sum_paths(struct arena *arena, struct samples *samples)
{
    struct path *table = NULL;
    for (const struct sampled_stack *stack = samples->stacks;
         stack < END_OF(samples->stacks, samples->stack_count); stack++) {
        struct path *path = NULL;
        for (size_t i = stack->depth; i--;) {
            path = path_to(arena, samples, &table, path, stack->frames[i]);
            sampled_add(path->node.total, stack->amounts);
            if (!i)
                sampled_add(path->node.self, stack->amounts);
        }
    }
    HASH_CLEAR(hh, table);
}

static void order_paths(struct samples *samples)
{
    ARRAY_SORT(samples->nodes, samples->node_count, by_total);
    for (size_t n = samples->node_count; n--;) {
        struct sampled_node *node = samples->nodes[n], *parent = (void *)node->parent;
        const struct sampled_node **first = parent ? &parent->first_child : &samples->first_root;
        node->next_sibling = *first;
        *first = node;
    }
    size_t index = 0;
    for (const struct sampled_node *node = samples->first_root; node;
         node = sampled_next_node(node, true)) {
        samples->nodes[index] = (struct sampled_node *)node;
        samples->nodes[index]->index = index;
        index++;
    }
}

bool sampled_module_is(const struct samples *samples, const struct sampled_module *module,
                       const struct profile_module *measured)
{
    if (!strcmp(module->path, measured->path))
        return true;
    /* Without a build ID, only a name such as libz.so.1 for libz.so.1.3 tells. */
    if (strcmp(module->build_id, measured->build_id) != 0 ||
        (!*module->build_id && !match_module(text_basename(measured->path), module->path)))
        return false;
    for (size_t m = 0; m < samples->module_count; m++)
        if (!strcmp(samples->modules[m]->path, measured->path))
            return false; /* `module` is a copy of it */
    return true;
}

/* So that a selector finds both the calls and the samples by either path. */
static void exchange_paths(const struct profile *profile, const struct samples *samples)
{
    for (size_t m = 0; m < profile->module_count; m++)
        for (size_t s = 0; s < samples->module_count; s++)
            if (sampled_module_is(samples, samples->modules[s], profile->modules[m])) {
                profile->modules[m]->real_path = samples->modules[s]->path;
                samples->modules[s]->loaded_path = profile->modules[m]->path;
            }
}

static int by_address(const void *left, const void *right)
{
    const struct sampled_function *a = *(void *const *)left, *b = *(void *const *)right;
    return ORDER(a->file_vaddr, b->file_vaddr);
}

static void find_measured(const struct profile *profile, struct samples *samples)
{
    AUTO_FREE struct sampled_function **sorted = NULL;
    size_t count = 0;
    for (size_t f = 0; f < samples->function_count && profile->function_count; f++)
        if (!samples->functions[f]->inlined)
            ARRAY_PUSH(sorted, count, samples->functions[f]);
    ARRAY_SORT(sorted, count, by_address);
    for (size_t f = 0; f < profile->function_count && count; f++) {
        const struct profile_function *measured = profile->functions[f];
        const struct sampled_function like = {.file_vaddr = measured->file_vaddr};
        struct sampled_function **at = bsearch(&(const struct sampled_function *){&like}, sorted,
                                               count, sizeof(void *), by_address);
        if (!at || !measured->module)
            continue;
        while (at > sorted && at[-1]->file_vaddr == like.file_vaddr)
            at--;
        for (; at < END_OF(sorted, count) && (*at)->file_vaddr == like.file_vaddr; at++)
            if (sampled_module_is(samples, (*at)->module, measured->module))
                (*at)->measured = measured;
    }
}

void sample_sums_finish(struct profile *profile, struct samples *samples)
{
    sum_functions(samples);
    ARRAY_SORT(samples->functions, samples->function_count, by_self);
    for (size_t f = 0; f < samples->function_count; f++) {
        samples->functions[f]->index = f;
        samples->functions[f]->partly_inlined &= !samples->functions[f]->inlined;
    }
    sum_paths(&profile->store->arena, samples);
    order_paths(samples);
    exchange_paths(profile, samples);
    find_measured(profile, samples);
}
