#include "common/plan/choose.h"

#include "common/patch/arch.h"
#include "common/patch/image.h"
#include "common/select/syntax.h"
#include "common/util/push.h"

#include <libiberty/objalloc.h>

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

struct chooser {
    struct plan *plan;
    struct planner *planner;
    const struct candidates *candidates;
    struct objalloc *memory;
};

/* The candidates at one address. The first gives the function its name. */
struct group {
    const struct candidate *first, *end;
};

static size_t underscores(const struct candidate *candidate)
{
    return strspn(candidate->name ?: "", "_");
}

/* The name that the user typed; else the one that a programmer would have called it by. */
static int by_preference(const struct candidate *a, const struct candidate *b)
{
    bool a_typed = a->match > MATCH_PATTERN, b_typed = b->match > MATCH_PATTERN;
    return ORDER(!a->match, !b->match)
               ?: ORDER(!!a->excluded_by && a_typed, !!b->excluded_by && b_typed)
               ?: ORDER(b_typed, a_typed)
               ?: (a_typed ? ORDER(a->selector, b->selector) : 0)
               ?: ORDER(a->symbol.binding == SYMBOL_LOCAL, b->symbol.binding == SYMBOL_LOCAL)
               ?: ORDER(underscores(a), underscores(b))
               ?: ORDER(a->symbol.binding, b->symbol.binding)
               ?: ORDER(a->extent.length, b->extent.length)
               ?: strcmp(a->symbol.name, b->symbol.name);
}

static int by_place(const struct candidate *a, const struct candidate *b)
{
    return ORDER(a->file_vaddr, b->file_vaddr) ?: ORDER(a->unresolved, b->unresolved);
}

static int by_place_and_preference(const void *left, const void *right)
{
    return by_place(left, right) ?: by_preference(left, right);
}

static struct group group_at(const struct candidates *candidates, const struct candidate *first)
{
    struct group group = {first, first};
    while (group.end < candidates->items + candidates->count && !by_place(first, group.end))
        group.end++;
    return group;
}

/* An exact name excludes a function under all of its names. A pattern must match the name that the
 * report would show, so that "*,!_*" keeps malloc, which is also __libc_malloc. */
static const struct selector *exclusion_of(struct group group)
{
    unsigned added_in = 0;
    for (const struct candidate *candidate = group.first; candidate < group.end; candidate++)
        added_in = candidate->change > added_in ? candidate->change : added_in;
    const struct selector *by_pattern = NULL;
    for (const struct candidate *candidate = group.first; candidate < group.end; candidate++) {
        const struct selector *exclusion = candidate->excluded_by;
        if (!exclusion || exclusion->change < added_in)
            continue;
        if (exclusion->kind == SELECTOR_EXACT)
            return exclusion;
        by_pattern = candidate == group.first ? exclusion : by_pattern;
    }
    return by_pattern;
}

static bool is_asked_for(struct group group)
{
    return group.first->match && !exclusion_of(group);
}

/* Whether the function at `file_vaddr` is selected, and is the one that the C++ thunk is named
 * after. */
static bool is_thunks_function(const struct candidates *candidates, const struct candidate *thunk,
                               uint64_t file_vaddr)
{
    size_t i =
        sorted_below(candidates->items, candidates->count, sizeof *candidates->items, file_vaddr);
    if (i == candidates->count || candidates->items[i].file_vaddr != file_vaddr)
        return false;
    struct group group = group_at(candidates, &candidates->items[i]);
    for (const struct candidate *candidate = group.first; candidate < group.end; candidate++)
        if (candidate->name && strstr(thunk->name, candidate->name))
            return is_asked_for(group);
    return false;
}

static struct code_span span_of(const struct code_image *image, const struct candidate *candidate)
{
    size_t i = sorted_below(image->functions, image->function_count, sizeof *image->functions,
                            candidate->file_vaddr);
    bool known =
        i < image->function_count && image->functions[i].file_vaddr == candidate->file_vaddr;
    return known ? image->functions[i] : (struct code_span){candidate->file_vaddr, 0};
}

/* A C++ thunk adjusts `this` and jumps to its function, unless the compiler inlined the
 * function. */
static bool thunk_passes_on(const struct chooser *chooser, const struct candidate *thunk)
{
    const struct code_image *image = &chooser->plan->image;
    const struct code_segment *code = image_code(image, thunk->file_vaddr);
    struct code_span span = span_of(image, thunk);
    struct instruction instruction;
    for (uint64_t at = span.file_vaddr;
         code && span_holds(span, at) && arch_decode(code, at, &instruction);
         at = instruction_end(&instruction)) {
        if (instruction.flow != FLOW_NEXT)
            return instruction.direct &&
                   is_thunks_function(chooser->candidates, thunk, instruction.target);
    }
    return false;
}

/* Whether its calls are those of another function that is measured. */
static bool is_counted_elsewhere(const struct chooser *chooser, const struct candidate *candidate)
{
    if (candidate->match == MATCH_SYMBOL)
        return false;
    return syntax_starts_with(candidate->symbol.name, "_ZT") && thunk_passes_on(chooser, candidate);
}

static void note_matches(struct planner *planner, struct group group)
{
    const struct selector *exclusion = exclusion_of(group);
    for (const struct candidate *candidate = group.first; candidate < group.end; candidate++) {
        for (size_t i = 0; i < candidate->selector_count; i++) {
            struct selector_state *state =
                &planner->adding[planner->state_of[candidate->selectors[i]]];
            state->matched |= !exclusion;
            state->excluded_by = exclusion ?: state->excluded_by;
        }
    }
}

static const char *why_no_function(const struct code_image *image,
                                   const struct candidate *candidate)
{
    if (candidate->unresolved)
        return "it is an IFUNC whose code lies in the vDSO or another module, or cannot be told "
               "before its resolver runs";
    if (candidate->extent.piece == NAME_COLD)
        return "it is the cold part of a function, which is jumped to and never called";
    const struct code_segment *code = image_code(image, candidate->file_vaddr);
    if (candidate->symbol.kind != SYMBOL_LABEL || !code)
        return NULL;
    struct code_span around = image_function_before(image, code, candidate->file_vaddr);
    if (around.file_vaddr == candidate->file_vaddr ||
        (candidate->symbol.binding != SYMBOL_LOCAL && !span_holds(around, candidate->file_vaddr)))
        return NULL;
    return "it is a label, not a function; if it is called, give it `.type NAME, @function`";
}

static int add_function(struct chooser *chooser, struct group group)
{
    bool selected = is_asked_for(group) && !is_counted_elsewhere(chooser, group.first);
    const struct candidate *hooked = NULL;
    for (const struct candidate *candidate = group.first; candidate < group.end; candidate++)
        if (candidate->hook >= 0 && (!hooked || candidate->hook < hooked->hook))
            hooked = candidate;
    const struct candidate *candidate = selected ? group.first : hooked;
    if (!candidate)
        return 0;
    char *symbol = objalloc_alloc(chooser->memory, candidate->extent.length + 1);
    if (!symbol)
        return -ENOMEM;
    *(char *)mempcpy(symbol, candidate->symbol.name, candidate->extent.length) = '\0';

    struct plan *plan = chooser->plan;
    const char *reason = why_no_function(&plan->image, candidate);
    struct plan_function function = {.name = candidate->name,
                                     .symbol = symbol,
                                     .selected = selected,
                                     .named = selected && candidate->match > MATCH_PATTERN,
                                     .hook = hooked ? hooked->hook : -1,
                                     .is_go = candidate->is_go,
                                     .patch = {span_of(&plan->image, candidate),
                                               reason ? PATCH_REFUSED : PATCH_MEASURE,
                                               .reason = reason}};
    return TRY_PUSH(plan->functions, plan->function_count, function);
}

int choose_functions(struct plan *plan, struct planner *planner, struct candidates *candidates,
                     struct objalloc *memory)
{
    qsort(candidates->items, candidates->count, sizeof *candidates->items, by_place_and_preference);
    struct chooser chooser = {plan, planner, candidates, memory};
    int result = 0;
    struct group group;
    for (group.end = candidates->items;
         !result && group.end < candidates->items + candidates->count;) {
        group = group_at(candidates, group.end);
        note_matches(planner, group);
        result = add_function(&chooser, group);
    }
    return result;
}
