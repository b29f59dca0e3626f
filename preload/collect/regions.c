#include "preload/collect/regions.h"

#include "preload/os/memory.h"
#include "preload/probe/await_regions.h"
#include "preload/probe/call_tree.h"
#include "preload/probe/fibers.h"
#include "preload/probe/frames.h"
#include "preload/probe/probe.h"
#include "preload/probe/slow_path.h"
#include "preload/recording/notes.h"

#include <string.h>

enum { NAMES_MAX = 4096, SLOTS = 2 * NAMES_MAX, NAME_LENGTH_MAX = 255 };

struct site regions_calibration_site = {.name = "", .symbol = "", .skip_index = -1};
static struct site *slots[SLOTS];
static uint32_t name_count;

static struct site *create_site(const char *name, size_t length)
{
    static bool has_warned;
    if (length > NAME_LENGTH_MAX || name_count >= NAMES_MAX) {
        notes_warn(probe_current->recording, &has_warned,
                   "some regions are not measured: there may be 4,096 names, of 255 bytes each");
        return NULL;
    }
    struct site *site = memory_keep(sizeof *site);
    if (site) {
        __atomic_add_fetch(&name_count, 1, __ATOMIC_RELAXED);
        site->name = site->symbol = memory_keep_text(name);
        site_register(probe_current->recording, site);
        site_begin(probe_current->recording, site, 0);
    }
    return site;
}

static struct site *find_site(const char *name, bool may_create)
{
    uint32_t hash = 2166136261;
    size_t length = 0;
    for (; name[length] && length <= NAME_LENGTH_MAX; length++)
        hash = (hash ^ (uint8_t)name[length]) * 16777619;
    for (struct site *fresh = NULL;; hash++) {
        struct site **slot = &slots[hash % SLOTS], *site = __atomic_load_n(slot, __ATOMIC_ACQUIRE);
        if (!site && may_create && !fresh)
            fresh = create_site(name, length);
        if (!site && (!fresh || __atomic_compare_exchange_n(slot, &site, fresh, false,
                                                            __ATOMIC_RELEASE, __ATOMIC_ACQUIRE)))
            return fresh;
        if (!strcmp(site->name, name))
            return site;
    }
}

/* The time to look a name up depends on the name, so the lookup is made on the slow path, whose
 * time is charged to no call. */
void regions_begin(const char *name)
{
    struct thread *thread = name ? probe_claim() : NULL;
    if (!thread) {
        struct site *site = name && *name && probe_can_count() ? find_site(name, true) : NULL;
        if (site)
            site_count_unattributed(probe_current->recording, site);
        return;
    }
    slow_path_begin(thread, thread->meter.overheads->outer_ticks);
    fibers_settle(thread, (uintptr_t)__builtin_frame_address(0));
    struct site *site = thread->is_calibration ? &regions_calibration_site
                                               : find_site(*name ? name : "(unnamed)", true);
    uintptr_t sp = (uintptr_t)__builtin_frame_address(0);
    if (site && !await_regions_begin(thread, site, sp))
        probe_begin_region(thread, site, sp);
    else
        slow_path_end(thread);
    slow_path_extend(thread);
    thread_release(thread);
}

static struct frame *find_open(const struct thread *thread, const struct site *site)
{
    for (struct frame *frame = thread->top; frame > thread->frames; frame--)
        if (frame->function->site == site && !(frame->flags & FRAME_OVERDUE))
            return frame;
    return NULL;
}

void regions_end(const char *name)
{
    struct thread *thread = name && (tls.thread || name_count) ? probe_claim() : NULL;
    if (!thread)
        return;
    slow_path_begin(thread, thread->meter.overheads->inner_ticks);
    fibers_settle(thread, (uintptr_t)__builtin_frame_address(0));
    struct site *site = thread->is_calibration ? &regions_calibration_site
                                               : find_site(*name ? name : "(unnamed)", false);
    struct frame *frame = find_open(thread, site);
    if (frame == thread->top) {
        frames_pop(thread, 0, NULL);
        frames_pop_overdue(thread);
    } else if (frame) {
        frame->flags |= FRAME_OVERDUE;
        frame[1].flags |= FRAME_ABOVE_OVERDUE;
    } else if (site) {
        await_regions_end(thread, site);
    }
    slow_path_end(thread);
    slow_path_extend(thread);
    thread_release(thread);
}
