#include "analyzer/util/procfs.h"

#include "analyzer/util/memory.h"
#include "common/util/proc_stat.h"
#include "common/util/util.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

enum { STAT_BYTES = 1024, FIELD_STATE = 3, FIELD_PARENT = 4, FIELD_THREADS = 20, FIELD_START = 22 };

static FILE *open_entry(int pid, const char *name)
{
    AUTO_FREE char *path = memory_asprintf("/proc/%d/%s", pid, name);
    return fopen(path, "re");
}

static char *skip_fields(char *text, int count)
{
    for (; count; count--) {
        text += strcspn(text, " ");
        text += strspn(text, " ");
    }
    return text;
}

/* Leaves `line` empty when the process is gone. */
static void read_stat(int pid, char line[STAT_BYTES])
{
    AUTO_FCLOSE FILE *file = open_entry(pid, "stat");
    line[file ? fread(line, 1, STAT_BYTES - 1, file) : 0] = '\0';
}

bool procfs_read(int pid, struct procfs_process *process)
{
    char line[STAT_BYTES];
    read_stat(pid, line);
    const char *state = proc_stat_field(line, FIELD_STATE), *name = strchr(line, '(');
    *process = (struct procfs_process){pid, (int)proc_stat_number(line, FIELD_PARENT),
                                       proc_stat_number(line, FIELD_START), ""};
    if (!state || !name)
        return false;
    snprintf(process->name, sizeof process->name, "%.*s", (int)(strrchr(line, ')') - name - 1),
             name + 1);
    /* A main thread that exited before the other threads shows as a zombie too. */
    return (*state != 'Z' && *state != 'X') || proc_stat_number(line, FIELD_THREADS) > 1;
}

bool procfs_start_time(int pid, uint64_t *start)
{
    struct procfs_process process;
    bool lives = procfs_read(pid, &process);
    *start = process.start;
    return lives;
}

static int by_start(const void *left, const void *right)
{
    const struct procfs_process *a = left, *b = right;
    return a->start != b->start ? ORDER(a->start, b->start) : ORDER(a->pid, b->pid);
}

struct procfs_process *procfs_list(size_t *count)
{
    struct procfs_process *processes = NULL, process;
    *count = 0;
    DIR *proc = opendir("/proc");
    if (!proc)
        return NULL;
    for (const struct dirent *entry; (entry = readdir(proc));) {
        int pid = (int)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && procfs_read(pid, &process))
            ARRAY_PUSH(processes, *count, process);
    }
    closedir(proc);
    ARRAY_SORT(processes, *count, by_start);
    return processes;
}

struct procfs_process *procfs_descendants(const struct procfs_process *processes, size_t count,
                                          int pid, size_t *found)
{
    struct procfs_process *descendants = NULL;
    *found = 0;
    for (size_t done = 0; done <= *found; done++) {
        int parent = done ? descendants[done - 1].pid : pid;
        /* /proc is not read at one instant, so its parents may form a cycle through `pid`. */
        for (size_t i = 0; i < count; i++)
            if (processes[i].parent == parent && processes[i].pid != pid)
                ARRAY_PUSH(descendants, *found, processes[i]);
    }
    return descendants;
}

/* The last number on a line of the status file, or 0. */
static int status_number(int pid, const char *label)
{
    AUTO_FCLOSE FILE *file = open_entry(pid, "status");
    AUTO_FREE char *line = NULL;
    for (size_t size = 0; file && getline(&line, &size, file) > 0;)
        if (strncmp(line, label, strlen(label)) == 0)
            return (int)strtol(strrchr(line, '\t'), NULL, 10);
    return 0;
}

int procfs_inner_pid(int pid)
{
    return status_number(pid, "NSpid:\t");
}

int procfs_thread_group(int tid)
{
    return status_number(tid, "Tgid:\t");
}

char *procfs_variable(int pid, const char *name)
{
    AUTO_FCLOSE FILE *file = open_entry(pid, "environ");
    AUTO_FREE char *setting = NULL;
    size_t length = strlen(name);
    for (size_t size = 0; file && getdelim(&setting, &size, '\0', file) > 0;)
        if (strncmp(setting, name, length) == 0 && setting[length] == '=')
            return memory_strdup(setting + length + 1);
    return NULL;
}

char *procfs_reach(int pid, const char *path)
{
    char *inside = memory_asprintf("/proc/%d/root%s", pid, path);
    struct stat there, here;
    if (stat(inside, &there) == 0 &&
        (stat(path, &here) != 0 || here.st_dev != there.st_dev || here.st_ino != there.st_ino))
        return inside;
    free(inside);
    return memory_strdup(path);
}

/* `access` is a glob on a line from its second field on. -ESRCH when the file lists nothing, as
 * that of a thread that has ended. */
static int search_maps(int pid, const char *name, const char *access,
                       bool (*visit)(const struct procfs_map *map, void *context), void *context)
{
    AUTO_FCLOSE FILE *file = open_entry(pid, name);
    if (!file)
        return errno == ENOENT ? -ESRCH : -errno;
    AUTO_FREE char *line = NULL;
    int status = -ESRCH;
    for (size_t size = 0; status != 1 && getline(&line, &size, file) > 0;) {
        status = 0;
        if (fnmatch(access, skip_fields(line, 1), 0) != 0)
            continue;
        line[strcspn(line, "\n")] = '\0';
        char *dash;
        struct procfs_map map = {.start = strtoull(line, &dash, 16)};
        map.end = strtoull(dash + 1, NULL, 16);
        map.offset = strtoull(skip_fields(line, 2), NULL, 16);
        map.inode = strtoull(skip_fields(line, 4), NULL, 10);
        map.path = skip_fields(line, 5);
        status = visit(&map, context);
    }
    return status;
}

static int find_map(int pid, const char *access,
                    bool (*visit)(const struct procfs_map *map, void *context), void *context)
{
    int status = search_maps(pid, "maps", access, visit, context);
    AUTO_FREE char *path = memory_asprintf("/proc/%d/task", pid);
    DIR *tasks = status == -ESRCH ? opendir(path) : NULL;
    if (!tasks)
        return status;
    for (const struct dirent *task; status == -ESRCH && (task = readdir(tasks));) {
        AUTO_FREE char *name = memory_asprintf("task/%s/maps", task->d_name);
        if (task->d_name[0] != '.')
            status = search_maps(pid, name, access, visit, context);
    }
    closedir(tasks);
    return status;
}

int procfs_find_map(int pid, bool (*visit)(const struct procfs_map *map, void *context),
                    void *context)
{
    return find_map(pid, "rw-s *", visit, context);
}

int procfs_find_code(int pid, bool (*visit)(const struct procfs_map *map, void *context),
                     void *context)
{
    return find_map(pid, "??x? *", visit, context);
}
