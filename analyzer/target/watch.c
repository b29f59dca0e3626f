#include "analyzer/target/watch.h"

#include "analyzer/recording/process_tree.h"
#include "analyzer/recording/targets.h"
#include "analyzer/target/commands.h"
#include "analyzer/util/memory.h"
#include "common/util/util.h"

#include <errno.h>
#include <pthread.h>
#include <sys/stat.h>

struct watched_trees {
    pthread_mutex_t lock;
    struct process_tree *items;
    size_t count;
};

static int add_pid(struct watch *watch, int pid, struct error *err)
{
    struct process_tree tree;
    int code = process_tree_open(&tree, pid, &watch->filter, err);
    if (tree.start)
        ARRAY_PUSH(watch->pids, watch->pid_count, pid);
    if (code == 0) {
        ARRAY_PUSH(watch->trees->items, watch->trees->count, tree);
        return 0;
    }
    watch->has_unmeasured_pid = tree.start && code == -ENOENT;
    process_tree_close(&tree);
    return watch->has_unmeasured_pid ? 0 : code;
}

static int add_target(struct watch *watch, const char *target, struct error *err)
{
    struct paths *paths = &watch->paths;
    struct stat status;
    if (stat(target, &status) == 0 && S_ISDIR(status.st_mode)) {
        if (access(target, R_OK | X_OK) < 0)
            return error_set_errno(err, "cannot read the folder '%s'", target);
        ARRAY_PUSH(paths->items, paths->count, memory_strdup(target));
        watch->has_folder = true;
        return 0;
    }
    int pid, is_pid = targets_parse_pid(target, &pid, err);
    if (is_pid > 0)
        return add_pid(watch, pid, err);
    if (is_pid < 0)
        return is_pid;
    ARRAY_PUSH(paths->items, paths->count, memory_strdup(target));
    struct profile *trial = NULL;
    int code = profile_load(&trial, &paths->items[paths->count - 1], 1,
                            &(struct profile_options){.filter = watch->filter}, err);
    profile_free(trial);
    return code;
}

int watch_open(struct watch *watch, char *const *targets, size_t count,
               const struct target_filter *filter, struct error *err)
{
    *watch = (struct watch){.filter = *filter, .trees = memory_calloc(1, sizeof *watch->trees)};
    pthread_mutex_init(&watch->trees->lock, NULL);
    for (size_t i = 0; i < count; i++) {
        if (add_target(watch, targets[i], err) < 0) {
            watch_close(watch);
            return err->code;
        }
    }
    if (!watch->has_unmeasured_pid || watch->pid_count == count)
        return 0;
    watch_close(watch);
    return error_set(err, -EINVAL,
                     "a process that is not being recorded is sampled, and its samples cannot be "
                     "shown together with recordings; name only running processes");
}

void watch_note_detached(struct watch *watch)
{
    struct profile *profile;
    struct error err;
    if (watch->has_unmeasured_pid || watch->paths.count ||
        watch->pid_count != watch->trees->count ||
        watch_load(watch, (struct profile_options){.parts = 0}, &profile, &err) < 0)
        return;
    bool was_left = false;
    for (size_t i = 0; i < profile->process_count; i++) {
        const struct profile_process *process = profile->processes[i];
        was_left |= process->state == PROCESS_DETACHED || process->state == PROCESS_SAVED;
    }
    watch->has_unmeasured_pid = was_left && !watch_count_live(profile);
    profile_free(profile);
}

void watch_expect_attach(struct watch *watch)
{
    struct watched_trees *trees = watch->trees;
    for (size_t p = 0; p < watch->pid_count; p++) {
        size_t t = 0;
        while (t < trees->count && trees->items[t].pid != watch->pids[p])
            t++;
        if (t == trees->count) {
            struct process_tree tree;
            struct error ignored;
            process_tree_open(&tree, watch->pids[p], &watch->filter, &ignored);
            ARRAY_PUSH(trees->items, trees->count, tree);
        }
        trees->items[t].runs = true; /* so that it is searched again */
    }
}

void watch_list(const struct watch *watch, struct paths *files)
{
    struct error err;
    for (size_t i = 0; i < watch->paths.count; i++) {
        int code = targets_add(files, watch->paths.items[i], &watch->filter, &err);
        if (code < 0 && code != -ENODATA)
            files->doubt = err;
    }
    struct watched_trees *trees = watch->trees;
    pthread_mutex_lock(&trees->lock);
    for (size_t i = 0; i < trees->count; i++) {
        if (trees->items[i].runs)
            process_tree_refresh(&trees->items[i]);
        process_tree_list(&trees->items[i], files);
    }
    pthread_mutex_unlock(&trees->lock);
}

void watch_mark(const struct watch *watch)
{
    struct paths files = {0};
    watch_list(watch, &files);
    for (size_t i = 0; i < files.count; i++)
        commands_mark(files.items[i]);
    paths_free(&files);
}

bool watch_may_grow(const struct watch *watch)
{
    struct watched_trees *trees = watch->trees;
    bool may_grow = watch->has_folder;
    pthread_mutex_lock(&trees->lock);
    for (size_t i = 0; i < trees->count; i++)
        may_grow |= trees->items[i].runs;
    pthread_mutex_unlock(&trees->lock);
    return may_grow;
}

static void list_for_load(const void *watch, struct paths *files)
{
    watch_list(watch, files);
}

static struct profile_options with_list(const struct watch *watch, struct profile_options options)
{
    options.lenient = true;
    options.filter = watch->filter;
    options.list = list_for_load;
    options.list_context = watch;
    return options;
}

int watch_load(const struct watch *watch, struct profile_options options, struct profile **profile,
               struct error *err)
{
    options = with_list(watch, options);
    return profile_load(profile, NULL, 0, &options, err);
}

struct profile **watch_load_each(const struct watch *watch, size_t *count)
{
    const struct profile_options options = with_list(watch, (struct profile_options){.parts = 0});
    return profile_load_each(count, &options);
}

void watch_close(struct watch *watch)
{
    paths_free(&watch->paths);
    free(watch->pids);
    for (size_t i = 0; i < watch->trees->count; i++)
        process_tree_close(&watch->trees->items[i]);
    free(watch->trees->items);
    free(watch->trees);
}

size_t watch_count_live(const struct profile *profile)
{
    size_t count = 0;
    for (size_t i = 0; i < profile->process_count; i++)
        count += profile->processes[i]->state == PROCESS_LIVE;
    return count;
}
