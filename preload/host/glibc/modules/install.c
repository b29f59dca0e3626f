#include "preload/host/glibc/modules/install.h"

#include "common/control/agent.h"
#include "preload/code/site_table.h"
#include "preload/code/text.h"
#include "preload/go/go.h"
#include "preload/host/glibc/hooks/hooks.h"
#include "preload/host/glibc/modules/selection.h"
#include "preload/host/glibc/modules/sites.h"
#include "preload/host/glibc/modules/stop_threads.h"
#include "preload/host/glibc/process.h"
#include "preload/os/memory.h"

#include <string.h>

enum { ATOMIC_BYTES = 16 };

static const char NO_MEMORY[] = "there is no memory for a trampoline";
static const char UNWRITABLE[] =
    "the program's code cannot be written: neither /proc/self/mem nor mprotect allows it";
static const char CHANGED_BY_OTHERS[] =
    "its code in memory is not that of its file: a debugger or another tool has patched it";

static bool is_measured(const struct installation *of, const struct patch_function *function)
{
    return of->measures && has_probe_stub(function) &&
           !(function->flags & PATCH_GO && of->go_failure);
}

static bool is_hooked(const struct patch_function *function)
{
    return function->write_count && function->hook_stub != function->relocated;
}

static bool is_wanted(const struct installation *of, const struct patch_function *function)
{
    return is_measured(of, function) || is_hooked(function) ||
           (of->measures && function->flags & PATCH_GO_HOOKED && !of->go_failure);
}

static struct site *probe_site(const struct installation *of, const struct patch_function *function)
{
    return sites_for_probe(of->module, &of->plan.set, function);
}

static const struct patch_write *writes_of(const struct installation *of,
                                           const struct patch_function *function)
{
    return of->plan.set.writes + function->first_write;
}

static bool serves_unwinders(const struct patch_function *function)
{
    return is_hooked(function) && hooks_at((size_t)function->hook)->serves_unwinders;
}

static struct patches *patches_for(struct module_code *code, const struct patch_function *function)
{
    return serves_unwinders(function) ? &code->unwinder_patches : &code->patches;
}

/* Fills the image from `start` to `end` with the site's entry stub, if there is a site, and
 * nops. */
static bool fill_hole(struct installation *of, const struct patch_function *function,
                      uint32_t start, uint32_t end, struct site *site, int skip_index)
{
    uint8_t *code = of->plan.set.image + start;
    uintptr_t address = of->code.trampolines.start + start;
    uintptr_t original = of->module->load_bias + function->file_vaddr;
    struct entry_stub stub = {0};
    if (site) {
        stub = arch_emit_entry_stub(code, site, skip_index);
        site->planned_resume = address + stub.resume;
        site->address = original;
    }
    uint32_t rest = end - start - stub.size;
    arch_emit_nops(code + stub.size, rest);
    /* Its patch has moved the stack pointer, so no original address would be right for it. */
    if (site && site->stub == arch_system_call)
        return true;
    if (site && site->stub == arch_point && !ARCH_POINT_BORROWS_REGISTERS) {
        rest += stub.size;
        stub.size = 0;
    }
    struct patch_origin nops = {address + stub.size, rest, original, PATCH_STATE_SAME};
    return address_map_add_entry_stub(&of->code.addresses, address, stub.size, original) &&
           address_map_add(&of->code.addresses, &nops, rest != 0);
}

static bool add_stubs(struct installation *of, const struct patch_function *function)
{
    struct site *probe = NULL, *hooked = NULL;
    if ((is_measured(of, function) && !(probe = probe_site(of, function))) ||
        (is_hooked(function) && !(hooked = sites_for_hook(of->module, function))))
        return false;
    int skip_index = probe && !probe->entry_only && !probe->hook ? probe->skip_index : -1;
    return fill_hole(of, function, function->probe_stub, function->hook_stub, probe, skip_index) &&
           fill_hole(of, function, function->hook_stub, function->relocated, hooked, -1);
}

/* Go's trampolines are entered only if its functions are measured, so only then are they whole. */
static bool fill_go_points(struct installation *of)
{
    const struct patch_set *set = &of->plan.set;
    if (!of->measures || !set->counts.go_points ||
        (of->go_failure = go_start(&set->counts.go_layout)))
        return true;
    for (const struct go_point *point = set->go_points;
         point < set->go_points + set->counts.go_points; point++) {
        struct site *site = NULL;
        if (point->kind == GO_POINT_ENTRY || point->kind == GO_POINT_EXIT) {
            if (!(site = probe_site(of, &set->functions[point->function])))
                return false;
            if (point->kind == GO_POINT_ENTRY)
                site->planned_resume = of->code.trampolines.start + point->offset + GO_POINT_BYTES;
        }
        go_emit_point(set->image + point->offset, (enum go_point_kind)point->kind, site);
    }
    return true;
}

static bool open_patches(struct installation *of)
{
    const struct patch_set *set = &of->plan.set;
    size_t for_unwinders = 0;
    for (uint32_t i = 0; i < set->counts.functions; i++)
        if (serves_unwinders(&set->functions[i]))
            for_unwinders += set->functions[i].write_count;
    return patches_open(&of->code.patches, set->counts.writes) &&
           (!for_unwinders || patches_open(&of->code.unwinder_patches, for_unwinders));
}

/* Every trampoline is in place before the first jump to one is written. */
static const char *place_trampolines(struct installation *of, struct code_writer *writer)
{
    const struct patch_set *set = &of->plan.set;
    if (of->loaded.relocates_code)
        return "the loader writes into its library's code (text relocations)";
    of->code.trampolines = of->plan.trampolines;
    of->plan.trampolines.size = 0;
    if (!site_table_reserve(&of->module->sites, set->counts.functions) || !open_patches(of) ||
        !address_map_add(&of->code.addresses, set->origins, set->counts.origins))
        return NO_MEMORY;
    for (uint32_t i = 0; i < set->counts.functions; i++)
        if (set->functions[i].write_count && !(set->functions[i].flags & PATCH_GO) &&
            !add_stubs(of, &set->functions[i]))
            return NO_MEMORY;
    if (!fill_go_points(of))
        return NO_MEMORY;
    address_map_publish(&of->code.addresses);
    *writer = code_open();
    return code_write(writer, of->code.trampolines.start, set->image, set->counts.image_bytes)
               ? NULL
               : UNWRITABLE;
}

static void prepare(struct installation *of, struct code_writer *writer)
{
    SITE_TABLE_FOR_EACH (site, &of->module->sites)
        site->planned_resume = 0;
    of->failure = of->plan.set.counts.writes ? place_trampolines(of, writer) : NULL;
}

static void take_into_use(struct installation *of, uint64_t ticks)
{
    of->module->code = of->code;
    of->code = (struct module_code){0};
    SITE_TABLE_FOR_EACH (site, &of->module->sites) {
        site->jump = NULL;
        if (site->planned_resume && !of->failure)
            site->resume = site->planned_resume;
        else
            site_end(site, ticks);
    }
    const struct patch_set *set = &of->plan.set;
    for (uint32_t i = 0; !of->failure && i < set->counts.functions; i++)
        if (is_measured(of, &set->functions[i]))
            site_begin(current_recording(), probe_site(of, &set->functions[i]), ticks);
    if (of->plan.unseen_heap)
        hooks_note_unseen_heap(of->module, of->plan.unseen_heap);
}

static bool is_safe_from_threads(const struct patch_function *function, uintptr_t start,
                                 const struct patch_write *write)
{
    bool is_atomic = function->flags & PATCH_ONE_INSTRUCTION &&
                     write->address % ATOMIC_BYTES + write->size <= ATOMIC_BYTES;
    return is_atomic || (other_threads_are_stopped() &&
                         !other_threads_are_between(start, start + function->overwritten) &&
                         !other_threads_are_between(write->address, write->address + write->size));
}

static const char *apply(const struct installation *of, const struct patch_function *function,
                         void *writer)
{
    const struct patch_write *writes = writes_of(of, function);
    for (const struct patch_write *write = writes; write < writes + function->write_count;
         write++) {
        if (!loaded_has_code(&of->loaded, write->address, write->size) || !patches_fit(write, 1))
            return CHANGED_BY_OTHERS;
        if (!is_safe_from_threads(function, of->module->load_bias + function->file_vaddr, write))
            return "another thread was already running, and could be inside its first instructions";
    }
    return patches_apply(patches_for(&of->module->code, function), writer, writes,
                         function->write_count)
               ? NULL
               : UNWRITABLE;
}

static const char *hand_over(const struct installation *of, const struct patch_function *function,
                             void *list)
{
    const struct patch_write *writes = writes_of(of, function);
    for (uint32_t i = 0; i < function->write_count; i++)
        if (!loaded_has_code(&of->loaded, writes[i].address, writes[i].size))
            return CHANGED_BY_OTHERS;
    patches_expect(patches_for(&of->module->code, function), writes, function->write_count);
    message_put_number(list, function->write_count);
    message_put(list, writes, function->write_count * sizeof *writes);
    return NULL;
}

/* For the function that was patched last. */
static void note_jump(const struct installation *of, const struct patch_function *function)
{
    if (!current_recording()->skip_slots || !is_measured(of, function) || is_hooked(function) ||
        function->flags & PATCH_GO || function->wrapped.end)
        return;
    const struct patches *patches = &of->module->code.patches;
    const struct patch_write *jump = &patches->writes[patches->count - 1];
    struct site *site = probe_site(of, function);
    if (!site->hook && jump->size <= ARCH_JUMP_BYTES)
        site->jump = jump;
}

/* `failure` is why the function is not patched, or NULL. */
static void report(const struct installation *of, const struct patch_function *function,
                   const char *failure)
{
    const char *texts = of->plan.set.texts;
    const struct hook *hook = function->hook < 0 ? NULL : hooks_at((size_t)function->hook);
    /* A part needs no note: its function is marked as split, which says that calls may be
     * missed. */
    if (function->flags & PATCH_SELECTED && failure && function->whole < 0)
        selection_note_skipped(texts + function->name, failure);
    if (function->flags & PATCH_NAMED && is_measured(of, function) && !failure) {
        struct site *site = probe_site(of, function);
        site->flags |= function->flags & PATCH_GO && of->is_running ? HWP_FUNCTION_HIDES_OPEN : 0;
        site_list_as_named(current_recording(), site);
    }
    if (hook && hook->before && (failure || !is_hooked(function)))
        hooks_note_failure(hook, texts + function->name, failure ?: texts + function->reason);
    else if (hook && hook->found)
        hook->found(of->module, of->module->load_bias + function->file_vaddr);
}

/* Returns NULL, or why the function is not patched. */
typedef const char *patch_writer(const struct installation *of,
                                 const struct patch_function *function, void *context);

/* No Go function may be patched without the hooks in Go's runtime. Parts come last, since a part's
 * bypass may lie in bytes that its function's far jump needs. */
enum turn { TURN_GO_HOOKS, TURN_FUNCTIONS, TURN_PARTS, TURN_COUNT };

static enum turn turn_of(const struct patch_function *function)
{
    if (function->flags & PATCH_GO_HOOKED)
        return TURN_GO_HOOKS;
    return function->whole >= 0 ? TURN_PARTS : TURN_FUNCTIONS;
}

static void patch_all(const struct installation *of, patch_writer *write, void *context)
{
    const struct patch_set *set = &of->plan.set;
    const char *go_failure = of->go_failure;
    for (enum turn turn = 0; turn < TURN_COUNT; turn++)
        for (uint32_t i = 0; i < set->counts.functions; i++) {
            const struct patch_function *function = &set->functions[i];
            const char *failure = NULL;
            if (turn_of(function) != turn)
                continue;
            if (!function->write_count && function->reason)
                failure = set->texts + function->reason;
            else if (function->flags & PATCH_GO && go_failure)
                failure = go_failure;
            else if (is_wanted(of, function) &&
                     !(failure = of->failure ?: write(of, function, context)))
                note_jump(of, function);
            if (turn == TURN_GO_HOOKS && failure)
                go_failure =
                    "Go's scheduler could not be patched, as it must be to follow goroutines";
            else if (turn == TURN_GO_HOOKS && !has_probe_stub(function))
                failure = set->texts + function->reason;
            report(of, function, failure);
        }
}

void install(struct installation *installation)
{
    struct code_writer writer = {.fd = -1};
    prepare(installation, &writer);
    take_into_use(installation, installation->module->load_ticks);
    patch_all(installation, apply, &writer);
    code_close(&writer);
}

void install_prepare(struct installation *installation)
{
    struct code_writer writer = {.fd = -1};
    prepare(installation, &writer);
    code_close(&writer);
}

size_t install_list_changes(const struct installation *installation, struct message *list)
{
    const struct patch_set *set = &installation->plan.set;
    uintptr_t bias = installation->module->load_bias;
    size_t count = 0;
    for (uint32_t i = 0; !installation->failure && i < set->counts.functions; i++) {
        const struct patch_function *function = &set->functions[i];
        const struct site *site =
            is_measured(installation, function) ? probe_site(installation, function) : NULL;
        if (!site || site->is_patched || site->hook)
            continue;
        struct agent_function added = {
            bias + function->file_vaddr, function->size,
            writes_of(installation, function)[function->write_count - 1].address, (uintptr_t)site};
        message_put(list, &added, sizeof added);
        count++;
    }
    SITE_TABLE_FOR_EACH (site, &installation->module->sites)
        if (site->is_patched && !site->planned_resume && !site->hook) {
            struct agent_function removed = {bias + site->file_vaddr, .size = site->size};
            message_put(list, &removed, sizeof removed);
            count++;
        }
    return count;
}

bool install_serves_unwinders(const struct installation *installation)
{
    const struct patch_set *set = &installation->plan.set;
    for (uint32_t i = 0; i < set->counts.functions; i++)
        if (serves_unwinders(&set->functions[i]))
            return true;
    return false;
}

bool install_has_jump_at(const struct installation *installation, uintptr_t address)
{
    const struct patch_set *set = &installation->plan.set;
    for (const struct patch_function *function = set->functions;
         function < set->functions + set->counts.functions; function++)
        if (function->write_count &&
            writes_of(installation, function)[function->write_count - 1].address == address)
            return true;
    return false;
}

void install_switch(struct installation *installation, uint64_t ticks, struct message *writes)
{
    installation->is_running = true;
    take_into_use(installation, ticks);
    patch_all(installation, hand_over, writes);
}

void install_check(const struct installation *installation)
{
    const struct patch_set *set = &installation->plan.set;
    for (uint32_t i = 0; !installation->failure && i < set->counts.functions; i++) {
        const struct patch_function *function = &set->functions[i];
        if (!is_wanted(installation, function) ||
            (is_measured(installation, function) &&
             probe_site(installation, function)->flags & HWP_FUNCTION_TAKEN_OFF))
            continue;
        const struct patch_write *last =
            &writes_of(installation, function)[function->write_count - 1];
        if (!loaded_has_code(&installation->loaded, last->address, last->size) ||
            !memcmp((const void *)last->address, last->after, last->size))
            continue;
        report(installation, function, CHANGED_BY_OTHERS);
        if (is_measured(installation, function))
            site_end(probe_site(installation, function),
                     probe_site(installation, function)->patch_ticks);
    }
}

void install_forget(struct module *module)
{
    SITE_TABLE_FOR_EACH (site, &module->sites)
        site->jump = NULL;
    module_code_free(&module->code);
    module->unwinder = (struct unwinder){0};
}
