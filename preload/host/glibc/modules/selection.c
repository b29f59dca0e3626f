#include "preload/host/glibc/modules/selection.h"

#include "preload/host/glibc/log_line.h"
#include "preload/host/glibc/modules/lock.h"
#include "preload/host/glibc/modules/misses.h"
#include "preload/host/glibc/modules/selectors.h"
#include "preload/host/glibc/process.h"
#include "preload/recording/notes.h"
#include "preload/recording/recording.h"

enum { LINES_MAX = 10 }; /* of one kind on standard error; the recording has them all */

static size_t skipped_count, skipped_printed;
static bool has_children, has_late_modules;

void selection_note_skipped(const char *name, const char *reason)
{
    enum { NOTES_MAX = 100000 }; /* a library may be loaded again and again */
    if (skipped_count < NOTES_MAX)
        notes_add(current_recording(), HWP_NOTE_SKIPPED, name, reason);
    if (++skipped_count <= LINES_MAX)
        log_line("skipped %.400s: %s", name, reason);
}

void selection_begin_change(void)
{
    skipped_count = skipped_printed = 0;
}

void selection_note_outcome(bool at_start)
{
    has_late_modules |= !at_start;
    if (skipped_count > LINES_MAX && !skipped_printed) {
        skipped_printed = skipped_count;
        log_line("skipped %zu more functions; hwprof report lists them", skipped_count - LINES_MAX);
    }
    misses_note();
}

void selection_report_misses(bool at_exit)
{
    bool is_idle = fork_guard_phase() == PHASE_IDLE;
    if (!selectors_are_known() || !modules_lock())
        return;
    if (is_idle && !selectors_count() && !misses_are_reported())
        notes_warn(current_recording(), NULL,
                   "no function is selected; name some, as in HWPROF_FUNCS=main");
    else
        misses_print((struct misses_occasion){at_exit, has_children, has_late_modules});
    modules_unlock();
}

void selection_remind_of_misses(void)
{
    if (!selectors_are_known() || !modules_lock())
        return;
    misses_remind((struct misses_occasion){.has_children = has_children,
                                           .has_late_modules = has_late_modules});
    modules_unlock();
}

void selection_expect_children(void)
{
    has_children = true;
}

bool selection_has_children(void)
{
    return has_children;
}

void selection_forget(void)
{
    misses_forget();
}
