#include "preload/code/site.h"

#include "preload/code/module_map.h"
#include "preload/os/list.h"
#include "preload/recording/intervals.h"
#include "preload/recording/notes.h"
#include "preload/recording/recording.h"

/* These are listed at once, so that a full disk cannot hide their calls. */
enum { LISTED_EARLY = 256 };

static struct site *sites;
static uint32_t site_count;
static bool has_named;

void site_register(struct recording *recording, struct site *site)
{
    if (site->whole) {
        site->skip_index = site->whole->skip_index;
    } else {
        uint32_t index = __atomic_fetch_add(&site_count, 1, __ATOMIC_RELAXED);
        site->skip_index = site->module && index < recording->skip_slots ? (int32_t)index : -1;
        site->is_listed_early = index < LISTED_EARLY;
    }
    LIST_PUSH(&sites, site, site);
}

void site_begin(struct recording *recording, struct site *site, uint64_t ticks)
{
    if (site->is_patched)
        return;
    site->is_patched = true;
    site->patch_ticks = ticks;
    site->flags &= ~(uint32_t)HWP_FUNCTION_TAKEN_OFF;
    if (site->function)
        site->interval = intervals_begin(recording, site->function, ticks);
    else if (site->is_listed_early)
        site_function(recording, site);
}

void site_end(struct site *site, uint64_t ticks)
{
    if (site->interval)
        __atomic_store_n(&site->interval->end_ticks, ticks, __ATOMIC_RELEASE);
    site->interval = NULL;
    site->is_patched = false;
}

static struct hwp_function *describe(struct recording *recording, const struct site *site)
{
    struct hwp_function *function = recording_alloc(recording, sizeof *function);
    hwp_ref name = recording_text(recording, site->name);
    hwp_ref symbol = site->symbol == site->name ? name : recording_text(recording, site->symbol);
    if (!function || !name || !symbol)
        return NULL;
    *function = (struct hwp_function){.module = site->module ? site->module->listed.ref : 0,
                                      .name = name,
                                      .symbol = symbol,
                                      .reason = recording_text(recording, site->entry_only),
                                      .flags = site->flags |
                                               (site->entry_only ? HWP_FUNCTION_ENTRY_ONLY : 0) |
                                               (site->module ? 0 : HWP_FUNCTION_REGION),
                                      .index = (uint32_t)site->skip_index,
                                      .size = site->size,
                                      .file_vaddr = site->file_vaddr};
    return function;
}

struct hwp_function *site_function(struct recording *recording, struct site *site)
{
    site = site_counted_as(site);
    struct hwp_function *known = __atomic_load_n(&site->function, __ATOMIC_ACQUIRE);
    struct hwp_function *function = known ? NULL : describe(recording, site);
    if (!function)
        return known;
    struct hwp_interval *interval = intervals_begin(recording, function, site->patch_ticks);
    LIST_PUSH(&recording->header->functions, function, recording_ref(recording, function));
    if (__atomic_compare_exchange_n(&site->function, &known, function, false, __ATOMIC_RELEASE,
                                    __ATOMIC_ACQUIRE)) {
        site->interval = interval;
        return function;
    }
    /* Two threads have added this function at once. The loser's entry stays in the list; its index
     * is invalidated, so that skipped calls are not counted twice. */
    function->index = UINT32_MAX;
    if (interval)
        interval->end_ticks = interval->start_ticks;
    return known;
}

void site_list_as_named(struct recording *recording, struct site *site)
{
    has_named = true;
    site->flags |= HWP_FUNCTION_NAMED;
    struct hwp_function *function = site_function(recording, site);
    if (function)
        __atomic_fetch_or(&function->flags, site->flags, __ATOMIC_RELAXED);
}

bool sites_have_named(void)
{
    return has_named;
}

/* After a reset or a fork such a function has no row, so a warning must tell of it. */
void site_note_taken_off(struct recording *recording, struct site *site, uint64_t ticks)
{
    site->flags |= HWP_FUNCTION_TAKEN_OFF;
    struct hwp_function *function = site_function(recording, site);
    if (function)
        __atomic_fetch_or(&function->flags, site->flags, __ATOMIC_RELAXED);
    site_end(site, ticks);
    if (!recording->has_taken_off)
        notes_add(recording, HWP_NOTE_WARNING, NULL,
                  "counting alone cost more than the budget, so the probes of the hottest small "
                  "functions were taken off: their later calls are missing; a function that is "
                  "named exactly keeps its probe");
    recording->has_taken_off = true;
}

void site_count_unattributed(struct recording *recording, struct site *site)
{
    struct hwp_function *function = site_function(recording, site);
    if (function && !(recording->header->control & HWP_CONTROL_PAUSED))
        __atomic_fetch_add(&function->unattributed_calls, 1, __ATOMIC_RELAXED);
}

void site_explain(struct recording *recording, struct site *site, const char *reason)
{
    struct hwp_function *function = site_function(recording, site);
    if (function && !function->reason)
        __atomic_store_n(&function->reason, recording_text(recording, reason), __ATOMIC_RELEASE);
}

void site_set_flag(struct recording *recording, struct site *site, uint32_t flag, bool is_set)
{
    struct hwp_function *function = site_function(recording, site);
    uint32_t *words[] = {&site->flags, function ? &function->flags : &site->flags};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        if (is_set)
            __atomic_fetch_or(words[i], flag, __ATOMIC_RELAXED);
        else
            __atomic_fetch_and(words[i], ~flag, __ATOMIC_RELAXED);
}

void sites_record_again(struct recording *recording)
{
    for (struct site *site = sites; site; site = site->next)
        if (site->function || site->interval) { /* any store would copy the site's page */
            site->function = NULL;
            site->interval = NULL;
        }
    for (struct site *site = sites; recording->header && site; site = site->next)
        if (site->flags & HWP_FUNCTION_NAMED && site->is_patched && site->module->extent.size)
            site_function(recording, site);
        else if (site->flags & HWP_FUNCTION_TAKEN_OFF)
            site_note_taken_off(recording, site, recording->start_ticks);
}
