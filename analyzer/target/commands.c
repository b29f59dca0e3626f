#include "analyzer/target/commands.h"

#include "analyzer/recording/mapping.h"
#include "analyzer/recording/process_run.h"
#include "analyzer/recording/targets.h"
#include "analyzer/recording/writer.h"
#include "analyzer/target/log_writer.h"
#include "analyzer/util/memory.h"
#include "common/util/util.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/mman.h>

struct job {
    enum window_command command;
    struct process_tree tree;
    struct command_result result;
};

static void fail(struct job *job, const struct error *err)
{
    ARRAY_PUSH(job->result.failures, job->result.failure_count, *err);
}

static struct command_outcome *outcome_of(struct job *job, uint64_t run_id)
{
    struct command_result *result = &job->result;
    for (size_t i = 0; i < result->run_count; i++)
        if (result->runs[i].run_id == run_id)
            return &result->runs[i];
    ARRAY_PUSH(result->runs, result->run_count, (struct command_outcome){.run_id = run_id});
    return &result->runs[result->run_count - 1];
}

/* A file's mode may let others write to it, so the kernel's check alone is not enough. */
static int check_owner(const struct stat *status, const char *path, struct error *err)
{
    if (geteuid() == 0 || geteuid() == status->st_uid)
        return 0;
    const struct passwd *user = getpwuid(status->st_uid);
    AUTO_FREE char *name =
        user ? memory_strdup(user->pw_name) : memory_asprintf("uid %u", status->st_uid);
    return error_set(err, -EPERM,
                     "'%s' belongs to %s, and only its owner may control the process; "
                     "run this as that user, or with sudo",
                     path, name);
}

/* Returns a descriptor for reading. */
static int open_owned(const char *path, struct run_member *member, struct error *err)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return error_set_errno(err, "cannot open '%s'", path);
    if (check_owner(&status, path, err) < 0)
        return err->code;
    int fd = writer_open(path, err);
    if (fd < 0 || member_read_at(member, fd, path, err) == 0)
        return fd;
    close(fd);
    return err->code;
}

/* By descriptor, so that the file that was checked is the one that is written. */
static int open_for_writing(int reading, const char *path, struct error *err)
{
    AUTO_FREE char *same = memory_asprintf("/proc/self/fd/%d", reading);
    int fd = open(same, O_RDWR | O_CLOEXEC);
    return fd >= 0 ? fd : error_set_errno(err, "cannot write to '%s'", path);
}

/* Signals are blocked meanwhile, since an interrupted command would leave checkpoints for a control
 * word that is never written. */
static int command_live(struct job *job, int reading, const char *path,
                        const struct run_member *member, int pid, struct error *err)
{
    if (member->header.version != HWP_VERSION)
        return error_set(err, -ENOTSUP,
                         "pid %d runs an older hwprof library, which writes format %u; use that "
                         "version's hwprof for this command, or restart the process",
                         pid, member->header.version);
    AUTO_CLOSE int fd = open_for_writing(reading, path, err);
    if (fd < 0)
        return fd;
    size_t size = mapping_span(fd);
    struct hwp_header *header = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (header == MAP_FAILED)
        return error_set_errno(err, "cannot map '%s'", path);
    struct command_outcome *outcome = outcome_of(job, member->header.run_id);
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    outcome->changed += window_command(header, size, pid, job->command);
    outcome->paused += (header->control & HWP_CONTROL_PAUSED) != 0;
    sigprocmask(SIG_SETMASK, &before, NULL);
    munmap(header, size);
    if (!outcome->commanded++ || member->header.start_unix_ns < outcome->start_unix_ns) {
        free(outcome->program);
        outcome->program = memory_strdup(member->program);
        outcome->start_unix_ns = member->header.start_unix_ns;
        outcome->pid = pid;
    }
    return 0;
}

/* A file stays, with a mark, if it says what became of the selectors, or if a live fork has it
 * mapped, by which that fork's run is found. So does one of each run, which tells readers that
 * calls were dropped. */
static int drop_ended(struct job *job, const char *path, struct error *err)
{
    struct run_member member = {0};
    AUTO_CLOSE int reading = open_owned(path, &member, err);
    if (reading < 0)
        return reading == -ENOENT ? 0 : reading;
    const struct hwp_header *header = &member.header;
    if (header->version != HWP_VERSION)
        return 0;
    struct command_outcome *outcome = outcome_of(job, header->run_id);
    bool is_needed = !outcome->ended++ || header->notes || flock(reading, LOCK_SH | LOCK_NB) != 0;
    uint32_t flags = header->flags | HWP_HEADER_DROPPED;
    if ((is_needed || unlink(path) != 0) && flags != header->flags) {
        AUTO_CLOSE int fd = open_for_writing(reading, path, err);
        if (fd < 0)
            return fd;
        if (pwrite(fd, &flags, sizeof flags, offsetof(struct hwp_header, flags)) < 0)
            return error_set_errno(err, "cannot write to '%s'", path);
    }
    outcome->dropped += flags != header->flags;
    return 0;
}

/* Returns 1 when the process has ended. */
static int command_file(struct job *job, const char *path, struct error *err)
{
    struct run_member member = {0};
    AUTO_CLOSE int fd = open_owned(path, &member, err);
    if (fd < 0)
        return fd == -ENOENT ? 0 : fd;
    int pid = writer_find(fd, &member.header);
    return pid ? command_live(job, fd, path, &member, pid, err) : 1;
}

/* The live processes come first, so that their windows lie close together. */
static void command_files(struct job *job, const struct paths *files)
{
    struct error err;
    AUTO_FREE int *results = memory_calloc(files->count, sizeof *results);
    for (size_t i = 0; i < files->count; i++)
        if ((results[i] = command_file(job, files->items[i], &err)) < 0)
            fail(job, &err);
    for (size_t i = 0; i < files->count && job->command == WINDOW_RESET; i++)
        if (results[i] > 0 && drop_ended(job, files->items[i], &err) < 0)
            fail(job, &err);
}

static void add_branch(struct job *job, struct process_id root, const struct run_member *member,
                       const char *path)
{
    AUTO_FREE char *real = strncmp(path, "/proc/", 6) ? realpath(path, NULL) : NULL;
    AUTO_FREE char *folder = member_run_folder(member, real ? real : path);
    process_tree_add(&job->tree, root, member, folder);
}

/* A file stands for its own process. Forks that have no recording yet follow it. */
static int find_file(struct job *job, const char *path, struct error *err)
{
    struct run_member member = {0};
    AUTO_CLOSE int fd = open_owned(path, &member, err);
    if (fd < 0)
        return fd;
    const struct hwp_header *header = &member.header;
    if (!writer_find(fd, header))
        return error_set(err, -ESRCH,
                         "the process that wrote '%s' (pid %u) has ended%s; "
                         "'hwprof report' shows its figures",
                         path, header->pid,
                         header->state == HWP_STATE_RUNNING ? ", or this is a copy of its file"
                                                            : "");
    add_branch(job, lineage_last(member.lineage), &member, path);
    return 0;
}

static bool has_run(const struct process_tree *tree, uint64_t run_id)
{
    for (size_t i = 0; i < tree->branch_count; i++)
        if (tree->branches[i].run_id == run_id)
            return true;
    return false;
}

/* A run may go on while none of its recordings is live, as between two children of a daemon. */
static void find_idle_runs(struct job *job, const struct paths *files)
{
    size_t count;
    AUTO_FREE struct procfs_process *processes = procfs_list(&count);
    for (size_t i = 0; i < count; i++) {
        struct process_run run;
        if (!process_run_find(&run, &processes[i]))
            continue;
        struct stat file;
        for (size_t f = 0; f < files->count && process_run_is_measured(&run) &&
                           !has_run(&job->tree, run.member.header.run_id);
             f++)
            if (stat(files->items[f], &file) == 0 && file.st_ino == run.member.file.st_ino &&
                file.st_dev == run.member.file.st_dev)
                process_tree_add(&job->tree, (struct process_id){0}, &run.member, run.folder);
        process_run_free(&run);
    }
}

/* A folder stands for each run that still records into it. One that is a part of a run's folder, as
 * with "%e/%p.hwp", stands for its live processes. */
static int find_in_folder(struct job *job, const char *folder, struct error *err)
{
    struct paths files = {0};
    AUTO_FREE uint64_t *ended = NULL; /* the run of each recording that has */
    size_t ended_count = 0;
    int status = paths_add(&files, folder, err);
    for (size_t i = 0; i < files.count; i++) {
        struct run_member member = {0};
        AUTO_CLOSE int fd = open_owned(files.items[i], &member, err);
        bool is_part = member_depth(&member);
        if (fd < 0 && fd != -ENOENT)
            fail(job, err);
        if (fd < 0 || (!is_part && has_run(&job->tree, member.header.run_id)))
            continue;
        if (writer_find(fd, &member.header))
            add_branch(job, is_part ? lineage_last(member.lineage) : (struct process_id){0},
                       &member, files.items[i]);
        else
            ARRAY_PUSH(ended, ended_count, member.header.run_id);
    }
    for (int pass = 0; pass < 2; pass++) {
        if (job->result.of_ended_runs)
            find_idle_runs(job, &files);
        job->result.of_ended_runs = 0;
        for (size_t i = 0; i < ended_count; i++)
            job->result.of_ended_runs += !has_run(&job->tree, ended[i]);
    }
    paths_free(&files);
    if (status == 0 && !job->tree.branch_count && !job->result.failure_count)
        return error_set(err, -ESRCH,
                         "every process that recorded into '%s' has ended; "
                         "'hwprof report' shows their figures",
                         folder);
    return status;
}

static int find_tree(struct job *job, int pid, struct error *err)
{
    struct process_tree *tree = &job->tree;
    const struct target_filter filter = tree->filter;
    if (process_tree_open(tree, pid, &filter, err) < 0)
        return err->code;
    if (!tree->is_measured && tree->start)
        return error_set(err, -ESRCH,
                         "process %d is no longer measured; 'hwprof report %d' shows its figures",
                         pid, pid);
    if (!tree->is_measured)
        return error_set(err, -ESRCH,
                         "process %d and its children have ended; 'hwprof report %d' shows their "
                         "figures",
                         pid, pid);
    AUTO_FREE char *name = memory_asprintf("%d", pid);
    return tree->branch_count ? check_owner(&tree->branches[0].file, name, err) : 0;
}

static void carry_out(struct job *job, const char *only_file)
{
    struct error err;
    struct log_writer logs = {0};
    for (size_t i = 0; i < job->tree.branch_count; i++) {
        const struct branch *branch = &job->tree.branches[i];
        outcome_of(job, branch->run_id);
        if (log_writer_add(&logs, branch, &job->tree.filter, job->command, &err) < 0)
            fail(job, &err);
    }
    struct paths files = {0};
    if (only_file)
        targets_add(&files, only_file, &job->tree.filter, &err);
    else
        process_tree_list(&job->tree, &files);
    command_files(job, &files);
    if (files.doubt.code && !job->result.failure_count)
        job->result.doubt = files.doubt;
    paths_free(&files);
    log_writer_close(&logs);
}

struct command_result commands_give(const char *target, const struct target_filter *filter,
                                    enum window_command command)
{
    struct job job = {.command = command, .tree.filter = *filter};
    struct error err;
    struct stat file;
    int pid, status = targets_parse_pid(target, &pid, &err);
    bool is_file = status == 0 && (stat(target, &file) != 0 || !S_ISDIR(file.st_mode));
    if (status > 0)
        status = find_tree(&job, pid, &err);
    else if (status == 0)
        status = is_file ? find_file(&job, target, &err) : find_in_folder(&job, target, &err);
    if (status < 0)
        fail(&job, &err);
    else
        carry_out(&job, is_file ? target : NULL);
    process_tree_close(&job.tree);
    return job.result;
}

void commands_mark(const char *path)
{
    struct error ignored;
    struct run_member member = {0};
    AUTO_CLOSE int reading = open_owned(path, &member, &ignored);
    if (reading < 0 || member.header.version != HWP_VERSION ||
        !writer_find(reading, &member.header))
        return;
    AUTO_CLOSE int fd = open_for_writing(reading, path, &ignored);
    size_t size = fd < 0 ? 0 : mapping_span(fd);
    void *header =
        fd < 0 ? MAP_FAILED : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (header == MAP_FAILED)
        return;
    window_mark(header, size);
    munmap(header, size);
}

void commands_free(struct command_result *result)
{
    for (size_t i = 0; i < result->run_count; i++)
        free(result->runs[i].program);
    free(result->runs);
    free(result->failures);
}
