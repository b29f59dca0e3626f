#include "analyzer/output/top/caption.h"

#include "analyzer/profile/window.h"
#include "analyzer/target/watch.h"
#include "analyzer/util/memory.h"
#include "analyzer/util/number.h"
#include "analyzer/util/text.h"
#include "common/util/util.h"

#include <inttypes.h>

enum { MOST_NAMES = 3, NAME_WIDTH = 40 };

static char *describe_one(const struct profile_process *process)
{
    const char *state = process->paused ? "paused until 'hwprof start'" : "running";
    return memory_asprintf("%s (pid %" PRIu32 "): %s", text_basename(process->program),
                           process->pid,
                           process->state == PROCESS_LIVE    ? state
                           : process->state == PROCESS_SAVED ? "saved"
                                                             : "ended");
}

static char *describe(const struct profile *whole)
{
    if (whole->process_count == 0)
        return memory_strdup("waiting for a recording");
    uint64_t count = profile_count_processes(whole);
    if (whole->process_count == 1 && !whole->processes[0]->folded)
        return describe_one(whole->processes[0]);
    size_t live = watch_count_live(whole), paused = 0;
    for (size_t i = 0; i < whole->process_count; i++)
        paused += whole->processes[i]->state == PROCESS_LIVE && whole->processes[i]->paused;
    return memory_asprintf("%" PRIu64 " processes: %zu running, %zu paused, %" PRIu64 " ended",
                           count, live - paused, paused, count - live);
}

char *caption_status(const struct profile *whole, const struct scale *scale)
{
    AUTO_FREE char *raw = describe(whole);
    AUTO_FREE char *who = text_printable(raw);
    if (!whole->process_count)
        return memory_strdup(who);
    if (scale->seconds > 0)
        return memory_asprintf("%s; last %s", who, number_duration(scale->seconds * 1e9).text);
    uint64_t length_ns = whole->process_count == 1 ? whole->processes[0]->active_ns
                                                   : whole->end_ns - whole->start_ns;
    return memory_asprintf("%s; totals over %s", who, number_duration((double)length_ns).text);
}

static void append(char **text, const char *separator, const char *addition)
{
    AUTO_FREE char *before = *text;
    *text = memory_asprintf("%s%s%s", before, *before ? separator : "", addition);
}

static void append_names(char **notes, const char *title,
                         const struct profile_function *const *functions, size_t count)
{
    if (count)
        append(notes, "; ", title);
    for (size_t i = 0; i < count && i < MOST_NAMES; i++) {
        AUTO_FREE char *name = text_shorten(functions[i]->name, NAME_WIDTH);
        append(notes, i ? ", " : " ", name);
    }
    if (count > MOST_NAMES) {
        AUTO_FREE char *rest = memory_asprintf("and %zu more", count - MOST_NAMES);
        append(notes, " ", rest);
    }
}

static void append_caveats(char **notes, const struct profile *shown, const struct rows *rows)
{
    static const char *const titles[PROFILE_CAVEAT_COUNT] = {
        [PROFILE_INLINED] = "inlined copies are not counted (>):",
        [PROFILE_SHARED] = "other functions share the code of (<):",
        [PROFILE_BUDGET] = "the budget left calls uncounted (>):",
        [PROFILE_EARLY] = "calls may begin before the coroutine's body does (<):",
    };
    for (enum profile_caveat caveat = 0; caveat < PROFILE_CAVEAT_COUNT; caveat++) {
        AUTO_FREE bool *is_listed = memory_calloc(shown->function_count, sizeof *is_listed);
        AUTO_FREE const struct profile_function **functions = NULL;
        size_t count = 0;
        for (size_t i = 0; i < rows->count; i++) {
            const struct profile_function *function = rows->items[i].function;
            if (function->caveats[caveat] && !is_listed[function->index])
                ARRAY_PUSH(functions, count, function);
            is_listed[function->index] = true;
        }
        append_names(notes, titles[caveat], functions, count);
    }
}

char *caption_notes(const struct profile *whole, const struct scale *scale, const char *threads,
                    const char *filter, const struct rows *rows)
{
    AUTO_FREE char *notes = *filter ? memory_asprintf("filter: %s", filter) : memory_strdup("");
    if (threads) {
        append(&notes, "; ", "threads:");
        append(&notes, " ", threads);
    }
    if (!rows->count && whole->process_count)
        append(&notes, "; ", *notes ? "no call matches" : "no calls");
    bool named_one = false;
    for (size_t e = 0; e < whole->event_count; e++) {
        if (whole->events[e].available)
            continue;
        if (!named_one)
            append(&notes, "; ", "not supported (see hwprof doctor):");
        append(&notes, named_one ? ", " : " ", whole->events[e].name);
        named_one = true;
    }
    if (window_shortfall(scale->profile))
        append(&notes, "; ", window_shortfall(scale->profile));
    append_caveats(&notes, scale->profile, rows);
    if (!*filter && !threads)
        append_names(&notes,
                     "not called so far:", (const struct profile_function *const *)whole->uncalled,
                     whole->uncalled_count);
    return text_printable(notes);
}
