#include "analyzer/cmd/why/subject.h"

#include "analyzer/cmd/options.h"
#include "analyzer/recording/process_tree.h"
#include "analyzer/recording/sample_file.h"
#include "analyzer/target/commands.h"
#include "analyzer/target/destination.h"
#include "analyzer/target/log_writer.h"
#include "analyzer/target/watch.h"
#include "analyzer/util/procfs.h"
#include "common/util/util.h"

enum { SAMPLE_HZ = 249 }; /* samples only suggest callees, so few will do */

int subject_open(struct subject *subject, struct error *err)
{
    if (subject->pid) {
        struct process_tree tree;
        struct error ignored;
        subject->was_measured =
            process_tree_open(&tree, subject->pid, &subject->filter, &ignored) == 0 &&
            tree.is_measured;
        process_tree_close(&tree);
    }
    const struct injector_request settings = {.filter = subject->filter,
                                              .environment = subject->environment,
                                              .pattern = subject->pattern};
    subject->is_restored = true;
    int code = changer_start(&subject->changer, &settings,
                             (struct changer_options){.takes_back = true}, err);
    if (code < 0)
        subject->changer.pid = 0;
    return code;
}

void subject_start_sampling(struct subject *subject, bool awaits_exec)
{
    procfs_start_time(subject->pid, &subject->start);
    const struct sampler_options options = {SAMPLE_HZ, .filter = subject->filter,
                                            .awaits_exec = awaits_exec};
    struct error err;
    if (sampler_start(&subject->sampler, subject->pid, &options, &err) == 0) {
        sampler_guard_suspension();
        return;
    }
    subject->sampler = NULL;
    cli_warn("calls through pointers will be harder to find, as stacks cannot be sampled: %s",
             err.text);
}

int subject_change(struct subject *subject, const char *dropped, const char *added,
                   struct error *err)
{
    if (subject->sampler)
        sampler_hold(subject->sampler, true);
    int code = dropped ? changer_drop(&subject->changer, subject->pid, dropped, err) : 0;
    if (added)
        code = changer_add(&subject->changer, subject->pid, subject->run_id, added, err) ?: code;
    if (subject->sampler)
        sampler_hold(subject->sampler, false);
    return code;
}

static void give_command(const struct subject *subject, enum window_command command)
{
    AUTO_FREE char *target = memory_asprintf("%d", subject->pid);
    struct command_result result = commands_give(target, &subject->filter, command);
    commands_free(&result);
}

void subject_pause(struct subject *subject)
{
    if (!subject->was_measured && !subject->is_paused)
        give_command(subject, WINDOW_STOP);
    subject->is_paused = !subject->was_measured;
}

void subject_resume(struct subject *subject)
{
    if (subject->is_paused)
        give_command(subject, WINDOW_START);
    subject->is_paused = false;
}

static void list_own_files(const void *context, struct paths *files)
{
    const struct subject *subject = context;
    destination_collect(files, subject->pattern, &subject->run_id, 1);
}

void subject_mark(const struct subject *subject)
{
    AUTO_FREE char *target = memory_asprintf("%d", subject->pid);
    struct watch watch;
    struct error ignored;
    if (watch_open(&watch, &target, 1, &subject->filter, &ignored) < 0)
        return;
    watch_mark(&watch);
    watch_close(&watch);
}

int subject_load(const struct subject *subject, struct profile **profile, struct error *err)
{
    struct profile_options options = {.lenient = true, .parts = RECORDING_ALL_PARTS};
    if (!subject->was_measured) {
        options.list = list_own_files;
        options.list_context = subject;
        return profile_load(profile, NULL, 0, &options, err);
    }
    AUTO_FREE char *target = memory_asprintf("%d", subject->pid);
    struct watch watch;
    if (watch_open(&watch, &target, 1, &subject->filter, err) < 0)
        return err->code;
    int code = watch_load(&watch, options, profile, err);
    watch_close(&watch);
    return code;
}

struct profile *subject_load_samples(const struct subject *subject)
{
    if (!subject->sampler)
        return NULL;
    struct sample_set *set = (struct sample_set *)sampler_lock(subject->sampler);
    struct snapshot *samples = sample_file_snapshot(set, &(struct sample_label){0});
    sampler_unlock(subject->sampler);
    return profile_of_samples(samples, NULL);
}

bool subject_runs(const struct subject *subject)
{
    uint64_t start;
    return procfs_start_time(subject->pid, &start) && start == subject->start &&
           (!subject->sampler || sampler_oldest_process(subject->sampler));
}

void subject_restore(struct subject *subject)
{
    if (subject->sampler)
        sampler_end(subject->sampler);
    if (subject->changer.pid > 0)
        subject->is_restored = changer_finish(&subject->changer);
    subject->changer.pid = 0;
}

void subject_close(struct subject *subject, bool keeps_files)
{
    subject_restore(subject);
    if (subject->sampler)
        sampler_stop(subject->sampler, NULL);
    if (keeps_files || !subject->is_restored || !subject->run_id)
        return;
    struct paths files = {0};
    list_own_files(subject, &files);
    log_writer_remove(&files);
    for (size_t i = 0; i < files.count; i++)
        unlink(files.items[i]);
    paths_free(&files);
}
