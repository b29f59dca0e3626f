#include "analyzer/sample/tracer.h"

#include "analyzer/sample/frame_chain.h"
#include "analyzer/sample/refusals.h"
#include "analyzer/sample/stop.h"
#include "analyzer/sample/tracer_parent.h"
#include "analyzer/util/amount.h"
#include "analyzer/util/clock.h"
#include "analyzer/util/memory.h"
#include "common/control/tracer_name.h"
#include "common/util/util.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/wait.h>

#define TICK_SIGNAL (SIGRTMAX - 2)

enum {
    QUEUE_LENGTH = 256,
    MOST_THREADS = 1 << 20,
    MOST_STOPS = 128,        /* under way at once */
    IDLE_CHECKS_A_TICK = 4,  /* threads that have not run lately take turns */
    BUSY_FOR_NS = 100000000, /* since it was last seen running */
    /* A thread that had to finish a transfer is left alone for this many times as long. */
    TRANSFER_REST_FACTOR = 4,
    LONGEST_SPIN_NS = 60000,
    LATE_NS = 250000,
};

struct candidate {
    struct task_id id;
    uint64_t checked_ns, busy_until_ns, spared_until_ns;
    struct refusals refusals;
    /* At its last stop. */
    struct task_times times;
    uint64_t sleeps, released_ns;

    struct task_times blocked; /* when it was last found so */
    bool is_stopping;
};

struct attempt {
    struct stop stop;
    struct task_stat stat;
    struct task_times times;
    uint64_t began_ns;
    uint64_t sleeps; /* just before the interrupt; after the stop, the thread may sleep at once */
    bool is_late;    /* the tracer lost its CPU on the way to the interrupt */
    bool may_be_go;
};

/* It lies in memory that hwprof shares with the tracing process. */
struct tracer {
    pid_t owner, process; /* the latter is 0 if the tracer is a thread */
    pthread_t thread;
    uint64_t period_ns;
    atomic_bool has_begun, is_held, must_end, must_give_up;
    atomic_bool has_no_stops; /* and has seen `is_held` or `must_end` */

    /* The list is hwprof's while `has_new_list` is false, and the tracer's while it is true. */
    struct task_id new_ids[MOST_THREADS];
    size_t new_count;
    atomic_bool has_new_list;

    /* One writer and one reader. Each index is stored after the samples that it hands over. */
    struct traced_sample queue[QUEUE_LENGTH];
    _Atomic uint64_t head, tail, dropped;

    /* The tracer's own. */
    struct candidate *candidates; /* by tid */
    size_t candidate_count, next_idle;
    struct attempt attempts[MOST_STOPS];
    size_t attempt_count;
    volatile sig_atomic_t is_due, is_seizing;
};

/* For all tracers, in shared memory too. One counts as busy before it reads these flags, so either
 * it sees them, or the signal handler that has set them sees it. */
static struct pause {
    atomic_bool is_suspending, is_dying;
    atomic_int busy_tracers;
} * all_tracers;
static pthread_once_t all_tracers_once = PTHREAD_ONCE_INIT;
static struct sigaction earlier_suspension;

static int by_tid(const void *left, const void *right)
{
    return ORDER(((const struct candidate *)left)->id.tid,
                 ((const struct candidate *)right)->id.tid);
}

static struct candidate *find_candidate(const struct tracer *tracer, pid_t tid)
{
    return tracer->candidate_count
               ? bsearch(&(struct candidate){.id.tid = tid}, tracer->candidates,
                         tracer->candidate_count, sizeof *tracer->candidates, by_tid)
               : NULL;
}

static void take_new_list(struct tracer *tracer)
{
    if (!tracer->has_new_list)
        return;
    uint64_t now_ns = clock_now_ns();
    struct candidate *list = memory_calloc(tracer->new_count, sizeof *list);
    for (size_t i = 0; i < tracer->new_count; i++) {
        const struct candidate *known = find_candidate(tracer, tracer->new_ids[i].tid);
        list[i] = known ? *known
                        : (struct candidate){tracer->new_ids[i], now_ns - tracer->period_ns,
                                             .busy_until_ns = now_ns + tracer->period_ns};
    }
    ARRAY_SORT(list, tracer->new_count, by_tid);
    free(tracer->candidates);
    tracer->candidates = list;
    tracer->candidate_count = tracer->new_count;
    tracer->has_new_list = false;
}

static struct traced_sample *next_slot(struct tracer *tracer)
{
    if (tracer->head - tracer->tail < QUEUE_LENGTH)
        return &tracer->queue[tracer->head % QUEUE_LENGTH];
    tracer->dropped++;
    return NULL;
}

/* Whether a traced thread has ended. Reaping a child of hwprof's own would take its exit status
 * from the thread that waits for it. */
static bool reap(struct task_id id)
{
    siginfo_t info = {0};
    int flags = WEXITED | WNOHANG | __WALL | __WNOTHREAD;
    if (waitid(P_PID, (id_t)id.tid, &info, flags | WNOWAIT) < 0)
        return true;
    if (!info.si_pid || info.si_code == CLD_TRAPPED)
        return false;
    struct task_stat stat;
    if (id.tid != id.pid || !task_read_stat(id, &stat) || stat.parent != getpid())
        waitid(P_PID, (id_t)id.tid, &info, flags);
    return true;
}

/* An exec waits until we have reaped the threads that it has killed, and meanwhile holds a lock
 * that seizing needs. The kernel restarts that call after any signal, so the handler reaps. */
static void on_tick(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)context;
    if (info->si_code != SI_TIMER)
        return;
    struct tracer *tracer = info->si_value.sival_ptr;
    int saved_errno = errno;
    tracer->is_due = true;
    for (size_t i = 0; tracer->is_seizing && i < tracer->attempt_count; i++)
        if (tracer->attempts[i].stop.id.tid != tracer->attempts[i].stop.id.pid)
            reap(tracer->attempts[i].stop.id);
    errno = saved_errno;
}

static void forget_attempt(struct tracer *tracer, struct attempt *attempt)
{
    struct candidate *candidate = find_candidate(tracer, attempt->stop.id.tid);
    if (candidate)
        candidate->is_stopping = false;
    *attempt = tracer->attempts[--tracer->attempt_count];
}

/* The time in the run queue between two readings that belongs to `sleeps` of the turns. */
static uint64_t queued_after_sleeps(const struct task_times *from, const struct task_times *to,
                                    uint64_t sleeps)
{
    uint64_t turns = amount_less(to->turns, from->turns);
    return turns ? amount_less(to->queue_ns, from->queue_ns) / turns * MIN(sleeps, turns) : 0;
}

/* Each turn on a CPU follows a sleep, a preemption or our own stop. One that follows a moment at
 * which the thread was found blocked is known to be of the first kind. */
static uint64_t measure_wakings(const struct candidate *candidate, const struct task_times *end,
                                uint64_t sleeps)
{
    const struct task_times *start = &candidate->times, *blocked = &candidate->blocked;
    if (!candidate->released_ns)
        return 0;
    if (blocked->turns <= start->turns)
        return queued_after_sleeps(start, end, sleeps);
    uint64_t earlier = MIN(amount_less(sleeps, 1), blocked->turns - start->turns - 1);
    return queued_after_sleeps(start, blocked, earlier) +
           queued_after_sleeps(blocked, end, sleeps - earlier);
}

/* To the scheduler a stop is a wait, and it began some time before we saw it. If the thread has not
 * slept since its last stop, all its waiting was ours. Else all since the interrupt was, but for
 * what it spent in the run queue. */
static void measure_stop(struct traced_sample *sample, const struct attempt *attempt,
                         struct candidate *candidate, const struct task_times *times,
                         uint64_t now_ns)
{
    uint64_t ran_ns = amount_less(times->cpu_ns, candidate->times.cpu_ns),
             queued_ns = amount_less(times->queue_ns, candidate->times.queue_ns);
    sample->has_slept = !candidate->released_ns || attempt->sleeps != candidate->sleeps + 1;
    sample->stopped_ns = sample->has_slept || attempt->is_late
                             ? amount_less(now_ns - attempt->began_ns,
                                           amount_less(times->queue_ns, attempt->times.queue_ns))
                             : amount_less(now_ns - candidate->released_ns, ran_ns + queued_ns);
    sample->span_ns = amount_less(now_ns - candidate->checked_ns, sample->stopped_ns);
    sample->ran_ns = MIN(ran_ns, sample->span_ns);
    sample->unqueued_ns = amount_less(sample->span_ns, queued_ns);
    sample->was_queued = times->turns != attempt->times.turns;
    uint64_t sleeps = amount_less(attempt->sleeps, candidate->sleeps + 1);
    sample->woken_ns = measure_wakings(candidate, &attempt->times, sleeps);
    sample->wake_ups = candidate->released_ns ? sleeps : 0;
    sample->preemptions =
        candidate->released_ns ? amount_less(times->turns, candidate->times.turns + sleeps + 1) : 0;
    sample->queued_ns = amount_less(times->queue_ns, attempt->times.queue_ns);
    candidate->times = *times;
    candidate->sleeps = attempt->sleeps;
    candidate->checked_ns = candidate->released_ns = now_ns;
}

static void handle_stop(struct tracer *tracer, struct attempt *attempt, int status)
{
    struct stop *stop = &attempt->stop;
    bool was_transferring = stop->phase == STOP_TRANSFERRING;
    struct candidate *candidate = find_candidate(tracer, stop->id.tid);
    struct traced_sample *sample = stop_read(stop, status) && candidate ? next_slot(tracer) : NULL;
    struct task_times times = {0};
    if (sample) {
        sample->registers = stop->registers;
        sample->stack_size = task_read_memory(stop->id.tid, registers_sp(&stop->registers),
                                              sample->stack, sizeof sample->stack);
        sample->chain_depth = 0;
        if (attempt->may_be_go)
            frame_chain_read(sample, stop->id.tid);
        task_read_times(stop->id, &times);
    }
    uint64_t now_ns = clock_now_ns();
    stop_end(stop, status);
    if (sample) {
        sample->id = stop->id;
        sample->refusal = 0;
        sample->stat = attempt->stat;
        sample->system_call = stop->call.number;
        measure_stop(sample, attempt, candidate, &times, now_ns);
        tracer->head++;
    }
    if (candidate && was_transferring)
        candidate->spared_until_ns = now_ns + TRANSFER_REST_FACTOR * (now_ns - attempt->began_ns);
    if (stop->phase == STOP_NONE)
        forget_attempt(tracer, attempt);
}

/* A thread that executes takes the id of its process. */
static struct attempt *find_attempt(struct tracer *tracer, pid_t tid)
{
    struct attempt *heir = NULL;
    for (struct attempt *at = tracer->attempts;
         at < END_OF(tracer->attempts, tracer->attempt_count); at++) {
        if (at->stop.id.tid == tid)
            return at;
        if (at->stop.id.pid == tid)
            heir = at;
    }
    if (heir)
        heir->stop.id.tid = tid;
    return heir;
}

/* Returns false if no thread has stopped. Waiting ends at the next tick. */
static bool collect(struct tracer *tracer, bool waits)
{
    siginfo_t info = {0};
    if (waitid(P_ALL, 0, &info, WSTOPPED | __WALL | __WNOTHREAD | (waits ? 0 : WNOHANG)) < 0) {
        if (errno == ECHILD && waits && !tracer->is_due)
            pause();
        return false;
    }
    if (!info.si_pid)
        return false;
    struct attempt *attempt = find_attempt(tracer, info.si_pid);
    if (attempt) {
        handle_stop(tracer, attempt, info.si_status);
    } else {
        struct stop stray = {{info.si_pid, info.si_pid}, .phase = STOP_AWAITED, .is_hurried = true};
        stop_read(&stray, info.si_status);
        stop_end(&stray, info.si_status);
    }
    return true;
}

static void refuse(struct tracer *tracer, struct candidate *candidate, int cause)
{
    uint64_t now_ns = clock_now_ns();
    bool is_lasting = refusals_add(&candidate->refusals, now_ns);
    candidate->spared_until_ns = now_ns + refusals_rest_ns(&candidate->refusals);
    struct traced_sample *sample = is_lasting && cause != ESRCH ? next_slot(tracer) : NULL;
    if (sample) {
        sample->id = candidate->id;
        sample->refusal = cause;
        tracer->head++;
    }
}

static void check(struct tracer *tracer, struct candidate *candidate)
{
    uint64_t now_ns = clock_now_ns(), checked_ns = candidate->checked_ns;
    if (candidate->is_stopping || now_ns < candidate->spared_until_ns ||
        tracer->attempt_count == MOST_STOPS)
        return;
    struct task_times times;
    struct task_stat stat;
    /* One that has not run since its last check is where it was. Stopped again, it would never
     * get on. */
    bool has_run = task_read_times(candidate->id, &times) &&
                   times.turns != candidate->times.turns && times.turns != candidate->blocked.turns;
    candidate->checked_ns = now_ns;
    if (!has_run || !task_read_stat(candidate->id, &stat) || stat.is_exiting)
        return;
    if (stat.state != 'R') {
        if (candidate->blocked.turns)
            candidate->busy_until_ns = now_ns + BUSY_FOR_NS;
        candidate->blocked = times;
        return;
    }
    candidate->busy_until_ns = now_ns + BUSY_FOR_NS;
    struct task_status status = {0};
    task_read_status(candidate->id.tid, &status);
    struct attempt attempt = {{.id = candidate->id},
                              stat,
                              times,
                              .sleeps = status.sleeps,
                              .may_be_go = task_may_be_go(&status)};
    tracer->is_seizing = true;
    int code = stop_begin(&attempt.stop);
    tracer->is_seizing = false;
    attempt.began_ns = clock_now_ns();
    attempt.is_late = attempt.began_ns - now_ns > LATE_NS;
    if (code < 0) {
        refuse(tracer, candidate, -code);
        return;
    }
    candidate->refusals = (struct refusals){0};
    candidate->is_stopping = true;
    candidate->checked_ns = checked_ns; /* until the stop */
    tracer->attempts[tracer->attempt_count++] = attempt;
}

/* A thread that runs on another CPU stops within microseconds. If the tracer slept meanwhile, the
 * thread would have to wake it, and wait until its CPU has woken too. */
static void await_stop(struct tracer *tracer, const struct candidate *candidate)
{
    const struct attempt *attempt = &tracer->attempts[tracer->attempt_count - 1];
    if (attempt->stat.cpu == sched_getcpu())
        return;
    for (uint64_t end_ns = clock_now_ns() + LONGEST_SPIN_NS;
         candidate->is_stopping && clock_now_ns() < end_ns;)
        collect(tracer, false);
}

static void check_and_collect(struct tracer *tracer, struct candidate *candidate)
{
    size_t before = tracer->attempt_count;
    check(tracer, candidate);
    if (tracer->attempt_count > before && !before)
        await_stop(tracer, candidate);
    while (tracer->attempt_count && collect(tracer, false))
        continue;
}

static void tick(struct tracer *tracer)
{
    take_new_list(tracer);
    uint64_t now_ns = clock_now_ns();
    size_t count = tracer->candidate_count;
    for (size_t i = 0, checks = 0; i < count && checks < IDLE_CHECKS_A_TICK; i++) {
        struct candidate *candidate = &tracer->candidates[tracer->next_idle++ % count];
        if (candidate->busy_until_ns <= now_ns) {
            check_and_collect(tracer, candidate);
            checks++;
        }
    }
    for (size_t i = 0; i < count; i++)
        if (tracer->candidates[i].busy_until_ns > now_ns &&
            tracer->candidates[i].checked_ns < now_ns)
            check_and_collect(tracer, &tracer->candidates[i]);
}

static void tend_attempts(struct tracer *tracer, bool hurries)
{
    for (size_t i = tracer->attempt_count; i--;) {
        struct attempt *attempt = &tracer->attempts[i];
        if (reap(attempt->stop.id))
            forget_attempt(tracer, attempt);
        else if (hurries)
            stop_hurry(&attempt->stop);
    }
}

static void *trace(void *context)
{
    struct tracer *tracer = context;
    pthread_setname_np(pthread_self(), TRACER_THREAD_NAME);
    task_run_promptly();
    tracer->has_begun = true;
    bool is_process = getpid() != tracer->owner;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
                             .sigev_signo = TICK_SIGNAL,
                             .sigev_value.sival_ptr = tracer};
    event._sigev_un._tid = gettid();
    timer_t timer;
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) < 0) {
        tracer->has_no_stops = true;
        return NULL;
    }
    sigset_t ticks;
    sigemptyset(&ticks);
    sigaddset(&ticks, TICK_SIGNAL);
    pthread_sigmask(SIG_UNBLOCK, &ticks, NULL);
    struct timespec period = {(time_t)(tracer->period_ns / NS_PER_SECOND),
                              (long)(tracer->period_ns % NS_PER_SECOND)};
    timer_settime(timer, 0, &(struct itimerspec){period, period}, NULL);
    task_keep_files(true);
    bool is_busy = false;
    for (uint64_t rest_until_ns = 0;;) {
        while (!tracer->is_due)
            collect(tracer, true);
        tracer->is_due = false;
        if (!is_busy)
            all_tracers->busy_tracers++;
        bool must_end =
            tracer->must_end || all_tracers->is_dying || (is_process && getppid() != tracer->owner);
        bool is_held = must_end || tracer->is_held || all_tracers->is_suspending;
        while (collect(tracer, false))
            continue;
        tend_attempts(tracer, tracer->is_held);
        is_busy = !is_held || tracer->attempt_count;
        tracer->has_no_stops = !is_busy;
        if (!is_busy)
            all_tracers->busy_tracers--;
        if (must_end && (!is_busy || tracer->must_give_up))
            break;
        uint64_t used_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID), now_ns = clock_now_ns();
        if (is_held || now_ns < rest_until_ns)
            continue;
        tick(tracer);
        /* With many threads the rate drops, so that tracing takes at most half a CPU. */
        rest_until_ns = now_ns + 2 * (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - used_ns);
    }
    pthread_sigmask(SIG_BLOCK, &ticks, NULL);
    timer_delete(timer);
    all_tracers->busy_tracers -= is_busy;
    task_keep_files(false);
    free(tracer->candidates);
    return NULL;
}

static void *map_shared(size_t size)
{
    void *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        memory_exhausted();
    return memory;
}

static void map_all_tracers(void)
{
    all_tracers = map_shared(sizeof *all_tracers);
}

/* In a session of its own, it is spared what is sent to hwprof's process group. */
static int start_process(struct tracer *tracer)
{
    pid_t pid = fork();
    if (pid == 0) {
        setsid();
        closefrom(0);
        trace(tracer);
        _exit(0);
    }
    tracer->process = pid;
    return pid < 0 ? errno : 0;
}

/* On a busy machine a short command could be over before a new process has had its first turn. */
static void await_beginning(const struct tracer *tracer)
{
    enum { NAP_US = 100 };
    for (uint64_t end_ns = clock_now_ns() + NS_PER_SECOND;
         !tracer->has_begun && clock_now_ns() < end_ns;)
        usleep(NAP_US);
}

struct tracer *tracer_start(uint64_t period_ns, pid_t example)
{
    pthread_once(&all_tracers_once, map_all_tracers);
    struct tracer *tracer = map_shared(sizeof *tracer);
    tracer->owner = getpid();
    tracer->period_ns = period_ns;
    sigaction(TICK_SIGNAL, &(struct sigaction){.sa_sigaction = on_tick, .sa_flags = SA_SIGINFO},
              NULL);
    int cause = tracer_parent_may_delegate(example)
                    ? start_process(tracer)
                    : pthread_create(&tracer->thread, NULL, trace, tracer);
    if (!cause) {
        await_beginning(tracer);
        return tracer;
    }
    munmap(tracer, sizeof *tracer);
    errno = cause;
    return NULL;
}

pid_t tracer_process(const struct tracer *tracer)
{
    return tracer->process;
}

bool tracer_set_threads(struct tracer *tracer, const struct task_id *ids, size_t count)
{
    if (tracer->has_new_list)
        return false;
    tracer->new_count = MIN(count, MOST_THREADS);
    memcpy(tracer->new_ids, ids, tracer->new_count * sizeof *ids);
    tracer->has_new_list = true;
    return true;
}

uint64_t tracer_patience_ns(const struct tracer *tracer)
{
    return QUEUE_LENGTH / 4 * tracer->period_ns / MAX(tracer->new_count, 1);
}

uint64_t tracer_drain(struct tracer *tracer,
                      void (*take)(void *context, const struct traced_sample *sample),
                      void *context)
{
    for (uint64_t head = tracer->head; tracer->tail < head; tracer->tail++)
        take(context, &tracer->queue[tracer->tail % QUEUE_LENGTH]);
    return atomic_exchange(&tracer->dropped, 0);
}

static void await_stops(const struct tracer *tracer, bool has_none)
{
    enum { NAP_US = 500 };
    uint64_t deadline_ns = clock_now_ns() + NS_PER_SECOND + tracer->period_ns;
    while (tracer->has_no_stops != has_none && clock_now_ns() < deadline_ns)
        usleep(NAP_US);
}

void tracer_hold(struct tracer *tracer, bool is_held)
{
    tracer->is_held = is_held;
    await_stops(tracer, is_held || tracer->must_end);
}

static void await_all_tracers(uint64_t most_ms)
{
    for (uint64_t ms = 0; all_tracers->busy_tracers && ms < most_ms; ms++)
        nanosleep(&(struct timespec){.tv_nsec = NS_PER_SECOND / 1000}, NULL);
}

static void on_killed(int signal)
{
    (void)signal;
    all_tracers->is_dying = true;
    await_all_tracers(UINT64_MAX);
    raise(SIGKILL);
}

void tracer_prepare_command(void)
{
    pthread_once(&all_tracers_once, map_all_tracers);
    tracer_parent_stand_in(on_killed);
}

/* A thread whose transfer is still being finished after that long stops at its end, if the tracer
 * is a thread, until hwprof goes on. */
static void on_suspension(int signal)
{
    enum { PATIENCE_MS = 2000 };
    int saved_errno = errno;
    all_tracers->is_suspending = true;
    await_all_tracers(PATIENCE_MS);
    struct sigaction ours;
    sigaction(signal, &earlier_suspension, &ours);
    raise(signal);
    sigaction(signal, &ours, NULL);
    all_tracers->is_suspending = false;
    errno = saved_errno;
}

void tracer_guard_suspension(void)
{
    struct sigaction present;
    sigaction(SIGTSTP, NULL, &present);
    if (present.sa_handler == on_suspension || present.sa_handler == SIG_IGN)
        return;
    pthread_once(&all_tracers_once, map_all_tracers);
    earlier_suspension = present;
    sigaction(SIGTSTP,
              &(struct sigaction){.sa_handler = on_suspension, .sa_flags = SA_RESTART | SA_NODEFER},
              NULL);
}

void tracer_end(struct tracer *tracer)
{
    if (!atomic_exchange(&tracer->must_end, true))
        await_stops(tracer, true);
}

static void *reap_process(void *pid)
{
    waitpid((pid_t)(intptr_t)pid, NULL, 0);
    return NULL;
}

/* A transfer may block for any time, and a process stays to finish it. A thread cannot. */
void tracer_stop(struct tracer *tracer)
{
    tracer_end(tracer);
    void *pid = (void *)(intptr_t)tracer->process;
    if (!pid) {
        tracer_hold(tracer, true);
        tracer->must_give_up = true;
        pthread_join(tracer->thread, NULL);
    } else if (tracer->has_no_stops) {
        reap_process(pid);
    } else {
        pthread_t reaper;
        sigset_t all, before;
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &before);
        if (!pthread_create(&reaper, NULL, reap_process, pid))
            pthread_detach(reaper);
        pthread_sigmask(SIG_SETMASK, &before, NULL);
    }
    munmap(tracer, sizeof *tracer);
}
