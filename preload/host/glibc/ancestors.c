#include "preload/host/glibc/ancestors.h"

#include "common/control/lineage.h"
#include "common/util/proc_stat.h"
#include "preload/os/syscall.h"

#include <inttypes.h>
#include <stdio.h>

enum { PARENT_FIELD = 4, START_TIME_FIELD = 22, STAT_BYTES = 1024, STRANGERS_MAX = 8 };

static char lineage[LINEAGE_BYTES];
static long added_pid;

/* A line of processes that each start the next may be endless. Its two ends matter most. */
static void make_room(size_t bytes)
{
    while (strlen(lineage) + bytes >= sizeof lineage) {
        char *to = strchr(lineage + sizeof lineage / 2, '/') ?: lineage;
        const char *from = strchr(to + 1, '/') ?: "";
        while ((*to++ = *from++))
            continue;
    }
}

static void append(struct process_id id)
{
    char text[40];
    size_t size = (size_t)snprintf(text, sizeof text, "/%" PRIu32 ".%" PRIu64, id.pid, id.start);
    make_room(size);
    memcpy(lineage + strlen(lineage), text, size + 1);
}

void ancestors_inherit(const char *text)
{
    for (struct process_id id; lineage_next(&text, &id);)
        append(id);
}

/* Adds the ancestors that could not add themselves: a shell's subshell, whose environment is a
 * copy, or a program without the library. They began after the last one that is known. */
static void add_strangers(uint32_t parent)
{
    struct process_id known = lineage_last(lineage), strangers[STRANGERS_MAX];
    size_t count = 0;
    while (known.start && parent && parent != known.pid && count < STRANGERS_MAX) {
        char path[32], stat[STAT_BYTES];
        snprintf(path, sizeof path, "/proc/%" PRIu32 "/stat", parent);
        sys_read_text(path, stat, sizeof stat);
        struct process_id id = {proc_stat_number(stat, START_TIME_FIELD), parent};
        if (id.start < known.start || lineage_has(lineage, id))
            break;
        strangers[count++] = id;
        parent = (uint32_t)proc_stat_number(stat, PARENT_FIELD);
    }
    while (count)
        append(strangers[--count]);
}

bool ancestors_add_self(void)
{
    long pid = sys(getpid, 0);
    if (pid < 0 || __atomic_exchange_n(&added_pid, pid, __ATOMIC_RELAXED) == pid)
        return false;
    char stat[STAT_BYTES];
    sys_read_text("/proc/self/stat", stat, sizeof stat);
    struct process_id self = {proc_stat_number(stat, START_TIME_FIELD), (uint32_t)pid};
    if (process_id_equals(lineage_last(lineage), self)) /* from before an exec */
        return false;
    if (strtoull(stat, NULL, 10) == self.pid) /* else /proc is another pid namespace's */
        add_strangers((uint32_t)proc_stat_number(stat, PARENT_FIELD));
    append(self);
    return true;
}

bool ancestors_have_self(void)
{
    return __atomic_load_n(&added_pid, __ATOMIC_RELAXED) == sys(getpid, 0);
}

const char *ancestors_lineage(void)
{
    return lineage;
}
