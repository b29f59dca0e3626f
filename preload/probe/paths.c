#include "preload/probe/paths.h"

#include "preload/base/list.h"
#include "preload/base/memory.h"
#include "preload/recording/totals.h"

#include <sys/param.h>

static const struct code_range no_code;
const struct table_entry paths_unknown = {.callers = {&no_code, &no_code}};

struct account *paths_account(struct thread *thread, struct site *site)
{
    struct account *account = table_find(&thread->others, site, NULL)->value;
    if (account)
        return account;
    struct hwp_function *function = site_function(site);
    struct hwp_cell *cell = function ? totals_new_cell(arena_ref(function)) : NULL;
    account = cell ? memory_keep(round_up(sizeof *account, 64)) : NULL;
    if (!account)
        return NULL;
    *account = (struct account){.site = site, .cell = cell};
    cell->writer[1] = (uintptr_t)account;
    LIST_PUSH(&thread->meter.record->cells, cell, arena_ref(cell));
    return table_add(&thread->others, &(struct table_entry){.key = site, .value = account})
               ? account
               : NULL;
}

bool paths_is_open(const struct thread *thread, const struct account *account)
{
    const struct frame *last = MIN(thread->top, thread->frames + PATHS_DEPTH_MAX);
    for (const struct frame *frame = thread->frames + 1; frame <= last; frame++)
        if (frame->cell == account->cell)
            return true;
    return account->folded_open;
}

static struct table_entry *add_node(struct thread *thread, struct table *table,
                                    const struct account *account, const void *key2, uint32_t flags)
{
    const struct frame *caller = thread->top;
    struct hwp_node *node =
        arena_alloc_lines(sizeof *node + sources.count * sizeof node->by_event[0]);
    if (!node)
        return NULL;
    node->parent = flags & HWP_NODE_FOLDED ? 0 : arena_ref(caller->node);
    node->function = account->cell->function;
    node->caller = caller->node ? caller->node->function : 0;
    node->cell = arena_ref(account->cell);
    node->flags = flags;
    LIST_PUSH(&thread->meter.record->nodes, node, arena_ref(node));
    return table_add(table, &(struct table_entry){.key = account->site,
                                                  .key2 = key2,
                                                  .value = node,
                                                  .cell = account->cell,
                                                  .callers = {&no_code, &no_code},
                                                  .node_ref = arena_ref(node)});
}

struct table_entry *paths_find(struct thread *thread, struct account *account)
{
    const struct frame *caller = thread->top;
    struct table_entry *path = table_find(&thread->paths, account->site, caller->node);
    if (path->key)
        return path;
    uint32_t recursive = paths_is_open(thread, account) ? HWP_NODE_RECURSIVE : 0;
    /* Half of the recording is kept for what cannot be folded. */
    bool has_room = caller - thread->frames < PATHS_DEPTH_MAX &&
                    thread->paths.count < PATHS_PER_THREAD_MAX &&
                    arena_header->used < (arena_size() + arena_header->ring_bytes) / 2;
    if (!caller->node || (has_room && !(caller->node->flags & HWP_NODE_FOLDED)))
        return add_node(thread, &thread->paths, account, caller->node, recursive);

    const void *key2 = (const char *)caller->cell + recursive;
    path = table_find(&thread->others, account->site, key2);
    return path->key
               ? path
               : add_node(thread, &thread->others, account, key2, HWP_NODE_FOLDED | recursive);
}

void paths_trust(struct table_entry *path, const struct code_range *caller)
{
    if (path->callers[0] != caller && path->callers[1] != caller) {
        path->callers[1] = path->callers[0];
        path->callers[0] = caller;
    }
}

void paths_distrust(struct thread *thread, const struct site *site)
{
    for (size_t i = 0; i < table_capacity(&thread->paths); i++) {
        struct table_entry *path = &thread->paths.entries[i];
        if (path->key == site)
            path->callers[0] = path->callers[1] = &no_code;
    }
}
