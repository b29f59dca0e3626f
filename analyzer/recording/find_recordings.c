#include "analyzer/recording/find_recordings.h"

#include "analyzer/recording/writer.h"
#include "analyzer/util/memory.h"
#include "analyzer/util/procfs.h"
#include "common/util/util.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <glob.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

static bool ends_with(const char *text, const char *end)
{
    size_t length = strlen(text);
    return length >= strlen(end) && strcmp(text + length - strlen(end), end) == 0;
}

bool paths_is_recording(const char *path)
{
    struct error ignored;
    char magic[sizeof HWP_MAGIC - 1];
    AUTO_CLOSE int fd = writer_open(path, &ignored);
    return fd >= 0 && pread(fd, magic, sizeof magic, 0) == sizeof magic &&
           memcmp(magic, HWP_MAGIC, sizeof magic) == 0;
}

static int read_header(const char *path, struct hwp_header *header, struct error *err)
{
    AUTO_CLOSE int fd = writer_open(path, err);
    return fd < 0 ? fd : writer_read_header(fd, path, header, err);
}

static bool is_folder(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 && S_ISDIR(file.st_mode);
}

static bool holds_runs(const char *name)
{
    return fnmatch(PATHS_RUNS_FOLDER("*"), name, 0) == 0;
}

static int add_folder(struct paths *paths, const char *folder, bool with_runs, struct error *err)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, versionsort);
    if (count < 0)
        return error_set_errno(err, "cannot read the folder '%s'", folder);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        AUTO_FREE char *path =
            strcmp(folder, ".")
                ? memory_asprintf("%s%s%s", folder, ends_with(folder, "/") ? "" : "/", name)
                : memory_strdup(name);
        /* Hidden files are what copying tools leave: rsync's partial ones, macOS's ._ twins. */
        if (with_runs && holds_runs(name))
            add_folder(paths, path, false, err);
        else if (name[0] != '.' &&
                 (ends_with(name, ".hwp") ? !is_folder(path) : paths_is_recording(path)))
            ARRAY_PUSH(paths->items, paths->count, memory_strdup(path));
        free(entries[i]);
    }
    free(entries);
    return 0;
}

int paths_add(struct paths *paths, const char *path, struct error *err)
{
    if (!is_folder(path)) {
        ARRAY_PUSH(paths->items, paths->count, memory_strdup(path));
        return 0;
    }
    size_t before = paths->count;
    int status = add_folder(paths, path, false, err);
    if (status == 0 && paths->count == before)
        status = add_folder(paths, path, true, err);
    if (status == 0 && paths->count == before)
        return error_set(err, -ENODATA, "the folder '%s' has no recording (a .hwp file)", path);
    return status;
}

void paths_add_below(struct paths *paths, const char *folder, unsigned depth)
{
    struct error ignored;
    if (!depth) {
        add_folder(paths, folder, false, &ignored);
        return;
    }
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, versionsort);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        AUTO_FREE char *path = memory_asprintf("%s/%s", folder, name);
        if (entries[i]->d_type != DT_LNK && strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
            paths_add_below(paths, path, depth - 1);
        free(entries[i]);
    }
    free(entries);
}

static void add_of_runs(struct paths *paths, const struct paths *candidates,
                        const uint64_t *run_ids, size_t run_count)
{
    for (size_t i = 0; i < candidates->count; i++) {
        struct hwp_header header = {0};
        struct error ignored;
        read_header(candidates->items[i], &header, &ignored);
        for (size_t r = 0; r < run_count; r++)
            if (header.run_id == run_ids[r] && header.version) /* if damaged, loading will say so */
                ARRAY_PUSH(paths->items, paths->count, memory_strdup(candidates->items[i]));
    }
}

void paths_add_runs(struct paths *paths, const char *folders, const uint64_t *run_ids,
                    size_t run_count)
{
    struct paths candidates = {0};
    struct error ignored;
    glob_t found = {0};
    glob(folders, GLOB_ONLYDIR, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        add_folder(&candidates, found.gl_pathv[i], false, &ignored);
    globfree(&found);
    add_of_runs(paths, &candidates, run_ids, run_count);
    paths_free(&candidates);
}

/* When a file's process started; for one that cannot be read, when it was last written. */
struct dated {
    uint64_t run_id, unix_ns;
    size_t index;
    bool readable;
};

static struct dated date_of(const char *path, size_t index)
{
    struct hwp_header header;
    struct error ignored;
    if (read_header(path, &header, &ignored) == 0)
        return (struct dated){header.run_id, header.start_unix_ns, index, true};
    struct stat file = {0};
    stat(path, &file);
    uint64_t written = (uint64_t)file.st_mtim.tv_sec * 1000000000 + (uint64_t)file.st_mtim.tv_nsec;
    return (struct dated){~written, written, index, false};
}

static int by_run_then_date(const void *left, const void *right)
{
    const struct dated *a = left, *b = right;
    return a->run_id != b->run_id ? ORDER(a->run_id, b->run_id) : ORDER(a->unix_ns, b->unix_ns);
}

int paths_add_newest_run(struct paths *paths, const char *folder, struct error *err)
{
    struct paths all = {0};
    int status = add_folder(&all, folder, true, err);
    AUTO_FREE struct dated *dates = memory_calloc(all.count, sizeof *dates);
    for (size_t i = 0; i < all.count; i++)
        dates[i] = date_of(all.items[i], i);
    ARRAY_SORT(dates, all.count, by_run_then_date);
    const struct dated *newest = NULL;
    for (size_t i = 0; i < all.count; i++)
        if (!newest ||
            (dates[i].run_id != dates[i - 1].run_id && dates[i].unix_ns > newest->unix_ns))
            newest = &dates[i];
    /* An unreadable newest file is passed on: an older run in its place would mislead. */
    if (newest && !newest->readable)
        ARRAY_PUSH(paths->items, paths->count, memory_strdup(all.items[newest->index]));
    else if (newest)
        add_of_runs(paths, &all, &newest->run_id, 1);
    else if (status == 0)
        status = error_set(err, -ENODATA,
                           "there is no recording in this folder; name one, or make one: "
                           "hwprof record -f FUNCTION -- ./app");
    paths_free(&all);
    return status;
}

struct pid_search {
    int pid;
    char *path;
    int denied; /* why the last file that may be a recording could not be opened */
    struct error *err;
};

static bool is_own_recording(const struct pid_search *search, const char *path)
{
    struct hwp_header header;
    struct error ignored;
    AUTO_CLOSE int fd = writer_open(path, &ignored);
    return fd >= 0 && writer_read_header(fd, path, &header, &ignored) == 0 &&
           writer_find(fd, &header) == search->pid;
}

static bool try_map(const struct procfs_map *map, void *context)
{
    struct pid_search *search = context;
    if (map->offset)
        return false;
    char *ways[] = {
        memory_strdup(map->path),
        memory_asprintf("/proc/%d/root%s", search->pid, map->path),
        memory_asprintf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, search->pid, map->start,
                        map->end),
    };
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        if (!search->path && is_own_recording(search, ways[i]))
            search->path = memory_strdup(ways[i]);
        free(ways[i]);
    }
    if (!search->path && ends_with(map->path, ".hwp (deleted)"))
        search->denied = error_set(search->err, -EPERM,
                                   "the recording of process %d was deleted; only root can still "
                                   "read it",
                                   search->pid);
    else if (!search->path && ends_with(map->path, ".hwp"))
        search->denied = read_header(map->path, &(struct hwp_header){0}, search->err);
    return search->path;
}

int paths_add_pid(struct paths *paths, int pid, struct error *err)
{
    struct pid_search search = {.pid = pid, .err = err};
    int status = procfs_find_map(pid, try_map, &search);
    if (search.path) {
        ARRAY_PUSH(paths->items, paths->count, search.path);
        return 0;
    }
    if (status == -ESRCH)
        return error_set(
            err, -ESRCH,
            "no process %d is running, and this folder has no recording of it; if it "
            "has ended, name its recording (such as hwprof.%d.hwp) or their folder, where "
            "an ended child may have been folded with others",
            pid, pid);
    if (status < 0)
        return error_set(err, status,
                         "process %d belongs to another user, or hides its mappings; name its "
                         "recording instead, or run hwprof as root",
                         pid);
    if (search.denied < 0)
        return search.denied;
    return error_set(
        err, -ENOENT,
        "process %d is not being recorded; measure it with 'hwprof attach %d -f FUNCTION'", pid,
        pid);
}

void paths_free(struct paths *paths)
{
    for (size_t i = 0; i < paths->count; i++)
        free(paths->items[i]);
    for (size_t i = 0; i < paths->ancestor_count; i++)
        free(paths->ancestors[i]);
    free(paths->items);
    free(paths->ancestors);
    *paths = (struct paths){0};
}

static bool is_among(const struct stat *file, char *const *paths, size_t count)
{
    struct stat other;
    for (size_t i = 0; i < count; i++)
        if (stat(paths[i], &other) == 0 && other.st_dev == file->st_dev &&
            other.st_ino == file->st_ino)
            return true;
    return false;
}

char *paths_add_rest_of_run(struct paths *paths, char *const *files, size_t count)
{
    struct run_member named, other;
    for (size_t i = count; i--;)
        if (!member_read(&named, files[i]) || member_is_save(&named))
            return NULL;
    AUTO_FREE char *path = count ? realpath(files[0], NULL) : NULL;
    if (!path)
        return NULL;
    char *folder = member_run_folder(&named, path);
    struct paths beside = {0};
    paths_add_below(&beside, folder, member_depth(&named));
    for (size_t i = 0; i < beside.count; i++)
        if (member_read(&other, beside.items[i]) && !member_is_save(&other) &&
            other.header.run_id == named.header.run_id && !is_among(&other.file, files, count))
            ARRAY_PUSH(paths->items, paths->count, memory_strdup(beside.items[i]));
    paths_free(&beside);
    return folder;
}
