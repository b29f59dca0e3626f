#include "analyzer/live/watch.h"

#include "analyzer/cli/memory.h"
#include "common/base/util.h"

#include <search.h>
#include <sys/stat.h>

static int add_target(struct watch *watch, const char *target, struct error *err)
{
    struct paths *paths = &watch->paths;
    struct stat status;
    if (stat(target, &status) == 0 && S_ISDIR(status.st_mode)) {
        if (access(target, R_OK | X_OK) < 0)
            return error_set_errno(err, "cannot read the folder '%s'", target);
        ARRAY_PUSH(paths->items, paths->count, xstrdup(target));
        watch->has_folder = true;
        return 0;
    }
    size_t first = paths->count;
    if (paths_add_target(paths, target, err) < 0)
        return err->code;
    struct profile *trial = NULL;
    int code = profile_load(&trial, paths->items + first, paths->count - first,
                            &(struct profile_options){.totals_only = true}, err);
    profile_free(trial);
    return code;
}

int watch_open(struct watch *watch, char *const *targets, size_t count, struct error *err)
{
    *watch = (struct watch){0};
    for (size_t i = 0; i < count; i++) {
        if (add_target(watch, targets[i], err) < 0) {
            watch_close(watch);
            return err->code;
        }
    }
    return 0;
}

int watch_load(const struct watch *watch, struct profile_options options, struct profile **profile,
               struct error *err)
{
    options.lenient = true;
    return profile_load(profile, watch->paths.items, watch->paths.count, &options, err);
}

static int compare_files(const void *left, const void *right)
{
    const struct stat *a = left, *b = right;
    return a->st_dev != b->st_dev ? ORDER(a->st_dev, b->st_dev) : ORDER(a->st_ino, b->st_ino);
}

static void keep_key(void *key)
{
    (void)key;
}

void watch_files(const struct watch *watch, struct paths *files)
{
    struct paths named = {0};
    struct error gone;
    for (size_t i = 0; i < watch->paths.count; i++)
        paths_add(&named, watch->paths.items[i], &gone);

    AUTO_FREE struct stat *identities = xcalloc(named.count, sizeof *identities);
    void *seen = NULL;
    for (size_t i = 0; i < named.count; i++) {
        if (stat(named.items[i], &identities[i]) < 0)
            continue;
        struct stat **first = tsearch(&identities[i], &seen, compare_files);
        if (!first)
            memory_exhausted();
        if (*first == &identities[i])
            ARRAY_PUSH(files->items, files->count, xstrdup(named.items[i]));
    }
    tdestroy(seen, keep_key);
    paths_free(&named);
}

void watch_close(struct watch *watch)
{
    paths_free(&watch->paths);
}

size_t watch_count_live(const struct profile *profile)
{
    size_t count = 0;
    for (size_t i = 0; i < profile->process_count; i++)
        count += profile->processes[i]->state == PROFILE_LIVE;
    return count;
}
