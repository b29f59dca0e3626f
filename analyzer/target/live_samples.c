#include "analyzer/target/live_samples.h"

#include "analyzer/profile/merge.h"
#include "analyzer/recording/sample_file.h"
#include "analyzer/sample/sampler.h"
#include "analyzer/util/amount.h"
#include "common/util/util.h"

#include <string.h>

struct tree {
    struct sampler *sampler;
    /* The set's figures at the last reading. A set only appends to its counts. */
    struct sample_count *counts;
    size_t count_count;
    uint64_t duration_ns, lost;
};

struct live_samples {
    struct tree *trees;
    size_t count;
};

int live_samples_start(struct live_samples **live, const struct watch *watch, struct error *err)
{
    *live = memory_calloc(1, sizeof **live);
    const struct sampler_options options = {.filter = watch->filter};
    for (size_t i = 0; i < watch->pid_count; i++) {
        struct tree tree = {0};
        if (sampler_start(&tree.sampler, watch->pids[i], &options, err) < 0) {
            live_samples_free(*live);
            *live = NULL;
            return err->code;
        }
        ARRAY_PUSH((*live)->trees, (*live)->count, tree);
    }
    return 0;
}

static bool tree_runs(const struct tree *tree)
{
    return sampler_oldest_process(tree->sampler) != 0;
}

bool live_samples_run(struct live_samples *live)
{
    for (size_t i = 0; i < live->count; i++)
        if (tree_runs(&live->trees[i]))
            return true;
    return false;
}

static struct snapshot *snapshot_of(struct sample_set set, bool runs)
{
    const struct sample_label label = {.state = runs ? PROCESS_DETACHED : PROCESS_EXITED,
                                       .attached = true};
    return sample_file_snapshot(&set, &label);
}

static struct snapshot *snapshot_since_last(const struct tree *tree, struct sample_set set,
                                            bool runs)
{
    AUTO_FREE struct sample_count *gained = memory_calloc(set.count_count, sizeof *gained);
    size_t count = 0;
    for (size_t i = 0; i < set.count_count; i++) {
        struct sample_count gain = set.counts[i];
        if (i < tree->count_count) {
            gain.samples = amount_less(gain.samples, tree->counts[i].samples);
            gain.ns = amount_less(gain.ns, tree->counts[i].ns);
            gain.events = amount_less(gain.events, tree->counts[i].events);
        }
        if (gain.samples || gain.ns || gain.events)
            gained[count++] = gain;
    }
    set.counts = gained;
    set.count_count = count;
    set.start_unix_ns += tree->duration_ns;
    set.duration_ns = amount_less(set.duration_ns, tree->duration_ns);
    set.lost = amount_less(set.lost, tree->lost);
    return snapshot_of(set, runs);
}

static void remember(struct tree *tree, const struct sample_set *set)
{
    tree->counts = memory_reallocarray(tree->counts, set->count_count, sizeof *tree->counts);
    if (set->count_count)
        memcpy(tree->counts, set->counts, set->count_count * sizeof *tree->counts);
    tree->count_count = set->count_count;
    tree->duration_ns = set->duration_ns;
    tree->lost = set->lost;
}

void live_samples_read(struct live_samples *live, const char *threads, struct profile **window,
                       struct profile **whole)
{
    AUTO_FREE struct snapshot **windows = memory_calloc(live->count, sizeof(void *));
    AUTO_FREE struct snapshot **wholes = memory_calloc(live->count, sizeof(void *));
    for (size_t i = 0; i < live->count; i++) {
        struct tree *tree = &live->trees[i];
        bool runs = tree_runs(tree);
        const struct sample_set *set = sampler_lock(tree->sampler);
        windows[i] = window ? snapshot_since_last(tree, *set, runs) : NULL;
        wholes[i] = whole ? snapshot_of(*set, runs) : NULL;
        remember(tree, set);
        sampler_unlock(tree->sampler);
    }
    if (window)
        *window = merge_snapshots(windows, live->count, threads);
    if (whole)
        *whole = merge_snapshots(wholes, live->count, threads);
}

struct profile *live_samples_finish(struct live_samples *live)
{
    AUTO_FREE struct snapshot **snapshots = memory_calloc(live->count, sizeof(void *));
    AUTO_FREE bool *runs = memory_calloc(live->count, sizeof *runs);
    for (size_t i = 0; i < live->count; i++) {
        runs[i] = tree_runs(&live->trees[i]);
        sampler_end(live->trees[i].sampler);
    }
    for (size_t i = 0; i < live->count; i++) {
        struct sample_set set;
        sampler_stop(live->trees[i].sampler, &set);
        live->trees[i].sampler = NULL;
        snapshots[i] = snapshot_of(set, runs[i]);
        sample_set_free(&set);
    }
    struct profile *profile = merge_snapshots(snapshots, live->count, NULL);
    live_samples_free(live);
    return profile;
}

void live_samples_free(struct live_samples *live)
{
    if (!live)
        return;
    for (size_t i = 0; i < live->count; i++) {
        if (live->trees[i].sampler)
            sampler_stop(live->trees[i].sampler, NULL);
        free(live->trees[i].counts);
    }
    free(live->trees);
    free(live);
}
