/* How a process tree is sampled.
 *
 * Stacks on the CPU come from perf events (perf_rings, perf_records) or, where those are denied,
 * from ptrace (tracer, stop, tracer_samples). Stacks off the CPU come from /proc (waits). perf also
 * tells of each start, exec and end; without it, /proc is searched (search). All of these feed one
 * table (tasks), in which each thread has a ledger that shares the kernel's own times out among its
 * stacks.
 *
 * The sampler's thread does all that in rounds a few milliseconds apart, under one lock. Only the
 * tracer runs apart, as a stopped thread must not wait for that lock. */
#include "analyzer/sample/sampler.h"

#include "analyzer/sample/method.h"
#include "analyzer/sample/perf_records.h"
#include "analyzer/sample/search.h"
#include "analyzer/sample/tracer_parent.h"
#include "analyzer/sample/tracer_samples.h"
#include "analyzer/sample/waits.h"
#include "analyzer/util/background.h"
#include "analyzer/util/clock.h"
#include "analyzer/util/procfs.h"
#include "common/util/util.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>

/* Unless a reader of the set asks sooner. Each batch of names costs a plan of the whole program. */
#define NAMING_NS (5 * NS_PER_SECOND)

enum {
    SETTLE_NS = 500000000,
    FULL_SEARCH_NS = 1000000000,
    /* Each chore is followed by a rest of at least this many times the CPU time that it took. */
    LOOK_REST_FACTOR = 10,
    CHORE_REST_FACTOR = 200,
    NAMING_NAP_US = 2000,
    /* Rounds are this fraction of the time since the last news apart, within these bounds. */
    QUIET_FACTOR = 10,
    LONGEST_PERF_ROUND_NS = 32000000,
    LONGEST_PTRACE_ROUND_NS = 16000000, /* a new thread has no samples until a round finds it */
};

struct sampler {
    struct background rounds;
    pthread_mutex_t lock;
    bool is_ending, has_ended;
    struct sample_set set;
    struct tasks tasks;
    struct search search;
    struct perf_rings rings;
    int perf_failure;      /* the last reason why a thread got no events */
    struct tracer *tracer; /* NULL with perf */
    uint64_t start_ns, news_ns, next_busy_look_ns, next_other_look_ns, next_settle_ns,
        next_naming_ns, next_search_ns;
    unsigned waiting_readers; /* of the set, for names; the counts stand still meanwhile */
};

static void drain(struct sampler *sampler)
{
    if (sampler->tracer) {
        tracer_samples_take(sampler->tracer, &sampler->tasks);
        search_quickly(&sampler->search);
    } else if (perf_records_take(&sampler->rings, &sampler->tasks)) {
        search_fully(&sampler->search);
    }
}

static void settle(struct sampler *sampler)
{
    if (!sampler->waiting_readers)
        tasks_settle(&sampler->tasks, false);
}

static void name(struct sampler *sampler)
{
    unwinder_name_locations(sampler->tasks.unwinder, false);
}

static void look_at_busy(struct sampler *sampler)
{
    waits_look(&sampler->tasks, WAITS_DUE_AND_BUSY);
}

/* A chore of its own, so that the rest after a look at a large pool leaves no gap in those. */
static void look_at_others(struct sampler *sampler)
{
    waits_look(&sampler->tasks, WAITS_DUE_AND_OTHER);
}

static void search(struct sampler *sampler)
{
    drain(sampler);
    search_fully(&sampler->search);
}

static void do_if_due(struct sampler *sampler, void (*chore)(struct sampler *), uint64_t *due_ns,
                      uint64_t interval_ns, uint64_t rest_factor)
{
    if (clock_now_ns() < *due_ns)
        return;
    uint64_t used_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    chore(sampler);
    used_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - used_ns;
    *due_ns = clock_now_ns() + MAX(interval_ns, rest_factor * used_ns);
}

/* Each round costs a timer interrupt and a context switch, often on a CPU of the program's. While
 * every thread just goes on running or goes on waiting, a round has only the buffer to empty. */
static uint64_t choose_round_ns(struct sampler *sampler)
{
    struct tasks *tasks = &sampler->tasks;
    uint64_t now_ns = clock_now_ns();
    if (unwinder_was_late(tasks->unwinder) || tasks->has_news)
        sampler->news_ns = now_ns;
    tasks->has_news = false;
    uint64_t longest_ns =
        sampler->tracer
            ? MIN(LONGEST_PTRACE_ROUND_NS, MAX(WAITS_LOOK_NS, tracer_patience_ns(sampler->tracer)))
            : MIN(LONGEST_PERF_ROUND_NS, perf_rings_patience_ns(&sampler->rings, sampler->set.hz));
    return MIN(MAX(WAITS_LOOK_NS, (now_ns - sampler->news_ns) / QUIET_FACTOR), longest_ns);
}

static void *sample(void *context)
{
    struct sampler *sampler = context;
    task_run_promptly();
    task_keep_files(true);
    unsigned seed = 1;
    for (uint64_t nap_ns = 0; background_rests(&sampler->rounds, nap_ns);) {
        pthread_mutex_lock(&sampler->lock);
        drain(sampler);
        do_if_due(sampler, look_at_busy, &sampler->next_busy_look_ns, 0, LOOK_REST_FACTOR);
        do_if_due(sampler, look_at_others, &sampler->next_other_look_ns, 0, LOOK_REST_FACTOR);
        do_if_due(sampler, settle, &sampler->next_settle_ns, SETTLE_NS, CHORE_REST_FACTOR / 4);
        do_if_due(sampler, name, &sampler->next_naming_ns, NAMING_NS, 0);
        do_if_due(sampler, search, &sampler->next_search_ns, FULL_SEARCH_NS, CHORE_REST_FACTOR);
        if (sampler->tracer)
            tracer_samples_list(sampler->tracer, &sampler->tasks);
        uint64_t round_ns = choose_round_ns(sampler);
        pthread_mutex_unlock(&sampler->lock);
        /* At random, so that the looks keep step with no timer of the program's. */
        nap_ns = round_ns / 2 + (uint64_t)rand_r(&seed) % round_ns;
    }
    task_keep_files(false);
    return NULL;
}

/* A thread that the search finds later on has inherited its events, if its parent had any: perf's
 * record of its start is on its way, or was lost. */
static void give_events(void *context, struct thread *thread)
{
    struct sampler *sampler = context;
    struct tasks *tasks = &sampler->tasks;
    if (sampler->search.has_begun) {
        const struct process *process = thread->process;
        const struct thread *elder =
            tasks_thread(tasks, thread->id.tid == process->pid ? process->parent : process->pid);
        thread->has_events = !elder || elder->has_events;
        if (thread->has_events)
            return;
    }
    int code = perf_rings_add_thread(&sampler->rings, thread->id.tid, false);
    thread->has_events = code == 0;
    if (code == -EACCES || code == -EPERM)
        tasks_warn(tasks, thread->process, PERF_REFUSED_PROCESS);
    else if (code < 0 && code != -ESRCH)
        sampler->perf_failure = code;
    if (code < 0 && code != -ESRCH && thread->id.pid == tasks->root)
        sampler->perf_failure = code;
}

static struct thread *add_waiting_root(struct sampler *sampler, const struct task_stat *stat)
{
    struct process *root = tasks_add_waiting_root(&sampler->tasks, stat);
    return tasks_add_thread(&sampler->tasks, root, root->pid, stat->name, 0);
}

static int start_perf(struct sampler *sampler, const struct event_spec *event,
                      const struct task_stat *waiting_root)
{
    enum { MOST_SEARCHES = 8 };
    struct tasks *tasks = &sampler->tasks;
    int code = perf_rings_open(&sampler->rings, event, sampler->set.hz);
    if (code < 0)
        return code;
    tasks->hears_of_mappings = true;
    tasks->is_user_only = sampler->rings.attr.exclude_kernel;
    sampler->search.found = give_events;
    if (waiting_root) {
        add_waiting_root(sampler, waiting_root)->has_events = true;
        return perf_rings_add_thread(&sampler->rings, tasks->root, true);
    }
    /* A thread may start another before it has its events, and code may be mapped. */
    for (int i = 0; i < MOST_SEARCHES && !sampler->perf_failure && search_fully(&sampler->search);
         i++)
        perf_records_take(&sampler->rings, tasks);
    for (struct process *process = tasks->processes; process; process = process->hh.next)
        tasks_check_program(tasks, process);
    return sampler->perf_failure;
}

static int start_ptrace(struct sampler *sampler, const struct task_stat *waiting_root)
{
    struct tasks *tasks = &sampler->tasks;
    struct task_wait wait;
    int code = task_read_wait((struct task_id){tasks->root, tasks->root}, &wait);
    if (code < 0)
        return code;
    tasks->hears_of_mappings = tasks->is_user_only = false;
    sampler->search.found = NULL;
    if (waiting_root)
        add_waiting_root(sampler, waiting_root);
    search_fully(&sampler->search);
    search_adopt_orphans(&sampler->search, waiting_root);
    /* A command permits what its children do not. */
    const struct process *root = tasks_process(tasks, tasks->root);
    bool is_command = root && root->parent == getpid();
    sampler->tracer = tracer_start(tasks->period_ns, is_command ? getpid() : tasks->root);
    if (!sampler->tracer)
        return -errno;
    sampler->search.tracer = tracer_process(sampler->tracer);
    return 0;
}

static int start_method(struct sampler *sampler, const struct event_spec *event,
                        const struct task_stat *waiting_root, struct error *err)
{
    struct sample_set *set = &sampler->set;
    int perf_code = start_perf(sampler, event, waiting_root);
    set->method = perf_code == 0 ? "perf" : "ptrace";
    set->event = event ? arena_strdup(&set->arena, event->name) : "cpu-clock";
    set->has_kernel_frames = perf_code == 0 && !sampler->tasks.is_user_only;
    if (perf_code == 0)
        return 0;
    perf_rings_close(&sampler->rings);
    tasks_free(&sampler->tasks);
    if (event)
        return method_refuse_event(event->name, perf_code, err);
    sample_set_clear_counts(set);
    set->warning_count = 0;
    int code = start_ptrace(sampler, waiting_root);
    if (code < 0)
        return method_refuse_process(sampler->tasks.root, code, err);
    const char *remark = method_remark(perf_code);
    if (remark)
        sample_set_warn(set, remark);
    return 0;
}

static void begin_now(struct sampler *sampler)
{
    sampler->start_ns = clock_now_ns();
    sampler->set.start_unix_ns = clock_read_ns(CLOCK_REALTIME);
    sampler->set.duration_ns = 0;
}

static void stop_sources(struct sampler *sampler)
{
    if (sampler->tracer)
        tracer_stop(sampler->tracer);
    sampler->tracer = NULL;
    perf_rings_close(&sampler->rings);
    search_adopt_orphans(&sampler->search, false);
}

static void free_sampler(struct sampler *sampler, struct sample_set *kept)
{
    tasks_free(&sampler->tasks);
    unwinder_close(sampler->tasks.unwinder);
    if (kept)
        *kept = sampler->set;
    else
        sample_set_free(&sampler->set);
    free((char *)sampler->tasks.filter.program);
    free(sampler);
}

static struct sampler *new_sampler(int pid, const struct sampler_options *options, bool is_timed)
{
    struct sampler *sampler = memory_calloc(1, sizeof *sampler);
    const char *program = options->filter.program;
    pthread_mutex_init(&sampler->lock, NULL);
    sampler->set.hz = options->hz ?: SAMPLER_DEFAULT_HZ;
    sampler->tasks = (struct tasks){
        .set = &sampler->set,
        .unwinder = unwinder_open(&sampler->set),
        .root = pid,
        .filter = {options->filter.no_children, program ? memory_strdup(program) : NULL},
        .period_ns = NS_PER_SECOND / sampler->set.hz,
        .counts_cpu = is_timed,
        .counts_waits = !options->on_cpu_only,
    };
    sampler->search = (struct search){&sampler->tasks, .context = sampler};
    return sampler;
}

void sampler_prepare_command(void)
{
    if (!tracer_parent_may_delegate(getpid()) && method_probe() == SAMPLING_PTRACE)
        tracer_prepare_command();
}

int sampler_start(struct sampler **result, int pid, const struct sampler_options *options,
                  struct error *err)
{
    struct event_spec event;
    struct task_stat root;
    int has_event = method_find_event(&event, options->event, err);
    if (has_event < 0)
        return has_event;
    if (!task_read_stat((struct task_id){pid, pid}, &root))
        return error_set(err, -ESRCH, "there is no process %d", pid);
    if (!task_read_times((struct task_id){pid, pid}, &(struct task_times){0}))
        return error_set(err, -ENOTSUP,
                         "this kernel has no /proc/PID/schedstat, which sampling needs");
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    struct sampler *sampler = new_sampler(pid, options, !has_event);
    sampler->search.root_start = root.start;
    begin_now(sampler);
    int code =
        start_method(sampler, has_event ? &event : NULL, options->awaits_exec ? &root : NULL, err);
    sampler->search.has_begun = true;
    sampler->next_settle_ns = sampler->start_ns + SETTLE_NS;
    sampler->next_naming_ns = sampler->start_ns + NAMING_NS;
    sampler->next_search_ns = sampler->start_ns + FULL_SEARCH_NS;
    if (code == 0)
        code = background_start(&sampler->rounds, sample, sampler, err);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (code < 0) {
        stop_sources(sampler);
        free_sampler(sampler, NULL);
        return code;
    }
    pthread_setname_np(sampler->rounds.thread, "hwp-sampler");
    *result = sampler;
    return 0;
}

static void catch_up(struct sampler *sampler, bool is_last)
{
    if (sampler->has_ended)
        return;
    drain(sampler);
    waits_look(&sampler->tasks, WAITS_ALL);
    tasks_settle(&sampler->tasks, is_last);
    sampler->set.duration_ns = clock_now_ns() - sampler->start_ns;
}

static bool counts_are_named(const struct sample_set *set)
{
    for (size_t i = 0; i < set->count_count; i++)
        for (uint32_t node = set->counts[i].key.node; node != SAMPLE_NONE;
             node = set->nodes[node].parent)
            if (!set->locations[set->nodes[node].location].source_count)
                return false;
    return true;
}

/* Naming can take seconds, during which the sampling has to go on. */
static void await_names(struct sampler *sampler)
{
    const struct sample_set *set = &sampler->set;
    sampler->waiting_readers++;
    for (size_t named = 0, count = set->location_count;;) {
        unwinder_collect_names(sampler->tasks.unwinder);
        sampler->next_naming_ns = clock_now_ns() + NAMING_NS;
        while (named < count && set->locations[named].source_count)
            named++;
        if (named == count)
            break;
        name(sampler);
        pthread_mutex_unlock(&sampler->lock);
        usleep(NAMING_NAP_US);
        pthread_mutex_lock(&sampler->lock);
    }
    sampler->waiting_readers--;
}

/* A thread that ends during the wait adds its counts all the same, as does a sample of an event. */
const struct sample_set *sampler_lock(struct sampler *sampler)
{
    enum { MOST_WAITS = 4 };
    const struct sample_set *set = &sampler->set;
    pthread_mutex_lock(&sampler->lock);
    catch_up(sampler, false);
    bool is_named = false;
    for (int i = 0; i < MOST_WAITS && !is_named && !sampler->has_ended; i++) {
        size_t location_count = set->location_count;
        await_names(sampler);
        is_named = location_count == set->location_count || counts_are_named(set);
    }
    if (!is_named)
        unwinder_name_locations(sampler->tasks.unwinder, true);
    /* If the whole tree has ended meanwhile, the counts reach beyond the catching up. */
    if (!sampler->has_ended && !sampler->tasks.threads)
        sampler->set.duration_ns = clock_now_ns() - sampler->start_ns;
    return set;
}

void sampler_unlock(struct sampler *sampler)
{
    pthread_mutex_unlock(&sampler->lock);
}

void sampler_warn(struct sampler *sampler, const char *sentence)
{
    pthread_mutex_lock(&sampler->lock);
    sample_set_warn(&sampler->set, sentence);
    pthread_mutex_unlock(&sampler->lock);
}

void sampler_hold(struct sampler *sampler, bool is_held)
{
    if (sampler->tracer)
        tracer_hold(sampler->tracer, is_held);
}

void sampler_guard_suspension(void)
{
    tracer_guard_suspension();
}

int sampler_oldest_process(struct sampler *sampler)
{
    pthread_mutex_lock(&sampler->lock);
    drain(sampler);
    bool needs_all = !sampler->tasks.hears_of_mappings &&
                     !procfs_start_time(sampler->tasks.root, &(uint64_t){0});
    waits_look(&sampler->tasks, needs_all ? WAITS_ALL : WAITS_DUE);
    const struct process *oldest = sampler->tasks.processes;
    while (oldest && (oldest->is_helper || !procfs_start_time(oldest->pid, &(uint64_t){0})))
        oldest = oldest->hh.next;
    int pid = oldest ? oldest->pid : 0;
    pthread_mutex_unlock(&sampler->lock);
    return pid;
}

void sampler_catch_up(struct sampler *sampler)
{
    pthread_mutex_lock(&sampler->lock);
    catch_up(sampler, false);
    pthread_mutex_unlock(&sampler->lock);
}

void sampler_end(struct sampler *sampler)
{
    if (sampler->is_ending)
        return;
    if (sampler->tracer)
        tracer_end(sampler->tracer);
    sampler->is_ending = true;
    background_end(&sampler->rounds);
    pthread_mutex_lock(&sampler->lock);
    catch_up(sampler, true);
    stop_sources(sampler);
    sampler->has_ended = true;
    pthread_mutex_unlock(&sampler->lock);
}

void sampler_stop(struct sampler *sampler, struct sample_set *set)
{
    sampler_end(sampler);
    if (set)
        unwinder_name_locations(sampler->tasks.unwinder, true);
    free_sampler(sampler, set);
}
