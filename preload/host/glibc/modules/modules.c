#include "preload/host/glibc/modules/modules.h"

#include "preload/host/glibc/modules/changes.h"
#include "preload/host/glibc/modules/loader.h"
#include "preload/host/glibc/modules/lock.h"
#include "preload/host/glibc/modules/namespaces.h"
#include "preload/host/glibc/modules/planning.h"
#include "preload/host/glibc/modules/selection.h"
#include "preload/host/glibc/modules/stop_threads.h"
#include "preload/host/glibc/modules/unwind_rules.h"
#include "preload/host/glibc/process.h"
#include "preload/os/memory.h"
#include "preload/os/seccomp.h"
#include "preload/recording/notes.h"

#include <sys/param.h>

enum { FEW_ARRIVALS = 16 };

static void patch_arrivals(const struct planning *planning)
{
    if (planning->moment == PLAN_AT_START) /* a later module has not run yet */
        other_threads_stop();
    for (size_t i = 0; i < planning->count; i++) {
        install(&planning->items[i]);
        plan_request_free(&planning->items[i].plan);
    }
    other_threads_resume();
}

/* Planning happens outside dl_iterate_phdr, whose lock the child of a fork would inherit. */
static void take_arrivals(enum plan_moment moment, const struct loaded *arrivals,
                          struct installation *items, size_t count)
{
    struct planning planning = {moment, seccomp_allows_planner() && modules_lock(),
                                monitor_unconnected(), .items = items};
    for (; planning.count < count; planning.count++) {
        items[planning.count] = (struct installation){.loaded = arrivals[planning.count]};
        if (!planning_add_module(&planning, &items[planning.count]))
            break;
    }
    planning_finish(&planning);
    if (planning.can_plan) {
        patch_arrivals(&planning);
        selection_note_outcome(moment == PLAN_AT_START);
        modules_unlock();
    } else if (fork_guard_phase() >= PHASE_IDLE) {
        static bool has_warned;
        notes_warn(current_recording(), &has_warned,
                   "libraries that are loaded from now on are not searched: a seccomp filter "
                   "forbids it, or the process forked while one was being loaded");
    }
}

static void update_modules(enum plan_moment moment)
{
    struct loaded few_arrivals[FEW_ARRIVALS];
    struct installation few_items[FEW_ARRIVALS];
    size_t count = changes_find(few_arrivals, FEW_ARRIVALS, planning_forget_module);
    size_t size = count * (sizeof *few_arrivals + sizeof *few_items);
    struct loaded *many = count > FEW_ARRIVALS ? memory_map(size) : NULL;
    if (many) {
        changes_find(many, count, planning_forget_module);
        take_arrivals(moment, many, (struct installation *)(many + count), count);
        memory_unmap(many, size);
    } else if (count) {
        take_arrivals(moment, few_arrivals, few_items, MIN(count, FEW_ARRIVALS));
    }
    if (unwind_rules_are_wanted() && namespaces_update() && seccomp_allows_planner() &&
        modules_lock()) {
        unwind_rules_fetch(false);
        modules_unlock();
    }
}

void modules_start(void)
{
    loader_start();
    update_modules(PLAN_AT_START);
}

void modules_update(void)
{
    update_modules(PLAN_AT_LOAD);
}
