#include "analyzer/cmd/record/sampling.h"

#include "analyzer/cmd/options.h"
#include "analyzer/cmd/record/wrapped.h"
#include "analyzer/recording/sample_file.h"
#include "analyzer/target/destination.h"
#include "analyzer/util/clock.h"
#include "analyzer/util/procfs.h"
#include "analyzer/util/text.h"
#include "common/util/util.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#define FIRST_SAVE_NS NS_PER_SECOND
#define SAVE_NS (3 * NS_PER_SECOND)

/* A large set is saved less often, so that saving takes this fraction of the time. */
enum { SAVE_REST_FACTOR = 100 };

/* The folders that have a placeholder, and those below them, lie within the run's folder. */
static unsigned folder_depth(const char *pattern)
{
    unsigned depth = 0;
    bool has_placeholder = false;
    for (const char *c = pattern; *c; c++) {
        depth += has_placeholder && *c == '/';
        if (*c == '%' && c[1])
            has_placeholder |= strchr("peh", *++c) != NULL;
    }
    return depth;
}

static struct snapshot *snapshot_of(const struct sampling *sampling, struct sample_set *set,
                                    enum process_state state)
{
    return sample_file_snapshot(set, &(struct sample_label){sampling->run_id, state,
                                                            !sampling->options.awaits_exec,
                                                            folder_depth(sampling->pattern)});
}

static int save(struct sampling *sampling, const char *pattern, struct snapshot *samples,
                struct error *err)
{
    if (!sampling->path) {
        AUTO_CLOSE int fd = destination_create(&sampling->path, pattern, sampling->pid,
                                               text_basename(sampling->program), err);
        if (fd < 0)
            return fd;
    }
    return sample_file_write(sampling->path, samples, err);
}

static char *pattern_beside(const char *pattern)
{
    const char *dot = strrchr(text_basename(pattern), '.');
    size_t stem = dot && !strcmp(dot, ".hwp") ? (size_t)(dot - pattern) : strlen(pattern);
    return memory_asprintf("%.*s.samples.hwp", (int)stem, pattern);
}

/* A failure is left for the last write to report. */
static void *save_regularly(void *context)
{
    struct sampling *sampling = context;
    AUTO_FREE char *pattern =
        sampling->is_alone ? memory_strdup(sampling->pattern) : pattern_beside(sampling->pattern);
    for (uint64_t rest_ns = FIRST_SAVE_NS; background_rests(&sampling->saver, rest_ns);) {
        uint64_t used_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
        struct sample_set *set = (struct sample_set *)sampler_lock(sampling->sampler);
        struct snapshot *samples = snapshot_of(sampling, set, PROCESS_KILLED);
        sampler_unlock(sampling->sampler);
        struct error ignored;
        save(sampling, pattern, samples, &ignored);
        snapshot_release(samples);
        used_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - used_ns;
        rest_ns = MIN(MAX(SAVE_NS, SAVE_REST_FACTOR * used_ns), 10 * SAVE_NS);
    }
    return NULL;
}

static int begin(struct sampling *sampling, const struct sampler_options *options,
                 struct error *err)
{
    if (sampler_start(&sampling->sampler, sampling->pid, options, err) < 0) {
        if (!sampling->is_optional)
            return err->code;
        cli_warn("inlined functions get no estimate: %s", err->text);
        return 0;
    }
    sampler_guard_suspension();
    if (background_start(&sampling->saver, save_regularly, sampling, err) < 0) {
        sampler_stop(sampling->sampler, NULL);
        sampling->sampler = NULL;
        return err->code;
    }
    automatic_start(sampling->automatic, sampling->sampler, sampling->run_id);
    return 0;
}

static void begin_late(void *context, const char *program, uint64_t late_ns)
{
    struct sampling *sampling = context;
    struct error err;
    if (begin(sampling, &(struct sampler_options){0}, &err) < 0 || !sampling->sampler)
        return;
    AUTO_FREE char *sentence = memory_asprintf(
        "Samples began when %s was found to have an inlined function, so estimates lack up to its "
        "first %.0f ms; add --sample %d to sample from the start",
        text_basename(program), (double)late_ns / 1e6, SAMPLER_DEFAULT_HZ);
    sampler_warn(sampling->sampler, sentence);
}

int sampling_start(struct sampling *sampling, int pid, uint64_t run_id, struct error *err)
{
    sampling->pid = pid;
    sampling->run_id = run_id;
    if (sampling->awaited)
        sampling->watch = wrapped_watch(sampling->awaited, pid, begin_late, sampling);
    return sampling->options.hz ? begin(sampling, &sampling->options, err) : 0;
}

static void end_watch(struct sampling *sampling)
{
    wrapped_end(sampling->watch);
    sampling->watch = NULL;
}

static int before_exec(void *sampling, int pid, uint64_t run_id, struct error *err)
{
    return sampling_start(sampling, pid, run_id, err);
}

/* Takes note of the time that the root has used, which is lost once it is reaped. */
static void at_end(void *context)
{
    struct sampling *sampling = context;
    end_watch(sampling);
    if (sampling->sampler)
        sampler_catch_up(sampling->sampler);
}

void sampling_follow(struct sampling *sampling, struct launch *launch)
{
    launch->before_exec = sampling->options.hz || sampling->awaited ? before_exec : NULL;
    launch->at_end = at_end;
    launch->context = sampling;
}

void sampling_end(struct sampling *sampling)
{
    if (sampling->sampler)
        sampler_end(sampling->sampler);
    automatic_end(sampling->automatic);
}

/* The recording of the last program that the root ran, or NULL. The caller frees it. */
static char *find_root_recording(const struct sampling *sampling)
{
    struct paths all = {0};
    destination_collect(&all, sampling->pattern, &sampling->run_id, 1);
    const char *found = NULL;
    uint64_t latest_ns = 0;
    struct run_member member;
    for (size_t i = 0; i < all.count; i++) {
        if (member_read(&member, all.items[i]) && !(member.header.flags & HWP_HEADER_COMPACT) &&
            member.header.pid == (uint32_t)(procfs_inner_pid(sampling->pid) ?: sampling->pid) &&
            member.header.start_unix_ns >= latest_ns) {
            found = all.items[i];
            latest_ns = member.header.start_unix_ns;
        }
    }
    char *path = found ? memory_strdup(found) : NULL;
    paths_free(&all);
    return path;
}

static int store(struct sampling *sampling, struct snapshot *samples, const char *window,
                 struct error *err)
{
    if (sampling->is_alone)
        return save(sampling, sampling->pattern, samples, err);
    AUTO_FREE char *draft = sampling->path;
    AUTO_FREE char *root = window ? memory_strdup(window) : find_root_recording(sampling);
    sampling->path = NULL;
    int code = root ? sample_file_add(root, samples, err) : -ENOENT;
    if (code < 0)
        code = save(sampling, sampling->pattern, samples, err);
    if (code == 0 && draft)
        unlink(draft);
    return code;
}

bool sampling_finish(struct sampling *sampling, const char *window)
{
    end_watch(sampling);
    if (!sampling->sampler)
        return true;
    sampling_end(sampling);
    background_end(&sampling->saver);
    struct sample_set set;
    sampler_stop(sampling->sampler, &set);
    sampling->sampler = NULL;
    bool runs_on =
        !sampling->options.awaits_exec && procfs_start_time(sampling->pid, &(uint64_t){0});
    /* A command that could not be executed, or a program that never ran, leaves nothing. */
    bool is_empty = !set.process_count;
    struct snapshot *samples =
        snapshot_of(sampling, &set, runs_on ? PROCESS_DETACHED : PROCESS_EXITED);
    if (is_empty && sampling->options.filter.program)
        cli_warn("no process ran the program '%s'", sampling->options.filter.program);
    if (is_empty && sampling->path)
        unlink(sampling->path);
    sample_set_free(&set);
    struct error err;
    bool is_stored = is_empty || store(sampling, samples, window, &err) == 0 || !cli_fail(&err);
    snapshot_release(samples);
    free(sampling->path);
    sampling->path = NULL;
    return is_stored;
}
