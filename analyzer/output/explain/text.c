/* An explanation for people: the answer first, then the figures behind it and their limits. */
#include "analyzer/util/text.h"
#include "analyzer/output/caveats.h"
#include "analyzer/output/event_value.h"
#include "analyzer/output/explain/explanation.h"
#include "analyzer/output/explain/gap.h"
#include "analyzer/output/prose.h"
#include "analyzer/output/stack_text.h"
#include "analyzer/profile/bound.h"
#include "analyzer/util/memory.h"
#include "analyzer/util/number.h"
#include "common/util/util.h"

#include <math.h>
#include <sys/param.h>

enum { MOST_STACKS = 3, NAME_COLUMNS = 100 };

#define DURATION(ns) number_duration(round((double)(ns))).text
#define COUNT(count) number_count(count).text

/* "1.20 ms (95%) of the gap", with how many calls it is true of when that is not nearly all. */
static char *part_of_gap(const struct explanation *it, const struct cause *cause)
{
    size_t calls = it->tail->slow.count;
    AUTO_FREE char *some =
        10 * cause->calls < 9 * calls
            ? memory_asprintf(", from %s of the slow calls,", COUNT(cause->calls))
            : memory_strdup("");
    return memory_asprintf("%s (%.0f%%) of the gap%s", DURATION(cause->ns),
                           100 * cause->ns / it->split.gap_ns, some);
}

/* The mean of a group of calls, with its marks. */
static struct number mean_text(const struct explanation *it, size_t event, double mean)
{
    const struct profile_metric *metric = &it->tail->function->row.metrics[event];
    bool noisy = probe_error_matters((uint64_t)fmax(mean, 0), metric->call_error);
    struct number text;
    snprintf(text.text, sizeof text.text, "%s%s%.40s", bound_mark(bound_of_spread(metric)),
             noisy ? "~" : "", event_value_format(&it->profile->events[event], mean).text);
    return text;
}

/* "256 page-faults, and a typical call 0" */
static char *against(const struct explanation *it, int event)
{
    const struct profile_event *about = &it->profile->events[event];
    return memory_asprintf("%s %s, and a typical call %s",
                           mean_text(it, (size_t)event, it->split.slow[event]).text, about->name,
                           mean_text(it, (size_t)event, it->split.typical[event]).text);
}

static void print_off_cpu(const struct explanation *it, const char *part)
{
    const struct split *split = &it->split;
    AUTO_FREE char *switches = split->switches >= 0 ? against(it, split->switches) : NULL;
    if (split->cpu < 0)
        prose("- Off the CPU: a slow call has %s. So up to %s is waiting. Add cpu-time-ns to "
              "HWPROF_EVENTS to see how much.",
              switches, part);
    else if (!switches)
        prose("- Off the CPU: %s is spent waiting, or preempted by other work. Add "
              "context-switches to HWPROF_EVENTS to see which.",
              part);
    else
        prose("- Off the CPU: %s is spent waiting, as in a sleep, for a lock or for I/O. A slow "
              "call has %s.",
              part, switches);
    if (it->tail->function->is_async && split->cpu >= 0 && switches)
        prose("  That is inside a poll, so it holds up every other task of its thread.");
}

static void print_go_state(enum cause_kind kind, const char *part)
{
    if (kind == CAUSE_GO_RUNNABLE)
        prose("- Waiting for a CPU: for %s the goroutine is ready to run, while Go runs other "
              "goroutines or the garbage collector.",
              part);
    else if (kind == CAUSE_GO_BLOCKED)
        prose("- Blocked: for %s the goroutine waits, as for a channel, a mutex, a timer or the "
              "network.",
              part);
    else if (kind == CAUSE_GO_SYSCALL)
        prose("- System calls: %s is spent in system calls or in cgo calls.", part);
    else
        prose("- Garbage collection: for %s Go makes the goroutine help the collector, because it "
              "allocates during a collection. Allocate less, or raise GOGC.",
              part);
}

/* From the function in which that kind of wait has the largest part of the gap; or NULL. */
static char *example_of_wait(const struct explanation *it, enum cause_kind kind)
{
    for (size_t i = 0; i < it->tree.leaf_count; i++)
        if (it->tree.leaves[i].cause->kind == kind)
            return gap_wait_text(&it->tree.leaves[i], it->symbolizer);
    return NULL;
}

static void print_cause(const struct explanation *it, const struct cause *cause)
{
    static const char *const titles[CAUSE_KINDS] = {
        [CAUSE_LOCK_WAIT] = "Locks",
        [CAUSE_DISK_WAIT] = "Disk",
        [CAUSE_NET_WAIT] = "Network",
        [CAUSE_SLEEP] = "Sleep",
        [CAUSE_OTHER_WAIT] = "Other waits",
        [CAUSE_PAGE_FAULTS] = "Page faults",
        [CAUSE_INSTRUCTIONS] = "More instructions",
        [CAUSE_CACHE_MISSES] = "Cache misses",
        [CAUSE_BRANCH_MISSES] = "Branch misses",
    };
    AUTO_FREE char *part = part_of_gap(it, cause);
    if (cause_is_kind_of_wait(cause->kind)) {
        AUTO_FREE char *example = example_of_wait(it, cause->kind);
        prose("- %s: %s is spent %s.%s%s", titles[cause->kind], part, gap_cause_phrase(cause->kind),
              example ? " " : "", example ?: "");
    } else if (cause->kind == CAUSE_OFF_CPU) {
        print_off_cpu(it, part);
    } else if (cause_is_of_go(cause->kind)) {
        print_go_state(cause->kind, part);
    } else if (cause->kind == CAUSE_AWAITING) {
        prose("- Awaiting: %s lies between polls, while the call waits for what it awaits or for "
              "its turn on the executor. A slow call waits %s, and a typical call %s.",
              part, DURATION(it->split.slow_wait_ns), DURATION(it->split.typical_wait_ns));
    } else if (cause->kind != CAUSE_UNCOUNTED) {
        AUTO_FREE char *counts = against(it, cause->event);
        prose("- %s: a slow call has %s. About %s comes from that.", titles[cause->kind], counts,
              part);
    } else if (it->split.cpu < 0) {
        prose("- Unknown: %s shows in no event that was counted.", part);
    } else if (it->split.causes[CAUSE_INSTRUCTIONS].event < 0) {
        prose("- On the CPU: %s is spent running. The slow calls do more work, as in a longer "
              "loop, or do the same work more slowly.",
              part);
    } else {
        prose("- On the CPU: %s is spent running, yet no count rose enough to account for it. "
              "That leaves stalls, a lower clock rate, or work that the counters leave out.",
              part);
    }
}

static void print_origin(const struct explanation *it)
{
    const struct profile_function *caller = it->origin.caller.subject;
    const struct profile_thread *thread = it->origin.thread.subject;
    const struct native_caller *native = &it->origin.native;
    size_t calls = it->tail->slow.count;
    if (caller) {
        AUTO_FREE char *name = text_shorten(caller->name, NAME_COLUMNS);
        prose("- One caller: %s of the %s slow calls come from %s, against %.0f%% of typical ones.",
              COUNT(it->origin.caller.slow_calls), COUNT(calls), name,
              100 * it->origin.caller.typical_fraction);
    }
    if (native->name) {
        AUTO_FREE char *name = text_shorten(native->name, NAME_COLUMNS);
        prose("- One caller: by the native stacks, %s calls from %s took %s on average, against "
              "%s from elsewhere.",
              COUNT(native->calls), name, DURATION(native->mean_ns),
              DURATION(native->others_mean_ns));
    }
    if (thread)
        prose("- One thread: %s of the %s slow calls ran on thread %zu (%s), against %.0f%% of "
              "typical ones.",
              COUNT(it->origin.thread.slow_calls), COUNT(calls), thread->index, thread->name,
              100 * it->origin.thread.typical_fraction);
    gap_print_value(&it->origin.value);
}

/* Allocations and I/O have no known cost in time, but a rise in them is a useful hint. */
static void print_other_events(const struct explanation *it)
{
    for (size_t i = 0; i < it->profile->event_count; i++) {
        if (it->profile->events[i].source == HWP_SOURCE_SOFTWARE_COUNTER &&
            it->split.slow[i] >= 2 * it->split.typical[i] + 0.5) {
            AUTO_FREE char *counts = against(it, (int)i);
            prose("- Also: a slow call has %s.", counts);
        }
    }
}

static void print_answer(const struct explanation *it)
{
    const struct split *split = &it->split;
    const struct tail *tail = it->tail;
    double slow_ns = split->slow[PROFILE_TIME], typical_ns = split->typical[PROFILE_TIME];
    prose("The slowest %s of %s calls%s took %s%s, and a typical call %s. The difference, or gap, "
          "is %s.",
          COUNT(tail->slow.count), COUNT(tail->calls), tail->from_totals ? "" : " (1%)",
          mean_text(it, PROFILE_TIME, round(slow_ns)).text,
          tail->slow.count > 1 ? " on average" : "",
          mean_text(it, PROFILE_TIME, round(typical_ns)).text, DURATION(split->gap_ns));
    putchar('\n');
    struct cause ranked[CAUSE_KINDS];
    causes_rank(split, ranked);
    for (int i = 0; i < CAUSE_KINDS; i++)
        if (ranked[i].reported)
            print_cause(it, &ranked[i]);
    bool has_cause = split->reported_count || it->origin.any || gap_has_rare_callee(&it->tree);
    gap_print_rare_callees(&it->tree);
    if (has_cause && !split->stepped)
        gap_print_places(&it->tree);
    print_origin(it);
    if (!has_cause && causes_long_runs_matter(split))
        prose("No cause stands out: %s call%s ran far longer on the CPU, which is too few to tell "
              "more work from a stall of the machine. Record for longer.",
              COUNT(split->long_runs), number_plural(split->long_runs));
    else if (!has_cause)
        prose("No cause stands out: the slow calls differ from the rest in no way that the "
              "machine's ordinary noise would not explain.");
    print_other_events(it);
}

static void print_metrics(const struct explanation *it)
{
    int width = (int)strlen("in one call");
    for (size_t i = 0; i < it->profile->event_count; i++)
        width = MAX(width, (int)strlen(it->profile->events[i].name));
    printf("\n  %-*s %10s %10s\n", width, "in one call", "typical", "slow");
    for (size_t i = 0; i < it->profile->event_count; i++) {
        const struct profile_event *event = &it->profile->events[i];
        double typical = it->split.typical[i], slow = it->split.slow[i];
        AUTO_FREE char *name = text_printable(event->name);
        /* The groups' times leave the run queue out. */
        if (!isnan(typical + slow) && (int)i != tail_events_of(it->profile).run_queue)
            printf("  %-*s %10s %10s\n", width, name, mean_text(it, i, typical).text,
                   mean_text(it, i, slow).text);
    }
}

/* Says how to get one event, unless it was asked for and the machine has none. */
static void print_missing(const struct profile *profile, const char *event, const char *subject)
{
    int index = profile_find_event(profile, event);
    if (index < 0 || !*profile->events[index].reason)
        prose("- %s: add %s to HWPROF_EVENTS.", subject, event);
    else
        prose("- %s: %s. See 'hwprof doctor'.", subject, profile->events[index].reason);
}

static void print_go_blind_spots(const struct explanation *it)
{
    const struct cause *causes = it->split.causes;
    bool lacks_states = false;
    for (int kind = CAUSE_GO_RUNNABLE; kind <= CAUSE_GO_GC_ASSIST; kind++)
        lacks_states |= causes[kind].event < 0;
    if (lacks_states && (causes[CAUSE_OFF_CPU].reported || causes[CAUSE_UNCOUNTED].reported)) {
        putchar('\n');
        prose("To see whether the goroutine is blocked, waits for a CPU, is in a system call or "
              "helps the garbage collector, add go-states to the events.");
    } else if (causes[CAUSE_GO_BLOCKED].reported && !it->origin.callee.function) {
        putchar('\n');
        prose("To see what the calls wait for, also measure what they may wait in, such as "
              "sync.(*Mutex).lockSlow, runtime.chanrecv, time.Sleep or net.(*conn).Read.");
    }
}

static void print_blind_spots(const struct explanation *it)
{
    const struct cause *causes = it->split.causes;
    bool faults = causes[CAUSE_PAGE_FAULTS].event >= 0;
    bool instructions = causes[CAUSE_INSTRUCTIONS].event >= 0;
    bool cache = causes[CAUSE_CACHE_MISSES].event >= 0;
    bool branch = causes[CAUSE_BRANCH_MISSES].event >= 0;
    bool open_question = causes[CAUSE_UNCOUNTED].reported || !it->split.reported_count;
    bool cpu = it->split.cpu >= 0 || it->split.stepped;
    if (open_question && !(cpu && faults && instructions && cache && branch)) {
        puts("\nThe events that were recorded cannot tell");
        if (!cpu)
            print_missing(it->profile, "cpu-time-ns", "whether the slow calls wait or run");
        if (!faults)
            print_missing(it->profile, "page-faults", "whether page faults play a part");
        if (!instructions)
            print_missing(it->profile, "instructions", "whether the slow calls run more code");
        if (instructions && !cache)
            print_missing(it->profile, "cache-misses", "whether cache misses play a part");
        if (instructions && !branch)
            print_missing(it->profile, "branch-misses", "whether branch misses play a part");
    }
    if (it->tail->function->is_go) {
        print_go_blind_spots(it);
    } else if (causes[CAUSE_AWAITING].reported && !it->origin.callee.function) {
        putchar('\n');
        prose("To see what the calls await, also measure the async functions that they call.");
    } else if (causes[CAUSE_OFF_CPU].reported && !it->origin.callee.function) {
        putchar('\n');
        prose("The counters cannot tell what the calls wait for. To see that, record with '-e "
              "waits'. 'hwprof why' also finds the callee in which they wait.");
    }
}

static void print_limits(const struct explanation *it)
{
    const struct tail *tail = it->tail;
    const struct profile_row *row = &tail->function->row;
    uint64_t ended = metric_measured_calls(&row->metrics[PROFILE_TIME]);
    if (it->split.stepped) {
        putchar('\n');
        prose("A debugger or simulator stepped these calls, so their times and switches are its "
              "doing. Only the hardware counts are the program's.");
    }
    if (tail->preempted_calls) {
        putchar('\n');
        if (tail->preempted_ns)
            prose("Left out above: %s call%s lost %s in all to preemption on a busy machine, which "
                  "is not the function's doing. With it, the 99th percentile is %s.",
                  COUNT(tail->preempted_calls), number_plural(tail->preempted_calls),
                  DURATION(tail->preempted_ns),
                  DURATION(distribution_percentile(&row->metrics[PROFILE_TIME].ended, 99)));
        else
            prose("Left out above: %s call%s that a busy machine preempted.",
                  COUNT(tail->preempted_calls), number_plural(tail->preempted_calls));
    }
    if (tail->from_totals) {
        putchar('\n');
        prose("The recording's ring of recent calls holds too few of these, so this sets the "
              "slowest few against the "
              "medians, without callees. Raise %s or measure fewer functions.",
              profile_ring_setting(it->profile));
    } else if (it->profile->ring_overwritten && tail->calls + tail->preempted_calls < ended) {
        putchar('\n');
        prose("The ring holds only the latest %s of %s measured calls; a larger %s keeps "
              "more. The slowest of the whole run took %s.",
              COUNT(tail->calls), COUNT(ended), profile_ring_setting(it->profile),
              DURATION(row->metrics[PROFILE_TIME].ended.max));
    }
    if (row->skipped_calls) {
        putchar('\n');
        prose("HWPROF_BUDGET passed over %s calls, so these are a sample.",
              COUNT(row->skipped_calls));
    }
}

/* Why these may not be the calls of the function that was meant, or not all of their cost. */
static void print_caveats(const struct explanation *it)
{
    const struct profile_function *function = it->tail->function;
    const struct profile_row *row = &function->row;
    for (enum profile_caveat c = 0; c < PROFILE_CAVEAT_COUNT; c++) {
        if (!function->caveats[c])
            continue;
        putchar('\n');
        prose("It has %s calls [%s]: %s",
              bound_marked(bound_of_calls(function), number_count(row->calls)).text, caveat_name(c),
              function->caveats[c]);
    }
    const struct profile_metric *time = &row->metrics[PROFILE_TIME];
    if (time->counted && time->gaps & PROFILE_GAP_UNMEASURED) {
        putchar('\n');
        prose("Left out above: %s of its %s calls were counted but not measured.",
              COUNT(row->calls - row->measured - row->skipped_calls), COUNT(row->calls));
    }
    if (time->ended.calls &&
        probe_error_matters(distribution_percentile(&time->ended, 50), time->call_error)) {
        putchar('\n');
        prose("~ The probe's noise adds up over measured callees, to +-%s in an average call.",
              DURATION(time->call_error));
    }
    for (size_t e = 0; e < it->profile->event_count; e++) {
        if (!it->profile->events[e].incomplete)
            continue;
        AUTO_FREE char *sentence = caveat_event_sentence(&it->profile->events[e]);
        putchar('\n');
        prose("Note: %s", sentence);
    }
}

static void print_stacks(const struct explanation *it)
{
    const struct profile_function *function = it->tail->function;
    const struct profile_call *example = origin_example(&it->origin, function, it->symbolizer);
    if (!example) {
        stacks_print(stdout, it->symbolizer, it->profile, function, MOST_STACKS);
        return;
    }
    printf("\nOne of the slowest calls took %s, and came from\n",
           DURATION(example->values[PROFILE_TIME]));
    stack_print(stdout, it->symbolizer, example->stack, 4);
}

static void print_too_few(const struct explanation *it)
{
    const struct profile_function *function = it->tail->function;
    const struct distribution *ended = &function->row.metrics[PROFILE_TIME].ended;
    uint64_t measured = metric_measured_calls(&function->row.metrics[PROFILE_TIME]);
    if (!ended->calls && *function->reason)
        prose("Its calls were counted but not measured: %s.", function->reason);
    else if (!ended->calls)
        prose("No measured call has ended (%s still open), so there is nothing to compare. "
              "'hwprof report' shows the cost so far.",
              COUNT(function->row.open));
    else if (measured < TAIL_LEAST_CALLS)
        prose("Too few calls to tell slow ones from typical ones: %s ended, taking %s to %s, and "
              "it takes %d. Record for longer, or name the recordings of several runs.",
              COUNT(measured), DURATION(ended->min), DURATION(ended->max), TAIL_LEAST_CALLS);
    else
        prose("None of its slow calls can be compared. Record with cpu-time-ns among the events, "
              "and with HWPROF_RING above 0.");
}

void explanation_print(const struct explanation *explanation)
{
    text_print(stdout, explanation->tail->function->name);
    putchar('\n');
    if (explanation->tail->slow.count) {
        print_answer(explanation);
        if (!explanation->split.stepped) {
            gap_print_table(&explanation->tree);
            gap_print_worst(explanation->profile, explanation->tail, &explanation->tree,
                            explanation->symbolizer);
        }
        print_metrics(explanation);
        print_blind_spots(explanation);
        print_limits(explanation);
    } else {
        print_too_few(explanation);
    }
    print_caveats(explanation);
    print_stacks(explanation);
}
