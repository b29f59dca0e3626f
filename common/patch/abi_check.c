#include "common/patch/abi_check.h"

#include "common/patch/arch.h"
#include "common/patch/image.h"

#include <stdlib.h>

static const char uses_return_address[] = "it reads or changes its return address";
static const char uses_frame[] = "it works on its caller's stack frame";
static const char passes_caller[] = "it ends in a jump to a function that looks at its caller";
static const char returns_twice[] = "it returns twice";
static const char holds_unknown[] =
    "it holds an instruction that the decoder does not know (such as Intel APX)";
static const char reaches_unknown[] =
    "it goes on to code that the decoder does not know (such as Intel APX)";

enum { STEPS_MAX = 4096, SEEN_SIZE = 2 * STEPS_MAX };

/* The most that a PLT entry has between naming its slot and jumping. */
enum { PLT_LOAD_BYTES = CPU_ALIGNMENT > 1 ? 16 : 0 };

/* A pointer is tracked as its offset from the stack pointer at entry, or as one of these. */
#define UNKNOWN INT64_MIN
#define CALLERS (INT64_MIN + 1)

struct state {
    uint64_t file_vaddr;
    int64_t stack, frame;
    bool link_is_callers; /* the link register still holds the return address */
    bool link_saved;
    bool read_caller_slot; /* since the last call */
    bool link_loaded;      /* no call has overwritten the link register since it was last set */
};

/* Each step adds at most one state to each. */
struct queue {
    struct state states[STEPS_MAX + 1];
    size_t first, end;
};

struct abi_walk {
    const struct code_image *image;
    struct code_span function;
    /* A call may never return, and then the code after it has a different state from the call's. So
     * that code waits until every branch, whose state is certain, has been followed. */
    struct queue branches, after_calls;
    struct state dispatch; /* at the indirect jump with the deepest stack, if file_vaddr is not 0 */
    bool calls;
    size_t steps;
    uint16_t filled[STEPS_MAX]; /* the slots of `seen` to clear for the next function */
    uint64_t seen[SEEN_SIZE];
};

struct abi_walk *abi_walk_new(void)
{
    struct abi_walk *walk = malloc(sizeof *walk); /* most pages of the queues are never touched */
    if (walk) {
        walk->steps = 0;
        memset(walk->seen, 0, sizeof walk->seen);
    }
    return walk;
}

static size_t slot_of(const struct abi_walk *walk, uint64_t file_vaddr)
{
    size_t slot = (file_vaddr * 0x9e3779b97f4a7c15 >> 32) % SEEN_SIZE;
    while (walk->seen[slot] && walk->seen[slot] != file_vaddr + 1)
        slot = (slot + 1) % SEEN_SIZE;
    return slot;
}

static bool visit(struct abi_walk *walk, uint64_t file_vaddr)
{
    size_t slot = slot_of(walk, file_vaddr);
    if (walk->steps == STEPS_MAX || walk->seen[slot])
        return false;
    walk->seen[slot] = file_vaddr + 1;
    walk->filled[walk->steps++] = (uint16_t)slot;
    return true;
}

static void enqueue(struct queue *queue, struct state state, uint64_t file_vaddr)
{
    state.file_vaddr = file_vaddr;
    queue->states[queue->end++] = state;
}

static int64_t evaluate(const struct state *state, struct stack_value value, int64_t unchanged)
{
    if (value.base == BASE_NONE)
        return unchanged;
    int64_t base = value.base == BASE_STACK ? state->stack : state->frame;
    if (value.base == BASE_UNKNOWN)
        return UNKNOWN;
    return base == UNKNOWN || base == CALLERS ? base : base + value.offset;
}

static const char *apply(struct state *state, const struct effects *effects)
{
    if (effects->forks)
        return returns_twice;
    /* A second copy of the return address is made only to be used. */
    bool is_read = effects->reads_link || (effects->saves_link && state->link_saved);
    state->link_saved |= effects->saves_link && state->link_is_callers;
    if (state->link_is_callers && (is_read || (effects->writes_link && !state->link_saved)))
        return uses_return_address;
    state->link_is_callers &= !effects->writes_link;
    state->link_loaded |= effects->writes_link;

    int64_t access = evaluate(state, effects->access, UNKNOWN);
    if (access > -(int64_t)effects->access_size && access < CPU_RETURN_SLOT)
        return uses_return_address;
    int64_t stack = evaluate(state, effects->stack, state->stack);
    state->frame = evaluate(state, effects->frame, state->frame);
    state->stack = stack;
    return stack == CALLERS || stack > 0 ? uses_frame : NULL;
}

/* For an address where decoding has failed. Past the end of the code nothing runs. */
static const char *why_undecoded(const struct abi_walk *walk, const struct code_segment *code,
                                 uint64_t file_vaddr)
{
    if (!segment_bytes(code, file_vaddr, 1))
        return NULL;
    return span_holds(walk->function, file_vaddr) ? holds_unknown : reaches_unknown;
}

/* A call to a label in the same function is made for the return address that it pushes. */
static const char *follow_call(struct abi_walk *walk, const struct code_segment *code,
                               const struct instruction *call, struct state state)
{
    uint64_t next = instruction_end(call);
    walk->calls = true;
    state.link_loaded = state.read_caller_slot = false;
    struct code_span around =
        image_extent(walk->image, code, image_function_before(walk->image, code, call->file_vaddr));
    if (span_holds(walk->function, call->file_vaddr))
        around = walk->function;
    if (!span_holds(around, next))
        return NULL; /* it does not return */
    if (call->direct && call->target == next) {
        if (state.stack != UNKNOWN)
            state.stack -= CPU_RETURN_SLOT;
    } else if (call->direct && span_holds(walk->function, call->target) &&
               image_function_before(walk->image, code, call->target).file_vaddr != call->target &&
               call->target != walk->function.file_vaddr) {
        return uses_return_address;
    }
    enqueue(&walk->after_calls, state, next);
    return NULL;
}

static void follow_jump(struct abi_walk *walk, const struct instruction *jump, struct state state)
{
    bool inside = span_holds(walk->function, jump->file_vaddr);
    if (!jump->direct) {
        if (inside && (!walk->dispatch.file_vaddr || state.stack < walk->dispatch.stack))
            walk->dispatch = state;
        return;
    }
    /* Before a tail call, the link register has been loaded again. */
    if (inside && !span_holds(walk->function, jump->target) && state.link_loaded) {
        state.link_is_callers = true;
        state.link_saved = false;
    }
    enqueue(&walk->branches, state, jump->target);
}

static bool is_caller_slot(const struct code_image *image, uint64_t slot)
{
    size_t i = sorted_below(image->caller_slots, image->caller_slot_count, sizeof slot, slot);
    return i < image->caller_slot_count && image->caller_slots[i] == slot;
}

/* The function of this module that a slot holds, or 0. */
static uint64_t own_function_in(const struct code_image *image, uint64_t slot)
{
    size_t i =
        sorted_below(image->own_slots, image->own_slot_count, sizeof *image->own_slots, slot);
    bool found = i < image->own_slot_count && image->own_slots[i].file_vaddr == slot;
    return found ? image->own_slots[i].target : 0;
}

static const char *follow(struct abi_walk *walk, struct state state)
{
    const struct code_segment *code = image_code(walk->image, state.file_vaddr);
    struct instruction instruction;
    struct effects effects;
    uint64_t loaded = 0, loaded_at = 0; /* the last function that was read from a slot */
    while (code && visit(walk, state.file_vaddr)) {
        if (!arch_decode_effects(code, state.file_vaddr, &instruction, &effects))
            return why_undecoded(walk, code, state.file_vaddr);
        const char *reason = apply(&state, &effects);
        if (reason)
            return reason;
        if (instruction.flow == FLOW_CALL)
            return follow_call(walk, code, &instruction, state);
        state.read_caller_slot |= effects.slot && is_caller_slot(walk->image, effects.slot);
        if (state.read_caller_slot && instruction.flow == FLOW_JUMP && !instruction.direct)
            return passes_caller;
        if (effects.slot) {
            loaded = own_function_in(walk->image, effects.slot);
            loaded_at = state.file_vaddr;
        }
        if (instruction.flow == FLOW_JUMP && !instruction.direct && loaded &&
            state.file_vaddr - loaded_at <= PLT_LOAD_BYTES) {
            instruction.direct = true;
            instruction.target = loaded;
        }
        if (instruction.flow == FLOW_JUMP || instruction.flow == FLOW_BRANCH)
            follow_jump(walk, &instruction, state);
        if (!instruction_continues(&instruction))
            break;
        state.file_vaddr = instruction_end(&instruction);
    }
    return NULL;
}

static const char *follow_all(struct abi_walk *walk, struct state first, uint64_t file_vaddr)
{
    struct queue *branches = &walk->branches, *after_calls = &walk->after_calls;
    branches->first = branches->end = after_calls->first = after_calls->end = 0;
    enqueue(branches, first, file_vaddr);
    const char *reason = NULL;
    while (!reason && (branches->first < branches->end || after_calls->first < after_calls->end)) {
        struct queue *queue = branches->first < branches->end ? branches : after_calls;
        reason = follow(walk, queue->states[queue->first++]);
    }
    return reason;
}

/* Treats the code that no branch has reached as the cases of a jump table. That is a guess, so only
 * a use of the return address counts, or unknown code that might be one. */
static const char *follow_cases(struct abi_walk *walk)
{
    struct state dispatch = walk->dispatch;
    /* Then the jump is a tail call, and the other code is where exceptions land. */
    bool has_no_frame = CPU_RETURN_SLOT ? dispatch.stack == 0 : !dispatch.link_saved;
    if (!dispatch.file_vaddr || (has_no_frame && walk->calls))
        return NULL;
    const struct code_segment *code = image_code(walk->image, walk->function.file_vaddr);
    struct instruction instruction;
    for (uint64_t at = walk->function.file_vaddr;
         span_holds(walk->function, at) && walk->steps < STEPS_MAX;
         at = instruction_end(&instruction)) {
        if (!arch_decode(code, at, &instruction))
            return holds_unknown;
        const char *reason = instruction.filler ? NULL : follow_all(walk, dispatch, at);
        if (reason == uses_return_address || reason == passes_caller || reason == holds_unknown ||
            reason == reaches_unknown)
            return reason;
    }
    return NULL;
}

enum patch_verdict abi_check(struct abi_walk *walk, const struct code_image *image,
                             struct code_span function, const char **reason)
{
    while (walk->steps)
        walk->seen[walk->filled[--walk->steps]] = 0;
    walk->image = image;
    walk->function = function;
    walk->dispatch = (struct state){0};
    walk->calls = false;
    struct state entry = {.frame = CALLERS, .link_is_callers = true};
    *reason = follow_all(walk, entry, function.file_vaddr) ?: follow_cases(walk);
    if (!*reason)
        return PATCH_MEASURE;
    return *reason == holds_unknown ? PATCH_REFUSED : PATCH_ENTRY_ONLY;
}
