#include "preload/host/glibc/events/perf_layout.h"

#include "preload/arch/arch.h"
#include "preload/counters/perf.h"
#include "preload/host/glibc/events/perf_refusal.h"
#include "preload/host/glibc/events/perf_trial.h"
#include "preload/host/glibc/log_line.h"
#include "preload/host/glibc/process.h"
#include "preload/os/clock.h"
#include "preload/recording/event_marks.h"
#include "preload/recording/event_set.h"
#include "preload/recording/notes.h"

#include <errno.h>
#include <sys/param.h>

enum {
    PMU_TYPE_SHIFT = 32,
    /* A core may run at nearly three times the clock's rate, and retires some six instructions a
     * cycle. A model's own event may count far more: AMD's FLOPs, 64 a cycle. */
    GENERIC_RATE_BITS = 4,
    MODEL_RATE_BITS = 10,
};

/* What the events of one group have in common. */
struct family {
    uint32_t type; /* PERF_TYPE_SOFTWARE, PERF_TYPE_HARDWARE for the cores' PMU, or another PMU's */
    /* For a generic event on a hybrid CPU: the kinds of core that have it, as a mask over
     * pmus.types. Otherwise 0. */
    uint32_t kinds;
};

struct planner {
    struct pmus pmus;
    bool stay_zero;
    uint32_t count;
    struct draft {
        struct family family;
        struct perf_layout layout;
    } drafts[HWP_MAX_EVENTS];
};

static bool is_generic(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

static bool is_core_event(const struct pmus *pmus, const struct perf_event_attr *attr)
{
    bool is_core = is_generic(attr) || attr->type == PERF_TYPE_RAW;
    for (uint32_t k = 0; k < pmus->count; k++)
        is_core |= attr->type == pmus->types[k];
    return is_core;
}

/* Intel's performance cores have the type PERF_TYPE_RAW. */
static struct pmus find_kinds_of_core(void)
{
    struct pmus pmus = pmus_find();
    if (pmus.count == 1 && !pmus.is_arm && pmus.types[0] != PERF_TYPE_RAW)
        pmus.types[pmus.count++] = PERF_TYPE_RAW;
    return pmus;
}

/* A generic event counts on one kind of core: the kind whose PMU its config names, or with no name,
 * Intel's performance cores. */
static struct perf_layout for_kind(const struct perf_layout *layout, uint32_t pmu_type)
{
    struct perf_layout copy = *layout;
    for (uint32_t i = 0; pmu_type != PERF_TYPE_RAW && i < copy.count; i++)
        copy.attrs[i].config |= (uint64_t)pmu_type << PMU_TYPE_SHIFT;
    return copy;
}

/* Returns those of `kinds` on which the group works. */
static uint32_t try_kinds(const struct pmus *pmus, const struct perf_layout *layout, uint32_t kinds)
{
    FOR_EACH_BIT (k, kinds) {
        struct perf_layout copy = for_kind(layout, pmus->types[k]);
        struct perf_counts counts;
        if (perf_trial_run(&copy, &counts))
            kinds &= ~(1U << k);
    }
    return kinds;
}

/* Some hypervisors offer a PMU whose counters never move. */
static bool counters_stay_zero(void)
{
    static const uint64_t busy_events[] = {PERF_COUNT_HW_INSTRUCTIONS, PERF_COUNT_HW_CPU_CYCLES};
    bool any_ran = false;
    for (size_t i = 0; i < COUNT_OF(busy_events); i++) {
        struct perf_layout layout = {.count = 1,
                                     .attrs = {perf_event_of(PERF_TYPE_HARDWARE, busy_events[i])}};
        struct perf_counts counts;
        if (perf_trial_run(&layout, &counts) || !counts.running_ns)
            continue;
        if (counts.values[0])
            return false;
        any_ran = true;
    }
    return any_ran;
}

/* With kernel mode where that is allowed, and without where it is not. `alone` has one event. */
static int choose_modes(const struct event_spec *spec, struct perf_layout *alone,
                        struct perf_counts *counts)
{
    struct perf_event_attr *attr = &alone->attrs[0];
    bool is_free = !spec->kernel_only && !spec->user_only;
    attr->exclude_user = spec->kernel_only;
    attr->exclude_kernel = spec->user_only;
    attr->exclude_hv = true;
    int error = perf_trial_run(alone, counts);
    if (is_free && (error == -EINVAL || error == -EOPNOTSUPP)) {
        attr->exclude_hv = false; /* some PMUs, such as msr, can leave no mode out */
        error = perf_trial_run(alone, counts);
    } else if (is_free && (error == -EACCES || error == -EPERM)) {
        attr->exclude_kernel = true;
        int second = perf_trial_run(alone, counts);
        bool needs_kernel = attr->type >= PERF_TYPE_MAX && second == -EINVAL;
        error = needs_kernel ? -ENOKEY : second;
    }
    bool counts_always =
        attr->type == PERF_TYPE_HARDWARE && !attr->exclude_user &&
        (spec->config == PERF_COUNT_HW_INSTRUCTIONS || spec->config == PERF_COUNT_HW_CPU_CYCLES);
    return !error && counts_always && counts->running_ns && !counts->values[0] ? -ENODATA : error;
}

/* Chooses the modes of a generic event on a hybrid CPU, and returns the kinds of core that have it:
 * none before Linux 6.6 on Arm, where a config cannot name a PMU. */
static uint32_t choose_kinds(const struct pmus *pmus, const struct event_spec *spec,
                             struct perf_layout *alone, bool *has_counted)
{
    uint32_t kinds = 0;
    struct perf_event_attr chosen = alone->attrs[0];
    for (uint32_t k = 0; k < pmus->count; k++) {
        struct perf_layout copy = for_kind(alone, pmus->types[k]);
        struct perf_counts counts;
        if (choose_modes(spec, &copy, &counts))
            continue;
        kinds |= 1U << k;
        chosen = copy.attrs[0];
        *has_counted |= counts.values[0] != 0;
    }
    chosen.config = spec->config;
    alone->attrs[0] = chosen;
    return kinds;
}

static bool fits(const struct pmus *pmus, const struct draft *draft)
{
    struct perf_counts counts;
    uint32_t kinds = draft->family.kinds;
    return kinds ? try_kinds(pmus, &draft->layout, kinds) == kinds
                 : !perf_trial_run(&draft->layout, &counts);
}

/* Adds an event to the first group of its family in which it fits. Families stay apart: a software
 * event in a hardware group would count only while that group runs, and an event that one kind of
 * core lacks would take its whole group off those cores. */
static void place(struct planner *planner, uint32_t e, const struct perf_event_attr *attr,
                  struct family family)
{
    struct draft *draft = planner->drafts;
    for (;; draft++) {
        struct perf_layout *layout = &draft->layout;
        if (layout->count &&
            (draft->family.type != family.type || draft->family.kinds != family.kinds))
            continue;
        draft->family = family;
        layout->events[layout->count] = (uint8_t)e;
        layout->attrs[layout->count++] = *attr;
        if (layout->count == 1 || fits(&planner->pmus, draft))
            break;
        layout->count--;
    }
    draft->layout.mask |= 1U << e;
    planner->count += draft->layout.count == 1;
}

static void try_event(struct planner *planner, uint32_t e)
{
    struct event_spec *spec = &current_events()->list.specs[e];
    struct perf_layout alone = {.count = 1, .attrs = {perf_event_of(spec->type, spec->config)}};
    struct perf_event_attr *attr = &alone.attrs[0];
    bool is_core = is_core_event(&planner->pmus, attr), has_counted = false;
    struct family family = {is_core                              ? PERF_TYPE_HARDWARE
                            : attr->type == PERF_TYPE_TRACEPOINT ? PERF_TYPE_SOFTWARE
                                                                 : attr->type,
                            0};
    attr->config1 = spec->config1 | (is_core ? ARCH_USER_READ_CONFIG1 : 0);
    attr->config2 = spec->config2;
    int error = is_core && planner->stay_zero ? -ENODATA : 0;
    if (!error && session_current()->probe.counters->perf.is_hybrid && is_generic(attr))
        family.kinds = choose_kinds(&planner->pmus, spec, &alone, &has_counted);
    if (!error && !family.kinds) {
        struct perf_counts counts;
        error = choose_modes(spec, &alone, &counts);
        has_counted = counts.values[0];
    }
    if (error) {
        perf_refusal_explain(spec, error, is_core, &planner->pmus);
        return;
    }
    current_events()->of[e].flags =
        (attr->exclude_user ? 0 : HWP_EVENT_USER) | (attr->exclude_kernel ? 0 : HWP_EVENT_KERNEL);
    session_current()->probe.counters->perf.with_kernel |= (uint32_t)!attr->exclude_kernel << e;
    session_current()->probe.counters->perf.kernel_only |= (uint32_t)attr->exclude_user << e;
    if (is_core)
        session_current()->probe.counters->perf.rate_bits =
            MAX(session_current()->probe.counters->perf.rate_bits,
                is_generic(attr) ? GENERIC_RATE_BITS : MODEL_RATE_BITS);
    current_events()->unproven |= (uint32_t)(is_core && !has_counted) << e;
    place(planner, e, attr, family);
}

/* Adds a set of groups to the plan. Returns how long a reading of it takes. */
static uint64_t add_set(const struct pmus *pmus, const struct draft *draft)
{
    struct perf_layout *set =
        &session_current()
             ->probe.counters->perf.layouts[session_current()->probe.counters->perf.count];
    uint32_t count = 0;
    FOR_EACH_BIT (k, draft->family.kinds)
        set[count++] = for_kind(&draft->layout, pmus->types[k]);
    if (!count)
        set[count++] = draft->layout;
    session_current()->probe.counters->perf.count += count;

    /* Arm forbids user reads on a core where the thread has no event, and the thread may migrate to
     * one between reading the page and reading the counter. */
    bool is_core = draft->family.type == PERF_TYPE_HARDWARE;
    bool may_read_pages = is_core && current_recording()->settings.read != SETTINGS_READ_READ &&
                          !(session_current()->probe.counters->perf.is_hybrid && pmus->is_arm);
    struct perf_method method = {0};
    if (is_core)
        method = perf_trial_choose_method(set, count, may_read_pages);
    for (uint32_t k = 0; k < count; k++) {
        set[k].kinds = count;
        set[k].lacks_a_kind =
            is_core && session_current()->probe.counters->perf.is_hybrid && count < pmus->count;
        set[k].user_reads = method.user_reads;
    }
    if (is_core && !method.user_reads)
        session_current()->probe.counters->perf.hardware_by_read |= set->mask;
    FOR_EACH_BIT (e, set->mask)
        current_events()->of[e].method = method.user_reads ? "rdpmc" : "read";
    return method.ticks;
}

/* Warns if the hypervisor traps counter reads. KVM traps each rdpmc, including those that the
 * guest's kernel runs for a read(). The sign is a reading that takes far longer than that of a
 * software event. */
static void warn_of_traps(uint64_t ticks, uint32_t counters)
{
    enum { TRAP_NS_MIN = 400 };
    if (ticks <= counters * clock_ticks(TRAP_NS_MIN) || !pmus_may_be_virtual() ||
        ticks / 2 <= perf_trial_time_software_read())
        return;
    char text[256];
    snprintf(text, sizeof text,
             "the hypervisor traps each read of a hardware counter, which adds %u exits and about "
             "%llu us to each measured call; select fewer hardware events, or set a budget",
             2 * counters, (unsigned long long)MAX(2 * ticks / clock_ticks(1000), 1));
    notes_warn(current_recording(), NULL, text);
}

void perf_layout_events(void)
{
    static struct planner planner; /* too large for the stack */
    if (!current_events()->perf)
        return;
    planner.pmus = find_kinds_of_core();
    session_current()->probe.counters->perf.is_hybrid = planner.pmus.count > 1;
    planner.stay_zero = counters_stay_zero();
    FOR_EACH_BIT (e, current_events()->perf)
        try_event(&planner, e);
    if (current_events()->unproven && !pmus_may_be_virtual())
        current_events()->unproven = 0;

    uint64_t reading_ticks = 0;
    uint32_t counters = 0;
    for (const struct draft *draft = planner.drafts; draft < planner.drafts + planner.count;
         draft++) {
        uint64_t ticks = add_set(&planner.pmus, draft);
        reading_ticks += ticks;
        counters += ticks ? draft->layout.count : 0;
    }
    warn_of_traps(reading_ticks, counters);
    event_set_sort(current_events());
}
