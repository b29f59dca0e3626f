#include "preload/host/glibc/hooks/hooks.h"

#include "common/util/util.h"
#include "preload/code/module_map.h"
#include "preload/collect/wait_hooks.h"
#include "preload/host/glibc/hooks/inline_calls.h"
#include "preload/host/glibc/process.h"
#include "preload/host/glibc/variant.h"
#include "preload/os/memory.h"
#include "preload/probe/tls.h"
#include "preload/recording/event_set.h"
#include "preload/recording/notes.h"
#include "preload/recording/recording.h"

#include <string.h>

enum { HOOKS_OF_OTHERS_MAX = 128, HOOKS_MAX = HOOKS_OF_HEAP_MAX + HOOKS_OF_OTHERS_MAX };

static const struct hook *wanted[HOOKS_MAX];
static size_t wanted_count;

static void want(const struct hook *hook)
{
    for (; hook->symbol && wanted_count < HOOKS_MAX; hook++)
        if (!hook->software_counters || software_counters_are_wanted(hook->software_counters))
            wanted[wanted_count++] = hook;
}

size_t hooks_count(void)
{
    if (!wanted_count) {
        want(hooks_of_lifecycle);
        want(hooks_of_sandbox);
        want(hooks_of_inline_calls);
        want(hooks_of_flow);
        want(hooks_of_memory_lock);
        want(hooks_of_signals);
        want(hooks_of_variant);
        want(hooks_of_heap);
        want(hooks_of_io);
        if (current_events()->waits)
            want(hooks_of_waits);
    }
    return wanted_count;
}

const struct hook *hooks_at(size_t index)
{
    return wanted[index];
}

uintptr_t hooks_let_run(struct registers *registers)
{
    (void)registers;
    return 0;
}

int hooks_wrap(uintptr_t first, uintptr_t second, uintptr_t third, const struct site *site)
{
    return site->hook->wrap(first, second, third, site);
}

void hooks_note_failure(const struct hook *hook, const char *name, const char *reason)
{
    if (hook->stub == arch_point) /* that system call's waits count as "other" */
        return;
    char text[sizeof current_events()->list.specs->reason];
    snprintf(text, sizeof text, "%.60s cannot be followed: %s", name, reason);
    static bool has_warned;
    if (hook->stub == arch_system_call)
        inline_calls_note_failure(reason);
    else if (hook->serves_unwinders) /* an exception could not pass a thunk */
        process_stop_measuring(memory_keep_text(text));
    else if (software_counters_are_wanted(hook->software_counters))
        software_counters_mark_incomplete(
            hook->software_counters, memory_keep_text(text),
            "run without sanitizers and debuggers, or with another build of the "
            "library that has this function");
    else if (process_has_recording() && !hook->software_counters)
        notes_warn(current_recording(), &has_warned, text);
}

void hooks_note_unseen_heap(const struct module *module, const char *reason)
{
    char text[sizeof current_events()->list.specs->reason];
    snprintf(text, sizeof text, "in %.100s, %s", basename(module->path), reason);
    software_counters_mark_incomplete(HOOK_HEAP, memory_keep_text(text), HOOK_HEAP_REMEDY);
}
