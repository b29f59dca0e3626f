#include "preload/host/glibc/modules/sites.h"

#include "preload/code/site_table.h"
#include "preload/host/glibc/hooks/hooks.h"
#include "preload/host/glibc/process.h"
#include "preload/os/memory.h"
#include "preload/probe/call_details.h"
#include "preload/probe/fork_guard.h"
#include "preload/probe/polls.h"
#include "preload/recording/notes.h"
#include "preload/session/calibrate_polls.h"

#include <string.h>

static struct site *add(struct module *module, struct site given)
{
    struct site *site = memory_keep(sizeof *site);
    if (site) {
        *site = given;
        site_table_add(&module->sites, site);
    }
    return site;
}

static struct site *find_hooked(struct module *module, const struct patch_function *function,
                                const struct hook *hook)
{
    struct site *site = site_table_bucket(&module->sites, function->file_vaddr);
    while (site && (site->hook != hook || site->file_vaddr != function->file_vaddr))
        site = site->next_in_bucket;
    return site
               ?: add(module, (struct site){.stub = hook->stub ?: arch_hook,
                                            .hook = hook,
                                            .file_vaddr = function->file_vaddr});
}

/* A ramp whose body cannot be patched is an ordinary function. */
static void take_async_role(struct site *site, struct async_role role)
{
    bool is_polled = role.kind == ASYNC_RAMP ? site->whole && async_is_body(site->whole->async)
                                             : async_is_body(role);
    if (!is_polled || site->entry_only) {
        site->flags |= role.kind && role.kind != ASYNC_RAMP ? HWP_FUNCTION_POLLS : 0;
        return;
    }
    struct probe *probe = &session_current()->probe;
    site->async = role;
    site->flags |= HWP_FUNCTION_ASYNC |
                   (role.flags & ASYNC_MAY_BEGIN_EARLY ? HWP_FUNCTION_MAY_BEGIN_EARLY : 0);
    site->skip_index = -1;
    if (!probe->polls.are_fast && polls_can_be_fast(probe) && fork_guard_phase() == PHASE_MEASURING)
        calibrate_polls(probe);
    if (probe->polls.are_fast)
        site->stub = arch_enter_poll;
}

/* `planned` is a struct arguments that is not aligned, or NULL. */
static bool has_arguments(const struct site *site, const void *planned)
{
    return site->arguments && planned
               ? !memcmp(&site->arguments->plan, planned, sizeof(struct arguments))
               : !site->arguments && !planned;
}

static struct site_arguments *keep_arguments(const void *planned, arch_stub **stub)
{
    struct site_arguments *arguments = memory_keep(sizeof *arguments);
    if (!arguments)
        return NULL;
    const struct arguments *plan = memcpy(&arguments->plan, planned, sizeof *plan);
    if (*plan->complaint && !plan->complains_when_called)
        notes_warn(current_recording(), NULL, plan->complaint);
    arguments->is_one_word = arguments_are_one_word(plan);
    if (arguments->is_one_word) {
        arguments->word_mask = UINT64_MAX >> (64 - plan->items[0].value.bits);
        *stub = arch_stub_for_word(*stub, arguments) ?: *stub;
    }
    return arguments;
}

struct site *sites_for_probe(struct module *module, const struct patch_set *set,
                             const struct patch_function *function)
{
    if (async_is_watched(function->async))
        return find_hooked(module, function, poll_watch_hook(function->async));
    struct site *whole =
        function->whole < 0 ? NULL : sites_for_probe(module, set, &set->functions[function->whole]);
    bool counts_only = function->flags & PATCH_COUNT_ONLY;
    const void *planned = function->arguments ? set->texts + function->arguments : NULL;
    struct site *site = site_table_bucket(&module->sites, function->file_vaddr);
    /* A module with no build id may have been rebuilt since it was last loaded. */
    for (; site; site = site->next_in_bucket)
        if (!site->hook && site->file_vaddr == function->file_vaddr && site->whole == whole &&
            !strcmp(site->symbol, set->texts + function->symbol) &&
            (site->entry_only || !counts_only) && has_arguments(site, planned)) {
            site->wrapped = function->wrapped;
            return site;
        }
    if (!whole && function->whole >= 0)
        return NULL;
    arch_stub *stub = counts_only ? arch_enter : session_current()->probe.stub;
    const struct site_arguments *arguments = planned ? keep_arguments(planned, &stub) : NULL;
    if (planned && !arguments)
        return NULL;
    const char *symbol = memory_keep_text(set->texts + function->symbol);
    site =
        add(module,
            (struct site){.stub = stub,
                          .arguments = arguments,
                          .module = module,
                          .name = function->name == function->symbol
                                      ? symbol
                                      : memory_keep_text(set->texts + function->name),
                          .symbol = symbol,
                          .entry_only =
                              counts_only ? memory_keep_text(set->texts + function->reason) : NULL,
                          .file_vaddr = function->file_vaddr,
                          .size = function->size,
                          .flags = function->flags & PATCH_SPLIT ? HWP_FUNCTION_SPLIT : 0,
                          .wrapped = function->wrapped,
                          .whole = whole});
    if (site) {
        site_register(current_recording(), site);
        take_async_role(site, function->async);
    }
    return site;
}

struct site *sites_for_hook(struct module *module, const struct patch_function *function)
{
    return find_hooked(module, function, hooks_at((size_t)function->hook));
}
