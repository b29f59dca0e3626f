#include "analyzer/stats/auto_choice.h"

#include "analyzer/profile/sampled_select.h"
#include "analyzer/stats/breakdown.h"
#include "analyzer/util/amount.h"
#include "common/util/util.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

enum {
    MOST_AT_ONCE = 24,
    MOST_EVER = 400,
    ENOUGH_SAMPLES = 200,
    LONGEST_ROUND_NS = 2000000000, /* for a program that mostly waits */
    PROBE_NS = 100,                /* a measured call, on a slow machine */
    LEAST_CPU_PARTS = 5,           /* a program counts as using a fifth of a CPU at least */
};

static const double least_share = 0.02;
static const double wrapper_share = 0.9; /* of a function's time, in one callee */
/* Without it, noise would sooner or later drop functions that fit the allowance. */
static const double tolerance = 1.6;

struct time {
    uint64_t cpu, waiting;
};

/* A function, from one round to the next. */
struct known {
    char *key;
    enum { UNTRIED, ON_TRIAL, KEPT, DROPPED } state;
    char *selector; /* once it is tried */
    struct time before;
    double share; /* in the last round in which it ran */
    uint64_t calls_before, recent_calls;
    UT_hash_handle hh;
};

struct auto_choice {
    struct known *functions;
    size_t tried, dropped;
    struct moment {
        struct time time;
        uint64_t samples, ns;
    } proposed, reviewed;
};

/* One function within one round. */
struct candidate {
    const struct sampled_function *function;
    struct known *known; /* NULL if it cannot be chosen */
    double share;
    size_t main_callee; /* a function index, found by a majority vote */
    double votes, in_main_callee, in_all;
};

struct auto_choice *auto_choice_open(void)
{
    return memory_calloc(1, sizeof(struct auto_choice));
}

void auto_choice_close(struct auto_choice *choice)
{
    struct known *known = choice->functions;
    HASH_CLEAR(hh, choice->functions);
    for (struct known *next; known; known = next) {
        next = known->hh.next;
        free(known->key);
        free(known->selector);
        free(known);
    }
    free(choice);
}

size_t auto_choice_dropped(const struct auto_choice *choice)
{
    return choice->dropped;
}

static struct time time_of(const struct sampled_amount *amounts)
{
    return (struct time){amounts[SAMPLED_CPU].value, amounts[SAMPLED_WAITING].value};
}

static struct time time_since(struct time now, struct time before)
{
    return (struct time){amount_less(now.cpu, before.cpu),
                         amount_less(now.waiting, before.waiting)};
}

static struct moment moment_of(const struct samples *samples)
{
    return (struct moment){time_of(samples->whole), samples->whole[SAMPLED_CPU].samples,
                           samples->duration_ns};
}

/* Waits count by their part of all the time, so that a busy program's few waits do not. */
static double share_of(struct time part, struct time whole)
{
    return fmax((double)part.cpu / fmax((double)whole.cpu, 1),
                (double)part.waiting / fmax((double)whole.cpu + (double)whole.waiting, 1));
}

static struct known *known_of(struct auto_choice *choice, const struct sampled_function *function)
{
    if (!function->measurable || function->inlined || !*function->symbol ||
        breakdown_is_runtime(function))
        return NULL;
    AUTO_FREE char *key = memory_asprintf("%s %s", function->module->path, function->name);
    struct known *known;
    HASH_FIND_STR(choice->functions, key, known);
    if (!known) {
        known = memory_calloc(1, sizeof *known);
        known->key = memory_strdup(key);
        HASH_ADD_KEYPTR(hh, choice->functions, known->key, strlen(known->key), known);
    }
    return known;
}

static void vote(struct candidate *caller, size_t callee, double weight)
{
    caller->votes += caller->main_callee == callee ? weight : -weight;
    if (caller->votes < 0) {
        caller->main_callee = callee;
        caller->votes = -caller->votes;
    }
}

/* The first pass finds the only callee that can have most of each function's time, and the second
 * adds up what it has. Functions that cannot be chosen are seen through. */
static void weigh_callees(struct candidate *candidates, const struct samples *samples,
                          bool is_first_pass)
{
    for (size_t s = 0; s < samples->stack_count; s++) {
        const struct sampled_stack *stack = &samples->stacks[s];
        struct time time = time_of(stack->amounts);
        double weight = (double)time.cpu + (double)time.waiting;
        size_t callee = SIZE_MAX;
        for (size_t i = 0; i < stack->depth; i++) {
            size_t f = stack->frames[i]->function->index;
            struct candidate *candidate = &candidates[f];
            if (!candidate->known || stack->frames[i]->inlined_into || f == callee)
                continue;
            if (is_first_pass) {
                vote(candidate, callee, weight);
            } else {
                candidate->in_all += weight;
                candidate->in_main_callee += candidate->main_callee == callee ? weight : 0;
            }
            callee = f;
        }
    }
}

static bool is_wrapper(const struct candidate *candidate)
{
    return candidate->main_callee != SIZE_MAX &&
           candidate->in_main_callee >= wrapper_share * candidate->in_all;
}

static int by_share(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return ORDER(b->share, a->share) ?: ORDER(a->function->index, b->function->index);
}

/* The functions that matter most, by falling share: since the last round, or in the whole run. The
 * caller frees the array. */
static struct candidate *rank(struct auto_choice *choice, const struct samples *samples,
                              bool is_round, size_t *count)
{
    struct time whole = time_of(samples->whole);
    whole = is_round ? time_since(whole, choice->proposed.time) : whole;
    struct candidate *candidates = memory_calloc(samples->function_count, sizeof *candidates);
    for (size_t f = 0; f < samples->function_count; f++) {
        const struct sampled_function *function = samples->functions[f];
        struct known *known = known_of(choice, function);
        if (!known || known->state == DROPPED)
            continue;
        struct time time = time_of(function->total);
        double share = share_of(is_round ? time_since(time, known->before) : time, whole);
        candidates[f] = (struct candidate){function, known, share, .main_callee = SIZE_MAX};
    }
    weigh_callees(candidates, samples, true);
    weigh_callees(candidates, samples, false);
    *count = 0;
    for (size_t f = 0; f < samples->function_count; f++) {
        struct candidate candidate = candidates[f];
        if (candidate.known && is_round) {
            candidate.known->before = time_of(candidate.function->total);
            candidate.known->share = candidate.share ?: candidate.known->share;
        }
        if (candidate.known && candidate.share >= least_share && !is_wrapper(&candidate))
            candidates[(*count)++] = candidate;
    }
    ARRAY_SORT(candidates, *count, by_share);
    return candidates;
}

static void append_selector(char **list, const char *selector)
{
    AUTO_FREE char *old = *list;
    *list = memory_asprintf("%s%s%s", old ?: "", old ? "," : "", selector);
}

char *auto_choice_propose(struct auto_choice *choice, const struct samples *samples)
{
    struct moment now = moment_of(samples);
    if (now.samples < choice->proposed.samples + ENOUGH_SAMPLES &&
        now.ns < choice->proposed.ns + LONGEST_ROUND_NS)
        return NULL;
    size_t count;
    AUTO_FREE struct candidate *candidates = rank(choice, samples, true, &count);
    /* A few stray samples of an idle program would make any function look important. */
    struct time recent = time_since(now.time, choice->proposed.time);
    bool has_worked = recent.cpu + recent.waiting >= (now.ns - choice->proposed.ns) / 20;
    choice->proposed = now;
    char *list = NULL;
    for (size_t i = 0; i < MIN(count, MOST_AT_ONCE) && has_worked && choice->tried < MOST_EVER;
         i++) {
        struct known *known = candidates[i].known;
        if (known->state != UNTRIED)
            continue;
        known->state = ON_TRIAL;
        known->selector = sampled_selector(samples, candidates[i].function);
        choice->tried++;
        append_selector(&list, known->selector);
    }
    return list;
}

/* Returns the time that its probe took since the last review. */
static double count_calls(struct known *known, const struct profile *measured)
{
    AUTO_FREE const struct profile_function **functions = NULL;
    size_t count = 0;
    struct error ignored;
    profile_select(measured, known->selector, &functions, &count, &ignored);
    uint64_t calls = 0;
    for (size_t f = 0; f < count; f++)
        amount_add(&calls, functions[f]->row.calls);
    known->recent_calls = amount_less(calls, known->calls_before);
    known->calls_before = calls;
    return (double)known->recent_calls * PROBE_NS;
}

static int shortest_first(const void *left, const void *right)
{
    const struct known *a = *(void *const *)left, *b = *(void *const *)right;
    return ORDER(a->share * (double)b->recent_calls, b->share * (double)a->recent_calls)
               ?: strcmp(a->key, b->key);
}

char *auto_choice_review(struct auto_choice *choice, const struct samples *samples,
                         const struct profile *measured)
{
    struct moment now = moment_of(samples);
    AUTO_FREE struct known **called = NULL;
    size_t count = 0;
    double probes_ns = 0, slack = tolerance;
    for (struct known *known = choice->functions; known; known = known->hh.next) {
        if (known->state != ON_TRIAL && known->state != KEPT)
            continue;
        slack = known->state == ON_TRIAL ? 1 : slack;
        known->state = KEPT;
        probes_ns += count_calls(known, measured);
        if (known->recent_calls)
            ARRAY_PUSH(called, count, known);
    }
    double least_ns = (double)amount_less(now.ns, choice->reviewed.ns) / LEAST_CPU_PARTS;
    double cpu_ns = (double)time_since(now.time, choice->reviewed.time).cpu;
    double allowed_ns = fmax(cpu_ns - probes_ns, least_ns) * AUTO_ALLOWANCE_PERCENT / 100;
    choice->reviewed = now;
    if (probes_ns <= slack * allowed_ns)
        return NULL;
    ARRAY_SORT(called, count, shortest_first);
    char *list = NULL;
    for (size_t i = 0; i < count && probes_ns > allowed_ns; i++) {
        probes_ns -= (double)called[i]->recent_calls * PROBE_NS;
        called[i]->state = DROPPED;
        choice->dropped++;
        append_selector(&list, called[i]->selector);
    }
    return list;
}

char *auto_choice_result(struct auto_choice *choice, const struct samples *samples)
{
    size_t count, listed = 0;
    AUTO_FREE struct candidate *candidates = rank(choice, samples, false, &count);
    char *list = NULL;
    for (size_t i = 0; i < count && listed < MOST_AT_ONCE; i++) {
        const struct known *known = candidates[i].known;
        if (choice->tried && known->state == UNTRIED)
            continue;
        AUTO_FREE char *selector = sampled_selector(samples, candidates[i].function);
        append_selector(&list, selector);
        listed++;
    }
    return list;
}
