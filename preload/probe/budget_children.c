#include "preload/probe/budget_children.h"

#include "preload/os/syscall.h"
#include "preload/probe/budget.h"
#include "preload/recording/notes.h"

#include <sys/mman.h>
#include <sys/param.h>
#include <time.h>

enum {
    RECORDING_NS = 3000000,    /* its file, and the monitor's work on it */
    FUNCTION_NS = 12000,       /* a function's room in the file, and its first calls */
    SLACK_NS = 30000000,       /* for the children of a server's start, and its first connections */
    CALLS_BETWEEN_LOOKS = 256, /* of one function, before a deferred child reads its CPU time */
};

/* Shared with all forks. A lost update only shifts which child is recorded. */
static struct family {
    uint64_t debt_ns, debt_ticks; /* and when that was worked out */
    uint64_t recording_ns;        /* what the latest recording cost */
} * family;

/* A deferred child counts these down, in its own copy. The last is for sites with no index. */
static struct hwp_skip_counter *countdowns;
static uint32_t last_countdown;

static bool defers_next;
static enum { FIRST_PROCESS, CHILD, DEFERRED_CHILD } role;

static bool open_family(void)
{
    long page = family ? -1
                       : sys(mmap, 0, sizeof *family, PROT_READ | PROT_WRITE,
                             MAP_SHARED | MAP_ANONYMOUS, -1);
    if (page >= 0)
        family = (struct family *)page;
    return family;
}

/* Adds `cost_ns` to the debt, and takes off the budget's share of `cpu_ns`. Returns the debt. As
 * for a thread, idle time counts too. */
static uint64_t settle(const struct recording *recording, uint64_t cost_ns, uint64_t cpu_ns)
{
    uint64_t now = clock_now(),
             since = __atomic_exchange_n(&family->debt_ticks, now, __ATOMIC_RELAXED);
    cpu_ns = MAX(cpu_ns, clock_ns(distance(since, now)) / BUDGET_IDLE_SLOWDOWN);
    uint64_t debt_ns = __atomic_load_n(&family->debt_ns, __ATOMIC_RELAXED);
    debt_ns = distance(budget_share_ns(recording, cpu_ns), debt_ns + cost_ns);
    __atomic_store_n(&family->debt_ns, debt_ns, __ATOMIC_RELAXED);
    return debt_ns;
}

static bool open_countdowns(uint32_t count)
{
    struct hwp_skip_counter *fresh = countdowns ? NULL : memory_map((count + 1) * sizeof *fresh);
    for (uint32_t i = 0; fresh && i <= count; i++)
        fresh[i].left = CALLS_BETWEEN_LOOKS;
    if (fresh) {
        last_countdown = count;
        __atomic_store_n(&countdowns, fresh, __ATOMIC_RELEASE);
    }
    return countdowns;
}

static void mark(struct recording *recording)
{
    uint32_t flag = HWP_HEADER_CHILDREN_DEFERRED;
    if (!(__atomic_fetch_or(&recording->header->flags, flag, __ATOMIC_SEQ_CST) & flag))
        notes_add(recording, HWP_NOTE_WARNING, NULL,
                  "recording every short-lived child process would cost more than the budget, so "
                  "only some are recorded, and all counts are lower bounds; name a function "
                  "exactly, or drop the budget, to record them all");
}

void budget_children_before_fork(struct recording *recording)
{
    /* Otherwise this is a child with no recording, whose parent's decision stands. */
    if (!recording->skip_slots || fork_guard_phase() < PHASE_IDLE)
        return;
    bool defers = fork_guard_phase() == PHASE_MEASURING && !sites_have_named() && open_family() &&
                  settle(recording, 0, 0) > SLACK_NS && open_countdowns(recording->skip_slots);
    if (defers)
        mark(recording);
    __atomic_store_n(&defers_next, defers, __ATOMIC_RELEASE);
}

void budget_children_after_fork(void)
{
    if (!family || fork_guard_phase() != PHASE_FORKED)
        return;
    role = defers_next ? DEFERRED_CHILD : CHILD;
    if (!defers_next)
        return;
    tls.own_skip_counters = countdowns;
    tls_publish();
    fork_guard_allow_skips();
}

bool budget_children_pass_over(const struct site *site)
{
    if (role != DEFERRED_CHILD)
        return false;
    struct hwp_skip_counter *counter = &countdowns[MIN((uint32_t)site->skip_index, last_countdown)];
    if (counter->left-- > 0)
        return true;
    counter->left = CALLS_BETWEEN_LOOKS;
    return budget_share_ns(probe_current->recording, clock_ask(CLOCK_PROCESS_CPUTIME_ID)) <
           __atomic_load_n(&family->recording_ns, __ATOMIC_RELAXED);
}

void budget_children_adopt(struct recording *recording)
{
    if (role != DEFERRED_CHILD)
        return;
    role = CHILD;
    if (recording->header)
        mark(recording);
}

void budget_children_end(const struct probe *probe)
{
    if (role == FIRST_PROCESS || tls.sharing)
        return;
    uint64_t cost_ns = 0;
    if (fork_guard_phase() == PHASE_MEASURING) {
        cost_ns = RECORDING_NS;
        for (const struct thread *thread = probe->threads; thread; thread = thread->next)
            cost_ns += (uint64_t)thread->functions.count * FUNCTION_NS;
        __atomic_store_n(&family->recording_ns, cost_ns, __ATOMIC_RELAXED);
    }
    settle(probe->recording, cost_ns, clock_ask(CLOCK_PROCESS_CPUTIME_ID));
}

void budget_children_close(void)
{
    if (family)
        sys(munmap, (long)family, sizeof *family);
    family = NULL;
    role = FIRST_PROCESS;
}
