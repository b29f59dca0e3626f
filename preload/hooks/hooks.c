#include "preload/hooks/hooks.h"

#include "common/base/util.h"
#include "preload/base/tls.h"
#include "preload/config.h"
#include "preload/counters/sources.h"
#include "preload/process.h"
#include "preload/recording/arena.h"
#include "preload/recording/notes.h"

enum { HOOKS_MAX = 160 };

static const struct hook *wanted[HOOKS_MAX];
static struct plan_hook requests[HOOKS_MAX];
static size_t wanted_count;

static uint32_t events_served_by(const struct hook *hook)
{
    uint32_t events = 0;
    FOR_EACH_BIT (e, sources.tallies)
        events |= (hook->tallies >> config.events.specs[e].detail & 1) << e;
    return events;
}

static void want(const struct hook *hook)
{
    for (; hook->symbol && wanted_count < HOOKS_MAX; hook++)
        if (!hook->tallies || events_served_by(hook)) {
            requests[wanted_count] = (struct plan_hook){hook->symbol, hook->module};
            wanted[wanted_count++] = hook;
        }
}

const struct plan_hook *hooks_wanted(size_t *count)
{
    if (!wanted_count) {
        want(hooks_of_lifecycle);
        want(hooks_of_sandbox);
        want(hooks_of_flow);
        want(hooks_of_collectors);
        want(hooks_of_heap);
        want(hooks_of_io);
    }
    *count = wanted_count;
    return requests;
}

const struct hook *hooks_at(size_t index)
{
    return wanted[index];
}

void hooks_note_failure(const struct hook *hook, const char *name, const char *reason)
{
    char text[sizeof config.events.specs->reason];
    snprintf(text, sizeof text, "%.60s cannot be followed: %s", name, reason);
    bool has_recording = arena_header && process_phase() >= PROCESS_IDLE;
    FOR_EACH_BIT (e, events_served_by(hook)) { /* a count that misses some calls is a wrong one */
        snprintf(config.events.specs[e].reason, sizeof text, "%s", text);
        sources.of[e].flags |= HWP_EVENT_UNAVAILABLE;
        if (has_recording) {
            notes_explain_partial(1U << e, text, NULL);
            arena_header->events[e].flags |= HWP_EVENT_UNAVAILABLE;
        }
    }
    static bool told;
    if (has_recording && !hook->tallies)
        notes_warn(&told, text);
}

uintptr_t hooks_before(const struct site *site, struct registers *registers)
{
    return tls.aside ? 0 : site->hook->before(registers);
}

void hooks_after(const struct site *site, const struct registers *registers, uintptr_t token)
{
    site->hook->after(registers, token);
}
