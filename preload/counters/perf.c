#include "preload/counters/perf.h"

#include "preload/base/memory.h"
#include "preload/counters/clock.h"
#include "preload/recording/notes.h"

/* Twins are read one after the other, so their times do not add up exactly. */
enum { TWIN_SLACK_NS = 50000 };

struct perf_plan perf_plan;

static void open_group(struct perf *perf, uint32_t g)
{
    const struct perf_layout *layout = &perf_plan.layouts[g];
    if (perf_group_open(&perf->groups[g], layout, perf->may_map))
        notes_explain_partial(layout->mask,
                              "some threads could not open it: too few descriptors, too little "
                              "locked memory, or the program gave up the right",
                              "raise ulimit -n and ulimit -l");
    perf->user_reads = perf->groups[0].user_reads;
}

void perf_open(struct perf *perf, bool may_map)
{
    perf->may_map = may_map;
    for (uint32_t g = 0; g < perf_plan.count; g++)
        open_group(perf, g);
}

void perf_close(struct perf *perf)
{
    for (uint32_t g = 0; g < perf_plan.count; g++)
        perf_group_close(&perf->groups[g], &perf_plan.layouts[g]);
    perf->user_reads = false;
}

void perf_disown(struct perf *perf, bool pages_too)
{
    for (uint32_t g = 0; g < perf_plan.count; g++) {
        perf_group_disown(&perf->groups[g], &perf_plan.layouts[g]);
        for (uint32_t i = 0; pages_too && i < perf_plan.layouts[g].count; i++)
            if (perf->groups[g].members[i].page)
                memory_replace((void *)perf->groups[g].members[i].page, memory_page_size);
    }
}

/* Stores the counts of a group, or the sums of twins, and returns the time that they have lost.
 * counts[clock] has the later times. */
static uint64_t store(const struct perf_layout *layout, const struct perf_counts counts[2],
                      unsigned clock, struct hwp_reading *reading)
{
    for (uint32_t i = 0; i < layout->count; i++)
        reading->raw[layout->events[i]] =
            counts[0].values[i] + (layout->has_twin ? counts[1].values[i] : 0);
    reading->valid |= layout->mask;
    return distance(counts[0].running_ns + (layout->has_twin ? counts[1].running_ns : 0),
                    counts[clock].enabled_ns);
}

static bool has_lost_time(const struct perf_group *group, const struct perf_layout *layout,
                          uint64_t lost_ns)
{
    return distance(group->lost_ns, lost_ns) > (layout->has_twin ? TWIN_SLACK_NS : 0);
}

static bool ask_kernel(const struct perf_group *group, const struct perf_layout *layout,
                       struct perf_counts counts[2])
{
    return perf_group_read(group, counts) &&
           (!layout->has_twin || perf_group_read(group + 1, counts + 1));
}

/* Returns which of the group and its twin is counting now, or -1 when the pages cannot tell all. */
static int read_pages(struct perf_group *group, const struct perf_layout *layout,
                      struct perf_counts counts[2])
{
    /* The thread may move to the other kind of core between the two. */
    for (int attempt = 0; attempt <= layout->has_twin; attempt++) {
        unsigned running = 0;
        for (int k = 0; k <= layout->has_twin; k++) {
            enum perf_presence presence =
                group[k].user_reads ? perf_group_read_pages(group + k, layout + k, counts + k)
                                    : PERF_UNKNOWN;
            if (presence == PERF_UNKNOWN)
                return -1;
            running |= (unsigned)(presence == PERF_RUNNING) << k;
        }
        if (running == 1 || running == 2)
            return (int)running - 1;
    }
    return -1;
}

/* The host has closed a descriptor. The counts start again. */
static bool reopen(struct perf *perf, uint32_t g, struct perf_counts counts[2])
{
    const struct perf_layout *layout = &perf_plan.layouts[g];
    if (!perf->groups[g].members[0].handle.fd)
        return false;
    notes_explain_partial(layout->mask, "the program closed the event's descriptor", NULL);
    for (uint32_t k = g; k <= g + layout->has_twin; k++) {
        perf_group_close(&perf->groups[k], &perf_plan.layouts[k]);
        open_group(perf, k);
    }
    return ask_kernel(&perf->groups[g], layout, counts);
}

uint32_t perf_read(struct perf *perf, struct hwp_reading *reading)
{
    uint32_t partial = 0;
    for (uint32_t g = 0; g < perf_plan.count; g += 1 + perf_plan.layouts[g].has_twin) {
        const struct perf_layout *layout = &perf_plan.layouts[g];
        struct perf_group *group = &perf->groups[g];
        struct perf_counts counts[2];
        int running = read_pages(group, layout, counts);
        bool is_read = running >= 0;
        if (unlikely(!is_read)) {
            /* What the pages last said is not what the counts stand on now. */
            group->members[0].lock--;
            is_read = ask_kernel(group, layout, counts);
        }
        if (unlikely(!is_read)) {
            partial |= layout->mask;
            reading->valid &= ~(uint64_t)layout->mask;
            if (!reopen(perf, g, counts))
                continue;
        }
        uint64_t lost_ns = store(layout, counts, running > 0, reading);
        if (unlikely(has_lost_time(group, layout, lost_ns))) {
            partial |= layout->mask;
            notes_explain_partial(layout->mask,
                                  "the PMU has too few counters, so events took turns on it",
                                  "select fewer events, stop other perf users, or free a counter "
                                  "with: sudo sysctl kernel.nmi_watchdog=0");
        }
        group->lost_ns = lost_ns;
    }
    return partial;
}

void perf_observe(const struct perf *perf, struct hwp_reading *reading)
{
    for (uint32_t g = 0; g < perf_plan.count; g += 1 + perf_plan.layouts[g].has_twin) {
        const struct perf_layout *layout = &perf_plan.layouts[g];
        struct perf_counts counts[2];
        if (ask_kernel(&perf->groups[g], layout, counts) &&
            has_lost_time(&perf->groups[g], layout, store(layout, counts, 0, reading)))
            reading->valid &= ~(uint64_t)layout->mask;
    }
}
