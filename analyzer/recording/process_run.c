#include "analyzer/recording/process_run.h"

#include "analyzer/recording/find_recordings.h"
#include "analyzer/util/memory.h"
#include "common/control/file_name.h"
#include "common/control/run_variable.h"
#include "common/util/util.h"

#include <inttypes.h>
#include <string.h>
#include <sys/utsname.h>

#define DELETED " (deleted)"

struct search {
    struct process_run *run;
    const struct procfs_process *process;
    uint64_t last_inode;
};

/* Of the recordings that a process maps, its own tells most, unless it was detached. */
static int rank(const struct run_member *member, bool is_own)
{
    return 2 * (member->header.state != HWP_STATE_DETACHED) + is_own;
}

static bool try_map(const struct procfs_map *map, void *context)
{
    struct search *search = context;
    struct process_run *run = search->run;
    int pid = search->process->pid;
    if (*map->path != '/' || map->inode == search->last_inode)
        return false;
    search->last_inode = map->inode;
    struct run_member member;
    AUTO_FREE char *path = procfs_reach(pid, map->path);
    AUTO_FREE char *mapped =
        memory_asprintf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, map->start, map->end);
    bool has_name = member_read(&member, path);
    if (!has_name && !(strstr(path, DELETED) && member_read(&member, mapped)))
        return false;
    struct process_id self = {search->process->start, (uint32_t)procfs_inner_pid(pid)};
    bool is_own = process_id_equals(lineage_last(member.lineage), self);
    int gain = run->recording ? rank(&member, is_own) - rank(&run->member, run->is_own) : 1;
    if (gain < 0 || (!gain && member.header.start_unix_ns <= run->member.header.start_unix_ns))
        return false;
    AUTO_FREE char *folder = member_run_folder(&member, has_name ? path : map->path);
    process_run_free(run);
    *run = (struct process_run){memory_strdup(has_name ? path : mapped), is_own, member,
                                has_name ? memory_strdup(folder) : procfs_reach(pid, folder)};
    return is_own && process_run_is_measured(run);
}

/* The folder that a pattern names, or else its leading folders. */
static char *folder_of(int pid, const char *pattern)
{
    struct utsname machine = {0};
    uname(&machine);
    const struct file_name_parts parts = {.program = "", .host = machine.nodename};
    size_t lengths[] = {strlen(pattern), file_name_fixed_length(pattern)};
    bool varies = strstr(pattern, "%p") || strstr(pattern, "%e");
    for (size_t i = varies; i < COUNT_OF(lengths); i++) {
        AUTO_FREE char *part = memory_asprintf("%.*s", (int)lengths[i], pattern);
        char name[PATH_MAX] = "";
        struct stat file;
        AUTO_FREE char *folder =
            file_name_expand(name, part, &parts) ? procfs_reach(pid, name) : NULL;
        if (folder && stat(folder, &file) == 0 && S_ISDIR(file.st_mode))
            return memory_strdup(folder);
    }
    return NULL;
}

/* The process chooses the folder, so it counts only if it holds a recording of the run. */
static bool find_by_environment(struct process_run *run, int pid)
{
    AUTO_FREE char *value = procfs_variable(pid, RUN_VARIABLE);
    struct run_variable variable;
    bool has_folder = run_variable_parse(&variable, value) && *variable.pattern == '/';
    AUTO_FREE char *folder = has_folder ? folder_of(pid, variable.pattern) : NULL;
    if (!folder)
        return false;
    struct paths files = {0};
    paths_add_below(&files, folder, file_name_depth(variable.pattern));
    for (size_t i = 0; i < files.count && !run->recording; i++)
        if (member_read(&run->member, files.items[i]) && run->member.header.run_id == variable.id) {
            run->recording = memory_strdup(files.items[i]);
            run->folder = memory_strdup(folder);
        }
    paths_free(&files);
    return run->recording;
}

bool process_run_find(struct process_run *run, const struct procfs_process *process)
{
    *run = (struct process_run){0};
    if (strcmp(process->name, MONITOR_FILE) == 0 || strcmp(process->name, "hwprof-parent") == 0 ||
        process->pid == getpid())
        return false;
    procfs_find_map(process->pid, try_map, &(struct search){run, process, 0});
    return run->recording || find_by_environment(run, process->pid);
}

void process_run_free(struct process_run *run)
{
    free(run->recording);
    free(run->folder);
}

static bool has_run(struct run_set runs, uint64_t run_id)
{
    for (size_t i = 0; i < runs.count; i++)
        if (runs.ids[i] == run_id)
            return true;
    return false;
}

/* Keeps the runs' processes at the front. Returns false if another one has ended meanwhile, which
 * may have been one of them, and have forked since the list was made. */
static bool keep_run(struct procfs_process *processes, size_t *count, struct run_set runs,
                     uint64_t since)
{
    bool is_settled = true;
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++) {
        struct process_run run;
        uint64_t start;
        if (processes[i].start < since)
            continue;
        if (!process_run_find(&run, &processes[i]))
            is_settled &= procfs_start_time(processes[i].pid, &start);
        else if (has_run(runs, run.member.header.run_id))
            processes[kept++] = processes[i];
        process_run_free(&run);
    }
    *count = kept;
    return is_settled;
}

struct procfs_process *process_run_list(struct run_set runs, uint64_t since, size_t *count)
{
    enum { ATTEMPTS = 4 };
    for (int attempt = 1;; attempt++) {
        struct procfs_process *processes = procfs_list(count);
        if (keep_run(processes, count, runs, since) || *count || attempt == ATTEMPTS)
            return processes;
        free(processes);
    }
}
