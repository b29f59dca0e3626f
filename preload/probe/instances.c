#include "preload/probe/instances.h"

#include "preload/os/list.h"
#include "preload/os/memory.h"
#include "preload/os/syscall.h"

/* Records pass between a thread and the shared spares in batches. */
enum { BATCH = 64, SPINS = 256, NAP_NS = 50000, NAPS_MAX = 10000 };

/* A signal handler may have jumped out of the probe while it held the lock. So after half a second
 * the lock is taken over. At worst that loses the instances of one list. */
// NOLINTNEXTLINE(readability-non-const-parameter): the builtin stores through it
void instances_wait_for_lock(uintptr_t *list)
{
    for (int tries = 0; tries < SPINS + NAPS_MAX; tries++) {
        if (!(__atomic_fetch_or(list, 1, __ATOMIC_ACQUIRE) & 1))
            return;
        if (tries >= SPINS)
            sys_nap(NAP_NS);
    }
}

static struct instance *first_of(const uintptr_t *list)
{
    return (struct instance *)(__atomic_load_n(list, __ATOMIC_RELAXED) & ~(uintptr_t)1);
}

// NOLINTNEXTLINE(readability-non-const-parameter): the builtin stores through it
static void set_first(uintptr_t *locked_list, const struct instance *instance)
{
    __atomic_store_n(locked_list, (uintptr_t)instance | 1, __ATOMIC_RELEASE);
}

void instances_insert(uintptr_t *list, struct instance *instance, uintptr_t address)
{
    __atomic_store_n(&instance->next, first_of(list), __ATOMIC_RELAXED);
    __atomic_store_n(&instance->address, address, __ATOMIC_RELEASE);
    set_first(list, instance);
}

void instances_remove(uintptr_t *list, struct instance *instance)
{
    __atomic_store_n(&instance->address, 0, __ATOMIC_RELAXED);
    struct instance *before = first_of(list);
    if (before == instance) {
        set_first(list, instance->next);
        return;
    }
    for (uint32_t steps = 0; before && steps < INSTANCES_MAX; steps++, before = before->next)
        if (before->next == instance) {
            __atomic_store_n(&before->next, instance->next, __ATOMIC_RELAXED);
            return;
        }
}

static size_t record_size(const struct thread *thread)
{
    return sizeof(struct instance) + thread->events->count * sizeof(uint64_t);
}

static void keep_spare(struct thread *thread, struct instance *instance)
{
    __atomic_store_n(&instance->next, thread->spare_instances, __ATOMIC_RELAXED);
    thread->spare_instances = instance;
    thread->spare_instance_count++;
}

static struct instance *take_spare(struct thread *thread)
{
    struct instance *instance = thread->spare_instances;
    thread->spare_instances = instance->next;
    thread->spare_instance_count--;
    return instance;
}

struct instances *instances_open(struct probe *probe)
{
    struct instances *table = __atomic_load_n(&probe->instances, __ATOMIC_ACQUIRE);
    struct instances *fresh = table ? NULL : memory_map(sizeof *fresh);
    if (!fresh || __atomic_compare_exchange_n(&probe->instances, &table, fresh, false,
                                              __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        return fresh ?: table;
    memory_unmap(fresh, sizeof *fresh);
    return table;
}

static void add_records(struct thread *thread, struct instances *table)
{
    struct recording *recording = thread->recording;
    struct hwp_waiters *block = NULL;
    char *records = NULL;
    if (!table->has_overflowed &&
        __atomic_fetch_add(&table->count, HWP_WAITERS, __ATOMIC_RELAXED) < INSTANCES_MAX &&
        (block = recording_alloc_lines(recording, sizeof *block)))
        records = memory_keep(HWP_WAITERS * record_size(thread));
    if (!records) {
        table->has_overflowed = true;
        return;
    }
    LIST_PUSH(&recording->header->heads[HWP_SECTION_WAITERS], block,
              recording_ref(recording, block));
    for (size_t i = HWP_WAITERS; i--;) {
        struct instance *instance = (struct instance *)(records + i * record_size(thread));
        instance->waiter = &block->items[i];
        keep_spare(thread, instance);
    }
}

static void refill(struct thread *thread)
{
    struct instances *table = instances_open(thread->probe);
    if (!table)
        return;
    instances_lock(&table->spare);
    for (struct instance *instance;
         thread->spare_instance_count < BATCH && (instance = first_of(&table->spare));) {
        set_first(&table->spare, instance->next);
        keep_spare(thread, instance);
    }
    instances_unlock(&table->spare);
    if (!thread->spare_instances)
        add_records(thread, table);
}

struct instance *instances_new(struct thread *thread)
{
    if (unlikely(!thread->spare_instances))
        refill(thread);
    if (unlikely(!thread->spare_instances))
        return NULL;
    struct instance *instance = take_spare(thread);
    *instance = (struct instance){.waiter = instance->waiter};
    FOR_EACH_BIT (e, thread->events->available)
        instance->value[e] = 0;
    return instance;
}

void instances_free(struct thread *thread, struct instance *instance)
{
    keep_spare(thread, instance);
    if (likely(thread->spare_instance_count <= HWP_WAITERS + BATCH))
        return;
    uintptr_t *shared = &thread->probe->instances->spare;
    instances_lock(shared);
    for (int i = 0; i < BATCH && thread->spare_instances; i++) {
        struct instance *spare = take_spare(thread);
        __atomic_store_n(&spare->next, first_of(shared), __ATOMIC_RELAXED);
        set_first(shared, spare);
    }
    instances_unlock(shared);
}
