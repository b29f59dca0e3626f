#include "analyzer/live/top/caption.h"

#include "analyzer/cli/memory.h"
#include "analyzer/cli/text.h"
#include "analyzer/live/watch.h"
#include "common/base/util.h"

#include <inttypes.h>

static char *describe_one(const struct profile_process *process)
{
    const char *state = process->paused ? "paused until 'hwprof start'" : "running";
    return xasprintf("%s (pid %" PRIu32 "): %s", text_basename(process->program), process->pid,
                     process->state == PROFILE_LIVE ? state : "ended");
}

static char *describe(const struct profile *whole)
{
    if (whole->process_count == 0)
        return xstrdup("waiting for a recording");
    if (whole->process_count == 1)
        return describe_one(whole->processes[0]);
    size_t live = watch_count_live(whole), paused = 0;
    for (size_t i = 0; i < whole->process_count; i++)
        paused += whole->processes[i]->state == PROFILE_LIVE && whole->processes[i]->paused;
    return xasprintf("%zu processes: %zu running, %zu paused, %zu ended", whole->process_count,
                     live - paused, paused, whole->process_count - live);
}

char *caption_status(const struct profile *whole, const struct scale *scale)
{
    AUTO_FREE char *raw = describe(whole);
    AUTO_FREE char *who = text_printable(raw);
    if (!whole->process_count)
        return xstrdup(who);
    if (scale->seconds > 0)
        return xasprintf("%s; last %s", who, number_duration(scale->seconds * 1e9).text);
    return xasprintf("%s; totals over %s", who,
                     number_duration((double)(whole->end_ns - whole->start_ns)).text);
}

static void append(char **text, const char *separator, const char *addition)
{
    AUTO_FREE char *before = *text;
    *text = xasprintf("%s%s%s", before, *before ? separator : "", addition);
}

char *caption_notes(const struct profile *whole, const char *threads, const char *filter,
                    size_t row_count)
{
    AUTO_FREE char *notes = *filter ? xasprintf("filter: %s", filter) : xstrdup("");
    if (threads) {
        append(&notes, "; ", "threads:");
        append(&notes, " ", threads);
    }
    if (!row_count && whole->process_count)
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
    return text_printable(notes);
}
