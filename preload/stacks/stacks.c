#include "preload/stacks/stacks.h"

#include "preload/stacks/readable.h"
#include "preload/stacks/rules.h"

#include <dlfcn.h>

enum {
    MOST_STEPS = 3 * HWP_STACK_DEPTH, /* the library's own frames take steps too */
    ADDRESS_BITS = 48,                /* above them, AArch64 may sign a return address */
};

struct frame {
    uint64_t values[FRAME_REGISTERS + 1]; /* the last is FRAME_CALLER_SP, during a step */
    unsigned known;                       /* mask */
    bool interrupted;
};

static struct dl_find_object library;

int stacks_start(struct error *err)
{
    _dl_find_object(&library, &library);
    readable_start();
    return rules_start(err);
}

static bool follow(struct recipe recipe, const struct frame *frame, struct readable *memory,
                   uint64_t *value)
{
    if (recipe.kind == RECIPE_LOST || !(frame->known >> recipe.from & 1))
        return false;
    *value = frame->values[recipe.from] + (uint64_t)recipe.offset;
    if (recipe.kind == RECIPE_LOAD && !readable_load(memory, *value, value))
        return false;
    *value += (uint64_t)recipe.addend;
    return true;
}

/* Turns `frame` into its caller's. False at the end of the stack, or of what can be known of it. */
static bool step(struct frame *frame, struct readable *memory)
{
    struct rule rule = rules_find(frame->values[FRAME_IP], frame->interrupted);
    struct frame caller = {.known = 1U << FRAME_SP, .interrupted = rule.interrupted};
    if (!follow(rule.recipes[FRAME_SP], frame, memory, &caller.values[FRAME_SP]))
        return false;
    frame->values[FRAME_CALLER_SP] = caller.values[FRAME_SP];
    frame->known |= 1U << FRAME_CALLER_SP;
    for (int i = FRAME_SP + 1; i < FRAME_REGISTERS; i++)
        caller.known |= (unsigned)follow(rule.recipes[i], frame, memory, &caller.values[i]) << i;
    caller.values[FRAME_IP] &= (1ULL << ADDRESS_BITS) - 1;

    bool moved = caller.values[FRAME_SP] != frame->values[FRAME_SP] ||
                 caller.values[FRAME_IP] != frame->values[FRAME_IP] ||
                 caller.values[FRAME_BASE] != frame->values[FRAME_BASE];
    *frame = caller;
    return moved && caller.known >> FRAME_IP & 1 && caller.values[FRAME_IP];
}

static bool is_ours(uint64_t ip)
{
    return ip >= (uintptr_t)library.dlfo_map_start && ip < (uintptr_t)library.dlfo_map_end;
}

size_t stacks_take(const struct stacks_origin *origin, uint64_t addresses[HWP_STACK_DEPTH])
{
    struct frame frame = {
        .values = {[FRAME_SP] = origin->sp,
                   [FRAME_IP] = origin->pc,
                   [FRAME_POINTER] = origin->frame,
                   [FRAME_BASE] = origin->record},
        .known = (1U << FRAME_LINK) - 1,
    };
    struct readable memory = {0};
    size_t depth = 0;
    for (int steps = 0; steps < MOST_STEPS; steps++) {
        /* Readers look up the byte before each address. */
        if (!is_ours(frame.values[FRAME_IP]))
            addresses[depth++] = frame.values[FRAME_IP] + frame.interrupted;
        if (depth == HWP_STACK_DEPTH || !step(&frame, &memory))
            break;
    }
    return depth;
}

void stacks_forget_code(void)
{
    rules_forget();
}

void stacks_forked(void)
{
    rules_forked();
}
