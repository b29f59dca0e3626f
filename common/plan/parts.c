#include "common/plan/parts.h"

#include "common/patch/arch.h"
#include "common/patch/image.h"
#include "common/patch/xrefs.h"
#include "common/plan/pieces.h"
#include "common/util/push.h"

#include <libiberty/objalloc.h>

enum { STEPS_MAX = 256 };

struct part {
    const struct piece *piece;
    struct references entries; /* the references to its start */
    const struct piece *owner; /* the function that its calls count as; NULL for itself */
    bool reached_from_outside;
};

struct work {
    struct plan *plan;
    const struct candidates *candidates;
    struct objalloc *memory;
    struct part *parts; /* by address */
    size_t part_count;
    struct plan_function *added;
    size_t added_count;
    struct code_bypass *bypasses;
    size_t bypass_count;
};

static struct plan_function *selected_at(const struct plan *plan, const struct piece *piece)
{
    struct plan_function *function = piece ? plan_function_at(plan, piece->code.file_vaddr) : NULL;
    return function && function->selected ? function : NULL;
}

static bool calls_itself(const struct part *part)
{
    for (size_t i = 0; i < part->entries.count; i++) {
        uint64_t source = part->entries.items[i].source;
        if (pieces_holder(part->piece, source) == part->piece)
            return true;
    }
    return false;
}

/* Whether the code after the call at `source` can go on to the same callee again. */
static bool calls_again(const struct code_image *image, const struct piece *caller, uint64_t source)
{
    const struct code_segment *code = image_code(image, source);
    struct instruction call, next;
    if (!arch_decode(code, source, &call) || call.flow != FLOW_CALL)
        return false;
    uint64_t at = instruction_end(&call);
    for (int step = 0; step < STEPS_MAX && span_holds(caller->code, at) &&
                       arch_decode(code, at, &next) && next.flow != FLOW_STOP;
         step++) {
        if (next.direct && next.target == call.target)
            return true;
        at = next.flow == FLOW_JUMP ? next.target : instruction_end(&next);
    }
    return false;
}

/* Whether a function's calls of its part are recursive calls. gcc may inline a recursive part back
 * into its function. A function that is only the first test differs: it is smaller than such a
 * part, which holds a copy of the test, and it does nothing after the part but return. */
static bool recurses_into(const struct code_image *image, const struct piece *whole,
                          const struct part *part)
{
    if (!calls_itself(part))
        return false;
    for (size_t i = 0; i < part->entries.count; i++) {
        uint64_t source = part->entries.items[i].source;
        if (span_holds(whole->code, source) && calls_again(image, whole, source))
            return true;
    }
    return whole->code.size >= part->piece->code.size;
}

/* The function or earlier part, in the part's family, that a reference comes from; or NULL. */
static const struct piece *origin_of(const struct part *part, const struct reference *entry)
{
    const struct piece *holder = pieces_holder(part->piece, entry->source);
    if (!holder || holder->depth >= part->piece->depth ||
        (part->owner && pieces_are_numbered_apart(holder, part->owner)))
        return NULL;
    return holder;
}

/* The piece whose call continues in the part through this reference; NULL if a new call begins. */
static const struct piece *continued_by(const struct code_image *image, const struct part *part,
                                        const struct reference *entry)
{
    const struct piece *origin = origin_of(part, entry);
    return origin && !recurses_into(image, origin, part) ? origin : NULL;
}

static bool branches_to(const struct piece *piece, const struct part *part)
{
    for (size_t i = 0; i < part->entries.count; i++)
        if (pieces_holder(piece, part->entries.items[i].source) == piece)
            return true;
    return false;
}

/* Prefers the function to its clones and, among functions of the same name, the smallest: the one
 * that is only the first test. */
static bool is_better_owner(const struct piece *piece, const struct piece *best)
{
    if (!best)
        return true;
    if (piece->extent.length != best->extent.length && !pieces_are_numbered_apart(piece, best))
        return piece->extent.length < best->extent.length;
    return piece->code.size < best->code.size;
}

static const struct piece *find_whole(const struct code_image *image, const struct part *part)
{
    const struct piece *branching = NULL, *kin = NULL;
    for (const struct piece *piece = part->piece->family; piece; piece = piece->next)
        if (!piece->depth && piece->extent.piece == NAME_WHOLE &&
            is_better_owner(piece, branching) && branches_to(piece, part))
            branching = piece;
    for (const struct piece *piece = part->piece->family; piece && !branching; piece = piece->next)
        if (piece->extent.piece == NAME_WHOLE && is_better_owner(piece, kin) &&
            pieces_kinship(image, part->piece, piece) == KIN_YES)
            kin = piece;
    return branching ?: kin;
}

static bool are_siblings(const struct code_image *image, const struct part *a, const struct part *b)
{
    return a->piece->family == b->piece->family && !b->piece->shares_code &&
           ((b->piece->depth < a->piece->depth && branches_to(b->piece, a)) ||
            (a->piece->depth < b->piece->depth && branches_to(a->piece, b)) ||
            pieces_kinship(image, a->piece, b->piece) == KIN_YES);
}

/* A part with no function of its own takes a sibling part's owner, or else the first sibling. */
static void find_owners(struct work *work)
{
    const struct code_image *image = &work->plan->image;
    struct part *end = work->parts + work->part_count;
    for (struct part *part = work->parts; part < end; part++)
        part->owner = find_whole(image, part);
    for (struct part *part = work->parts; part < end; part++)
        for (const struct part *other = work->parts; !part->owner && other < end; other++)
            if ((other->owner || other < part) && are_siblings(image, part, other))
                part->owner = other->owner ?: other->piece;
}

/* A part that was merged with an identical one has a `struct part` for each name, side by side. */
static bool is_reached_from_outside(const struct work *work, const struct part *part)
{
    const struct part *first = part, *end = part + 1;
    while (first > work->parts && first[-1].piece->code.file_vaddr == part->piece->code.file_vaddr)
        first--;
    while (end < work->parts + work->part_count &&
           end->piece->code.file_vaddr == part->piece->code.file_vaddr)
        end++;
    for (size_t i = 0; i < part->entries.count; i++) {
        const struct part *name = first;
        while (name < end && !continued_by(&work->plan->image, name, &part->entries.items[i]))
            name++;
        if (name == end)
            return true;
    }
    return false;
}

/* A function that only may own the part is marked too: a lower bound is still true if exact. */
static void mark_split(const struct work *work, const struct part *part)
{
    for (const struct piece *piece = part->piece->family; piece; piece = piece->next) {
        struct plan_function *function = selected_at(work->plan, piece);
        if (!function || function->split || (piece->depth && piece != part->owner))
            continue;
        if (part->owner)
            function->split =
                piece == part->owner ||
                (branches_to(piece, part) && !pieces_are_numbered_apart(piece, part->owner));
        else
            function->split = pieces_kinship(&work->plan->image, part->piece, piece) != KIN_NO;
    }
}

static int add_bypasses(struct work *work, const struct part *part)
{
    for (size_t i = 0; i < part->entries.count; i++) {
        const struct reference *entry = &part->entries.items[i];
        const struct piece *origin = continued_by(&work->plan->image, part, entry);
        /* A part that is not patched itself runs in its function's call. */
        for (size_t p = 0; origin && origin->depth && p < work->part_count; p++)
            if (work->parts[p].piece == origin && work->parts[p].owner &&
                !work->parts[p].reached_from_outside)
                origin = work->parts[p].owner;
        if (origin && TRY_PUSH(work->bypasses, work->bypass_count,
                               (struct code_bypass){entry->source, entry->target,
                                                    origin->code.file_vaddr}) < 0)
            return -ENOMEM;
    }
    return 0;
}

static const struct candidate *candidate_at(const struct candidates *candidates,
                                            const struct piece *piece)
{
    uint64_t start = piece->code.file_vaddr;
    size_t i = sorted_below(candidates->items, candidates->count, sizeof *candidates->items, start);
    return i < candidates->count && candidates->items[i].file_vaddr == start ? &candidates->items[i]
                                                                             : NULL;
}

/* No selector need match the part: malloc's is called __libc_malloc.part.0. */
static int add_part(struct work *work, const struct piece *piece, const struct plan_function *owner)
{
    char *symbol = objalloc_alloc(work->memory, piece->extent.length + 1);
    if (!symbol)
        return -ENOMEM;
    *(char *)mempcpy(symbol, piece->symbol, piece->extent.length) = '\0';
    struct plan_function function = {.name = owner->name,
                                     .symbol = symbol,
                                     .selected = true,
                                     .hook = -1,
                                     .counted_as = owner->patch.function.file_vaddr,
                                     .patch.function = piece->code};
    return TRY_PUSH(work->added, work->added_count, function);
}

static int decide(struct work *work, const struct part *part)
{
    if (part->reached_from_outside)
        mark_split(work, part);
    const struct candidate *candidate = candidate_at(work->candidates, part->piece);
    if (candidate && candidate->match &&
        (candidate->match == MATCH_SYMBOL || candidate->extent.piece != NAME_PART))
        return 0;
    struct plan_function *function = selected_at(work->plan, part->piece);
    const struct plan_function *owner = selected_at(work->plan, part->owner);
    if (!owner || (part->piece->shares_code && part->reached_from_outside)) {
        if (!function)
            return 0;
        function->split = true;
        return add_bypasses(work, part);
    }
    if (function)
        function->selected = false; /* add_part puts it back, as its owner's */
    bool excluded =
        candidate && candidate->excluded_by && candidate->excluded_by->kind == SELECTOR_EXACT;
    if (!part->reached_from_outside || excluded)
        return 0;
    return add_part(work, part->piece, owner) ?: add_bypasses(work, part);
}

static bool is_family_selected(const struct plan *plan, const struct piece *member)
{
    for (const struct piece *piece = member->family; piece; piece = piece->next)
        if (selected_at(plan, piece))
            return true;
    return false;
}

static int find_parts(struct work *work, const struct pieces *pieces)
{
    for (size_t i = 0; i < pieces->count; i++) {
        const struct piece *piece = &pieces->items[i];
        const struct piece *last =
            work->part_count ? work->parts[work->part_count - 1].piece : NULL;
        bool is_alias = last && last->code.file_vaddr == piece->code.file_vaddr &&
                        last->family == piece->family;
        if (piece->extent.piece == NAME_PART && !is_alias &&
            (piece->shares_code || is_family_selected(work->plan, piece)) &&
            TRY_PUSH(work->parts, work->part_count, (struct part){.piece = piece}) < 0)
            return -ENOMEM;
    }
    return 0;
}

static int find_entries(struct work *work, struct references *entries)
{
    struct patch *patches = calloc(work->part_count, sizeof *patches);
    if (!patches)
        return -ENOMEM;
    for (size_t i = 0; i < work->part_count; i++)
        patches[i].function = work->parts[i].piece->code;
    int result = references_find_entries(&work->plan->image, patches, work->part_count, entries);
    for (size_t i = 0; i < work->part_count; i++) {
        uint64_t start = patches[i].function.file_vaddr;
        work->parts[i].entries = references_into(entries, start, start + 1);
    }
    free(patches);
    return result;
}

static int by_address(const void *left, const void *right)
{
    uint64_t a = ((const struct plan_function *)left)->patch.function.file_vaddr;
    uint64_t b = ((const struct plan_function *)right)->patch.function.file_vaddr;
    return (a > b) - (a < b);
}

static void remove_unwanted(struct plan *plan)
{
    size_t kept = 0;
    for (size_t i = 0; i < plan->function_count; i++)
        if (plan->functions[i].selected || plan->functions[i].hook >= 0 ||
            async_is_watched(plan->functions[i].async))
            plan->functions[kept++] = plan->functions[i];
    plan->function_count = kept;
}

static int decide_all(struct work *work)
{
    struct plan *plan = work->plan;
    find_owners(work);
    for (struct part *part = work->parts; part < work->parts + work->part_count; part++)
        part->reached_from_outside = is_reached_from_outside(work, part);
    int result = 0;
    for (size_t i = 0; !result && i < work->part_count; i++)
        result = decide(work, &work->parts[i]);
    remove_unwanted(plan);
    for (size_t i = 0; !result && i < work->added_count; i++)
        result = TRY_PUSH(plan->functions, plan->function_count, work->added[i]);
    qsort(plan->functions, plan->function_count, sizeof *plan->functions, by_address);
    plan->image.bypasses = work->bypasses;
    plan->image.bypass_count = work->bypass_count;
    return result;
}

int parts_choose(struct plan *plan, const struct candidates *candidates,
                 const struct module *module, struct objalloc *memory)
{
    bool selects = false;
    for (size_t i = 0; i < plan->function_count; i++)
        selects |= plan->functions[i].selected;
    if (!selects)
        return 0;
    struct work work = {.plan = plan, .candidates = candidates, .memory = memory};
    struct pieces pieces;
    struct references entries = {0};
    int result = pieces_find(&pieces, module, &plan->image) ?: find_parts(&work, &pieces);
    if (!result && work.part_count)
        result = find_entries(&work, &entries) ?: decide_all(&work);
    free(work.added);
    free(work.parts);
    free(entries.items);
    free(pieces.items);
    return result;
}

void parts_settle(struct plan *plan)
{
    for (size_t i = 0; i < plan->function_count; i++) {
        struct plan_function *part = &plan->functions[i];
        if (!part->counted_as)
            continue;
        const struct plan_function *owner = plan_function_at(plan, part->counted_as);
        if (part->patch.verdict == PATCH_REFUSED) {
            part->selected = false;
        } else if (!owner || owner->patch.verdict == PATCH_REFUSED) {
            part->counted_as = 0;
            part->split = true;
        } else if (owner->patch.verdict == PATCH_ENTRY_ONLY) {
            part->patch.verdict = PATCH_ENTRY_ONLY;
            part->patch.reason = owner->patch.reason;
        }
    }
    remove_unwanted(plan);
}
