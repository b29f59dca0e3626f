/* query: finds the events and functions that a user names. See profile.h. */
#include "analyzer/profile/heap.h"
#include "analyzer/profile/store.h"
#include "analyzer/util/number.h"
#include "analyzer/util/text.h"
#include "common/config/events.h"
#include "common/select/selectors.h"
#include "common/util/near_miss.h"
#include "common/util/util.h"

#include <errno.h>
#include <string.h>

int profile_find_event(const struct profile *profile, const char *name)
{
    char canonical[EVENT_NAME_MAX];
    events_canonical_name(name, canonical);
    int with_modifier = -1;
    for (size_t e = profile->event_count; e--;) {
        const char *known = profile->events[e].name;
        if (strcasecmp(known, canonical) == 0 || strcasecmp(known, name) == 0)
            return (int)e;
        if (strncmp(known, canonical, strlen(canonical)) == 0 && known[strlen(canonical)] == ':')
            with_modifier = (int)e;
    }
    return with_modifier;
}

bool profile_event_is_needless(const struct profile *profile, size_t e)
{
    if (!profile->answer_count || profile->events[e].source != HWP_SOURCE_GOROUTINE)
        return false;
    for (size_t f = 0; f < profile->function_count; f++)
        if (profile->functions[f]->is_go)
            return false;
    return true;
}

int profile_refuse_event(const struct profile *profile, const char *name, struct error *err)
{
    const char *names[PROFILE_MAX_EVENTS];
    char all[512] = "", canonical[EVENT_NAME_MAX];
    for (size_t e = 0; e < profile->event_count; e++) {
        names[e] = profile->events[e].name;
        size_t length = strlen(all);
        snprintf(all + length, sizeof all - length, "%s%s", e ? ", " : "", names[e]);
    }
    if (events_canonical_name(name, canonical))
        return error_set(err, -ENOENT,
                         "%s was not recorded, only %s; record again with it in -e or "
                         "HWPROF_EVENTS",
                         canonical, all);
    const char *near = near_miss_find(name, names, profile->event_count);
    if (near)
        return error_set(err, -ENOENT, "the recording has no event '%s'; did you mean '%s'?", name,
                         near);
    return error_set(err, -ENOENT, "the recording has no event '%s', only %s", name, all);
}

int profile_require_event(const struct profile *profile, const char *name, struct error *err)
{
    int e = profile_find_event(profile, name);
    if (e < 0)
        return profile_refuse_event(profile, name, err);
    const struct profile_event *event = &profile->events[e];
    if (event->available)
        return e;
    return error_set(err, -ENOTSUP, "%s was not counted: %s%s%s", event->name, event->reason,
                     *event->remedy ? "; " : "", event->remedy);
}

static void keep_first_complaint(void *context, const char *text)
{
    struct error *err = context;
    if (!err->code)
        error_set(err, -EINVAL, "%s", text);
}

/* The edit distance from what was typed to the nearest suffix of a qualified name. */
static unsigned distance_to(const char *typed, const char *name)
{
    const char *end = strchrnul(name + (*name == '('), '(');
    unsigned best = NEAR_MISS_FAR;
    for (const char *tail = name; tail && tail < end;) {
        unsigned distance = near_miss_distance(typed, strlen(typed), tail, (size_t)(end - tail));
        best = distance < best ? distance : best;
        tail = strstr(tail, "::");
        tail = tail ? tail + 2 : NULL;
    }
    return best;
}

/* The symbol of an async function's body is not that of the function. */
bool profile_function_is_picked(const struct profile_function *function,
                                const struct selectors *selectors)
{
    const struct profile_module *module = function->module;
    return selectors_pick_aliased(selectors, function->symbol, module ? module->path : NULL,
                                  module ? module->real_path : NULL) ||
           ((function->is_async || function->shows_polls) &&
            selectors_pick_text(selectors, function->name));
}

/* The name of a function that matches and that the budget took the probe off, or NULL. */
static const char *find_taken_off(const struct profile *profile, const struct selectors *selectors,
                                  const char *text)
{
    for (size_t p = 0; p < profile->process_count; p++) {
        const struct input *input = &profile->store->inputs[p];
        const struct snapshot *snapshot = input->snapshot;
        for (size_t f = 0; f < snapshot->function_count; f++) {
            const struct snapshot_function *function = snapshot->functions[f];
            if (!(function->flags & HWP_FUNCTION_TAKEN_OFF) || !function->module)
                continue;
            const struct profile_module *module = input->modules[function->module->index];
            if (!strcmp(function->name, text) ||
                (selectors->count && selectors_pick_aliased(selectors, function->symbol,
                                                            module->path, module->real_path)))
                return snapshot_function_name(function);
        }
    }
    return NULL;
}

static int refuse_selectors(const struct profile *profile, const struct selectors *selectors,
                            const char *text, struct error *err)
{
    for (size_t i = 0; i < profile->skipped_count; i++) {
        const struct profile_skip *skip = &profile->skipped[i];
        if (strcmp(skip->name, text) == 0 ||
            (!skip->is_selector && selectors_pick_text(selectors, skip->name)))
            return error_set(err, -ENOENT, "'%s' was not measured: %s", skip->name, skip->reason);
    }
    for (size_t f = 0; f < profile->uncalled_count; f++) {
        const struct profile_function *function = profile->uncalled[f];
        if (strcmp(function->name, text) != 0 &&
            !(selectors->count && profile_function_is_picked(function, selectors)))
            continue;
        if (function->lacks_calls)
            return error_set(err, -ENOENT, "no call of '%s' was seen: %s", function->name,
                             PROFILE_OPEN_IS_HIDDEN);
        return error_set(err, -ENOENT, "'%s' was never called%s%s", function->name,
                         function->caveats[PROFILE_INLINED] ? " as a function: " : "",
                         function->caveats[PROFILE_INLINED] ?: "");
    }
    const char *taken_off = find_taken_off(profile, selectors, text);
    if (taken_off)
        return error_set(err, -ENOENT,
                         "the calls of '%s' were not counted: its probe was taken off to hold the "
                         "budget; select it by its exact name to keep the probe",
                         taken_off);
    if (profile->store->threads)
        return error_set(err, -ENOENT, "no function that the threads '%s' called matches '%s'",
                         profile->store->threads, text);
    const char *near = NULL;
    unsigned best = NEAR_MISS_FAR;
    for (size_t f = 0; f < profile->function_count; f++) {
        const char *name = profile->functions[f]->name;
        unsigned distance = distance_to(text, name);
        if (distance == NEAR_MISS_FAR && *text && strcasestr(name, text))
            distance--;
        if (distance < best) {
            best = distance;
            near = name;
        }
    }
    if (near)
        return error_set(err, -ENOENT,
                         "no function that was called matches '%s'; did you mean '%s'?", text,
                         near);
    return error_set(err, -ENOENT,
                     "no function that was called matches '%s'; 'hwprof report --format table' "
                     "lists them",
                     text);
}

/* A name that was pasted from a report may not be a valid selector. */
static size_t select_by_name(const struct profile *profile, const char *name,
                             const struct profile_function **functions)
{
    size_t count = 0;
    for (size_t f = 0; f < profile->function_count; f++)
        if (strcmp(profile->functions[f]->name, name) == 0)
            functions[count++] = profile->functions[f];
    return count;
}

int profile_select(const struct profile *profile, const char *selectors,
                   const struct profile_function ***functions, size_t *count, struct error *err)
{
    struct selectors parsed;
    err->code = 0;
    int complaints = selectors_parse(&parsed, selectors, keep_first_complaint, err);
    if (complaints < 0)
        memory_exhausted();
    *functions = memory_calloc(profile->function_count, sizeof(void *));
    *count = 0;
    for (size_t f = 0; f < profile->function_count && !complaints && parsed.count; f++) {
        const struct profile_function *function = profile->functions[f];
        if (profile_function_is_picked(function, &parsed))
            (*functions)[(*count)++] = function;
    }
    if (!*count)
        *count = select_by_name(profile, selectors, *functions);
    int status = 0;
    if (!*count) {
        status = complaints ? err->code : refuse_selectors(profile, &parsed, selectors, err);
        free(*functions);
        *functions = NULL;
    }
    selectors_free(&parsed);
    return status;
}

const char *profile_ring_setting(const struct profile *profile)
{
    for (size_t p = 0; p < profile->process_count && !profile->ring_overflowed; p++)
        if (profile->processes[p]->folded)
            return "HWPROF_KEEP_ENDED";
    return "HWPROF_RING";
}

uint64_t profile_count_processes(const struct profile *profile)
{
    uint64_t count = 0;
    for (size_t p = 0; p < profile->process_count; p++)
        if (!profile_is_second_heap(profile, p))
            count += profile->processes[p]->folded ?: 1;
    return count;
}

char *profile_name_process(const struct profile_process *process)
{
    const char *program = text_basename(process->program);
    if (!process->folded)
        return memory_asprintf("%s (pid %u)", program, process->pid);
    return memory_asprintf("%s (%s ended process%s)", program, number_count(process->folded).text,
                           process->folded == 1 ? "" : "es");
}
