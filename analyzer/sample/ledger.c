#include "analyzer/sample/ledger.h"

#include "analyzer/sample/system_calls.h"
#include "analyzer/util/amount.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    /* The kernel's CPU time of a running thread lags by up to a timer tick. */
    TICK_NS = 10000000,
    /* A sample stands for at most this many times its weight. */
    MOST_STRETCH = 4,
    /* Time that no sample stands for waits for one, up to this many periods. */
    PATIENCE_PERIODS = 20,
    /* Time in the run queue after wake-ups waits for a wait to be seen, up to this much. */
    WAKE_UP_PATIENCE_NS = 500000000,
};

static bool is_same_place(const struct sample_key *a, const struct sample_key *b)
{
    return a->node == b->node && a->state == b->state && a->system_call == b->system_call &&
           a->cut_short == b->cut_short;
}

static void add_sighting(struct sighting *sum, const struct sighting *more)
{
    sum->samples += more->samples;
    sum->weight += more->weight;
    sum->known_ns += more->known_ns;
}

void ledger_note(struct ledger *ledger, const struct sighting *sighting)
{
    if (sighting->key.state == SAMPLE_WAITING)
        ledger->last_wait = (struct sighting){sighting->key, .weight = 1};
    struct sighting *last = ledger->count ? &ledger->sightings[ledger->count - 1] : NULL;
    if (last && is_same_place(&last->key, &sighting->key))
        add_sighting(last, sighting);
    else
        ARRAY_PUSH(ledger->sightings, ledger->count, *sighting);
}

struct payment {
    struct ledger *ledger;
    const struct settlement *terms;
    struct sample_set *set;
    struct sighting sums[SAMPLE_RUNNABLE + 1]; /* by state */
};

static uint64_t owed_ns(const struct payment *payment, enum sample_state state)
{
    return amount_less(payment->terms->total_ns[state], payment->ledger->paid_ns[state]);
}

static void pay(const struct payment *payment, struct sample_key key, uint64_t samples, uint64_t ns)
{
    if (!ns && !samples)
        return;
    key.thread = payment->terms->thread;
    payment->ledger->paid_ns[key.state] += ns;
    sample_set_add(payment->set,
                   &(struct sample_count){key, samples, ns,
                                          .system_call_name = system_call_name(key.system_call)});
}

static void pay_without_stack(const struct payment *payment, enum sample_state state, uint64_t ns)
{
    pay(payment, (struct sample_key){0, SAMPLE_NONE, -1, state, .cut_short = true}, 0, ns);
}

/* The part of `amount` for a weight that follows `before` of the `whole`. The parts add up. */
static uint64_t part_of(uint64_t amount, uint64_t before, uint64_t weight, uint64_t whole)
{
    if (!whole)
        return 0;
    unsigned __int128 wide = amount;
    return (uint64_t)((wide * (before + weight) + whole / 2) / whole -
                      (wide * before + whole / 2) / whole);
}

/* Divides `ns` of a state among the sightings in that state. Where the estimates can make up the
 * rest, each gets what is known of it in full. */
static void share_out(const struct payment *payment, enum sample_state state, uint64_t ns)
{
    const struct sighting *sum = &payment->sums[state];
    uint64_t all_known_ns = sum->known_ns < MIN(ns, sum->weight) ? sum->known_ns : 0, before = 0;
    for (size_t i = 0; i < payment->ledger->count; i++) {
        const struct sighting *sighting = &payment->ledger->sightings[i];
        if (sighting->key.state != state)
            continue;
        uint64_t known_ns = all_known_ns ? sighting->known_ns : 0;
        uint64_t weight = sighting->weight - known_ns;
        pay(payment, sighting->key, sighting->samples,
            known_ns + part_of(ns - all_known_ns, before, weight, sum->weight - all_known_ns));
        before += weight;
    }
}

/* Divides `ns` in the run queue among the sightings in the state `seen`. However many those are,
 * the margins rest on no more samples than the thread is known to have queued. */
static void share_out_queue(const struct payment *payment, enum sample_state seen, uint64_t ns,
                            uint64_t times_queued)
{
    uint64_t samples = MIN(times_queued, payment->sums[seen].samples);
    uint64_t whole = payment->sums[seen].weight, before = 0;
    for (size_t i = 0; ns && i < payment->ledger->count; i++) {
        struct sighting sighting = payment->ledger->sightings[i];
        if (sighting.key.state != seen)
            continue;
        sighting.key.state = SAMPLE_RUNNABLE;
        pay(payment, sighting.key, part_of(samples, before, sighting.weight, whole),
            part_of(ns, before, sighting.weight, whole));
        before += sighting.weight;
    }
}

static bool is_overdue(const struct payment *payment, uint64_t due_ns)
{
    return payment->terms->is_last || due_ns > PATIENCE_PERIODS * payment->terms->period_ns;
}

static void pay_cpu(const struct payment *payment)
{
    const struct settlement *terms = payment->terms;
    uint64_t seen_ns = payment->sums[SAMPLE_ON_CPU].weight, period_ns = terms->period_ns;
    uint64_t lost =
        MIN(*terms->dropped, amount_less(owed_ns(payment, SAMPLE_ON_CPU), seen_ns) / period_ns);
    *terms->dropped -= lost;
    payment->set->lost += lost;
    pay_without_stack(payment, SAMPLE_ON_CPU, lost * period_ns);

    uint64_t due_ns = owed_ns(payment, SAMPLE_ON_CPU);
    if (terms->kernel_node == SAMPLE_NONE) {
        share_out(payment, SAMPLE_ON_CPU, MIN(due_ns, MOST_STRETCH * seen_ns));
    } else {
        share_out(payment, SAMPLE_ON_CPU, MIN(seen_ns, due_ns + (terms->is_last ? 0 : TICK_NS)));
        /* Less than a period may as well be user time whose sample was not due yet. */
        uint64_t missed = owed_ns(payment, SAMPLE_ON_CPU) / period_ns;
        pay(payment, (struct sample_key){.node = terms->kernel_node, .system_call = -1}, missed,
            missed * period_ns);
    }
    if (is_overdue(payment, owed_ns(payment, SAMPLE_ON_CPU)))
        pay_without_stack(payment, SAMPLE_ON_CPU, owed_ns(payment, SAMPLE_ON_CPU));
}

/* A little time that is left at the end goes to the wait that was seen last. */
static bool pay_last_wait(const struct payment *payment, enum sample_state state, uint64_t ns)
{
    struct sighting last = payment->ledger->last_wait;
    if (!payment->terms->is_last || !last.weight ||
        ns > PATIENCE_PERIODS * payment->terms->period_ns)
        return false;
    last.key.state = state;
    pay(payment, last.key, 0, ns);
    return true;
}

static void pay_waits(const struct payment *payment)
{
    uint64_t due_ns = owed_ns(payment, SAMPLE_WAITING);
    if (payment->sums[SAMPLE_WAITING].weight)
        share_out(payment, SAMPLE_WAITING, due_ns);
    else if (!pay_last_wait(payment, SAMPLE_WAITING, due_ns) && is_overdue(payment, due_ns))
        pay_without_stack(payment, SAMPLE_WAITING, due_ns);
}

/* On a busy machine, looks are so rare that several settlements may pass with no wait seen. */
static void pay_wake_ups(const struct payment *payment)
{
    uint64_t due_ns = payment->ledger->woken_ns;
    if (payment->sums[SAMPLE_RUNNABLE].weight)
        share_out_queue(payment, SAMPLE_RUNNABLE, due_ns, payment->sums[SAMPLE_RUNNABLE].weight);
    else if (payment->sums[SAMPLE_WAITING].weight)
        share_out_queue(payment, SAMPLE_WAITING, due_ns, 0);
    else if (!payment->terms->is_last && due_ns <= WAKE_UP_PATIENCE_NS)
        return;
    else if (!pay_last_wait(payment, SAMPLE_RUNNABLE, due_ns))
        pay_without_stack(payment, SAMPLE_RUNNABLE, due_ns);
    payment->ledger->woken_ns = 0;
}

/* A thread queues where it was preempted, or in the wait from which it was woken. */
static void pay_queue(const struct payment *payment)
{
    const struct settlement *terms = payment->terms;
    uint64_t due_ns = ledger_unsorted_queue_ns(payment->ledger, terms->total_ns[SAMPLE_RUNNABLE]);
    uint64_t preempted_ns = MIN(due_ns, (uint64_t)((double)due_ns * terms->preempted_share));
    payment->ledger->woken_ns += due_ns - preempted_ns;
    if (payment->sums[SAMPLE_ON_CPU].weight)
        share_out_queue(payment, SAMPLE_ON_CPU, preempted_ns, terms->preemptions);
    else if (is_overdue(payment, preempted_ns))
        pay_without_stack(payment, SAMPLE_RUNNABLE, preempted_ns);
    pay_wake_ups(payment);
}

uint64_t ledger_unsorted_queue_ns(const struct ledger *ledger, uint64_t total_ns)
{
    return amount_less(total_ns, ledger->paid_ns[SAMPLE_RUNNABLE] + ledger->woken_ns);
}

void ledger_settle(struct ledger *ledger, const struct settlement *settlement,
                   struct sample_set *set)
{
    struct payment payment = {ledger, settlement, .set = set};
    for (size_t i = 0; i < ledger->count; i++)
        add_sighting(&payment.sums[ledger->sightings[i].key.state], &ledger->sightings[i]);
    pay_cpu(&payment);
    pay_waits(&payment);
    pay_queue(&payment);
    ledger_free(ledger);
}

void ledger_free(struct ledger *ledger)
{
    free(ledger->sightings);
    ledger->sightings = NULL;
    ledger->count = 0;
}
