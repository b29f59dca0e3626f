#include "common/patch/strategy.h"

#include "common/patch/emit.h"
#include "common/patch/image.h"
#include "common/patch/prologue.h"
#include "common/patch/reach.h"
#include "common/patch/sweep.h"

static const char undecodable[] =
    "its first bytes are not valid instructions, or are newer than the decoder (as Intel APX is)";
static const char perhaps_entered[] =
    "code that the decoder does not know (such as Intel APX) may jump into its first bytes";
static const char too_short[] = "it is too short for a jump, and has no padding nearby";
static const char entered[] = "other code jumps into its first bytes";
static const char pointed_at[] = "a jump table, pointer or symbol leads into its first bytes";
static const char loops[] = "a loop that cannot be moved jumps back into its first bytes";
static const char returned_to[] = "a call in its first bytes returns into them";
static const char shadowed[] = "it starts with a call, which cannot be moved under a shadow stack";
static const char overlaps[] = "its first bytes belong to another function's patch";

/* The most bytes of a function that are relocated. This must not exceed WATCH_AFTER. */
enum { LOOP_MAX = 256 };

struct attempt {
    struct space *space;
    struct code_span function;
    struct patch_route *route;
    struct prologue prologue;
    uint64_t covered_end; /* of the jump, or of the relocated code if that is longer */
    size_t taken_count;
    struct code_span taken[2 * (PATCH_DETOUR_MAX + 1)];
};

static bool take(struct attempt *attempt, uint64_t file_vaddr, uint64_t size)
{
    struct code_span span = {file_vaddr, size};
    if (!space_is_free(attempt->space, span))
        return false;
    space_mark(attempt->space, span, true);
    attempt->taken[attempt->taken_count++] = span;
    return true;
}

static struct references ways_into(const struct attempt *attempt, uint64_t low, uint64_t high)
{
    return references_into(attempt->space->references, low, high);
}

static bool is_dead_padding(const struct attempt *attempt, uint64_t start, uint64_t end)
{
    struct instruction instruction;
    for (uint64_t at = start; at < end; at = instruction_end(&instruction))
        if (!arch_decode(attempt->prologue.code, at, &instruction) || !instruction.filler)
            return false;
    return !ways_into(attempt, start, end).count;
}

/* Takes the instructions that a jump of `size` replaces. */
static const char *cover(struct attempt *attempt, uint32_t size)
{
    struct prologue *prologue = &attempt->prologue;
    uint64_t end = prologue->site + size;
    if (end > image_next_function(attempt->space->image, prologue->code, prologue->start))
        return span_holds(attempt->function, end - 1) ? pointed_at : too_short;
    while (prologue->end < end) {
        uint64_t next = prologue->end;
        bool reached = instruction_continues(&prologue->instructions[prologue->count - 1]);
        if (!reached && is_dead_padding(attempt, next, end))
            break;
        if (!prologue_extend(prologue, next + 1))
            return span_holds(attempt->function, next) ? undecodable : too_short;
        if (prologue->instructions[prologue->count - 1].filler)
            continue;
        /* Code with no known reference must be reached in some unknown way, so leave it alone. */
        if (!span_holds(attempt->function, next) ||
            (!reached && !ways_into(attempt, next, next + 1).count))
            return too_short;
    }
    attempt->covered_end = prologue->end > end ? prologue->end : end;
    return NULL;
}

static bool moves(const struct attempt *attempt, uint64_t file_vaddr)
{
    return file_vaddr >= attempt->prologue.start && file_vaddr < attempt->prologue.end;
}

/* Takes more of the function, until none of the rest branches into what is taken. */
static const char *cover_loop(struct attempt *attempt)
{
    struct prologue *prologue = &attempt->prologue;
    for (;;) {
        uint64_t last = 0;
        struct references ways = ways_into(attempt, prologue->start, prologue->end);
        for (size_t i = 0; i < ways.count; i++)
            if (ways.items[i].kind == REFERENCE_BRANCH && ways.items[i].source > last &&
                span_holds(attempt->function, ways.items[i].source))
                last = ways.items[i].source;
        if (last < prologue->end)
            return NULL;
        if (last - prologue->start >= LOOP_MAX || !prologue_extend(prologue, last + 1) ||
            prologue->end >
                image_next_function(attempt->space->image, prologue->code, prologue->start))
            return loops;
        /* Relocated code has no unwind information, so no thread should block in it. */
        for (size_t i = 0; i < prologue->count; i++)
            if (prologue->instructions[i].waits)
                return loops;
        if (prologue->end > attempt->covered_end)
            attempt->covered_end = prologue->end;
    }
}

/* Takes all the instructions before a system call. Fails if they include a second system call,
 * which would run unchecked. */
static const char *cover_lead_in(struct attempt *attempt)
{
    struct prologue *prologue = &attempt->prologue;
    uint64_t call = prologue->start + attempt->route->lead_in;
    if (!prologue_extend(prologue, call))
        return undecodable;
    if (prologue->end > attempt->covered_end)
        attempt->covered_end = prologue->end;
    for (size_t i = 0; i < prologue->count; i++) {
        const struct instruction *instruction = &prologue->instructions[i];
        if (instruction->landing || (instruction->waits && instruction->file_vaddr != call))
            return overlaps;
    }
    return call > prologue->start && ways_into(attempt, call, call + 1).count ? entered : NULL;
}

/* A thread must wait at its original address, and an exception must find its landing there. */
static const char *check_around_wait(const struct attempt *attempt)
{
    const struct prologue *prologue = &attempt->prologue;
    if (attempt->route->wait == PATCH_WAIT_BEFORE)
        return attempt->covered_end > prologue->start + attempt->route->lead_in ? too_short : NULL;
    for (size_t i = 0; i < prologue->count; i++)
        if (prologue->instructions[i].waits || prologue->instructions[i].landing)
            return overlaps;
    return NULL;
}

/* A relocated call returns to the original code, which has unwind information. */
static const char *check_calls(const struct attempt *attempt)
{
    for (size_t i = 0; i < attempt->prologue.count; i++) {
        const struct instruction *instruction = &attempt->prologue.instructions[i];
        if (instruction->flow != FLOW_CALL)
            continue;
        if (instruction_end(instruction) < attempt->covered_end)
            return returned_to;
        if (attempt->space->image->shadow_stack)
            return shadowed;
    }
    return NULL;
}

/* Where an island may start, for the short jump that ends at `from`. */
static struct code_span island_starts(const struct attempt *attempt, uint64_t from)
{
    uint64_t start = attempt->prologue.start;
    uint64_t low = from > start ? from : start; /* nothing is known before WATCH_BEFORE */
    uint64_t high = from + CPU_SHORT_REACH;
    low = low > CPU_SHORT_REACH ? low - CPU_SHORT_REACH : 1;
    if (high > start + WATCH_AFTER - CPU_JUMP_SIZE)
        high = start + WATCH_AFTER - CPU_JUMP_SIZE;
    return (struct code_span){low, high > low ? high - low : 0};
}

/* Takes padding as an island. Returns its offset, or 0. */
static int16_t take_island(struct attempt *attempt, uint64_t from)
{
    uint64_t island =
        space_find_island(attempt->space, attempt->prologue.code, island_starts(attempt, from));
    if (!island || !take(attempt, island, CPU_JUMP_SIZE))
        return 0;
    return (int16_t)(island - attempt->prologue.start);
}

/* As take_island where there is no padding: evicts other code to make room. */
static int16_t make_island(struct attempt *attempt, uint64_t from)
{
    struct code_span evicted =
        space_find_evictable(attempt->space, attempt->prologue.code, island_starts(attempt, from));
    if (!evicted.size || !take(attempt, evicted.file_vaddr, evicted.size))
        return 0;
    attempt->route->evicted = (uint8_t)evicted.size;
    return (int16_t)(evicted.file_vaddr + CPU_JUMP_SIZE - attempt->prologue.start);
}

/* A call of the function's start stays in place, with a new displacement. Any other is
 * relocated. */
static bool can_redirect_call(const struct attempt *attempt, const struct instruction *call)
{
    return call->target == attempt->prologue.start ? call->size == CPU_JUMP_SIZE
                                                   : !attempt->space->image->shadow_stack;
}

static bool add_detour(struct attempt *attempt, uint64_t source)
{
    struct patch_route *route = attempt->route;
    struct patch_detour detour = {.source = (int32_t)(source - attempt->prologue.start)};
    const struct code_segment *code = image_code(attempt->space->image, source);
    struct instruction branch;
    if (route->detour_count == PATCH_DETOUR_MAX || !code || !arch_decode(code, source, &branch) ||
        attempt->prologue.start + detour.source != source ||
        (branch.flow == FLOW_CALL && !can_redirect_call(attempt, &branch)) ||
        (branch.size <= 4 && !reach_is_code(attempt->space->image, source)) ||
        !take(attempt, source, branch.size))
        return false;
    if (branch.size < CPU_JUMP_SIZE) {
        detour.island = take_island(attempt, instruction_end(&branch));
        if (!detour.island)
            return false;
    }
    route->detours[route->detour_count++] = detour;
    return true;
}

static const char *check_ways_in(struct attempt *attempt, bool detours)
{
    /* Whatever leads to the start of a system call's patch is meant to run into its jump. */
    uint64_t low = attempt->prologue.start + attempt->route->is_system_call;
    struct references ways = ways_into(attempt, low, attempt->covered_end);
    for (size_t i = 0; i < ways.count; i++) {
        const struct reference *way = &ways.items[i];
        bool aligned = prologue_find(&attempt->prologue, way->target) >= 0;
        if (way->kind == REFERENCE_NONE || (way->kind == REFERENCE_GUESS && !aligned))
            continue;
        if (way->kind == REFERENCE_UNKNOWN)
            return perhaps_entered;
        if (way->kind != REFERENCE_BRANCH)
            return pointed_at;
        if (!aligned)
            return entered;
        if (!moves(attempt, way->source) && !(detours && add_detour(attempt, way->source)))
            return span_holds(attempt->function, way->source) ? loops : entered;
    }
    return NULL;
}

static const char *try_method(struct attempt *attempt, enum route_method method)
{
    struct prologue *prologue = &attempt->prologue;
    struct patch_route *route = attempt->route;
    bool is_short = method == ROUTE_SHORT || method >= ROUTE_SHORT_DETOUR;
    uint32_t size = is_short ? CPU_SHORT_JUMP_SIZE : CPU_JUMP_SIZE;
    if (route->scratch)
        size = CPU_FAR_JUMP_SIZE;
    const char *reason = size ? cover(attempt, size) : too_short;
    if (!reason && route->is_system_call)
        reason = cover_lead_in(attempt);
    if (!reason && (route->wait == PATCH_WAIT_BEFORE || route->wait == PATCH_WAIT_AFTER))
        reason = check_around_wait(attempt);
    if (!reason && method == ROUTE_LOOP)
        reason = cover_loop(attempt);
    if (!reason)
        reason = check_calls(attempt);
    if (reason)
        return reason;
    if (!take(attempt, prologue->start, attempt->covered_end - prologue->start))
        return overlaps;
    reason = check_ways_in(attempt, method == ROUTE_DETOUR || method == ROUTE_SHORT_DETOUR);
    if (reason)
        return reason;
    if (is_short) {
        uint64_t from = prologue->site + size;
        route->island = (method == ROUTE_EVICT ? make_island : take_island)(attempt, from);
        if (!route->island)
            return too_short;
    }
    route->length = (uint16_t)(prologue->end - prologue->start);
    if (!emit_measure(attempt->space->image, prologue->start, route))
        return "one of its first instructions cannot be moved";
    return NULL;
}

/* `route` has what the caller chooses, and is otherwise zeros. */
static const char *attempt_route(struct space *space, struct code_span function,
                                 enum route_method method, struct patch_route *route)
{
    struct attempt attempt;
    attempt.space = space;
    attempt.function = function;
    attempt.route = route;
    attempt.taken_count = 0;
    if (!prologue_open(&attempt.prologue, image_code(space->image, function.file_vaddr),
                       function.file_vaddr))
        return undecodable;
    const char *reason = try_method(&attempt, method);
    if (reason) {
        while (attempt.taken_count)
            space_mark(space, attempt.taken[--attempt.taken_count], false);
        *route = (struct patch_route){0};
    }
    return reason;
}

const char *route_find(struct space *space, struct code_span function, enum route_method method,
                       uint8_t scratch, struct patch_route *route)
{
    *route = (struct patch_route){.scratch = scratch};
    return attempt_route(space, function, method, route);
}

/* The rest of the call's function, from `start` on, stands in for a function. */
static const char *attempt_system_call(struct space *space, struct code_span call, uint64_t start,
                                       enum patch_wait wait, enum route_method method,
                                       struct patch_route *route)
{
    const struct code_segment *code = image_code(space->image, start);
    struct code_span around = image_function_before(space->image, code, start);
    uint64_t size =
        span_holds(around, call.file_vaddr) ? around.file_vaddr + around.size - start : 0;
    *route = (struct patch_route){.is_system_call = wait != PATCH_WAIT_AFTER,
                                  .wait = (uint8_t)wait,
                                  .lead_in = (uint8_t)(call.file_vaddr - start)};
    return attempt_route(space, image_extent(space->image, code, (struct code_span){start, size}),
                         method, route);
}

const char *route_find_system_call(struct space *space, struct code_span call,
                                   struct patch_route *route)
{
    struct lead_in lead_in;
    if (call.size >= CPU_JUMP_SIZE ||
        !sweep_lead_in(space->image, image_code(space->image, call.file_vaddr), call.file_vaddr,
                       &lead_in))
        lead_in.count = 0;
    for (int covers_call = 0; covers_call < 2; covers_call++)
        for (size_t i = lead_in.count; i--;) {
            uint64_t start = lead_in.instructions[i].file_vaddr;
            if ((start + CPU_JUMP_SIZE > call.file_vaddr) == covers_call &&
                !attempt_system_call(space, call, start, PATCH_WAIT_NONE, ROUTE_PLAIN, route))
                return NULL;
        }
    for (enum route_method method = 0; method < ROUTE_METHOD_COUNT; method++)
        if (method != ROUTE_LOOP &&
            !attempt_system_call(space, call, call.file_vaddr, PATCH_WAIT_NONE, method, route))
            return NULL;
    return "there is no room for a jump at it or before it";
}

const char *route_find_wait(struct space *space, struct code_span call, enum patch_wait wait,
                            enum route_method method, struct patch_route *route)
{
    struct lead_in lead_in;
    const struct code_segment *code = image_code(space->image, call.file_vaddr);
    if (method == ROUTE_LOOP)
        return loops;
    if (wait == PATCH_WAIT_AFTER)
        return attempt_system_call(space, call, call.file_vaddr, wait, method, route);
    const char *reason = too_short;
    size_t left = sweep_lead_in(space->image, code, call.file_vaddr, &lead_in) ? lead_in.count : 0;
    while (reason && left--)
        reason = attempt_system_call(space, call, lead_in.instructions[left].file_vaddr, wait,
                                     method, route);
    return reason;
}

bool route_add_detour(struct space *space, struct code_span function, uint64_t source,
                      struct patch_route *route)
{
    struct attempt attempt = {.space = space, .function = function, .route = route};
    uint64_t start = function.file_vaddr;
    return prologue_open(&attempt.prologue, image_code(space->image, start), start) &&
           add_detour(&attempt, source) && emit_measure(space->image, start, route);
}
