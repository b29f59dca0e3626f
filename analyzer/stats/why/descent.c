#include "analyzer/stats/why/descent.h"

#include "analyzer/source/call_graph.h"
#include "analyzer/stats/explain/usual_wait.h"
#include "common/util/util.h"

#include <sys/param.h>

enum {
    MOST_ADDED = 400, /* in one round */
    MOST_LIST_BYTES = 50000,
    MOST_AHEAD = 48, /* functions below the direct callees of one cause */
    LINK_LEVELS = 3,
    MOST_LINK_VISITS = 20,
    MOST_SAMPLED = 48,
    GUESSES = 200, /* in one round */
    MOST_GUESSES = 5 * GUESSES,
    MOST_TRIES = 2,
    BUSY_FACTOR = 4, /* times the calls of the explained function */
    MOST_NAMED = 3,
};

static const double possible_share = 0.03; /* of the gap, that a cause may hide in */

struct candidate {
    UT_hash_handle hh;
    const char *selector;
    enum { UNTRIED, MEASURED, CLEARED, TOO_BUSY } state;
    const char *name; /* once it is TOO_BUSY */
    unsigned tries;
    size_t guesses; /* at its callees, so far */
    bool is_unmeasurable;
    bool is_in_sample; /* on a cause's path, so its callers were seen too */
    /* Each is the last round in which it was so. */
    unsigned on_path, wanted, added, walked;
    /* In this round. */
    uint64_t calls;
    double weight; /* of its samples */
};

struct descent {
    struct call_graph *graph;
    struct candidate *candidates;
    struct arena arena;
    unsigned round;
    struct descent_step step;
};

struct descent *descent_open(int pid)
{
    struct descent *descent = memory_calloc(1, sizeof *descent);
    descent->graph = call_graph_open(pid);
    return descent;
}

void descent_close(struct descent *descent)
{
    HASH_CLEAR(hh, descent->candidates);
    call_graph_close(descent->graph);
    arena_free(&descent->arena);
    free(descent);
}

static struct candidate *candidate_for(struct descent *descent, const char *selector)
{
    struct candidate *candidate;
    HASH_FIND_STR(descent->candidates, selector, candidate);
    if (!candidate) {
        candidate = arena_alloc(&descent->arena, 1, sizeof *candidate);
        candidate->selector = arena_strdup(&descent->arena, selector);
        HASH_ADD_KEYPTR(hh, descent->candidates, candidate->selector, strlen(selector), candidate);
    }
    return candidate;
}

/* Symbols for which no selector will do share one candidate, which is never added. */
static struct candidate *candidate_of(struct descent *descent, const char *symbol)
{
    AUTO_FREE char *selector = call_graph_selector(symbol);
    return candidate_for(descent, selector ?: "");
}

static const struct graph_function *code_of(struct descent *descent,
                                            const struct profile_function *function)
{
    const struct profile_module *module = function->module;
    return module ? call_graph_find(descent->graph, module->path, module->build_id,
                                    function->file_vaddr)
                  : NULL;
}

/* A function that was cleared gets another try only where `is_suspect`: a rare cause may not have
 * shown while it was measured. */
static void want(struct descent *descent, struct candidate *candidate, bool is_suspect)
{
    struct descent_step *step = &descent->step;
    if (is_suspect)
        candidate->wanted = descent->round;
    bool may_try = candidate->state == UNTRIED ||
                   (candidate->state == CLEARED && is_suspect && candidate->tries < MOST_TRIES);
    size_t bytes = (step->added ? strlen(step->added) : 0) + strlen(candidate->selector);
    if (!may_try || !*candidate->selector || candidate->calls || step->added_count == MOST_ADDED ||
        bytes > MOST_LIST_BYTES)
        return;
    candidate->state = MEASURED;
    candidate->tries++;
    candidate->added = descent->round;
    memory_append(&step->added, ",", candidate->selector);
    step->added_count++;
}

static void drop(struct descent *descent, struct candidate *candidate)
{
    memory_append(&descent->step.dropped, ",", candidate->selector);
    descent->step.dropped_count++;
    candidate->state = CLEARED;
}

/* ---- Direct calls ---- */

/* Breadth first. Another module's functions are wanted only as direct callees, since those of libc
 * are called from everywhere. */
static void want_callees(struct descent *descent, const struct graph_function *start)
{
    AUTO_FREE struct visit {
        const struct graph_function *function;
        bool is_ahead;
    } *queue = NULL;
    size_t count = 0, ahead = 0;
    ARRAY_PUSH(queue, count, (struct visit){start, false});
    for (size_t i = 0; i < count; i++) {
        const struct visit visit = queue[i];
        if (visit.is_ahead && ahead >= MOST_AHEAD)
            continue;
        const struct graph_callees *callees = call_graph_callees(descent->graph, visit.function);
        for (size_t c = 0; c < callees->count; c++) {
            const struct graph_function *callee = callees->functions[c];
            if (visit.is_ahead && (!callee->home || callee->is_library || ahead >= MOST_AHEAD))
                continue;
            struct candidate *candidate = candidate_for(descent, callee->selector);
            size_t before = descent->step.added_count;
            want(descent, candidate, !visit.is_ahead);
            ahead += visit.is_ahead && descent->step.added_count > before;
            bool is_hidden = candidate->state == TOO_BUSY || candidate->is_unmeasurable;
            bool looks_ahead = candidate->added == descent->round;
            if (candidate->walked != descent->round && (is_hidden || looks_ahead)) {
                candidate->walked = descent->round;
                ARRAY_PUSH(queue, count, (struct visit){callee, visit.is_ahead || !is_hidden});
            }
        }
    }
}

static bool calls_directly(struct descent *descent, const struct graph_function *caller,
                           const char *selector)
{
    const struct graph_callees *callees = call_graph_callees(descent->graph, caller);
    for (size_t i = 0; i < callees->count; i++)
        if (!strcmp(callees->functions[i]->selector, selector))
            return true;
    return false;
}

/* It gives up, with false, once it has looked into *allowance functions. */
static bool reaches(struct descent *descent, const struct graph_function *from,
                    const char *selector, int levels, int *allowance)
{
    if (!levels || --*allowance < 0)
        return false;
    if (calls_directly(descent, from, selector))
        return true;
    const struct graph_callees *callees = call_graph_callees(descent->graph, from);
    for (size_t i = 0; i < callees->count; i++)
        if (reaches(descent, callees->functions[i], selector, levels - 1, allowance))
            return true;
    return false;
}

/* A function that was measured early, or found in samples, may be called through others that are
 * not measured, as by a tail call. Without those the path would have a hole. */
static void want_links(struct descent *descent, const struct gap_node *node)
{
    const struct graph_function *caller = code_of(descent, node->parent->function);
    const char *selector = candidate_of(descent, node->function->symbol)->selector;
    const struct graph_callees *callees =
        caller ? call_graph_callees(descent->graph, caller) : NULL;
    bool is_unexplained = caller && !calls_directly(descent, caller, selector) &&
                          !candidate_for(descent, selector)->is_in_sample;
    for (size_t i = 0; callees && i < callees->count; i++) {
        const struct graph_function *callee = callees->functions[i];
        int allowance = MOST_LINK_VISITS;
        if (is_unexplained || (strcmp(callee->selector, selector) != 0 &&
                               reaches(descent, callee, selector, LINK_LEVELS, &allowance)))
            want(descent, candidate_for(descent, callee->selector), false);
    }
}

/* ---- Samples ---- */

static bool could_show_cause(const struct finding *finding, const struct sampled_stack *stack)
{
    for (size_t i = 0; i < finding->cause_count; i++)
        if (stack->state ==
            (cause_is_off_cpu(finding->causes[i].cause->kind) ? SAMPLE_WAITING : SAMPLE_ON_CPU))
            return true;
    return false;
}

/* How many of the stack's frames lie within the explained function. A tail call takes that off the
 * stack; then they are those within the outermost function on a cause's path. */
static size_t frames_within(const struct descent *descent, const struct sampled_stack *stack,
                            struct candidate **by_function, const struct candidate *root)
{
    size_t count = 0;
    for (size_t i = stack->depth; i--;) {
        const struct sampled_function *function = stack->frames[i]->function;
        const struct candidate *candidate = by_function[function->index];
        if (candidate == root)
            return i + 1;
        if (!count && candidate && candidate->on_path == descent->round &&
            !call_graph_is_library(function->module->path, function->symbol))
            count = i;
    }
    return count;
}

/* From the explained function inwards, as long as the stack keeps to a cause's path. */
static void weigh_stack(struct descent *descent, const struct sampled_stack *stack,
                        struct candidate **by_function, const struct candidate *root)
{
    size_t i = frames_within(descent, stack, by_function, root);
    size_t end = i;
    for (size_t f = 0; f < end; f++) {
        const struct candidate *candidate = by_function[stack->frames[f]->function->index];
        if (candidate && !stack->frames[f]->inlined_into && candidate->on_path != descent->round &&
            (candidate->state == CLEARED || candidate->calls))
            return;
    }
    for (bool in_library = false; i--;) {
        const struct sampled_function *function = stack->frames[i]->function;
        struct candidate *candidate = by_function[function->index];
        if (!candidate || stack->frames[i]->inlined_into)
            continue;
        bool is_library = call_graph_is_library(function->module->path, function->symbol);
        if (!(is_library && in_library))
            candidate->weight += (double)stack->amounts[SAMPLED_CPU].value +
                                 (double)stack->amounts[SAMPLED_OFF_CPU].value;
        candidate->is_in_sample = true;
        in_library = is_library;
    }
}

static int heaviest_first(const void *left, const void *right)
{
    const struct candidate *a = *(void *const *)left, *b = *(void *const *)right;
    return ORDER(b->weight, a->weight) ?: strcmp(a->selector, b->selector);
}

static void want_sampled(struct descent *descent, const struct finding *finding,
                         const struct samples *samples)
{
    AUTO_FREE struct candidate **by_function =
        memory_calloc(samples->function_count, sizeof(void *));
    for (size_t f = 0; f < samples->function_count; f++) {
        const struct sampled_function *function = samples->functions[f];
        if (function->measurable && !function->inlined && *function->symbol)
            by_function[f] = candidate_of(descent, function->symbol);
    }
    const struct candidate *root = candidate_of(descent, finding->tail.function->symbol);
    for (size_t s = 0; s < samples->stack_count; s++)
        if (could_show_cause(finding, &samples->stacks[s]))
            weigh_stack(descent, &samples->stacks[s], by_function, root);
    AUTO_FREE struct candidate **seen = NULL;
    size_t count = 0;
    for (struct candidate *it = descent->candidates; it; it = it->hh.next)
        if (it->weight > 0 && it->state == UNTRIED)
            ARRAY_PUSH(seen, count, it);
    ARRAY_SORT(seen, count, heaviest_first);
    for (size_t i = 0; i < MIN(count, MOST_SAMPLED); i++)
        want(descent, seen[i], false);
}

/* ---- The stacks of waits ---- */

/* From the waiter outwards, as far as the measured function. Of a library's own frames, only the
 * one that was called from outside is wanted. */
static void want_stack(struct descent *descent, const struct profile_wait *wait,
                       const struct profile_function *measured)
{
    const struct graph_function *end = code_of(descent, measured), *inner = NULL;
    for (const struct profile_frame *frame = wait->frames;
         frame < END_OF(wait->frames, wait->depth); frame++) {
        const struct graph_function *function =
            frame->module ? call_graph_find_around(descent->graph, frame->module->path,
                                                   frame->module->build_id, frame->file_vaddr - 1)
                          : NULL;
        if (!function)
            continue;
        if (inner && inner->selector && !(inner->is_library && function->is_library))
            want(descent, candidate_for(descent, inner->selector), true);
        if (!end || function == end || end->is_library)
            return;
        inner = function;
    }
}

/* Also for a wait that too few calls have shown to be a cause, which it may yet turn out to be. */
static void want_waiters(struct descent *descent, const struct finding *finding)
{
    const struct gap_tree *tree = &finding->tree;
    for (const struct gap_leaf *leaf = tree->leaves; leaf < END_OF(tree->leaves, tree->leaf_count);
         leaf++) {
        const struct profile_wait *wait =
            finding_share(finding, leaf) >= possible_share ? usual_wait_find(leaf) : NULL;
        if (wait)
            want_stack(descent, wait, leaf->node->function);
    }
}

/* ---- Guesses ---- */

static void want_guesses(struct descent *descent, const struct profile_function *function,
                         size_t most)
{
    const struct graph_function *code = code_of(descent, function);
    struct candidate *caller = candidate_of(descent, function->symbol);
    if (!code || !call_graph_callees(descent->graph, code)->has_indirect || caller->guesses >= most)
        return;
    size_t count, before = descent->step.added_count;
    AUTO_FREE const struct graph_function **guesses =
        call_graph_guess(descent->graph, code, most, &count);
    while (caller->guesses < count && descent->step.added_count < MIN(before + GUESSES, MOST_ADDED))
        want(descent, candidate_for(descent, guesses[caller->guesses++]->selector), false);
}

/* Whether a library's function was reached through a function that is not measured. */
static bool has_missing_link(struct descent *descent, const struct gap_node *node)
{
    const struct profile_function *function = node->function;
    const struct graph_function *caller = code_of(descent, node->parent->function);
    if (!caller || !function->module ||
        !call_graph_is_library(function->module->path, function->symbol))
        return false;
    const struct candidate *candidate = candidate_of(descent, function->symbol);
    return !candidate->is_in_sample && !calls_directly(descent, caller, candidate->selector);
}

/* Samples on the CPU are many, and would have shown a callee that takes much time. */
static void guess_for(struct descent *descent, const struct gap_leaf *cause)
{
    const struct gap_node *node = cause->node;
    if (node->parent && has_missing_link(descent, node))
        node = node->parent;
    bool is_in_no_sample = node->function->is_go && cause_is_off_cpu(cause->cause->kind);
    want_guesses(descent, node->function, is_in_no_sample ? MOST_GUESSES : GUESSES);
}

/* ---- Rounds ---- */

static void begin_round(struct descent *descent, const struct finding *finding)
{
    descent->round++;
    descent->step = (struct descent_step){0};
    for (struct candidate *it = descent->candidates; it; it = it->hh.next) {
        it->weight = 0;
        it->calls = 0;
    }
    const struct profile *profile = finding->profile;
    for (size_t f = 0; f < profile->function_count; f++) {
        const struct profile_function *function = profile->functions[f];
        struct candidate *candidate = candidate_of(descent, function->symbol);
        candidate->is_unmeasurable = function->entry_only;
        candidate->calls += function->row.calls;
    }
    for (const struct profile_skip *skip = profile->skipped;
         skip < END_OF(profile->skipped, profile->skipped_count); skip++)
        (skip->is_selector ? candidate_for : candidate_of)(descent, skip->name)->is_unmeasurable =
            true;
    for (size_t i = 0; i < finding->cause_count; i++)
        for (const struct gap_node *node = finding->causes[i].node; node; node = node->parent)
            candidate_of(descent, node->function->symbol)->on_path = descent->round;
}

/* What holds some of the gap may turn out to be a cause once more calls have come. */
static void keep_possible_causes(struct descent *descent, const struct finding *finding)
{
    for (size_t i = 0; i < finding->tree.count; i++) {
        const struct gap_node *node = finding->tree.nodes[i];
        if (node->gap_ns >= possible_share * finding->split.gap_ns)
            candidate_of(descent, node->function->symbol)->wanted = descent->round;
    }
}

static bool is_cleared(const struct descent *descent, const struct candidate *candidate)
{
    return candidate->state == MEASURED && candidate->calls &&
           candidate->on_path != descent->round && candidate->wanted != descent->round;
}

struct descent_step descent_next(struct descent *descent, const struct finding *finding,
                                 const struct samples *samples, double cheap_calls)
{
    begin_round(descent, finding);
    const struct gap_leaf *first = finding->causes, *end = first + finding->cause_count;
    for (const struct gap_leaf *cause = first; cause < end; cause++) {
        const struct graph_function *code = code_of(descent, cause->node->function);
        if (code)
            want_callees(descent, code);
    }
    want_waiters(descent, finding);
    if (samples)
        want_sampled(descent, finding, samples);
    for (const struct gap_leaf *cause = first; cause < end; cause++)
        for (const struct gap_node *node = cause->node; node->parent; node = node->parent)
            want_links(descent, node);
    for (const struct gap_leaf *cause = first; cause < end && !descent->step.added; cause++)
        guess_for(descent, cause);
    keep_possible_causes(descent, finding);
    double calls = 0;
    for (const struct candidate *it = descent->candidates; it; it = it->hh.next)
        calls += is_cleared(descent, it) ? (double)it->calls : 0;
    for (struct candidate *it = descent->candidates; it; it = it->hh.next)
        if (descent->step.added && calls > cheap_calls && is_cleared(descent, it))
            drop(descent, it);
    return descent->step;
}

static int busiest_first(const void *left, const void *right)
{
    const struct profile_function *a = *(void *const *)left, *b = *(void *const *)right;
    return ORDER(b->row.calls, a->row.calls) ?: ORDER(a->index, b->index);
}

struct descent_step descent_shed(struct descent *descent, const struct finding *finding,
                                 double most_calls)
{
    begin_round(descent, finding);
    const struct profile *profile = finding->profile;
    const struct profile_function *root = finding->tail.function;
    AUTO_FREE const struct profile_function **functions = NULL;
    size_t count = 0;
    double calls = 0;
    for (size_t f = 0; f < profile->function_count; f++) {
        calls += (double)profile->functions[f]->row.calls;
        ARRAY_PUSH(functions, count, profile->functions[f]);
    }
    ARRAY_SORT(functions, count, busiest_first);
    for (size_t i = 0; i < count && calls > most_calls; i++) {
        struct candidate *candidate = candidate_of(descent, functions[i]->symbol);
        if (functions[i]->row.calls <= BUSY_FACTOR * (root ? root->row.calls : 0))
            break;
        calls -= (double)functions[i]->row.calls;
        if (candidate->state != MEASURED)
            continue;
        drop(descent, candidate);
        candidate->state = TOO_BUSY;
        candidate->name = arena_strdup(&descent->arena, functions[i]->name);
    }
    return descent->step;
}

char *descent_selection(const struct descent *descent)
{
    char *list = NULL;
    for (const struct candidate *it = descent->candidates; it; it = it->hh.next)
        if (it->state == MEASURED)
            memory_append(&list, ",", it->selector);
    return list;
}

char *descent_shed_callees(struct descent *descent, const struct profile_function *function)
{
    const struct graph_function *code = code_of(descent, function);
    const struct graph_callees *callees = code ? call_graph_callees(descent->graph, code) : NULL;
    char *list = NULL;
    for (size_t i = 0, named = 0; callees && i < callees->count && named < MOST_NAMED; i++) {
        const struct candidate *candidate = candidate_for(descent, callees->functions[i]->selector);
        if (candidate->state == TOO_BUSY) {
            memory_append(&list, ", ", candidate->name);
            named++;
        }
    }
    return list;
}
