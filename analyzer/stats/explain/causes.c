#include "analyzer/stats/explain/causes.h"

#include "analyzer/util/memory.h"

#include <fnmatch.h>
#include <math.h>
#include <sys/param.h>

/* The usual cost of one event of each kind, and the highest plausible cost. Misses are in
 * cycles. */
static const struct price {
    double usual, most;
} fault_ns = {1500, 50000}, cache_miss_cycles = {150, 1000}, branch_miss_cycles = {15, 60};

#define USUAL_CYCLE_NS 0.33
/* Extra instructions may run this much slower than those of a typical call. */
#define INSTRUCTION_SLACK 2.0
/* What the kernel's handling of a fault adds to counters that include kernel mode. */
#define FAULT_INSTRUCTIONS 4000.0
#define FAULT_MISSES 100.0
/* Interrupts, and the caches that they leave cold, seldom cost one call more than this. */
#define INTERRUPT_NS 100e3
#define LONG_RUN_NS 2e6
enum { LONG_RUN_TIMES_TYPICAL = 20, LONG_RUNS_MIN = 5 };

const char *cause_name(enum cause_kind kind)
{
    static const char *const names[CAUSE_KINDS] = {
        "lock-wait",    "disk-wait",     "net-wait",    "sleep",
        "other-wait",   "off-cpu",       "go-runnable", "go-blocked",
        "go-syscall",   "go-gc-assist",  "page-faults", "instructions",
        "cache-misses", "branch-misses", "on-cpu",      "awaiting",
    };
    return names[kind];
}

/* The first event that both groups have, with one of these names. */
static int find_event(const struct profile *profile, const struct split *split,
                      const char *const *patterns)
{
    for (; *patterns; patterns++)
        for (size_t i = 0; i < profile->event_count; i++)
            if (!isnan(split->typical[i] + split->slow[i]) &&
                fnmatch(*patterns, profile->events[i].name, FNM_CASEFOLD | FNM_EXTMATCH) == 0)
                return (int)i;
    return -1;
}

#define FIND_EVENT(...) find_event(profile, split, (const char *[]){__VA_ARGS__, NULL})

static int counted_from(const struct profile *profile, const struct split *split,
                        enum hwp_source source)
{
    int event = tail_event_from(profile, source);
    return event >= 0 && !isnan(split->typical[event] + split->slow[event]) ? event : -1;
}

static void find_events(const struct profile *profile, struct split *split)
{
    split->cpu = counted_from(profile, split, HWP_SOURCE_CPU);
    split->switches = counted_from(profile, split, HWP_SOURCE_SWITCHES);
    split->cycles = FIND_EVENT("cycles?(:*)");
    split->stepped = tail_is_stepped(profile);
    if (split->stepped)
        split->cpu = split->switches = -1;
    const int events[CAUSE_KINDS] = {
        [CAUSE_LOCK_WAIT] = FIND_EVENT("lock-wait-ns"),
        [CAUSE_DISK_WAIT] = FIND_EVENT("disk-wait-ns"),
        [CAUSE_NET_WAIT] = FIND_EVENT("net-wait-ns"),
        [CAUSE_SLEEP] = FIND_EVENT("sleep-ns"),
        [CAUSE_OTHER_WAIT] = FIND_EVENT("other-wait-ns"),
        [CAUSE_OFF_CPU] = split->cpu >= 0 ? split->cpu : split->switches,
        [CAUSE_GO_RUNNABLE] = FIND_EVENT("go-runnable-ns"),
        [CAUSE_GO_BLOCKED] = FIND_EVENT("go-blocked-ns"),
        [CAUSE_GO_SYSCALL] = FIND_EVENT("go-syscall-ns"),
        [CAUSE_GO_GC_ASSIST] = FIND_EVENT("go-gc-assist-ns"),
        [CAUSE_PAGE_FAULTS] = FIND_EVENT("page-faults*", "minor-faults*", "major-faults*"),
        [CAUSE_INSTRUCTIONS] = FIND_EVENT("instructions?(:*)"),
        [CAUSE_CACHE_MISSES] = FIND_EVENT("cache-misses*", "llc-*-misses*", "l1-dcache-*-misses*"),
        [CAUSE_BRANCH_MISSES] = FIND_EVENT("branch-misses*", "branch-load-misses*"),
        [CAUSE_UNCOUNTED] = -1,
        [CAUSE_AWAITING] = PROFILE_TIME,
    };
    for (enum cause_kind kind = 0; kind < CAUSE_KINDS; kind++)
        split->causes[kind] = (struct cause){.kind = kind, .event = events[kind]};
}

static double group_mean(const struct group *group, size_t event)
{
    double sum = 0, count = 0;
    for (size_t i = 0; i < group->count; i++) {
        if (group->calls[i]->counted >> event & 1) {
            sum += (double)group->calls[i]->values[event];
            count++;
        }
    }
    return count ? sum / count : NAN;
}

static double mean_wait_ns(const struct group *group)
{
    double sum = 0;
    for (size_t i = 0; i < group->count; i++)
        sum += (double)group->calls[i]->wait_ns;
    return sum / (double)group->count;
}

/* ---- One slow call ---- */

struct suspect {
    const struct profile *profile;
    const struct split *split;
    const struct tail_call *tail_call;
};

static bool has(const struct suspect *call, int event)
{
    return event >= 0 && call->tail_call->counted >> event & 1;
}

/* How far a count is above `scale` times the typical one, beyond the probe's own error. */
static double surplus(const struct suspect *call, int event, double scale)
{
    if (!has(call, event))
        return 0;
    double extra = (double)call->tail_call->values[event] - scale * call->split->typical[event];
    return extra > (double)call->profile->events[event].probe_noise ? extra : 0;
}

static double off_cpu_ns(const struct suspect *call, double gap_ns)
{
    const struct split *split = call->split;
    if (!has(call, split->cpu))
        return surplus(call, split->switches, 1) >= 0.5 ? gap_ns : 0;
    double on_cpu = (double)call->tail_call->values[split->cpu] - split->typical[split->cpu];
    return fmax(gap_ns - fmax(on_cpu, 0), 0);
}

/* The time that a typical call takes for one of `event`. */
static double typical_pace_ns(const struct split *split, int event, double otherwise)
{
    double time_ns = split->typical[split->cpu >= 0 ? split->cpu : PROFILE_TIME];
    bool known = event >= 0 && split->typical[event] >= 1 && time_ns > 0 && !split->stepped;
    return known ? time_ns / split->typical[event] : otherwise;
}

/* A count's surplus, less what the faults' handling put into it. */
static double own_surplus(const struct suspect *call, enum cause_kind kind, double scale,
                          double of_faults)
{
    int event = call->split->causes[kind].event;
    if (has(call, event) && call->profile->events[event].kernel)
        return fmax(surplus(call, event, scale) - of_faults, 0);
    return surplus(call, event, scale);
}

static struct price times(struct price price, double count)
{
    return (struct price){price.usual * count, price.most * count};
}

static void price_counts(const struct suspect *call, struct price prices[CAUSE_KINDS])
{
    const struct split *split = call->split;
    int instructions = split->causes[CAUSE_INSTRUCTIONS].event;
    double instruction_ns = typical_pace_ns(split, instructions, USUAL_CYCLE_NS);
    double cycle_ns = typical_pace_ns(split, split->cycles, instruction_ns);

    double faults = surplus(call, split->causes[CAUSE_PAGE_FAULTS].event, 1);
    double more = own_surplus(call, CAUSE_INSTRUCTIONS, 1, faults * FAULT_INSTRUCTIONS);
    /* A longer loop misses more too; only a higher rate of misses is a cause of its own. */
    double work = more ? 1 + more / fmax(split->typical[instructions], 1) : 1;
    double cache = own_surplus(call, CAUSE_CACHE_MISSES, work, faults * FAULT_MISSES);
    double branch = own_surplus(call, CAUSE_BRANCH_MISSES, work, faults * FAULT_MISSES);

    prices[CAUSE_PAGE_FAULTS] = times(fault_ns, faults);
    prices[CAUSE_INSTRUCTIONS] = times((struct price){1, INSTRUCTION_SLACK}, more * instruction_ns);
    prices[CAUSE_CACHE_MISSES] = times(cache_miss_cycles, cache * cycle_ns);
    prices[CAUSE_BRANCH_MISSES] = times(branch_miss_cycles, branch * cycle_ns);
}

/* For causes whose events are times. Returns the rest of the gap. */
static double split_times(const struct suspect *call, enum cause_kind first, enum cause_kind last,
                          double gap_ns, double parts[CAUSE_KINDS])
{
    double sum = 0;
    for (enum cause_kind kind = first; kind <= last; kind++)
        sum += parts[kind] = surplus(call, call->split->causes[kind].event, 1);
    for (enum cause_kind kind = first; sum > gap_ns && kind <= last; kind++)
        parts[kind] *= gap_ns / sum;
    return fmax(gap_ns - sum, 0);
}

static void split_call(const struct suspect *call, double gap_ns, double parts[CAUSE_KINDS])
{
    /* The waits say more than a goroutine's states about the same time. */
    bool has_waits = has(call, call->split->causes[CAUSE_OTHER_WAIT].event);
    gap_ns = split_times(call, CAUSE_LOCK_WAIT, CAUSE_OTHER_WAIT, gap_ns, parts);
    gap_ns = split_times(call, has_waits ? CAUSE_GO_GC_ASSIST : CAUSE_GO_RUNNABLE,
                         CAUSE_GO_GC_ASSIST, gap_ns, parts);
    parts[CAUSE_AWAITING] =
        fmin(fmax((double)call->tail_call->wait_ns - call->split->typical_wait_ns, 0), gap_ns);
    gap_ns -= parts[CAUSE_AWAITING];
    parts[CAUSE_OFF_CPU] = has_waits ? 0 : off_cpu_ns(call, gap_ns);
    double on_cpu = gap_ns - parts[CAUSE_OFF_CPU], usual = 0;
    struct price prices[CAUSE_KINDS] = {0};
    price_counts(call, prices);
    for (int kind = 0; kind < CAUSE_KINDS; kind++)
        usual += prices[kind].usual;
    parts[CAUSE_UNCOUNTED] = on_cpu;
    for (int kind = CAUSE_PAGE_FAULTS; kind < CAUSE_UNCOUNTED; kind++) {
        double most = call->split->stepped ? INFINITY : prices[kind].most;
        parts[kind] = usual ? fmin(on_cpu * prices[kind].usual / usual, most) : 0;
        parts[CAUSE_UNCOUNTED] -= parts[kind];
    }
}

/* A context switch costs CPU time in the preempted thread, which also resumes with cold caches. */
static double preemption_cpu_ns(const struct suspect *call)
{
    int switches = call->split->switches;
    if (!call->tail_call->preempted)
        return 0;
    return INTERRUPT_NS * (has(call, switches) ? (double)call->tail_call->values[switches] : 1);
}

/* Blocking, faults and instructions are caused by the call itself. Any other event also comes from
 * interrupts and other programs, which take a small part of all time: they can make one call in 100
 * somewhat slower, or a rare call much slower. */
static bool stands_out(const struct suspect *call, const struct cause *cause, double part_ns,
                       double gap_ns)
{
    if (call->split->stepped)
        return cause->kind != CAUSE_UNCOUNTED && part_ns > 0.15 * gap_ns;
    double typical_ns = call->split->whole_typical_ns;
    double probe_ns = (double)call->profile->events[PROFILE_TIME].probe_noise;
    if (part_ns < 0.1 * typical_ns || part_ns < 0.15 * gap_ns || part_ns <= 2 * probe_ns)
        return false;
    double preemption_ns = preemption_cpu_ns(call), own_ns = part_ns - preemption_ns;
    bool manyfold = own_ns >= 6 * typical_ns && own_ns >= 1000;
    switch (cause->kind) {
    case CAUSE_LOCK_WAIT:
    case CAUSE_DISK_WAIT:
    case CAUSE_NET_WAIT:
    case CAUSE_SLEEP:
    case CAUSE_OTHER_WAIT:
    case CAUSE_OFF_CPU:
    case CAUSE_AWAITING:
    case CAUSE_GO_RUNNABLE:
    case CAUSE_GO_BLOCKED:
    case CAUSE_GO_SYSCALL:
    case CAUSE_GO_GC_ASSIST:
        return part_ns >= 1000;
    case CAUSE_PAGE_FAULTS:
        return true;
    case CAUSE_UNCOUNTED:
        return manyfold || (own_ns >= INTERRUPT_NS && own_ns >= 2 * typical_ns);
    default:
        return manyfold || gap_ns - preemption_ns >= INTERRUPT_NS ||
               (cause->kind == CAUSE_INSTRUCTIONS && !call->profile->events[cause->event].kernel);
    }
}

bool causes_is_long_run(double ns, double typical_ns)
{
    return ns >= LONG_RUN_NS && ns >= LONG_RUN_TIMES_TYPICAL * typical_ns;
}

static bool is_long_run(const struct suspect *call, double part_ns)
{
    double own_ns = part_ns - preemption_cpu_ns(call);
    return has(call, call->split->cpu) && causes_is_long_run(own_ns, call->split->whole_typical_ns);
}

/* ---- All slow calls ---- */

bool causes_long_runs_matter(const struct split *split)
{
    return split->long_runs && split->long_run_ns >= 0.25 * split->gap_ns;
}

static bool is_reported(const struct cause *cause, const struct split *split, size_t slow_calls)
{
    if (cause->kind == CAUSE_UNCOUNTED)
        return 2 * cause->calls > slow_calls ||
               (split->long_runs >= LONG_RUNS_MIN && causes_long_runs_matter(split));
    if (3 * cause->calls >= slow_calls)
        return true;
    /* A single slow call may just be the first call, which runs with cold caches. */
    bool long_stall = cause->ns * (double)slow_calls >= 10 * INTERRUPT_NS;
    return cause->calls >= (long_stall ? 1 : 2) && cause->ns >= 0.25 * split->gap_ns;
}

struct split causes_split_for_part(const struct split *whole)
{
    struct split split = {.gap_ns = whole->gap_ns,
                          .whole_typical_ns = whole->whole_typical_ns,
                          .cpu = whole->cpu,
                          .switches = whole->switches,
                          .cycles = whole->cycles,
                          .stepped = whole->stepped};
    for (enum cause_kind kind = 0; kind < CAUSE_KINDS; kind++)
        split.causes[kind] = (struct cause){.kind = kind, .event = whole->causes[kind].event};
    return split;
}

void causes_add_call(const struct profile *profile, struct split *split,
                     const struct tail_call *slow, size_t slow_calls)
{
    const struct suspect call = {profile, split, slow};
    double extra_ns = (double)slow->values[PROFILE_TIME] - split->typical[PROFILE_TIME];
    double gap_ns = split->stepped ? split->gap_ns : fmax(extra_ns, 0);
    double parts[CAUSE_KINDS] = {0};
    split_call(&call, gap_ns, parts);
    for (int kind = 0; kind < CAUSE_KINDS; kind++) {
        struct cause *cause = &split->causes[kind];
        bool is_clear = stands_out(&call, cause, parts[kind], gap_ns);
        cause->ns += parts[kind] / (double)slow_calls;
        cause->calls += is_clear;
        cause->clear_ns += is_clear ? parts[kind] : 0;
        cause->worst_ns = fmax(cause->worst_ns, is_clear ? parts[kind] : 0);
    }
    if (is_long_run(&call, parts[CAUSE_UNCOUNTED])) {
        split->long_runs++;
        split->long_run_ns += parts[CAUSE_UNCOUNTED] / (double)slow_calls;
    }
}

struct split causes_split(const struct profile *profile, const struct tail *tail)
{
    struct split split = {0};
    for (size_t i = 0; i < profile->event_count; i++) {
        split.typical[i] = group_mean(&tail->typical, i);
        split.slow[i] = group_mean(&tail->slow, i);
    }
    split.typical_wait_ns = mean_wait_ns(&tail->typical);
    split.slow_wait_ns = mean_wait_ns(&tail->slow);
    split.gap_ns = fmax(split.slow[PROFILE_TIME] - split.typical[PROFILE_TIME], 0);
    split.whole_typical_ns = split.typical[PROFILE_TIME];
    find_events(profile, &split);
    /* Under single-stepping the tracer's noise hides the gap in time, but the counts can still be
     * ranked. */
    split.gap_ns = fmax(split.gap_ns, split.stepped);

    for (size_t i = 0; i < tail->slow.count; i++)
        causes_add_call(profile, &split, tail->slow.calls[i], tail->slow.count);
    for (int kind = 0; kind < CAUSE_KINDS; kind++) {
        split.causes[kind].reported = is_reported(&split.causes[kind], &split, tail->slow.count);
        split.reported_count += split.causes[kind].reported;
    }
    return split;
}

static int by_falling_part(const void *left, const void *right)
{
    const struct cause *a = left, *b = right;
    return a->ns != b->ns ? ORDER(b->ns, a->ns) : ORDER(a->kind, b->kind);
}

void causes_rank(const struct split *split, struct cause ranked[CAUSE_KINDS])
{
    memcpy(ranked, split->causes, sizeof split->causes);
    qsort(ranked, CAUSE_KINDS, sizeof *ranked, by_falling_part);
}
