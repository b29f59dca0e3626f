/* sample_idle: tells a thread's waits for work from its waits in the middle of work.
 *
 * A server has far more time in the first kind, and the second is what makes it slow. A thread
 * waits for work in its main loop, so that wait leaves the path on which the thread works nearer to
 * the thread's start than any other wait. Only calls that can wait for work are candidates: a wait
 * for a lock or for the disk is never idle. */
#include "analyzer/profile/sample_merge.h"

#include "common/util/util.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/param.h>

enum {
    FRAMES_OF_A_WAIT = 8,  /* the innermost ones, which say what kind it is */
    BACKGROUND_PARTS = 20, /* a thread that works less than this part of its time is a timer */
};

enum wait_kind { IN_WORK, MAY_BE_IDLE, SLEEP, IDLE };

static const char *const waits_for_work[] = {
    "*poll*", "*select*", "accept*",      "futex*", "io_*getevents",   "io_uring_enter", "read",
    "readv",  "recv*",    "mq_*receive*", "msgrcv", "restart_syscall", /* a wait with a timeout,
                                                                          after a stop */
};
static const char *const waits_for_others[] = {"wait4", "waitid", "pause", "rt_sigsuspend",
                                               "rt_sigtimedwait"};
static const char *const sleeps[] = {"*nanosleep"};
static const char *const lock_functions[] = {
    "*mutex_*lock*", "*lll_lock_wait*", "*rwlock*",      "*_contended*",
    "*lock_slow*",   "*Mutex*::lock*",  "runtime.lock*",
};
static const char *const idle_functions[] = {
    "*pthread_*join*",
    "runtime.note*sleep*",
    "runtime.sysmon",
    "runtime.netpoll",
};

static bool is_among(const char *name, const char *const *patterns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (fnmatch(patterns[i], name, 0) == 0)
            return true;
    return false;
}

#define IS_AMONG(name, patterns) is_among((name), (patterns), COUNT_OF(patterns))

static enum wait_kind kind_of(const struct sampled_stack *stack)
{
    if (stack->state != SAMPLE_WAITING)
        return IN_WORK;
    for (size_t i = 0; i < MIN(stack->depth, FRAMES_OF_A_WAIT); i++) {
        const char *name = stack->frames[i]->function->name;
        if (IS_AMONG(name, lock_functions))
            return IN_WORK;
        if (IS_AMONG(name, idle_functions))
            return IDLE;
    }
    if (IS_AMONG(stack->wait, waits_for_others))
        return IDLE;
    if (IS_AMONG(stack->wait, sleeps))
        return SLEEP;
    return IS_AMONG(stack->wait, waits_for_work) ? MAY_BE_IDLE : IN_WORK;
}

struct member {
    struct sampled_stack *stack;
    enum wait_kind kind;
    size_t shared; /* how many of its outermost frames lie on the thread's working path */
};

static uint64_t time_of(const struct sampled_stack *stack)
{
    return stack->amounts[SAMPLED_CPU].value + stack->amounts[SAMPLED_OFF_CPU].value;
}

/* NULL when the stack has left the path before that level, or ends there. */
static const struct sampled_function *function_at(const struct member *member, size_t level)
{
    const struct sampled_stack *stack = member->stack;
    return member->shared == level && level < stack->depth
               ? stack->frames[stack->depth - 1 - level]->function
               : NULL;
}

/* The working path goes from the thread's start into the callee that has the most work. `weights`
 * is by function index, and all 0 before and after. */
static void follow_work(struct member *members, size_t count, uint64_t *weights)
{
    for (size_t level = 0;; level++) {
        const struct sampled_function *heaviest = NULL, *function;
        for (struct member *member = members; member < END_OF(members, count); member++) {
            if (member->kind != IN_WORK || !(function = function_at(member, level)))
                continue;
            amount_add(&weights[function->index], time_of(member->stack) ?: 1);
            if (!heaviest || weights[function->index] > weights[heaviest->index])
                heaviest = function;
        }
        if (!heaviest)
            return;
        for (struct member *member = members; member < END_OF(members, count); member++) {
            if (!(function = function_at(member, level)))
                continue;
            weights[function->index] = 0;
            member->shared += function == heaviest;
        }
    }
}

static void mark_thread(struct member *members, size_t count, uint64_t *weights)
{
    follow_work(members, count, weights);
    uint64_t work_ns = 0, all_ns = 0;
    size_t outermost = SIZE_MAX;
    for (const struct member *member = members; member < END_OF(members, count); member++) {
        amount_add(&all_ns, time_of(member->stack));
        if (member->kind == IN_WORK)
            amount_add(&work_ns, time_of(member->stack));
        if (member->kind == MAY_BE_IDLE && !member->stack->cut_short)
            outermost = MIN(outermost, member->shared);
    }
    const struct sampled_thread *thread = members->stack->thread;
    bool is_in_background = work_ns < all_ns / BACKGROUND_PARTS;
    for (const struct member *member = members; member < END_OF(members, count); member++) {
        struct sampled_stack *stack = member->stack;
        if (member->kind == MAY_BE_IDLE)
            stack->idle = stack->cut_short ? is_in_background : member->shared == outermost;
        else if (member->kind == SLEEP)
            stack->idle = is_in_background && thread->tid != thread->pid;
        else
            stack->idle = member->kind == IDLE;
        if (stack->idle)
            stack->amounts[SAMPLED_WAITING] = (struct sampled_amount){0};
    }
}

static int by_thread(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    return ORDER(a->stack->thread->index, b->stack->thread->index) ?: ORDER(a->stack, b->stack);
}

/* The waits of a lone thread crowd out nothing. */
void sample_idle_mark(struct samples *samples)
{
    if (samples->thread_count < 2)
        return;
    size_t count = samples->stack_count;
    AUTO_FREE struct member *members = memory_calloc(count, sizeof *members);
    AUTO_FREE uint64_t *weights = memory_calloc(samples->function_count, sizeof *weights);
    for (size_t i = 0; i < count; i++)
        members[i] = (struct member){&samples->stacks[i], .kind = kind_of(&samples->stacks[i])};
    ARRAY_SORT(members, count, by_thread);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && members[end].stack->thread == members[first].stack->thread)
            end++;
        mark_thread(members + first, end - first, weights);
    }
}
