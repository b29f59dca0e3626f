/* Follows the paths through a function, and tracks rsp and rbp along each. */
#include "analyzer/unwind/cpu.h"
#include "common/patch/image.h"
#include "common/util/util.h"

#include <sys/param.h>

enum { INSTRUCTIONS_MAX = 4096, BRANCHES_MAX = 256, FRAME_BYTES_MAX = 1 << 28 };

/* Values are in terms of the two registers where the search began. */
struct path {
    uint64_t file_vaddr;
    struct stack_value stack, frame;
    struct stack_value frame_slot; /* where rbp was loaded from, if `frame` is unknown */
    bool is_after_call;
};

struct search {
    struct path pending[BRANCHES_MAX];
    size_t pending_count;
    uint64_t targets[BRANCHES_MAX]; /* those that have been queued */
    size_t target_count, instruction_count;
};

static void queue(struct search *search, const struct path *from, uint64_t target)
{
    for (size_t i = 0; i < search->target_count; i++)
        if (search->targets[i] == target)
            return;
    if (search->target_count == BRANCHES_MAX)
        return;
    search->targets[search->target_count++] = target;
    struct path *path = &search->pending[search->pending_count++];
    *path = *from;
    path->file_vaddr = target;
}

static void begin(struct search *search, uint64_t file_vaddr, bool is_after_call)
{
    search->pending_count = search->target_count = search->instruction_count = 0;
    const struct path path = {
        .stack = {BASE_STACK, 0}, .frame = {BASE_FRAME, 0}, .is_after_call = is_after_call};
    queue(search, &path, file_vaddr);
}

static struct stack_value resolve(const struct path *path, struct stack_value value)
{
    if (value.base != BASE_STACK && value.base != BASE_FRAME)
        return (struct stack_value){BASE_UNKNOWN, 0};
    struct stack_value base = value.base == BASE_STACK ? path->stack : path->frame;
    base.offset += value.offset;
    return llabs(base.offset) < FRAME_BYTES_MAX ? base : (struct stack_value){BASE_UNKNOWN, 0};
}

/* Gives the next instruction of any path, with `*path` as it is before that instruction. */
static bool next(struct search *search, const struct code_segment *code, struct path *path,
                 struct instruction *instruction, struct effects *effects)
{
    while (search->pending_count && search->instruction_count++ < INSTRUCTIONS_MAX) {
        *path = search->pending[--search->pending_count];
        /* Padding or a landing instruction shows that a call does not return. */
        if (arch_decode_effects(code, path->file_vaddr, instruction, effects) &&
            !(path->is_after_call &&
              (instruction->landing ||
               (instruction->filler && !instruction_continues(instruction)))))
            return true;
    }
    return false;
}

static void follow(struct search *search, const struct path *path,
                   const struct instruction *instruction, const struct effects *effects)
{
    enum { LEAVE = 0xc9 };
    struct path after = *path;
    if (effects->stack.base != BASE_NONE)
        after.stack = resolve(path, effects->stack);
    if (effects->frame.base != BASE_NONE) {
        bool leaves = instruction->encoding.opcode == LEAVE;
        after.frame = resolve(path, effects->frame);
        after.frame_slot = leaves ? path->frame : resolve(path, effects->access);
    }
    after.is_after_call = instruction->flow == FLOW_CALL;
    if (instruction->direct && instruction->flow != FLOW_CALL)
        queue(search, &after, instruction->target);
    after.file_vaddr = instruction_end(instruction);
    if (instruction_continues(instruction) && search->pending_count < BRANCHES_MAX - 1)
        search->pending[search->pending_count++] = after;
}

static bool is_known(struct stack_value value)
{
    return value.base == BASE_STACK || value.base == BASE_FRAME;
}

static uint8_t register_of(struct stack_value value)
{
    return value.base == BASE_STACK ? FRAME_SP : FRAME_POINTER;
}

/* A jump through the GOT is a tail call. */
static bool returns(const struct instruction *instruction, const struct effects *effects)
{
    enum { RET = 0xc3 };
    return instruction->flow == FLOW_STOP ? instruction->encoding.opcode == RET
                                          : instruction->flow == FLOW_JUMP && effects->slot;
}

/* During a call the stack is aligned. A path that says otherwise has run on into the next function,
 * after a call that does not return. */
static bool can_be_return_slot(struct stack_value slot, bool is_after_call)
{
    return is_known(slot) && slot.offset >= 0 &&
           (!is_after_call || slot.base == BASE_FRAME || slot.offset % 16 == 8);
}

static struct unwind_rule rule_at_return(const struct path *path)
{
    uint8_t base = register_of(path->stack);
    int32_t offset = (int32_t)path->stack.offset;
    struct unwind_rule rule = {
        .registers = {
            [FRAME_SP] = RULE_SUM(base, offset + 8), [FRAME_IP] = RULE_LOAD(base, offset)}};
    struct stack_value slot = path->frame_slot;
    if (path->frame.base == BASE_FRAME && !path->frame.offset)
        rule.registers[FRAME_POINTER] = (struct register_rule)RULE_SUM(FRAME_POINTER, 0);
    else if (is_known(slot))
        rule.registers[FRAME_POINTER] =
            (struct register_rule)RULE_LOAD(register_of(slot), (int32_t)slot.offset);
    return rule;
}

bool cpu_rule_from_code(const struct code_segment *code, uint64_t file_vaddr, bool is_after_call,
                        struct unwind_rule *rule)
{
    struct search search;
    struct path path;
    struct instruction instruction;
    struct effects effects;
    begin(&search, file_vaddr, is_after_call);
    while (next(&search, code, &path, &instruction, &effects)) {
        if (returns(&instruction, &effects) && can_be_return_slot(path.stack, is_after_call)) {
            *rule = rule_at_return(&path);
            return true;
        }
        follow(&search, &path, &instruction, &effects);
    }
    return false;
}

struct frame_depth cpu_frame_depth(const struct code_segment *code, struct code_span function)
{
    struct search search;
    struct path path;
    struct instruction instruction;
    struct effects effects;
    struct frame_depth depth = {UINT32_MAX, .is_exact = true};
    begin(&search, function.file_vaddr, false);
    while (next(&search, code, &path, &instruction, &effects)) {
        if (!span_holds(function, path.file_vaddr) || path.stack.base != BASE_STACK)
            continue;
        bool has_frame = path.frame.base == BASE_STACK && path.stack.offset < 0;
        if (has_frame && (instruction.flow == FLOW_CALL || instruction.waits))
            depth.bytes = MIN(depth.bytes, (uint32_t)-path.stack.offset);
        if (effects.stack.base == BASE_UNKNOWN) { /* the frame can only have grown */
            depth.is_exact = false;
            effects.stack.base = BASE_NONE;
        }
        follow(&search, &path, &instruction, &effects);
    }
    return depth.bytes == UINT32_MAX ? (struct frame_depth){0} : depth;
}
