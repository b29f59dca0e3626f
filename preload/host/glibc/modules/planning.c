#include "preload/host/glibc/modules/planning.h"

#include "common/plan/plan.h"
#include "preload/collect/live_heap.h"
#include "preload/host/glibc/hooks/hooks.h"
#include "preload/host/glibc/modules/changes.h"
#include "preload/host/glibc/modules/take_off.h"
#include "preload/host/glibc/modules/unwind_rules.h"
#include "preload/host/glibc/process.h"
#include "preload/host/glibc/variant.h"
#include "preload/os/clock.h"
#include "preload/os/list.h"
#include "preload/os/memory.h"
#include "preload/probe/tls.h"
#include "preload/recording/notes.h"
#include "preload/unwind/rule_cache.h"

#include <string.h>
#include <sys/param.h>

static int ask_for_plan(struct planning *planning, struct installation *item, const char *path,
                        struct error *err)
{
    int error = 0;
    if (planning->connection.socket < 0) {
        monitor_disconnect(&planning->connection);
        error = monitor_connect(&planning->connection, err);
    }
    return error
               ?: plan_request(&planning->connection, &item->loaded, path, planning->moment,
                               &item->plan, err);
}

/* If the monitor dies, a new one is asked, but only once: the module may be what kills it. */
static bool search(struct planning *planning, struct installation *item, const char *path)
{
    const struct loaded *loaded = &item->loaded;
    if (loaded_has_code(loaded, (uintptr_t)search, 1) || loaded->is_vdso || !planning->can_plan)
        return false;
    struct error err;
    int error = ask_for_plan(planning, item, path, &err);
    if (monitor_has_ended(error))
        error = ask_for_plan(planning, item, path, &err);
    if (!error)
        return true;
    if (planning->connection.socket < 0)
        error_prefix(&err, "'%.500s'", path);
    error_prefix(&err, "a module is not searched");
    if (process_has_recording() || planning->moment == PLAN_WHILE_RUNNING)
        notes_warn(current_recording(), NULL, err.text);
    return false;
}

struct file_identity {
    const char *path, *build_id;
};

static bool is_same_file(const struct module *module, const void *context)
{
    const struct file_identity *file = context;
    return !strcmp(module->path, file->path) && !strcmp(module->build_id, file->build_id);
}

static struct module *create_module(const struct file_identity *file)
{
    struct module *module = memory_keep(sizeof *module);
    if (!module)
        return NULL;
    *module = (struct module){.path = memory_keep_text(file->path),
                              .build_id = memory_keep_text(file->build_id)};
    LIST_PUSH(&module_list, module, module);
    return module;
}

bool planning_add_module(struct planning *planning, struct installation *item)
{
    char path[PATH_MAX];
    const struct loaded *loaded = &item->loaded;
    loaded_path(loaded, path);
    bool is_searched = search(planning, item, path);
    struct file_identity file = {path, item->plan.build_id ?: ""};
    struct module *module = changes_reuse(path, is_same_file, &file) ?: create_module(&file);
    if (!module) {
        plan_request_free(&item->plan);
        return false;
    }
    changes_add(module, loaded);
    module->is_program = loaded->is_program;
    module->is_searched |= is_searched;
    bool is_late = planning->moment == PLAN_AT_LOAD && fork_guard_phase() != PHASE_COUNTING;
    module->load_ticks = is_late ? clock_now() : 0;
    loaded_mark_code(loaded, item->plan.foreign, item->plan.foreign_count, module);
    if (unwind_rules_are_wanted())
        unwind_rules_note(module, loaded);
    item->module = module;
    return true;
}

bool planning_search_again(struct planning *planning, struct installation *item)
{
    return item->module->is_searched && search(planning, item, item->module->path);
}

void planning_forget_module(struct module *module)
{
    module->extent.size = 0;
    install_forget(module);
    if (unwind_rules_are_wanted())
        rule_cache_clear();
}

/* Returns whether selected functions can be measured. */
static bool prepare_session(const struct planning *planning)
{
    enum { SLOTS_FOR_LATER = 1024 };
    size_t selected = 0, patchable = 0;
    for (size_t i = 0; i < planning->count; i++) {
        const struct patch_set *set = &planning->items[i].plan.set;
        for (size_t f = 0; f < set->counts.functions; f++) {
            selected += set->functions[f].flags & PATCH_SELECTED;
            patchable += has_probe_stub(&set->functions[f]);
        }
    }
    bool had_recording = process_has_recording();
    if (selected && process_open_recording() && current_recording()->settings.budget_ppm &&
        fork_guard_phase() == PHASE_IDLE) {
        take_off_prepare();
        current_recording()->skip_slots =
            (uint32_t)MIN(patchable + patchable / 8 + SLOTS_FOR_LATER, TLS_SKIP_SLOTS_MAX);
    }
    bool measures = (patchable || current_recording()->settings.heap) && process_start_measuring();
    if (!had_recording && process_has_recording())
        for (struct module *module = module_list; module; module = module->next)
            module_record(current_recording(), module);
    for (size_t i = 0; process_has_recording() && i < planning->count; i++)
        module_record(current_recording(), planning->items[i].module);
    return measures;
}

static bool is_at_system_call(const struct hook *hook)
{
    return hook->stub == arch_point || !strcmp(hook->symbol, PLAN_SYSTEM_CALL);
}

/* A stripped Go program has no C function that could be selected. */
static bool can_follow_exceptions(const struct planning *planning)
{
    for (size_t i = 0; i < planning->count; i++) {
        const struct patch_set *set = &planning->items[i].plan.set;
        for (size_t f = 0; f < set->counts.functions; f++)
            if (set->functions[f].hook >= 0 &&
                !is_at_system_call(hooks_at((size_t)set->functions[f].hook)))
                return true;
    }
    return false;
}

void planning_finish(struct planning *planning)
{
    monitor_disconnect(&planning->connection);
    if (!planning->can_plan)
        return;
    if (!variant_libc_pattern() && fork_guard_phase() == PHASE_IDLE &&
        !can_follow_exceptions(planning))
        process_stop_measuring("calls are only counted: this static program has no symbols for its "
                               "C library, so an exception could not be led past a measured call");
    bool measures = prepare_session(planning);
    if (unwind_rules_are_wanted())
        unwind_rules_fetch(measures);
    struct error ignored;
    if (measures && current_events()->waits)
        unwind_rules_start(&ignored); /* without it, waits have no stacks */
    if (measures && current_recording()->settings.heap && !unwind_rules_start(&ignored))
        live_heap_start(current_recording());
    for (size_t i = 0; i < planning->count; i++)
        planning->items[i].measures = measures;
}
