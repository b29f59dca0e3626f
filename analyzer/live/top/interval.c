#include "analyzer/live/top/interval.h"

#include "analyzer/live/moment.h"

int interval_advance(struct interval *interval, struct error *err)
{
    struct profile *latest;
    struct profile_options options = {.threads = interval->threads, .totals_only = true};
    if (watch_load(interval->watch, options, &latest, err) < 0)
        return err->code;
    struct profile *window = interval->whole ? profile_window(interval->whole, latest) : NULL;
    interval_free(interval);
    interval->whole = latest;
    interval->window = window;
    interval->due_ns = moment_now_ns() + interval->length_ns;
    return 0;
}

bool interval_is_last(const struct interval *interval)
{
    return !interval->watch->has_folder && !watch_count_live(interval->whole);
}

void interval_free(struct interval *interval)
{
    profile_free(interval->whole);
    profile_free(interval->window);
}
