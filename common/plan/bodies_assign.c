/* The second step of bodies.h. */
#include "common/plan/bodies.h"

#include "common/plan/async_code.h"
#include "common/select/syntax.h"
#include "common/select/word_index.h"
#include "common/util/push.h"
#include "common/util/util.h"

#include <libiberty/objalloc.h>
#include <stdio.h>

struct assigner {
    struct plan *plan;
    struct objalloc *memory;
    struct callees callees;
    struct word_index *coroutines; /* selected bodies by name, to their index in the plan */
    struct word_index *futures;    /* the last identifiers in the names of selected Rust bodies */
    bool has_coroutines, has_futures, watches_allocator;
    struct symbol *regions; /* outlined bodies whose symbols name no owner */
    size_t region_count;
    struct plan_function *added;
    size_t added_count;
    int error;
    struct name name;
    struct body_owner room;
};

static bool is_coroutine(enum body_kind kind)
{
    return kind == BODY_GCC_COROUTINE || kind == BODY_CLANG_COROUTINE;
}

static const char *keep(struct assigner *assigner, const char *text)
{
    char *copy = objalloc_alloc(assigner->memory, strlen(text) + 1);
    assigner->error = copy ? assigner->error : -ENOMEM;
    return copy ? strcpy(copy, text) : ""; // NOLINT(clang-analyzer-security.*): sized above
}

static void add(struct assigner *assigner, const struct symbol *symbol,
                struct plan_function function)
{
    function.symbol = keep(assigner, symbol->name);
    function.hook = -1;
    function.patch.function = (struct code_span){symbol->file_vaddr, symbol->size};
    assigner->error = assigner->error ?: TRY_PUSH(assigner->added, assigner->added_count, function);
}

/* ---- Roles ---- */

static int note_future(struct assigner *assigner, const struct plan_function *body)
{
    assigner->has_futures = true;
    name_parse(&assigner->name, body->symbol);
    const char *last = assigner->name.plain;
    for (const char *scope = last; scope; scope = syntax_next_scope(scope))
        last = syntax_word_length(scope) ? scope : last;
    return word_index_add(assigner->futures, keep(assigner, last), syntax_word_length(last), 0);
}

static int assign_body(struct assigner *assigner, size_t index)
{
    struct plan_function *body = &assigner->plan->functions[index];
    enum body_kind kind = body_kind_of(body->symbol);
    if (!body->selected || (kind != BODY_RUST_CLOSURE && !is_coroutine(kind)))
        return 0;
    body->async = async_code_of_body(&assigner->callees, kind, body->patch.function);
    /* gcc's clones may take other arguments. */
    if (is_coroutine(kind) && (strstr(body->symbol, ".isra") || strstr(body->symbol, ".constprop")))
        body->async = (struct async_role){.kind = ASYNC_UNJOINED};
    if (body->async.kind == ASYNC_UNJOINED)
        return 0;
    if (body->async.kind == ASYNC_RUST_BODY)
        return note_future(assigner, body);
    assigner->has_coroutines |= is_coroutine(kind);
    return is_coroutine(kind)
               ? word_index_add(assigner->coroutines, body->name, strlen(body->name), index)
               : 0;
}

static uint64_t gap_between(const struct plan_function *a, const struct plan_function *b)
{
    uint64_t from = a->patch.function.file_vaddr, to = b->patch.function.file_vaddr;
    return from < to ? to - from : from - to;
}

/* Static functions of one name are told apart by their place. */
static void assign_ramp(const struct assigner *assigner, struct plan_function *ramp)
{
    if (!ramp->selected || ramp->async.kind || ramp->counted_as)
        return;
    struct plan_function *nearest = NULL;
    for (const struct word_entry *entry =
             word_index_find(assigner->coroutines, ramp->name, strlen(ramp->name));
         entry; entry = entry->next) {
        struct plan_function *body = &assigner->plan->functions[entry->value];
        if (!nearest || gap_between(ramp, body) < gap_between(ramp, nearest))
            nearest = body;
    }
    if (!nearest)
        return;
    ramp->async = async_code_of_ramp(&assigner->callees, ramp->patch.function);
    if (nearest->async.kind == ASYNC_CLANG_BODY &&
        !((nearest->async.flags | ramp->async.flags) &
          (ASYNC_STARTS_SUSPENDED | ASYNC_STARTS_AT_ONCE)) &&
        !async_code_hands_frame_over(&assigner->callees, ramp->patch.function))
        nearest->async.flags |= ASYNC_MAY_BEGIN_EARLY;
    ramp->counted_as = nearest->patch.function.file_vaddr;
    ramp->named = false;
}

/* What gcc has split off a body or a ramp runs within a poll, and is not one itself. */
static void leave_out_part(const struct plan *plan, struct plan_function *part)
{
    const struct plan_function *whole =
        part->counted_as && !part->async.kind ? plan_function_at(plan, part->counted_as) : NULL;
    if (whole && async_is_polled(whole->async))
        part->patch.verdict = PATCH_REFUSED;
}

/* ---- Functions to watch ---- */

static enum async_kind allocator_kind(const char *symbol)
{
    static const struct {
        const char *symbol;
        enum async_kind kind;
    } allocators[] = {{"_Znwm", ASYNC_NEW},
                      {"malloc", ASYNC_NEW},
                      {"_ZdlPv", ASYNC_DELETE},
                      {"_ZdlPvm", ASYNC_DELETE},
                      {"free", ASYNC_DELETE}};
    for (size_t i = 0; i < COUNT_OF(allocators); i++)
        if (syntax_starts_with(symbol, allocators[i].symbol) &&
            strcspn(symbol, "@") == strlen(allocators[i].symbol))
            return allocators[i].kind;
    return ASYNC_NONE;
}

static bool drops_selected_future(struct assigner *assigner, const char *symbol)
{
    if (!strstr(symbol, "drop_in_place") && !strstr(symbol, "drop_glue"))
        return false;
    name_parse(&assigner->name, symbol);
    const char *text = assigner->name.text, *closure = strstr(text, "closure");
    for (const char *at = text; closure && at < closure; at += syntax_word_length(at) ?: 1)
        if (word_index_find(assigner->futures, at, syntax_word_length(at)))
            return true;
    return false;
}

static enum async_kind watch_kind(struct assigner *assigner, const char *symbol)
{
    if (name_measure(symbol).piece != NAME_WHOLE)
        return ASYNC_NONE;
    enum body_kind kind = assigner->has_coroutines ? body_kind_of(symbol) : BODY_NONE;
    if (is_coroutine(kind) || kind == BODY_DESTROY)
        return kind == BODY_DESTROY ? ASYNC_DESTROY : ASYNC_OTHER_BODY;
    if (assigner->has_futures && strstr(symbol, "__rust_dealloc"))
        return ASYNC_DEALLOC;
    if (assigner->has_futures && drops_selected_future(assigner, symbol))
        return ASYNC_DROP;
    return assigner->watches_allocator ? allocator_kind(symbol) : ASYNC_NONE;
}

/* A function that is selected itself is measured, and not watched. */
static void watch(struct assigner *assigner, const struct symbol *symbol)
{
    struct async_role role = {.kind = (uint8_t)watch_kind(assigner, symbol->name)};
    struct plan_function *known = plan_function_at(assigner->plan, symbol->file_vaddr);
    if (role.kind && !known)
        add(assigner, symbol, (struct plan_function){.async = role});
    else if (role.kind && !known->selected)
        known->async = role;
}

/* ---- OpenMP regions that only a reference ties to their function ---- */

struct region_search {
    struct assigner *assigner;
    const struct plan_function *owner;
    unsigned count;
};

/* With debug information, clang's region calls such a function, which holds its code. */
static bool is_region_code(const char *symbol)
{
    return syntax_starts_with(symbol, ".omp_outlined._debug__");
}

static bool add_region(const struct callee *callee, void *context)
{
    struct region_search *search = context;
    struct assigner *assigner = search->assigner;
    for (size_t i = 0; i < assigner->region_count; i++) {
        struct symbol region = assigner->regions[i];
        if (region.file_vaddr != callee->file_vaddr)
            continue;
        assigner->regions[i] = assigner->regions[--assigner->region_count];
        bool has_row = !is_region_code(region.name);
        snprintf(assigner->name.text, sizeof assigner->name.text, "%s [OpenMP region %u]",
                 search->owner->name, search->count);
        search->count += has_row;
        if (has_row && !plan_function_at(assigner->plan, region.file_vaddr))
            add(assigner, &region,
                (struct plan_function){.name = keep(assigner, assigner->name.text),
                                       .selected = true});
        callees_any(&assigner->callees, (struct code_span){region.file_vaddr, region.size},
                    add_region, search);
        break;
    }
    return assigner->error;
}

static bool is_unowned_region(struct assigner *assigner, const char *symbol)
{
    return *symbol == '.' &&
           (is_region_code(symbol) ||
            (body_kind_of(symbol) == BODY_OPENMP && !body_owner_symbol(symbol, &assigner->room)));
}

/* ---- The whole step ---- */

static int by_entry(const void *left, const void *right)
{
    const struct plan_function *a = left, *b = right;
    if (a->patch.function.file_vaddr == b->patch.function.file_vaddr)
        return 0;
    return a->patch.function.file_vaddr < b->patch.function.file_vaddr ? -1 : 1;
}

static int merge_added(struct assigner *assigner)
{
    struct plan *plan = assigner->plan;
    if (!assigner->added_count)
        return 0;
    qsort(assigner->added, assigner->added_count, sizeof *assigner->added, by_entry);
    for (size_t i = 0; i < assigner->added_count; i++)
        if ((!i || by_entry(&assigner->added[i - 1], &assigner->added[i])) &&
            TRY_PUSH(plan->functions, plan->function_count, assigner->added[i]) < 0)
            return -ENOMEM;
    plan_sort(plan);
    return 0;
}

static int assign(struct assigner *assigner, struct planner *planner, const struct module *module)
{
    struct plan *plan = assigner->plan;
    bool selects = false, has_body = false;
    for (size_t i = 0; i < plan->function_count; i++) {
        selects |= plan->functions[i].selected;
        has_body |= plan->functions[i].selected && body_kind_of(plan->functions[i].symbol);
    }
    size_t position = 0;
    for (struct symbol symbol; selects && module_next_symbol(module, &position, &symbol);)
        if (symbol.kind == SYMBOL_FUNCTION && is_unowned_region(assigner, symbol.name) &&
            TRY_PUSH(assigner->regions, assigner->region_count, symbol) < 0)
            return -ENOMEM;
    if ((has_body || assigner->region_count) &&
        callees_open(&assigner->callees, module, &plan->image) < 0)
        return -ENOMEM;

    for (size_t i = 0; has_body && i < plan->function_count; i++)
        if (assign_body(assigner, i))
            return -ENOMEM;
    for (size_t i = 0; assigner->has_coroutines && i < plan->function_count; i++)
        assign_ramp(assigner, &plan->functions[i]);
    for (size_t i = 0; assigner->has_coroutines && i < plan->function_count; i++)
        leave_out_part(plan, &plan->functions[i]);
    for (size_t i = 0; assigner->region_count && i < plan->function_count; i++)
        if (plan->functions[i].selected && !body_kind_of(plan->functions[i].symbol))
            callees_any(&assigner->callees, plan->functions[i].patch.function, add_region,
                        &(struct region_search){assigner, &plan->functions[i], 0});

    assigner->watches_allocator = planner->has_coroutines |= assigner->has_coroutines;
    position = 0;
    for (struct symbol symbol; (assigner->watches_allocator || assigner->has_futures) &&
                               module_next_symbol(module, &position, &symbol);)
        if (symbol.kind == SYMBOL_FUNCTION)
            watch(assigner, &symbol);
    return assigner->error ?: merge_added(assigner);
}

int bodies_assign(struct plan *plan, struct planner *planner, const struct module *module,
                  struct objalloc *memory)
{
    AUTO_FREE struct assigner *assigner = calloc(1, sizeof *assigner);
    if (!assigner)
        return -ENOMEM;
    assigner->plan = plan;
    assigner->memory = memory;
    assigner->coroutines = word_index_new();
    assigner->futures = word_index_new();
    int result =
        assigner->coroutines && assigner->futures ? assign(assigner, planner, module) : -ENOMEM;
    word_index_free(assigner->coroutines);
    word_index_free(assigner->futures);
    callees_close(&assigner->callees);
    free(assigner->regions);
    free(assigner->added);
    return result;
}

bool bodies_watch_allocator(const struct planner *planner, const struct module *module)
{
    size_t position = 0;
    for (struct symbol symbol;
         planner->has_coroutines && module_next_symbol(module, &position, &symbol);)
        if (symbol.kind == SYMBOL_FUNCTION && allocator_kind(symbol.name))
            return true;
    return false;
}
