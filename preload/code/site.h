/* site: a patched function or instruction, as its entry stub passes it to the probe or a hook.
 * Sites are never freed, and are reused if their module is loaded again. Safe in the probe. */
#pragma once
#include "common/patch/async_role.h"
#include "common/patch/patch.h"
#include "preload/arch/arch.h"
#include "preload/recording/recording.h"

struct hook;
struct module;
struct site_arguments;

struct site {
    arch_stub *stub;
    uintptr_t resume;        /* where the function continues, in its trampoline */
    const struct hook *hook; /* with arch_hook; it then has no name and no place in a recording */
    uintptr_t address;       /* with arch_point: of the instruction that it precedes */
    const struct site_arguments *arguments; /* what --arg asks of it, or NULL */

    uintptr_t planned_resume;    /* in the trampolines that are about to be used, or 0 */
    struct site *next_in_bucket; /* of its module's table */
    bool is_patched, is_listed_early;
    bool has_stray_calls;          /* of Go: one was counted with no record of its goroutine */
    bool has_callees;              /* one of its calls has made a measured call */
    bool has_complained;           /* of the arguments that cannot be kept */
    struct hwp_interval *interval; /* the one that lasts, or NULL */
    /* The write that made its patch live, if undoing that takes only the probe off; else NULL. */
    const struct patch_write *jump;

    struct site *next;
    struct module *module; /* NULL for a region */
    const char *name, *symbol;
    const char *entry_only; /* when set: why its calls are counted and not measured */
    uint64_t file_vaddr;
    uint64_t patch_ticks; /* 0 for before the program began */
    uint32_t size;
    int32_t skip_index;            /* or -1 */
    struct hwp_function *function; /* NULL until site_function has listed it */
    uint32_t flags;                /* hwp_function_flags */
    struct wrapped_call wrapped;   /* see common/patch/wait_points.h */
    struct site *whole; /* for a part, the site of the function that its calls count as; or NULL */

    /* See preload/probe/polls.h. The last four flags are what the probe has learnt of a coroutine.
     */
    struct async_role async;
    bool has_fast_polls;
    bool was_seen_unstarted;  /* gcc's body was resumed at its initial suspension */
    bool starts_suspended;    /* its ramp runs none of its body */
    bool ramp_is_apart;       /* its ramp runs some, and cannot be joined to the later polls */
    bool frees_are_seen;      /* a watched function frees its frames */
    struct region_twin *twin; /* of a region; see preload/probe/await_regions.h */
};

/* The site under which this site's calls are recorded. */
static inline struct site *site_counted_as(struct site *site)
{
    return site->whole ? site->whole : site;
}

/* Gives a measured function's site its skip counter index, and adds it to the list of sites. */
void site_register(struct recording *recording, struct site *site);

/* The function is measured from `ticks` on, or no longer. Each does nothing if that was so. */
void site_begin(struct recording *recording, struct site *site, uint64_t ticks);
void site_end(struct site *site, uint64_t ticks);

/* The budget leaves a function that the user has named its probe, and so its exact count. */
static inline bool site_can_be_taken_off(const struct site *site)
{
    return site->jump && site->is_patched && !(site->flags & HWP_FUNCTION_NAMED) &&
           !site->arguments;
}

/* The budget has taken its probe off. */
void site_note_taken_off(struct recording *recording, struct site *site, uint64_t ticks);

/* Its entry in the recording; NULL when there is no room. */
struct hwp_function *site_function(struct recording *recording, struct site *site);

/* Lists a patched function that a selector names exactly, so that it shows if never called. */
void site_list_as_named(struct recording *recording, struct site *site);

/* Whether a selector has ever named a patched function exactly. */
bool sites_have_named(void);

/* Counts a call that cannot be attributed to a thread's function stats. */
void site_count_unattributed(struct recording *recording, struct site *site);

/* Says why some of its calls are not measured, unless a reason is given already. */
void site_explain(struct recording *recording, struct site *site, const char *reason);

/* Sets or clears one of hwp_function_flags. */
void site_set_flag(struct recording *recording, struct site *site, uint32_t flag, bool is_set);

/* For the new recording of a fork's child, after modules_record_again. */
void sites_record_again(struct recording *recording);
