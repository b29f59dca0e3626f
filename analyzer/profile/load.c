/* load: from paths to profiles. See profile.h. */
#include "analyzer/profile/build_tools.h"
#include "analyzer/profile/merge.h"
#include "analyzer/recording/gather.h"
#include "analyzer/recording/repeats.h"
#include "analyzer/recording/targets.h"
#include "analyzer/util/clock.h"
#include "common/util/util.h"

#include <errno.h>
#include <string.h>
#include <time.h>

enum { THREADS_NAMED = 8 };

struct batch {
    const struct profile_options *options;
    char *const *names;
    size_t name_count;
    struct gather found;
    size_t unread_count; /* the first warnings, which are about files that were not read */
    struct load_time time;
};

static int list_files(const void *context, struct paths *files, struct error *err)
{
    const struct batch *batch = context;
    const struct profile_options *options = batch->options;
    if (options->list) {
        options->list(options->list_context, files);
        return 0;
    }
    int status = batch->name_count ? 0 : targets_add(files, NULL, &options->filter, err);
    for (size_t i = 0; i < batch->name_count && (status == 0 || options->lenient); i++)
        status = targets_add(files, batch->names[i], &options->filter, err) ?: status;
    return status;
}

/* The caller frees batch->found. */
static int read_batch(struct batch *batch, char *const *names, size_t name_count,
                      const struct profile_options *options, struct error *err)
{
    static const struct profile_options defaults = {.parts = RECORDING_ALL_PARTS};
    options = options ? options : &defaults;
    *batch = (struct batch){
        .options = options,
        .names = names,
        .name_count = name_count,
        .found = {.list = list_files,
                  .context = batch,
                  .filter = options->filter,
                  .parts = options->parts,
                  .lenient = options->lenient,
                  .progress = options->progress},
        .time = {clock_read_ns(CLOCK_REALTIME), clock_read_ns(CLOCK_MONOTONIC)},
    };
    int status = gather_read(&batch->found, err);
    batch->unread_count = batch->found.warning_count;
    if (status == 0 && !options->filter.program)
        build_tools_leave_out(&batch->found);
    if (status == 0 && !batch->found.snapshots.count && !options->lenient)
        return error_set(err, -ENODATA, "the run left no recording");
    return status;
}

static void count_each_call_once(struct batch *batch)
{
    repeats_drop_saves(&batch->found.snapshots, gather_warn, &batch->found);
    repeats_drop(&batch->found.snapshots);
}

static struct profile *merge_part(const struct batch *batch, struct snapshot **snapshots,
                                  size_t count)
{
    for (size_t i = 0; i < count; i++)
        snapshot_hold(snapshots[i]);
    struct profile *profile = merge_snapshots(snapshots, count, batch->options->threads);
    profile->store->load_time = batch->time;
    profile->store->progress = batch->options->progress;
    for (size_t i = 0; i < batch->found.warning_count; i++) {
        notes_warn(profile, batch->found.warnings[i]);
        if (i < batch->unread_count)
            profile->unread = profile->warnings[profile->warning_count - 1];
    }
    return profile;
}

static int refuse_threads(const struct profile *profile, struct error *err)
{
    char known[512] = "";
    for (size_t i = 0; i < profile->thread_count && i < THREADS_NAMED; i++) {
        const struct profile_thread *thread = profile->threads[i];
        size_t length = strlen(known);
        snprintf(known + length, sizeof known - length, "%s%zu (%s, tid %u)", i ? ", " : "", i,
                 thread->name, thread->tid);
    }
    return error_set(err, -ENOENT, "no thread matches '%s'; the recording has %s%s",
                     profile->store->threads, *known ? known : "none with a measured call",
                     profile->thread_count > THREADS_NAMED ? ", ..." : "");
}

int profile_load(struct profile **result, char *const *paths, size_t path_count,
                 const struct profile_options *options, struct error *err)
{
    struct batch batch;
    int status = read_batch(&batch, paths, path_count, options, err);
    count_each_call_once(&batch);
    const struct snapshots *found = &batch.found.snapshots;
    struct profile *profile = status < 0 ? NULL : merge_part(&batch, found->items, found->count);
    if (profile)
        notes_consult_rest_of_run(profile, paths, path_count);
    if (profile && batch.options->threads && !profile->store->thread_matched &&
        !batch.options->lenient) {
        status = refuse_threads(profile, err);
        profile_free(profile);
        profile = NULL;
    }
    gather_free(&batch.found);
    *result = profile;
    return status;
}

struct profile **profile_load_each(size_t *count, const struct profile_options *options)
{
    struct batch batch;
    struct error ignored;
    read_batch(&batch, NULL, 0, options, &ignored);
    count_each_call_once(&batch);
    const struct snapshots *found = &batch.found.snapshots;
    struct profile **profiles = memory_calloc(found->count, sizeof(void *));
    *count = 0;
    for (size_t i = 0; i < found->count; i++)
        if (!found->items[i]->is_for_notes)
            profiles[(*count)++] = merge_part(&batch, &found->items[i], 1);
    gather_free(&batch.found);
    return profiles;
}

static int by_run(const void *left, const void *right)
{
    return ORDER(snapshot_run(*(void *const *)left), snapshot_run(*(void *const *)right));
}

static int by_start(const void *left, const void *right)
{
    const struct profile *a = *(void *const *)left, *b = *(void *const *)right;
    return ORDER(a->start_unix_ns, b->start_unix_ns) ?: ORDER(a->end_ns, b->end_ns);
}

int profile_load_runs(struct profile ***runs, size_t *run_count, char *const *paths,
                      size_t path_count, const struct profile_options *options, struct error *err)
{
    struct batch batch;
    int status = read_batch(&batch, paths, path_count, options, err);
    const struct snapshots *found = &batch.found.snapshots;
    *runs = NULL;
    *run_count = 0;
    ARRAY_SORT(found->items, found->count, by_run);
    for (size_t first = 0, end = 0; status >= 0 && first < found->count; first = end) {
        struct snapshots part = {0};
        for (; end < found->count && !by_run(&found->items[end], &found->items[first]); end++)
            ARRAY_PUSH(part.items, part.count, snapshot_hold(found->items[end]));
        repeats_drop(&part);
        struct profile *run = merge_part(&batch, part.items, part.count);
        snapshots_free(&part);
        if (run->process_count)
            ARRAY_PUSH(*runs, *run_count, run);
        else
            profile_free(run);
    }
    if (status >= 0 && !*run_count && found->count)
        status = error_set(err, -ENODATA, "no process of '%s' has made a measured call",
                           path_count ? paths[0] : ".");
    ARRAY_SORT(*runs, *run_count, by_start);
    gather_free(&batch.found);
    return status;
}
