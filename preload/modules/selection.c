#include "preload/modules/selection.h"

#include "preload/base/filter.h"
#include "preload/base/memory.h"
#include "preload/base/say.h"
#include "preload/modules/planner.h"
#include "preload/process.h"
#include "preload/recording/arena.h"
#include "preload/recording/notes.h"
#include "preload/recording/run.h"

#include <stdio.h>

enum { LINES_MAX = 10 }; /* of one kind on standard error; the recording has them all */

static struct planner *selection;
static size_t selector_count;
static struct outcome {
    struct hwp_note *miss;
    bool is_matched, is_told;
} * outcomes;
static size_t skipped_count, skipped_told;
static bool has_children, has_late_modules;

void selection_open(const char *selectors, void (*complain)(void *context, const char *text))
{
    selection = planner->open(selectors, complain, NULL);
    size_t count = selection ? planner->selector_count(selection) : 0;
    outcomes = memory_keep(count * sizeof *outcomes);
    selector_count = outcomes ? count : 0;
}

struct plan *selection_plan(const struct plan_request *request)
{
    struct plan *plan = NULL;
    struct error err;
    has_late_modules |= !request->resolve_ifunc;
    if (!selection || planner->plan(selection, request, &plan, &err) >= 0)
        return plan;
    error_prefix(&err, "a module is not searched");
    if (arena_header && process_phase() >= PROCESS_IDLE)
        notes_warn(NULL, err.text);
    return NULL;
}

void selection_note_skipped(const char *name, const char *reason)
{
    enum { NOTES_MAX = 100000 }; /* a library may be loaded again and again */
    if (skipped_count < NOTES_MAX)
        notes_add(HWP_NOTE_SKIPPED, name, reason);
    if (++skipped_count <= LINES_MAX)
        say("skipped %.400s: %s", name, reason);
}

void selection_note_outcome(void)
{
    if (skipped_count > LINES_MAX && !skipped_told) {
        skipped_told = skipped_count;
        say("skipped %zu more functions; hwprof report lists them", skipped_count - LINES_MAX);
    }
    for (size_t i = 0; arena_header && process_phase() >= PROCESS_IDLE && i < selector_count; i++) {
        struct outcome *outcome = &outcomes[i];
        const char *text = planner->selector_text(selection, i);
        if (outcome->is_matched)
            continue;
        outcome->is_matched = planner->selector_matched(selection, i);
        if (outcome->is_matched)
            notes_add(HWP_NOTE_MATCHED, text, NULL);
        else if (!outcome->miss && !outcome->is_told)
            outcome->miss =
                notes_add(HWP_NOTE_UNMATCHED, text, planner->explain_miss(selection, i));
    }
}

static void tell_misses(bool at_exit)
{
    size_t count = 0;
    for (size_t i = 0; i < selector_count; i++) {
        struct outcome *outcome = &outcomes[i];
        if (outcome->is_matched || outcome->is_told || !outcome->miss)
            continue;
        outcome->is_told = true;
        if (++count > LINES_MAX)
            continue;
        bool asks_again = has_late_modules && filter_spares_planner();
        hwp_ref newer = asks_again ? arena_text(planner->explain_miss(selection, i)) : 0;
        if (newer)
            outcome->miss->text = newer;
        say("'%.200s' matches nothing%s%s: %s", planner->selector_text(selection, i),
            run.is_first ? "" : " in this child process", at_exit ? "" : " so far",
            (const char *)arena_at(outcome->miss->text));
    }
    if (count > LINES_MAX)
        say("%zu more selectors match nothing; hwprof report lists them", count - LINES_MAX);
}

void selection_report_misses(bool at_exit)
{
    bool is_idle = process_phase() == PROCESS_IDLE;
    if (!selection || !planner_lock())
        return;
    if (is_idle && !selector_count)
        notes_warn(NULL, "no function is selected; name some, as in HWPROF_FUNCS=main");
    else if (is_idle && has_children && !skipped_count)
        say("nothing matched in %s itself; each child process that matched has a recording of its "
            "own",
            run_program_name());
    else
        tell_misses(at_exit);
    planner_unlock();
}

void selection_expect_children(void)
{
    has_children = true;
}

void selection_forget(void)
{
    for (size_t i = 0; i < selector_count; i++)
        outcomes[i] = (struct outcome){.is_matched = outcomes[i].is_matched, .is_told = true};
}
