#include "analyzer/output/top/interval.h"

#include "analyzer/util/clock.h"

#include <errno.h>
#include <sys/param.h>

static void replace(struct interval *interval, struct profile *whole, struct profile *window)
{
    profile_free(interval->whole);
    profile_free(interval->window);
    interval->whole = whole;
    interval->window = window;
    interval->due_ns = clock_now_ns() + interval->length_ns;
}

static int advance_sampling(struct interval *interval, struct error *err)
{
    bool is_first = !interval->live;
    if (is_first && live_samples_start(&interval->live, interval->watch, err) < 0)
        return err->code;
    interval->has_ended = !live_samples_run(interval->live);
    bool reads_whole = is_first || interval->wants_totals || interval->has_ended;
    struct profile *whole = NULL, *window = NULL;
    live_samples_read(interval->live, interval->threads, reads_whole ? NULL : &window,
                      reads_whole ? &whole : NULL);
    replace(interval, whole, window);
    return 0;
}

int interval_advance(struct interval *interval, struct error *err)
{
    const struct watch *watch = interval->watch;
    if (watch->has_unmeasured_pid || (interval->samples && watch->pid_count))
        return advance_sampling(interval, err);
    struct profile *latest;
    struct profile_options options = {.threads = interval->threads, .parts = 0};
    if (watch_load(interval->watch, options, &latest, err) < 0)
        return err->code;
    replace(interval, latest, interval->whole ? profile_window(interval->whole, latest) : NULL);
    if (interval->samples && !latest->samples)
        return error_set(err, -ENODATA,
                         "the recording has no stack samples; name a running process to sample it");
    return 0;
}

const struct profile *interval_sampled(const struct interval *interval)
{
    const struct profile *whole = interval->whole;
    if (interval->live)
        return whole ?: interval->window;
    bool has_only_samples = !whole->function_count && !watch_count_live(whole);
    return whole->samples && (interval->samples || has_only_samples) ? whole : NULL;
}

uint64_t interval_measured_ns(const struct interval *interval)
{
    const struct profile *window = interval->window;
    uint64_t length_ns = MAX(window->end_ns - window->start_ns, 1), paused_ns = length_ns;
    for (size_t i = 0; i < window->process_count; i++) {
        const struct profile_process *process = window->processes[i];
        uint64_t span_ns = process->end_ns - process->start_ns;
        if (process->active_ns)
            paused_ns = MIN(paused_ns, span_ns - MIN(span_ns, process->active_ns));
    }
    return paused_ns < length_ns ? length_ns - paused_ns : length_ns;
}

bool interval_is_last(const struct interval *interval)
{
    if (interval->live)
        return interval->has_ended;
    return !watch_may_grow(interval->watch) && !watch_count_live(interval->whole);
}

void interval_free(struct interval *interval)
{
    live_samples_free(interval->live);
    profile_free(interval->whole);
    profile_free(interval->window);
}
