#include "preload/counters/sched.h"

#include "preload/counters/perf_event.h"
#include "preload/os/clock.h"
#include "preload/os/memory.h"
#include "preload/os/syscall.h"
#include "preload/recording/event_marks.h"
#include "preload/recording/event_set.h"
#include "preload/recording/notes.h"

#include <sys/param.h>
#include <sys/resource.h>
#include <time.h>

enum {
    SWITCH_NS_MIN = 500, /* no switch out and back is as quick */
    CPU_AGE_NS_MAX = 1000000,
    JITTER_NS = 20000,
    LONG_GAP_NS = 50000, /* the default timer slack, so no timed sleep is shorter */
};

/* Tests the switch word: some kernels accept the dummy event but never change its seqlock. */
static bool word_follows_switches(void)
{
    struct perf_event_mmap_page *page = perf_event_map_dummy(true);
    if (!page)
        return false;
    const volatile uint32_t *word = &page->lock;
    uint32_t before = *word;
    for (long ns = 10000; ns <= 1000000 && *word == before; ns *= 10)
        sys_nap(ns);
    bool follows = *word != before;
    memory_unmap(page, memory_page_size);
    return follows;
}

void sched_start(struct sched_setup *setup, struct event_set *events)
{
    setup->switch_min = clock_ticks(SWITCH_NS_MIN);
    setup->cpu_age_max = clock_ticks(CPU_AGE_NS_MAX);
    setup->jitter = clock_ticks(JITTER_NS);
    setup->long_gap = clock_ticks(LONG_GAP_NS);
    setup->has_word = events->scheduler && !events->faults && word_follows_switches();
    FOR_EACH_BIT (e, events->scheduler & ~events->waits)
        events->of[e].method = events->faults ? "getrusage"
                               : setup->has_word
                                   ? "the kernel, after a switch"
                                   : "the kernel, after a gap that could hold a switch";
}

void sched_open(struct sched *sched, const struct sched_setup *setup, struct recording *recording,
                bool may_map)
{
    struct perf_event_mmap_page *page =
        setup->has_word && may_map ? perf_event_map_dummy(true) : NULL;
    bool watches_gaps = recording->events.scheduler && !recording->events.faults && !page;
    *sched = (struct sched){.word = page ? &page->lock : &sched->usage_switches,
                            .max_gap = watches_gaps ? setup->switch_min
                                       : page       ? setup->long_gap
                                                    : UINT64_MAX,
                            .deadline = recording->events.scheduler ? 0 : UINT64_MAX,
                            .fastest_ask = UINT64_MAX,
                            .page = page,
                            .setup = setup,
                            .recording = recording,
                            .events = &recording->events};
}

static void drop_page(struct sched *sched)
{
    sched->word = &sched->usage_switches;
    if (sched->page)
        memory_unmap(sched->page, memory_page_size);
    sched->page = NULL;
}

void sched_close(struct sched *sched)
{
    drop_page(sched);
    run_queue_close(&sched->run_queue);
}

void sched_watch_gaps(struct sched *sched)
{
    if (!sched->page)
        return;
    drop_page(sched);
    sched->seen = ~*sched->word; /* so that the next reading asks the kernel */
    sched->max_gap = sched->setup->switch_min;
}

/* The switch word has missed context switches, so an inline prctl has disabled its event. Those
 * switches may belong to calls that have ended, so they are charged to the open calls only if the
 * current gap is long. */
static void recover_from_prctl(struct sched *sched, uint64_t switches, bool is_long_gap)
{
    sched->unplaced += is_long_gap ? 0 : switches;
    sched_watch_gaps(sched);
    sched->seen = *sched->word;
    event_marks_incomplete(sched->recording,
                           sched->events->switches ? 1U << sched->events->switches : 0,
                           "the program switched its thread's perf events off with an inline prctl "
                           "system call, which hid switches for up to a millisecond",
                           "call prctl through libc, which hwprof follows");
}

static void set_valid(const struct sched *sched, struct hwp_reading *reading, uint32_t mask,
                      bool valid)
{
    reading->valid = valid ? reading->valid | mask : reading->valid & ~(uint64_t)mask;
    if (!valid)
        notes_explain_partial(sched->recording, mask,
                              "a seccomp filter forbids asking the kernel for it",
                              "allow getrusage and clock_gettime in the filter");
}

/* Returns whether the thread has been, or may have been, switched out. */
static bool ask_switches(struct sched *sched, struct hwp_reading *reading)
{
    struct rusage usage = {0};
    uint64_t before = clock_now();
    bool is_long_gap = before - sched->certain_ticks > sched->setup->long_gap;
    uint32_t seen_before = sched->seen;
    sched->seen = *sched->word;
    bool answered = !sys(getrusage, RUSAGE_THREAD, (long)&usage);
    uint64_t after = clock_now();
    /* An unusually slow getrusage may hide a context switch on its return from the kernel. */
    sched->fastest_ask = MIN(sched->fastest_ask, after - before);
    sched->certain_ticks = after - before - sched->fastest_ask <= sched->max_gap ? after : before;

    uint64_t known = sched->switches;
    if (answered) {
        sched->switches = (uint64_t)(usage.ru_nvcsw + usage.ru_nivcsw);
        sched->blocks = (uint64_t)usage.ru_nvcsw;
        sched->major_faults = (uint64_t)usage.ru_majflt;
    }
    if (sched->page && sched->has_asked &&
        sched->switches - known > (*sched->word - seen_before) / 2)
        recover_from_prctl(sched, sched->switches - known, is_long_gap);
    sched->has_asked = answered;
    if (sched->events->switches) {
        reading->raw[sched->events->switches] = sched->switches - sched->unplaced;
        set_valid(sched, reading, 1U << sched->events->switches, answered);
    }
    return !answered || sched->switches != known;
}

bool sched_has_switched(const struct sched *sched)
{
    struct rusage usage = {0};
    return !sys(getrusage, RUSAGE_THREAD, (long)&usage) &&
           (uint64_t)(usage.ru_nvcsw + usage.ru_nivcsw) != sched->switches;
}

/* The time off the CPU is read next, and must hold the same preemptions. */
static void ask_run_queue(struct sched *sched, struct hwp_reading *reading)
{
    enum { ATTEMPTS = 3 };
    uint32_t event = sched->events->wait[HWP_WAIT_RUN_QUEUE];
    uint64_t before, after;
    int attempts = ATTEMPTS;
    do {
        before = clock_now();
        reading->raw[event] = run_queue_read(&sched->run_queue);
        after = clock_now();
    } while (after - before > sched->setup->long_gap && --attempts);
    if (sched->certain_ticks + sched->max_gap >= before && sched->page)
        sched->certain_ticks = after;
    if (!reading->raw[event])
        event_marks_incomplete(sched->recording, 1U << event,
                               "a thread cannot keep /proc/thread-self/schedstat open, so its wait "
                               "for a CPU after a wake-up counts as part of the wait before it",
                               sched->run_queue.lacks_descriptor
                                   ? "raise ulimit -n to eight times the number of threads"
                                   : "mount /proc, and allow openat and pread64");
}

/* Returns by how much the time off the CPU has grown. */
static uint64_t ask_cpu(struct sched *sched, struct hwp_reading *reading)
{
    uint64_t before = clock_now(), known = reading->raw[sched->events->cpu];
    uint64_t cpu_ns = clock_ask(CLOCK_THREAD_CPUTIME_ID);
    if (cpu_ns)
        reading->raw[sched->events->cpu] = before - clock_ticks(cpu_ns);
    set_valid(sched, reading, 1U << sched->events->cpu, cpu_ns);
    set_valid(sched, reading, sched->events->waits, cpu_ns && sched->has_asked);
    /* Do not take this system call's duration for a context switch, unless it was unusually slow.
     */
    uint64_t after = clock_now();
    if (sched->certain_ticks + sched->max_gap >= before &&
        after - before <= 2 * sched->fastest_ask + sched->max_gap)
        sched->certain_ticks = after;
    return distance(known, reading->raw[sched->events->cpu]);
}

bool sched_read(struct sched *sched, uint64_t now, bool forced, struct hwp_reading *reading)
{
    if (!sched->events->scheduler)
        return false;
    bool switched = forced;
    if (forced || (sched->page && now >= sched->deadline) || sched_may_have_switched(sched, now))
        switched |= ask_switches(sched, reading);
    else
        sched->certain_ticks = now;
    if (!switched && now < sched->deadline)
        return false;
    sched->deadline = now + sched->setup->cpu_age_max;
    if (switched && sched->events->waits)
        ask_run_queue(sched, reading);
    return sched->events->cpu && ask_cpu(sched, reading) < sched->setup->jitter && !switched;
}

void sched_read_faults(struct sched *sched, struct hwp_reading *reading)
{
    struct rusage usage = {0};
    bool answered = !sys(getrusage, RUSAGE_THREAD, (long)&usage);
    set_valid(sched, reading, sched->events->faults, answered);
    if (sched->events->scheduler)
        sched->usage_switches =
            answered ? (uint32_t)(usage.ru_nvcsw + usage.ru_nivcsw) : ~sched->seen;
    FOR_EACH_BIT (e, answered ? sched->events->faults : 0) {
        unsigned kinds = sched->events->list.specs[e].detail;
        reading->raw[e] = (uint64_t)((kinds & HWP_FAULTS_MINOR ? usage.ru_minflt : 0) +
                                     (kinds & HWP_FAULTS_MAJOR ? usage.ru_majflt : 0));
    }
}
