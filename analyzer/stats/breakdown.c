#include "analyzer/stats/breakdown.h"

#include "analyzer/source/runtime_names.h"
#include "analyzer/util/amount.h"
#include "common/select/match.h"
#include "common/select/syntax.h"
#include "common/util/util.h"

#include <string.h>

struct question {
    /* Returns false for a stack that is no part of the answer. */
    bool (*key_of)(const struct question *question, const struct sampled_stack *stack,
                   struct part_key *key);
    unsigned measures; /* a mask; parts are ranked by their sum */
    const struct sampled_function *function;
    const struct profile_function *measured;
    const bool *within;
    bool idle;
};

struct ranked_part {
    struct part part;
    uint64_t rank;
};

static int by_key(const void *left, const void *right)
{
    const struct part_key *a = left, *b = right;
    for (size_t i = 0; i < BREAKDOWN_CALLERS; i++)
        if (a->functions[i] != b->functions[i])
            return ORDER(a->functions[i] ? a->functions[i]->index + 1 : 0,
                         b->functions[i] ? b->functions[i]->index + 1 : 0);
    return strcmp(a->text ?: "", b->text ?: "") ?: ORDER(a->line, b->line) ?: ORDER(a->in_kernel, b->in_kernel);
}

static int by_rank(const void *left, const void *right)
{
    const struct ranked_part *a = left, *b = right;
    return ORDER(b->rank, a->rank) ?: by_key(a, b);
}

static void add_to(struct ranked_part *sum, const struct ranked_part *more)
{
    amount_add(&sum->rank, more->rank);
    sampled_add(sum->part.amounts, more->part.amounts);
    if (sum->part.thread_name && strcmp(sum->part.thread_name, more->part.thread_name) != 0)
        sum->part.thread_name = NULL;
}

static struct breakdown answer(const struct samples *samples, const struct question *question)
{
    struct breakdown breakdown = {0};
    AUTO_FREE struct ranked_part *all = NULL;
    size_t count = 0;
    for (size_t s = 0; s < samples->stack_count; s++) {
        const struct sampled_stack *stack = &samples->stacks[s];
        struct ranked_part one = {.part.thread_name = stack->thread->name};
        for (size_t m = 0; m < SAMPLED_MEASURE_COUNT; m++)
            amount_add(&one.rank, question->measures >> m & 1 ? stack->amounts[m].value : 0);
        if (!one.rank || !question->key_of(question, stack, &one.part.key))
            continue;
        sampled_add(one.part.amounts, stack->amounts);
        sampled_add(breakdown.whole, stack->amounts);
        ARRAY_PUSH(all, count, one);
    }
    ARRAY_SORT(all, count, by_key);
    for (size_t i = 0; i < count; i++)
        if (breakdown.count && by_key(&all[breakdown.count - 1], &all[i]) == 0)
            add_to(&all[breakdown.count - 1], &all[i]);
        else
            all[breakdown.count++] = all[i];
    ARRAY_SORT(all, breakdown.count, by_rank);
    breakdown.parts = memory_calloc(breakdown.count, sizeof *breakdown.parts);
    for (size_t i = 0; i < breakdown.count; i++)
        breakdown.parts[i] = all[i].part;
    return breakdown;
}

/* The depth of the stack when the function is not in it. */
static size_t find_innermost(const struct sampled_stack *stack,
                             const struct sampled_function *function)
{
    size_t i = 0;
    while (i < stack->depth && stack->frames[i]->function != function)
        i++;
    return i;
}

static bool line_of(const struct question *question, const struct sampled_stack *stack,
                    struct part_key *key)
{
    size_t i = find_innermost(stack, question->function);
    if (i == stack->depth || !stack->frames[i]->line)
        return false;
    *key = (struct part_key){.text = stack->frames[i]->file, .line = stack->frames[i]->line};
    return true;
}

static bool caller_of(const struct question *question, const struct sampled_stack *stack,
                      struct part_key *key)
{
    size_t end = stack->depth;
    while (end && stack->frames[end - 1]->function != question->function)
        end--;
    if (end && end < stack->depth)
        key->functions[0] = stack->frames[end]->function;
    return end;
}

static bool callee_of(const struct question *question, const struct sampled_stack *stack,
                      struct part_key *key)
{
    size_t i = find_innermost(stack, question->function);
    if (i && i < stack->depth)
        key->functions[0] = stack->frames[i - 1]->function;
    return i < stack->depth;
}

bool breakdown_is_runtime(const struct sampled_function *function)
{
    const struct sampled_module *module = function->module;
    const char *name = function->name;
    return module->kind == SAMPLE_MODULE_KERNEL || module->kind == SAMPLE_MODULE_HWPROF ||
           match_is_runtime(module->path) || runtime_name_is_std(name + (*name == '<')) ||
           runtime_name_is_go(name) || syntax_starts_with(name, "__") ||
           syntax_starts_with(name, "syscall.");
}

/* Of the innermost `depth` frames. */
static void name_wait(const struct sampled_stack *stack, size_t depth, struct part_key *key)
{
    key->text = stack->wait;
    if (stack->state == SAMPLE_RUNNABLE)
        return;
    size_t count = 0;
    for (size_t i = 0; i < depth && count < BREAKDOWN_CALLERS; i++)
        if (!breakdown_is_runtime(stack->frames[i]->function))
            key->functions[count++] = stack->frames[i]->function;
    if (!count)
        key->functions[0] = stack->frames[0]->function;
}

/* A callee that was measured only for a short while is mostly within its caller's self time. */
static bool has_own_self_time(const struct sampled_frame *frame,
                              const struct profile_function *caller)
{
    const struct profile_function *measured = frame->function->measured;
    return measured && !frame->inlined_into &&
           measured->measured_for.ns >= caller->measured_for.ns / 2;
}

static bool inside_of(const struct question *question, const struct sampled_stack *stack,
                      struct part_key *key)
{
    size_t i = 0;
    while (i < stack->depth && !has_own_self_time(stack->frames[i], question->measured))
        if (stack->frames[i++]->function->module->kind == SAMPLE_MODULE_HWPROF)
            return false;
    if (i == stack->depth || stack->frames[i]->function->measured != question->measured)
        return false;
    if (stack->state != SAMPLE_ON_CPU) {
        name_wait(stack, i + 1, key);
        return true;
    }
    const struct sampled_frame *const *frame = stack->frames;
    for (; frame < stack->frames + i && (*frame)->function->module->kind == SAMPLE_MODULE_KERNEL;
         frame++)
        key->in_kernel = true;
    key->functions[0] = (*frame)->function;
    return true;
}

static bool wait_of(const struct question *question, const struct sampled_stack *stack,
                    struct part_key *key)
{
    bool is_within = !question->within;
    for (size_t i = 0; i < stack->depth && !is_within; i++)
        is_within = question->within[stack->frames[i]->function->index];
    if (!is_within || (stack->idle != question->idle && !question->within))
        return false;
    name_wait(stack, stack->depth, key);
    return true;
}

struct breakdown breakdown_lines(const struct samples *samples,
                                 const struct sampled_function *function,
                                 enum sampled_measure measure)
{
    return answer(samples, &(struct question){line_of, 1U << measure, .function = function});
}

struct breakdown breakdown_callers(const struct samples *samples,
                                   const struct sampled_function *function,
                                   enum sampled_measure measure)
{
    return answer(samples, &(struct question){caller_of, 1U << measure, .function = function});
}

struct breakdown breakdown_callees(const struct samples *samples,
                                   const struct sampled_function *function,
                                   enum sampled_measure measure)
{
    return answer(samples, &(struct question){callee_of, 1U << measure, .function = function});
}

struct breakdown breakdown_inside(const struct samples *samples,
                                  const struct profile_function *measured)
{
    unsigned measures =
        samples->counts_events ? 1U << SAMPLED_EVENTS : 1U << SAMPLED_CPU | 1U << SAMPLED_OFF_CPU;
    return answer(samples, &(struct question){inside_of, measures, .measured = measured});
}

struct breakdown breakdown_waits(const struct samples *samples, bool idle, const bool *within)
{
    return answer(samples, &(struct question){wait_of, 1U << SAMPLED_OFF_CPU, .within = within,
                                              .idle = idle});
}
