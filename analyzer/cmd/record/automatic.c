#include "analyzer/cmd/record/automatic.h"

#include "analyzer/profile/build_tools.h"
#include "analyzer/profile/samples.h"
#include "analyzer/recording/sample_file.h"
#include "analyzer/stats/auto_choice.h"
#include "analyzer/target/changer.h"
#include "analyzer/target/watch.h"
#include "analyzer/util/background.h"
#include "analyzer/util/clock.h"
#include "analyzer/util/number.h"
#include "analyzer/util/text.h"
#include "common/util/util.h"

#include <string.h>
#include <sys/param.h>

enum {
    TRIAL_NS = 40000000,
    SHORTEST_REST_NS = 100000000,
    REST_FACTOR = 20, /* a round takes this fraction of the time, once functions are measured */
    MOST_FAILURES = 3,
};

struct automatic {
    const struct run_settings *settings;
    const struct target_filter *filter;
    struct auto_choice *choice;
    struct changer changer; /* its pid is 0 while there is none */
    struct background rounds;
    struct sampler *sampler; /* NULL unless the rounds are going on */
    uint64_t run_id;
    bool has_measured, is_result_weighed;
    unsigned failures; /* in a row */
    struct error failure;
    char *result;
};

struct automatic *automatic_open(const struct run_settings *settings,
                                 const struct target_filter *filter)
{
    struct automatic *automatic = memory_calloc(1, sizeof *automatic);
    *automatic = (struct automatic){settings, filter, .choice = auto_choice_open()};
    return automatic;
}

void automatic_close(struct automatic *automatic)
{
    if (!automatic)
        return;
    automatic_end(automatic);
    auto_choice_close(automatic->choice);
    free(automatic->result);
    free(automatic);
}

int automatic_prepare(struct automatic *automatic, const char *pattern, bool takes_back,
                      struct error *err)
{
    if (!automatic)
        return 0;
    const struct injector_request request = {.filter = *automatic->filter,
                                             .environment = automatic->settings->environment,
                                             .pattern = pattern};
    const struct changer_options options = {takes_back, .tries_twice = true};
    return changer_start(&automatic->changer, &request, options, err);
}

static struct profile *load_samples(struct automatic *automatic)
{
    struct sample_set *set = (struct sample_set *)sampler_lock(automatic->sampler);
    struct snapshot *samples = sample_file_snapshot(set, &(struct sample_label){0});
    sampler_unlock(automatic->sampler);
    /* The choice is among the functions that the report will show. */
    struct gather found = {0};
    ARRAY_PUSH(found.snapshots.items, found.snapshots.count, snapshot_hold(samples));
    if (!automatic->filter->program)
        build_tools_leave_out(&found);
    gather_free(&found);
    return profile_of_samples(samples, NULL);
}

/* Once the root has ended, as a daemon's parent does, the oldest of the rest stands for the tree.
 */
static int live_root(const struct automatic *automatic)
{
    return sampler_oldest_process(automatic->sampler);
}

/* NULL once there is no recording to read. */
static struct profile *load_calls(struct automatic *automatic)
{
    AUTO_FREE char *target = memory_asprintf("%d", live_root(automatic));
    struct watch watch;
    struct profile *profile = NULL;
    struct error ignored;
    if (watch_open(&watch, &target, 1, automatic->filter, &ignored) < 0)
        return NULL;
    watch_load(&watch, (struct profile_options){0}, &profile, &ignored);
    watch_close(&watch);
    return profile;
}

static void review(struct automatic *automatic, const struct profile *sampled)
{
    struct profile *calls = load_calls(automatic);
    AUTO_FREE char *dropped =
        calls ? auto_choice_review(automatic->choice, sampled->samples, calls) : NULL;
    struct error ignored;
    if (dropped)
        changer_drop(&automatic->changer, live_root(automatic), dropped, &ignored);
    profile_free(calls);
}

/* Returns whether functions are on trial. A process that ends meanwhile is no failure. */
static bool propose(struct automatic *automatic, const struct profile *sampled)
{
    AUTO_FREE char *added = auto_choice_propose(automatic->choice, sampled->samples);
    int root = live_root(automatic);
    if (!added || !root)
        return false;
    struct error err;
    if (changer_add(&automatic->changer, root, automatic->run_id, added, &err) == 0) {
        automatic->has_measured = true;
        automatic->failures = 0;
    } else if (live_root(automatic) == root) {
        automatic->failure = err;
        automatic->failures++;
    }
    return true;
}

static void *run_rounds(void *context)
{
    struct automatic *automatic = context;
    bool has_trial = false, has_tried = false;
    for (uint64_t rest_ns = SHORTEST_REST_NS; background_rests(&automatic->rounds, rest_ns);) {
        uint64_t began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
        struct profile *sampled = load_samples(automatic);
        if (has_tried)
            review(automatic, sampled);
        has_trial =
            !has_trial && automatic->failures < MOST_FAILURES && propose(automatic, sampled);
        has_tried |= has_trial;
        profile_free(sampled);
        uint64_t used_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
        rest_ns = has_trial   ? TRIAL_NS
                  : has_tried ? MIN(MAX(SHORTEST_REST_NS, REST_FACTOR * used_ns), 5 * NS_PER_SECOND)
                              : SHORTEST_REST_NS;
    }
    return NULL;
}

void automatic_start(struct automatic *automatic, struct sampler *sampler, uint64_t run_id)
{
    if (!automatic)
        return;
    automatic->sampler = sampler;
    automatic->run_id = run_id;
    if (background_start(&automatic->rounds, run_rounds, automatic, &automatic->failure) < 0)
        automatic->sampler = NULL;
}

void automatic_end(struct automatic *automatic)
{
    if (automatic && automatic->sampler) {
        background_end(&automatic->rounds);
        struct profile *sampled = load_samples(automatic);
        automatic->result =
            auto_choice_result(automatic->choice, sampled->samples, &automatic->is_result_weighed);
        profile_free(sampled);
        automatic->sampler = NULL;
    }
    if (automatic && automatic->changer.pid > 0) {
        changer_finish(&automatic->changer);
        automatic->changer.pid = 0;
    }
}

void automatic_conclude(const struct automatic *automatic)
{
    if (!automatic)
        return;
    size_t dropped = auto_choice_dropped(automatic->choice);
    if (automatic->failure.code)
        cli_warn("some of the chosen functions were not measured: %s", automatic->failure.text);
    else if (automatic->result && !automatic->has_measured)
        cli_warn("the run was over before enough samples had come to choose by, so nothing was "
                 "measured, and the functions below may be too short to measure cheaply");
    else if (automatic->result && !automatic->is_result_weighed)
        cli_warn("the run was over before the calls of the functions below could be weighed, so "
                 "they may be too short to measure cheaply");
    if (dropped)
        cli_warn("%s function%s measured only for a while: %s calls are too short or too many to "
                 "measure for %d%% of the CPU time",
                 number_count(dropped).text, dropped == 1 ? " was" : "s were",
                 dropped == 1 ? "its" : "their", AUTO_ALLOWANCE_PERCENT);
    if (!automatic->result) {
        cli_warn("no function both had 2%% of the time and could be measured cheaply; the samples "
                 "show where the time went");
        return;
    }
    cli_warn("to measure the chosen functions from the start next time:");
    AUTO_FREE char *word = text_shell_word(automatic->result);
    fprintf(stderr, "    hwprof record -f %s\n", word);
}
