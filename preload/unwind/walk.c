#include "preload/unwind/walk.h"

#include "preload/os/safe_read.h"
#include "preload/unwind/rule_cache.h"

enum {
    STEPS_MAX = 3 * HWP_STACK_DEPTH, /* the library's own frames take steps too */
    ADDRESS_BITS = 48,               /* AArch64 may keep a signature in the higher bits */
};

struct frame {
    uint64_t values[FRAME_REGISTERS + 1]; /* the last is FRAME_CFA, during a step */
    unsigned known;                       /* a bit for each value that is known */
    bool interrupted;                     /* by a signal, so the IP is no return address */
};

static inline bool recover(const struct register_rule *rule, const struct frame *frame,
                           struct readable *memory, uint64_t *value)
{
    if (rule->kind == REGISTER_UNDEFINED || !(frame->known >> rule->from & 1))
        return false;
    *value = frame->values[rule->from] + (uint64_t)rule->offset;
    if (rule->kind == REGISTER_LOAD && !safe_read(memory, *value, value))
        return false;
    *value += (uint64_t)rule->addend;
    return true;
}

/* Computes the caller's registers. Returns false at the end of the stack, and where the rule needs
 * a register that is unknown or memory that cannot be read. */
static bool step(const struct unwind_rule *rule, struct frame *frame, struct readable *memory,
                 struct frame *caller)
{
    if (!recover(&rule->registers[FRAME_SP], frame, memory, &frame->values[FRAME_CFA]))
        return false;
    frame->known |= 1U << FRAME_CFA;
    caller->values[FRAME_SP] = frame->values[FRAME_CFA];
    caller->known = 1U << FRAME_SP;
    caller->interrupted = rule->is_signal_frame;
    for (int i = FRAME_SP + 1; i < FRAME_REGISTERS; i++)
        if (recover(&rule->registers[i], frame, memory, &caller->values[i]))
            caller->known |= 1U << i;
    caller->values[FRAME_IP] &= (1ULL << ADDRESS_BITS) - 1;

    bool moved = caller->values[FRAME_SP] != frame->values[FRAME_SP] ||
                 caller->values[FRAME_IP] != frame->values[FRAME_IP];
    return moved && caller->known >> FRAME_IP & 1 && caller->values[FRAME_IP];
}

static size_t depth_max(const struct walk_origin *origin)
{
    return origin->depth_max ?: HWP_STACK_DEPTH;
}

/* Each frame holds its caller's frame pointer, and then its return address. */
static size_t follow_frame_pointers(const struct walk_origin *origin,
                                    uint64_t addresses[HWP_STACK_DEPTH])
{
    size_t depth = 0;
    addresses[depth++] = origin->pc;
    for (uintptr_t low = origin->sp, frame = origin->frame;
         depth < depth_max(origin) && frame >= low &&
         frame <= origin->frames_end - 2 * sizeof frame;
         low = frame + 1, frame = *(const uintptr_t *)frame)
        addresses[depth++] = ((const uintptr_t *)frame)[1];
    return depth;
}

size_t walk_stack(const struct walker *walker, const struct walk_origin *origin,
                  uint64_t addresses[HWP_STACK_DEPTH], bool *is_cut)
{
    *is_cut = false;
    if (origin->frames_end)
        return follow_frame_pointers(origin, addresses);
    struct frame frames[2] = {{
        .values = {[FRAME_SP] = origin->sp,
                   [FRAME_IP] = origin->pc,
                   [FRAME_POINTER] = origin->frame,
                   [FRAME_BASE] = origin->base,
                   [FRAME_LINK] = origin->link},
        .known = (1U << (FRAME_LINK + (origin->link != 0))) - 1,
    }};
    struct readable memory = {0};
    size_t depth = 0;
    for (int steps = 0; steps < STEPS_MAX && depth < depth_max(origin); steps++) {
        struct frame *frame = &frames[steps % 2];
        if (walker->leave_thunk(&frame->values[FRAME_IP], &frame->values[FRAME_SP]))
            frame->interrupted = false;
        uint64_t ip = frame->values[FRAME_IP];
        if (ip - walker->hidden_start >= walker->hidden_size)
            addresses[depth++] = ip + frame->interrupted; /* readers look up the byte before */
        struct unwind_rule rule;
        rule_cache_find(ip, frame->interrupted, &rule);
        *is_cut = rule.is_missing;
        if (!step(&rule, frame, &memory, &frames[(steps + 1) % 2]))
            break;
    }
    return depth;
}
