#include "common/config/generic.h"

#include "common/util/near_miss.h"
#include "common/util/util.h"

#include <linux/perf_event.h>
#include <string.h>

enum { SPELLINGS_MAX = 5 };

struct named_event {
    const char *names[SPELLINGS_MAX]; /* the main one first */
    enum hwp_source source;
    unsigned detail;
    uint64_t config;
    uint32_t type;
    bool in_kernel;
};

#define HARDWARE(id) HWP_SOURCE_PERF, .type = PERF_TYPE_HARDWARE, .config = PERF_COUNT_HW_##id
#define AS_SOFTWARE(id) .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_##id
#define SOFTWARE_COUNTER(id) HWP_SOURCE_SOFTWARE_COUNTER, .detail = HWP_COUNTER_##id

/* An event that has both another source and a perf event uses the perf event when the other source
 * is taken. */
static const struct named_event named_events[] = {
    {{"time-ns", "time", "duration_time", "wall-time"}, .source = HWP_SOURCE_CLOCK},
    {{"cpu-time-ns", "cpu-time"}, .source = HWP_SOURCE_CPU},
    {{"task-clock"}, HWP_SOURCE_CPU, AS_SOFTWARE(TASK_CLOCK)},
    {{"cpu-clock"}, HWP_SOURCE_CPU, AS_SOFTWARE(CPU_CLOCK)},
    {{"context-switches", "cs"}, .source = HWP_SOURCE_SWITCHES},
    {{"page-faults", "faults"},
     HWP_SOURCE_FAULTS,
     HWP_FAULTS_MINOR | HWP_FAULTS_MAJOR,
     AS_SOFTWARE(PAGE_FAULTS)},
    {{"minor-faults"}, HWP_SOURCE_FAULTS, HWP_FAULTS_MINOR, AS_SOFTWARE(PAGE_FAULTS_MIN)},
    {{"major-faults"}, HWP_SOURCE_FAULTS, HWP_FAULTS_MAJOR, AS_SOFTWARE(PAGE_FAULTS_MAJ)},
    {{"cpu-migrations", "migrations"},
     HWP_SOURCE_PERF,
     AS_SOFTWARE(CPU_MIGRATIONS),
     .in_kernel = true},
    {{"cgroup-switches"}, HWP_SOURCE_PERF, AS_SOFTWARE(CGROUP_SWITCHES), .in_kernel = true},
    {{"alignment-faults"}, HWP_SOURCE_PERF, AS_SOFTWARE(ALIGNMENT_FAULTS)},
    {{"emulation-faults"}, HWP_SOURCE_PERF, AS_SOFTWARE(EMULATION_FAULTS)},
    {{"cycles", "cpu-cycles"}, HARDWARE(CPU_CYCLES)},
    {{"instructions"}, HARDWARE(INSTRUCTIONS)},
    {{"cache-references"}, HARDWARE(CACHE_REFERENCES)},
    {{"cache-misses"}, HARDWARE(CACHE_MISSES)},
    {{"branches", "branch-instructions"}, HARDWARE(BRANCH_INSTRUCTIONS)},
    {{"branch-misses"}, HARDWARE(BRANCH_MISSES)},
    {{"bus-cycles"}, HARDWARE(BUS_CYCLES)},
    {{"stalled-cycles-frontend", "idle-cycles-frontend"}, HARDWARE(STALLED_CYCLES_FRONTEND)},
    {{"stalled-cycles-backend", "idle-cycles-backend"}, HARDWARE(STALLED_CYCLES_BACKEND)},
    {{"ref-cycles"}, HARDWARE(REF_CPU_CYCLES)},
    {{"allocs", "allocations"}, SOFTWARE_COUNTER(ALLOCS)},
    {{"alloc-bytes"}, SOFTWARE_COUNTER(ALLOC_BYTES)},
    {{"frees"}, SOFTWARE_COUNTER(FREES)},
    {{"read-bytes"}, SOFTWARE_COUNTER(READ_BYTES)},
    {{"write-bytes"}, SOFTWARE_COUNTER(WRITE_BYTES)},
    {{"io-calls"}, SOFTWARE_COUNTER(IO_CALLS)},
    {{"fsyncs"}, SOFTWARE_COUNTER(FSYNCS)},
    {{"go-running-ns"}, HWP_SOURCE_GOROUTINE, .detail = HWP_GOROUTINE_RUNNING},
    {{"go-runnable-ns"}, HWP_SOURCE_GOROUTINE, .detail = HWP_GOROUTINE_RUNNABLE},
    {{"go-blocked-ns"}, HWP_SOURCE_GOROUTINE, .detail = HWP_GOROUTINE_BLOCKED},
    {{"go-syscall-ns"}, HWP_SOURCE_GOROUTINE, .detail = HWP_GOROUTINE_SYSCALL},
    {{"go-gc-assist-ns"}, HWP_SOURCE_GOROUTINE, .detail = HWP_GOROUTINE_GC_ASSIST},
    {{"lock-wait-ns", "lock-wait"}, HWP_SOURCE_WAIT, .detail = HWP_WAIT_LOCK},
    {{"disk-wait-ns", "disk-wait"}, HWP_SOURCE_WAIT, .detail = HWP_WAIT_DISK},
    {{"net-wait-ns", "net-wait"}, HWP_SOURCE_WAIT, .detail = HWP_WAIT_NET},
    {{"sleep-ns"}, HWP_SOURCE_WAIT, .detail = HWP_WAIT_SLEEP},
    {{"run-queue-ns", "run-queue"}, HWP_SOURCE_WAIT, .detail = HWP_WAIT_RUN_QUEUE},
    {{"other-wait-ns", "other-wait"}, HWP_SOURCE_WAIT, .detail = HWP_WAIT_OTHER},
    {{"syscalls"}, HWP_SOURCE_PERF, .type = PERF_TYPE_TRACEPOINT, .in_kernel = true},
};

/* A cache event is CACHE[-OPERATION][-RESULT]. These are in the order of the kernel's numbers. */
typedef const char *const spellings[SPELLINGS_MAX];

static spellings caches[] = {
    {"L1-dcache", "l1-d", "l1d", "l1-data"},
    {"L1-icache", "l1-i", "l1i", "l1-instruction"},
    {"LLC", "l2"},
    {"dTLB", "d-tlb", "data-tlb"},
    {"iTLB", "i-tlb", "instruction-tlb"},
    {"branch", "bpu", "btb", "bpc"},
    {"node"},
};
static spellings operations[] = {
    {"load", "loads", "read"},
    {"store", "stores", "write"},
    {"prefetch", "prefetches", "speculative-read", "speculative-load"},
};
static spellings results[] = {{"refs", "reference", "ops", "access"}, {"misses", "miss"}};

/* Steps over one of the spellings and the dash after it, and gives its row; or `otherwise`. */
static int take(const char **text, spellings *rows, size_t count, int otherwise)
{
    for (size_t row = 0; row < count; row++) {
        for (size_t i = 0; i < SPELLINGS_MAX && rows[row][i]; i++) {
            size_t length = strlen(rows[row][i]);
            if (strncasecmp(*text, rows[row][i], length))
                continue;
            const char *after = *text + length;
            if (!*after || (*after == '-' && after[1])) {
                *text = after + (*after == '-');
                return (int)row;
            }
        }
    }
    return otherwise;
}

static void name_cache_event(char *name, size_t cache, size_t operation, bool misses)
{
    snprintf(name, EVENT_NAME_MAX, "%s-%s%s", caches[cache][0], operations[operation][!misses],
             misses ? "-misses" : "");
}

static bool find_cache_event(const char *name, struct event_spec *spec)
{
    int cache = take(&name, caches, COUNT_OF(caches), -1);
    int operation = take(&name, operations, COUNT_OF(operations), PERF_COUNT_HW_CACHE_OP_READ);
    int result = take(&name, results, COUNT_OF(results), PERF_COUNT_HW_CACHE_RESULT_ACCESS);
    if (cache < 0 || *name)
        return false;
    *spec = (struct event_spec){.source = HWP_SOURCE_PERF,
                                .type = PERF_TYPE_HW_CACHE,
                                .config = (uint64_t)(cache | operation << 8 | result << 16)};
    name_cache_event(spec->name, (size_t)cache, (size_t)operation, result);
    return true;
}

static bool same_but_for_dashes(const char *a, const char *b)
{
    return !near_miss_distance(a, strlen(a), b, strlen(b));
}

bool generic_find(const char *name, struct event_spec *spec)
{
    for (const struct named_event *event = named_events;
         event < named_events + COUNT_OF(named_events); event++) {
        for (size_t i = 0; i < SPELLINGS_MAX && event->names[i]; i++) {
            if (!same_but_for_dashes(name, event->names[i]))
                continue;
            *spec = (struct event_spec){.source = event->source,
                                        .detail = event->detail,
                                        .type = event->type,
                                        .config = event->config,
                                        .kernel_only = event->in_kernel};
            snprintf(spec->name, sizeof spec->name, "%s", event->names[0]);
            return true;
        }
    }
    /* "branch-miss" is a typo for branch-misses, and not the branch predictor's read misses. */
    return strcmp(name, "branch") && strcmp(name, "branch-miss") && find_cache_event(name, spec);
}

bool generic_near_miss(const char *name, char near[EVENT_NAME_MAX])
{
    enum { CACHE_EVENTS = COUNT_OF(caches) * COUNT_OF(operations) * 2 };
    char cache_names[CACHE_EVENTS][EVENT_NAME_MAX];
    const char *names[COUNT_OF(named_events) * SPELLINGS_MAX + CACHE_EVENTS];
    size_t count = 0;
    for (size_t event = 0; event < COUNT_OF(named_events); event++)
        for (size_t i = 0; i < SPELLINGS_MAX && named_events[event].names[i]; i++)
            names[count++] = named_events[event].names[i];
    for (size_t i = 0; i < CACHE_EVENTS; i++) {
        name_cache_event(cache_names[i], i / 2 / COUNT_OF(operations), i / 2 % COUNT_OF(operations),
                         i % 2);
        names[count++] = cache_names[i];
    }
    const char *found = near_miss_find(name, names, count);
    if (found)
        snprintf(near, EVENT_NAME_MAX, "%s", found);
    return found;
}
