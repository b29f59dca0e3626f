#include "preload/counters/perf_layout.h"

#include "preload/arch/arch.h"
#include "preload/base/say.h"
#include "preload/base/sys.h"
#include "preload/config.h"
#include "preload/counters/clock.h"
#include "preload/counters/perf.h"
#include "preload/counters/perf_refusal.h"
#include "preload/counters/sources.h"

#include <sys/param.h>

enum { PMU_TYPE_SHIFT = 32 };

static uint64_t pmu_type(const char *name)
{
    char path[96], text[16];
    snprintf(path, sizeof path, "/sys/bus/event_source/devices/%s/type", name);
    sys_read_text(path, text, sizeof text);
    return strtoull(text, NULL, 10);
}

static bool is_generic(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

static bool is_software(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE || attr->type == PERF_TYPE_TRACEPOINT;
}

/* Opens a group and lets it count for a moment. A group can pass the kernel's check and never get
 * on the PMU, as when the NMI watchdog holds a counter. */
static int try_group(const struct perf_layout *layout, struct perf_counts *counts)
{
    enum { TURN_NS = 25000000 }; /* it may have to wait for other users' groups */
    struct perf_group group;
    int error = perf_group_open(&group, layout, true);
    if (error)
        return error;
    /* On a hybrid CPU it counts only on its own kind of core. */
    bool must_run = !perf_plan.is_hybrid;
    uint64_t deadline = clock_monotonic_ns() + TURN_NS;
    *counts = (struct perf_counts){0};
    while (perf_group_read(&group, counts) && !counts->running_ns && must_run &&
           clock_monotonic_ns() < deadline)
        continue;
    perf_group_read(&group, counts);
    perf_group_close(&group, layout);
    return counts->running_ns || !must_run ? 0 : -EBUSY;
}

static int try_alone(const struct perf_event_attr *attr, struct perf_counts *counts)
{
    return try_group(&(struct perf_layout){.count = 1, .attrs = {*attr}}, counts);
}

/* Some hypervisors offer a PMU whose counters never move. */
static bool counters_stay_zero(void)
{
    static const uint64_t busy_events[] = {PERF_COUNT_HW_INSTRUCTIONS, PERF_COUNT_HW_CPU_CYCLES};
    bool any_ran = false;
    for (size_t i = 0; i < COUNT_OF(busy_events); i++) {
        struct perf_event_attr attr = perf_event_of(PERF_TYPE_HARDWARE, busy_events[i]);
        struct perf_counts counts;
        if (try_alone(&attr, &counts) || !counts.running_ns)
            continue;
        if (counts.values[0])
            return false;
        any_ran = true;
    }
    return any_ran;
}

/* With kernel mode where that is allowed, and without where it is not. */
static int choose_modes(const struct event_spec *spec, struct perf_event_attr *attr)
{
    struct perf_counts counts;
    attr->exclude_user = spec->kernel_only;
    attr->exclude_kernel = spec->user_only;
    int error = try_alone(attr, &counts);
    if ((error == -EACCES || error == -EPERM) && !spec->kernel_only && !spec->user_only) {
        attr->exclude_kernel = 1;
        error = try_alone(attr, &counts);
    }
    bool counts_always =
        attr->type == PERF_TYPE_HARDWARE && !attr->exclude_user &&
        (attr->config == PERF_COUNT_HW_INSTRUCTIONS || attr->config == PERF_COUNT_HW_CPU_CYCLES);
    return !error && counts_always && counts.running_ns && !counts.values[0] ? -ENODATA : error;
}

/* A software event in a hardware group would count only while that group runs. */
static void place(uint32_t e, const struct perf_event_attr *attr)
{
    struct perf_layout *layout = perf_plan.layouts;
    for (;; layout++) {
        const struct perf_event_attr *leader = &layout->attrs[0];
        struct perf_counts counts;
        if (layout->count && (is_software(leader) != is_software(attr) ||
                              (perf_plan.is_hybrid && is_generic(leader) != is_generic(attr))))
            continue;
        layout->events[layout->count] = (uint8_t)e;
        layout->attrs[layout->count++] = *attr;
        if (layout->count == 1 || !try_group(layout, &counts))
            break;
        layout->count--;
    }
    layout->mask |= 1U << e;
    perf_plan.count += layout->count == 1;
}

/* A generic event counts only on performance cores, unless its config names the other PMU. */
static void add_twins(uint64_t atom_type)
{
    for (uint32_t g = 0; g < perf_plan.count; g++) {
        struct perf_layout *layout = &perf_plan.layouts[g], twin = *layout;
        struct perf_counts counts;
        for (uint32_t i = 0; i < twin.count; i++)
            twin.attrs[i].config |= atom_type << PMU_TYPE_SHIFT;
        if (!is_generic(&layout->attrs[0]) || try_group(&twin, &counts))
            continue;
        for (uint32_t later = perf_plan.count++; later > g + 1; later--)
            perf_plan.layouts[later] = perf_plan.layouts[later - 1];
        layout->has_twin = true;
        perf_plan.layouts[++g] = twin;
    }
}

static uint64_t fastest_read(struct perf_group *group, const struct perf_layout *layout,
                             bool from_pages)
{
    uint64_t fastest = UINT64_MAX;
    for (int i = 0; i < 5; i++) {
        struct perf_counts counts;
        uint64_t before = clock_now();
        if (from_pages ? perf_group_read_pages(group, layout, &counts) == PERF_RUNNING
                       : perf_group_read(group, &counts))
            fastest = MIN(fastest, clock_now() - before);
    }
    return fastest;
}

/* A hypervisor may trap each rdpmc. And AArch64 claims user reads that its sysctl then denies. */
static bool prefers_user_reads(struct perf_layout *layout)
{
    struct perf_group group;
    layout->user_reads =
        !is_software(&layout->attrs[0]) && config.settings.read != SETTINGS_READ_READ;
    if (!layout->user_reads || perf_group_open(&group, layout, true))
        return false;
    uint64_t by_pages = group.user_reads ? fastest_read(&group, layout, true) : UINT64_MAX;
    bool prefers = by_pages == UINT64_MAX ? group.user_reads && perf_plan.is_hybrid
                                          : config.settings.read == SETTINGS_READ_RDPMC ||
                                                by_pages <= fastest_read(&group, layout, false);
    perf_group_close(&group, layout);
    return prefers;
}

static void try_event(uint32_t e, bool stay_zero)
{
    struct event_spec *spec = &config.events.specs[e];
    struct perf_event_attr attr = perf_event_of(spec->type, spec->config);
    attr.config1 = spec->config1 | (is_software(&attr) ? 0 : ARCH_USER_READ_CONFIG1);
    attr.config2 = spec->config2;
    int error = stay_zero && !is_software(&attr) ? -ENODATA : choose_modes(spec, &attr);
    if (error) {
        perf_refusal_explain(spec, error, !is_software(&attr));
        return;
    }
    sources.of[e].flags =
        (attr.exclude_user ? 0 : HWP_EVENT_USER) | (attr.exclude_kernel ? 0 : HWP_EVENT_KERNEL);
    place(e, &attr);
}

void perf_layout_events(void)
{
    if (!sources.perf)
        return;
    uint64_t atom_type = pmu_type("cpu_atom");
    perf_plan.is_hybrid = atom_type;
    bool stay_zero = counters_stay_zero();
    FOR_EACH_BIT (e, sources.perf)
        try_event(e, stay_zero);
    if (atom_type)
        add_twins(atom_type);
    for (uint32_t g = 0; g < perf_plan.count; g++) {
        struct perf_layout *layout = &perf_plan.layouts[g];
        bool is_twin = g && layout[-1].has_twin;
        layout->user_reads = is_twin ? layout[-1].user_reads : prefers_user_reads(layout);
        FOR_EACH_BIT (e, layout->mask)
            sources.of[e].method = layout->user_reads ? "rdpmc" : "read";
    }
    sources_sort();
}
