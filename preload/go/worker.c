#include "preload/go/worker.h"

#include "preload/go/arch/x86_64/offsets.h"
#include "preload/go/calls.h"
#include "preload/go/points.h"
#include "preload/os/list.h"
#include "preload/os/memory.h"

struct worker *go_workers[WORKER_BUCKETS];

static struct worker **bucket_of(uintptr_t m)
{
    return &go_workers[(m * WORKER_HASH >> WORKER_HASH_SHIFT) % WORKER_BUCKETS];
}

struct worker *worker_find(uintptr_t m)
{
    struct worker *worker = LIST_FIRST(bucket_of(m));
    while (worker && worker->m != m)
        worker = worker->next;
    return worker;
}

bool worker_is_added(uintptr_t g, uintptr_t target)
{
    uintptr_t m = g ? *(const uintptr_t *)(g + GO_G_M) : 0;
    char *stack =
        m && !worker_find(m) ? memory_map(WORKER_STACK_BYTES + sizeof(struct worker)) : NULL;
    if (!stack) {
        if (go_target_tag(target) == GO_TARGET_ENTRY)
            go_count_unattributed(go_target_object(target));
        return false;
    }
    struct worker *worker = (struct worker *)(stack + WORKER_STACK_BYTES);
    worker->m = m;
    LIST_PUSH(bucket_of(m), worker, worker);
    return true;
}
