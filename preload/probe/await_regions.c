#include "preload/probe/await_regions.h"

#include "preload/os/list.h"
#include "preload/os/memory.h"
#include "preload/probe/call_tree.h"
#include "preload/probe/frames.h"
#include "preload/probe/instance_totals.h"
#include "preload/probe/slow_path.h"

enum { FRAMES_SEARCHED = 64 };

struct region_twin {
    struct site site;
    bool is_unpaired;    /* it spans awaits outside of measured polls */
    uint32_t early_ends; /* whose beginnings are still frames of other threads */
};

static struct region_twin *twin_of(const struct thread *thread, struct site *site)
{
    struct region_twin *known = __atomic_load_n(&site->twin, __ATOMIC_ACQUIRE);
    struct region_twin *fresh = known ? NULL : memory_keep(sizeof *fresh);
    if (!fresh)
        return known;
    fresh->site = (struct site){.name = site->name,
                                .symbol = site->symbol,
                                .flags = HWP_FUNCTION_ASYNC,
                                .is_patched = true};
    if (!__atomic_compare_exchange_n(&site->twin, &known, fresh, false, __ATOMIC_ACQ_REL,
                                     __ATOMIC_ACQUIRE))
        return known;
    site_register(thread->recording, &fresh->site);
    site_explain(thread->recording, &fresh->site,
                 "it spans an await, so only its elapsed time is known");
    return fresh;
}

/* A waiting instance under the top frame. `so_far` is its cost up to now, or NULL. */
static struct instance *open_instance(struct thread *thread, struct region_twin *twin,
                                      struct call *so_far, uint32_t missing)
{
    struct function_state *function = call_tree_function(thread, &twin->site);
    const struct table_entry *path = function ? call_tree_find(thread, function) : NULL;
    struct instance *instance = path ? instances_new(thread) : NULL;
    if (!instance) {
        site_count_unattributed(thread->recording, &twin->site);
        return NULL;
    }
    instance_totals_open(thread, instance, &twin->site,
                         thread->meter.stored->raw[0] - (so_far ? so_far->elapsed_ticks : 0));
    instance->place = (struct poll_place){thread, function, path->value, path->node_ref};
    instance->missing = missing;
    instance_totals_count(thread, path->value, 1);
    if (so_far) {
        so_far->node = path->value;
        instance_totals_add_poll(thread, instance, so_far);
    }
    instance_totals_suspend(thread, instance);
    return instance;
}

/* Turns the top frame, a region, into an instance. */
static struct instance *lift(struct thread *thread, uint32_t missing)
{
    const struct frame *frame = thread->top;
    struct region_twin *twin = twin_of(thread, frame->function->site);
    struct call so_far;
    frames_measure(thread, frame, &so_far);
    if (!frames_withdraw(thread) || !twin || frame->flags & FRAME_DORMANT)
        return NULL;
    frame->node->calls--;
    return open_instance(thread, twin, &so_far, missing);
}

static void close_instance(struct thread *thread, struct instance *instance, bool is_now)
{
    instance_totals_resume(thread, instance, is_now);
    instance_totals_end(thread, instance, NULL);
}

/* ---- In a measured poll ---- */

void await_regions_suspend(struct thread *thread)
{
    struct frame *poll = await_regions_poll(thread);
    while (poll && thread->top > poll) {
        struct instance *region = lift(thread, thread->events->available & ~1U);
        if (!region)
            continue;
        region->next = poll->poll.regions;
        poll->poll.regions = region;
    }
}

void await_regions_abandon(struct thread *thread, struct instance *first)
{
    for (struct instance *next; first; first = next) {
        next = first->next;
        first->is_unwound = true;
        close_instance(thread, first, true);
    }
}

static struct instance *take_from_poll(struct frame *frame, const struct region_twin *twin)
{
    for (struct instance **link = &frame->poll.regions, *region; (region = *link);
         link = &region->next)
        if (region->site == &twin->site) {
            *link = region->next;
            return region;
        }
    return NULL;
}

/* ---- Elsewhere ---- */

/* They are in the table under the twin's address, which no future has. */
static void keep_unpaired(const struct thread *thread, struct region_twin *twin,
                          struct instance *instance)
{
    uintptr_t *list = instances_list(thread->probe, (uintptr_t)twin);
    instances_lock(list);
    instances_insert(list, instance, (uintptr_t)twin);
    instances_unlock(list);
}

static struct instance *take_unpaired(const struct thread *thread, const struct region_twin *twin)
{
    uintptr_t *list = instances_list(thread->probe, (uintptr_t)twin);
    if (!list)
        return NULL;
    instances_lock(list);
    struct instance *instance = instances_find(list, (uintptr_t)twin, 1, &twin->site, false);
    if (instance)
        instances_remove(list, instance);
    instances_unlock(list);
    return instance;
}

static bool take_early_end(struct region_twin *twin)
{
    uint32_t count = __atomic_load_n(&twin->early_ends, __ATOMIC_RELAXED);
    while (count && !__atomic_compare_exchange_n(&twin->early_ends, &count, count - 1, false,
                                                 __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
    return count;
}

/* The regions that began at or below `sp` belong to a task that has been suspended since. */
static void lift_unpaired(struct thread *thread, uintptr_t sp)
{
    while ((thread->top->flags & (FRAME_REGION | FRAME_OVERDUE)) == FRAME_REGION &&
           thread->top->region_sp <= sp) {
        struct region_twin *twin = twin_of(thread, thread->top->function->site);
        struct instance *instance = lift(thread, thread->events->available);
        if (!instance)
            continue;
        twin->is_unpaired = true;
        if (take_early_end(twin))
            close_instance(thread, instance, false);
        else
            keep_unpaired(thread, twin, instance);
    }
}

static struct frame *find_frame(const struct thread *thread, const struct site *site)
{
    struct frame *frame = __atomic_load_n(&thread->top, __ATOMIC_ACQUIRE);
    for (unsigned i = 0; i < FRAMES_SEARCHED && frame->flags & FRAME_REGION; i++, frame--)
        if (frame->function->site == site && !(frame->flags & FRAME_OVERDUE))
            return frame;
    return NULL;
}

bool await_regions_begin(struct thread *thread, struct site *site, uintptr_t sp)
{
    if (await_regions_poll(thread) || thread_is_paused(thread))
        return false;
    const struct frame *open = find_frame(thread, site);
    bool is_unpaired = site->twin && site->twin->is_unpaired;
    if (open && (is_unpaired || open->region_sp <= sp))
        lift_unpaired(thread, open->region_sp > sp ? open->region_sp : sp);
    if (!site->twin || !site->twin->is_unpaired)
        return false;
    struct instance *instance = open_instance(thread, site->twin, NULL, thread->events->available);
    if (instance)
        keep_unpaired(thread, site->twin, instance);
    return true;
}

/* A region of a measured future ends outside its polls when that is dropped, which says nothing. */
static void note_early_end(const struct thread *self, struct site *site)
{
    if (site->twin && !site->twin->is_unpaired)
        return;
    for (struct thread *thread = LIST_FIRST(&self->probe->threads); thread; thread = thread->next) {
        struct region_twin *twin =
            thread != self && find_frame(thread, site) ? twin_of(self, site) : NULL;
        if (twin) {
            twin->is_unpaired = true;
            __atomic_fetch_add(&twin->early_ends, 1, __ATOMIC_RELAXED);
            return;
        }
    }
}

void await_regions_end(struct thread *thread, struct site *site)
{
    struct instance *instance = NULL;
    for (struct frame *frame = thread->top; site->twin && !instance && frame > thread->frames;
         frame--)
        instance = frame->flags & FRAME_POLL ? take_from_poll(frame, site->twin) : NULL;
    if (!instance && site->twin)
        instance = take_unpaired(thread, site->twin);
    if (instance)
        close_instance(thread, instance, true);
    else
        note_early_end(thread, site);
}
