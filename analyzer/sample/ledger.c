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

void ledger_note(struct ledger *ledger, const struct sighting *sighting)
{
    if (sighting->key.state == SAMPLE_WAITING)
        ledger->last_wait = (struct sighting){sighting->key, .weight_ns = 1};
    struct sighting *last = ledger->count ? &ledger->sightings[ledger->count - 1] : NULL;
    if (last && is_same_place(&last->key, &sighting->key)) {
        last->samples += sighting->samples;
        last->weight_ns += sighting->weight_ns;
    } else {
        ARRAY_PUSH(ledger->sightings, ledger->count, *sighting);
    }
}

struct payment {
    struct ledger *ledger;
    const struct settlement *terms;
    struct sample_set *set;
    uint64_t weight_ns[SAMPLE_RUNNABLE + 1];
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

/* Divides `ns` of the state `as` among the sightings in the state `seen`. */
static void share_out(const struct payment *payment, enum sample_state seen, enum sample_state as,
                      uint64_t ns)
{
    uint64_t weight_left = payment->weight_ns[seen];
    for (size_t i = 0; i < payment->ledger->count; i++) {
        struct sighting sighting = payment->ledger->sightings[i];
        if (sighting.key.state != seen)
            continue;
        uint64_t share_ns =
            weight_left ? (uint64_t)((unsigned __int128)ns * sighting.weight_ns / weight_left) : 0;
        ns -= share_ns;
        weight_left -= sighting.weight_ns;
        sighting.key.state = as;
        if (share_ns || seen == as)
            pay(payment, sighting.key, sighting.samples, share_ns);
    }
}

static bool is_overdue(const struct payment *payment, uint64_t due_ns)
{
    return payment->terms->is_last || due_ns > PATIENCE_PERIODS * payment->terms->period_ns;
}

static void pay_cpu(const struct payment *payment)
{
    const struct settlement *terms = payment->terms;
    uint64_t seen_ns = payment->weight_ns[SAMPLE_ON_CPU], period_ns = terms->period_ns;
    uint64_t lost =
        MIN(*terms->dropped, amount_less(owed_ns(payment, SAMPLE_ON_CPU), seen_ns) / period_ns);
    *terms->dropped -= lost;
    payment->set->lost += lost;
    pay_without_stack(payment, SAMPLE_ON_CPU, lost * period_ns);

    uint64_t due_ns = owed_ns(payment, SAMPLE_ON_CPU);
    if (terms->kernel_node == SAMPLE_NONE) {
        share_out(payment, SAMPLE_ON_CPU, SAMPLE_ON_CPU, MIN(due_ns, MOST_STRETCH * seen_ns));
    } else {
        share_out(payment, SAMPLE_ON_CPU, SAMPLE_ON_CPU,
                  MIN(seen_ns, due_ns + (terms->is_last ? 0 : TICK_NS)));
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
    if (!payment->terms->is_last || !last.weight_ns ||
        ns > PATIENCE_PERIODS * payment->terms->period_ns)
        return false;
    last.key.state = state;
    pay(payment, last.key, 0, ns);
    return true;
}

static void pay_waits(const struct payment *payment)
{
    uint64_t due_ns = owed_ns(payment, SAMPLE_WAITING);
    if (payment->weight_ns[SAMPLE_WAITING])
        share_out(payment, SAMPLE_WAITING, SAMPLE_WAITING, due_ns);
    else if (!pay_last_wait(payment, SAMPLE_WAITING, due_ns) && is_overdue(payment, due_ns))
        pay_without_stack(payment, SAMPLE_WAITING, due_ns);
}

/* On a busy machine, looks are so rare that several settlements may pass with no wait seen. */
static void pay_wake_ups(const struct payment *payment)
{
    uint64_t due_ns = payment->ledger->woken_ns;
    if (payment->weight_ns[SAMPLE_WAITING])
        share_out(payment, SAMPLE_WAITING, SAMPLE_RUNNABLE, due_ns);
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
    if (payment->weight_ns[SAMPLE_ON_CPU])
        share_out(payment, SAMPLE_ON_CPU, SAMPLE_RUNNABLE, preempted_ns);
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
    struct payment payment = {ledger, settlement, set, {0}};
    for (size_t i = 0; i < ledger->count; i++)
        payment.weight_ns[ledger->sightings[i].key.state] += ledger->sightings[i].weight_ns;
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
