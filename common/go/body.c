#include "common/go/body.h"

#include "common/patch/image.h"
#include "common/util/util.h"

#include <stdlib.h>
#include <sys/param.h>

/* The longest stack check is mov, sub, jb, cmp, jbe; the assembler may pad each branch. */
enum { CHECK_STEPS_MAX = 8, CODE_SIZE_MAX = 16 << 20 };

static const char UNDECODED[] = "it has an instruction that hwprof cannot decode";

struct go_body *go_body_new(void)
{
    return calloc(1, sizeof(struct go_body));
}

void go_body_free(struct go_body *body)
{
    if (body)
        free(body->steps);
    free(body);
}

static uint32_t step_at(const struct go_body *body, uint64_t file_vaddr)
{
    size_t index = sorted_below(body->steps, body->count, sizeof *body->steps, file_vaddr);
    return index < body->count && body->steps[index].instruction.file_vaddr == file_vaddr
               ? (uint32_t)index
               : GO_NO_TARGET;
}

static struct code_span code_of(const struct go_body *body)
{
    return (struct code_span){body->steps->instruction.file_vaddr, body->code_size};
}

static uint64_t size_by_frames(const struct go_patch_request *request)
{
    struct go_values frames = request->frame_sizes;
    while (go_values_next(&frames) && frames.end - request->function.file_vaddr < CODE_SIZE_MAX)
        continue;
    return frames.end - request->function.file_vaddr;
}

/* Leaves `count` 0 if that fails. */
static int decode(struct go_body *body, const struct code_segment *code, uint64_t start)
{
    uint32_t offset = 0;
    for (body->count = 0; offset < body->code_size; body->count++) {
        if (body->count == body->capacity) {
            struct go_step *steps = reallocarray(body->steps, body->count + 64, 2 * sizeof *steps);
            if (!steps)
                return -ENOMEM;
            body->steps = steps;
            body->capacity = 2 * (body->count + 64);
        }
        struct go_step *step = &body->steps[body->count];
        *step = (struct go_step){.offset = offset, .target = GO_NO_TARGET};
        if (!arch_decode(code, start + offset, &step->instruction))
            break;
        step->role = arch_go_role(&step->instruction);
        step->is_movable = arch_go_is_movable(&step->instruction);
        step->continues = instruction_continues(&step->instruction);
        offset += step->instruction.size;
    }
    if (offset != body->code_size)
        body->count = 0;
    return 0;
}

static void measure_padding(struct go_body *body, const struct code_segment *code,
                            struct code_span function)
{
    enum { USEFUL_MAX = 64 };
    struct instruction filler;
    body->padded_size = body->code_size;
    while (body->padded_size < MIN(function.size, body->code_size + USEFUL_MAX) &&
           arch_decode(code, function.file_vaddr + body->padded_size, &filler) && filler.filler &&
           filler.size == 1)
        body->padded_size++;
}

/* False if it lies in the middle of an instruction. */
static bool pin(struct go_body *body, uint64_t file_vaddr)
{
    uint32_t index = step_at(body, file_vaddr);
    if (index != GO_NO_TARGET)
        body->steps[index].is_pinned = true;
    return index != GO_NO_TARGET;
}

static bool link_branches(struct go_body *body)
{
    for (struct go_step *step = body->steps; step < END_OF(body->steps, body->count); step++) {
        const struct instruction *instruction = &step->instruction;
        bool is_inside = span_holds(code_of(body), instruction->target);
        if (instruction->flow == FLOW_CALL || !instruction->direct) {
            if (is_inside && (instruction->direct || step->role == GO_ROLE_TAKES_ADDRESS) &&
                !pin(body, instruction->target))
                return false;
            step->is_exit = step->role == GO_ROLE_RETURN || step->role == GO_ROLE_TAIL_JUMP;
            if (step->role == GO_ROLE_UNKNOWN_JUMP)
                return false;
        } else if (is_inside) {
            if ((step->target = step_at(body, instruction->target)) == GO_NO_TARGET)
                return false;
            body->steps[step->target].sources++;
        } else if (instruction->flow == FLOW_JUMP) {
            step->is_exit = true;
        } else {
            body->why_no_exits = "it leaves by a conditional jump";
        }
    }
    return true;
}

/* Returns how many addresses in the function the array at `table` starts with. */
static size_t pin_table(struct go_body *body, const struct code_image *image, uint64_t table)
{
    const struct code_segment *data = image_segment(image, table);
    size_t count = 0;
    for (uint64_t target; data && segment_bytes(data, table, sizeof target); count++) {
        memcpy(&target, segment_bytes(data, table, sizeof target), sizeof target);
        if (!pin(body, target) || target == code_of(body).file_vaddr)
            break;
        table += sizeof target;
    }
    return count;
}

/* In a position-independent file, the tables' addresses are among the image's entries. */
static bool pin_tables_and_entries(struct go_body *body, const struct code_image *image)
{
    struct code_span code = code_of(body);
    size_t jumps = 0, tables = 0, entries = 0;
    for (size_t i = sorted_below(image->entries, image->entry_count, sizeof *image->entries,
                                 code.file_vaddr + 1);
         i < image->entry_count && span_holds(code, image->entries[i]); i++, entries++)
        if (!pin(body, image->entries[i]))
            return false;
    for (uint32_t i = 0; i < body->count; i++)
        jumps += body->steps[i].role == GO_ROLE_TABLE_JUMP;
    for (uint32_t i = 0; jumps && i < body->count; i++)
        if (body->steps[i].role == GO_ROLE_TAKES_ADDRESS)
            tables += pin_table(body, image, body->steps[i].instruction.target) != 0;
    return tables >= jumps || (!image->fixed_address && entries);
}

/* What nothing known leads to is padding, or else has a way in that we do not know. */
static void pin_unreached(struct go_body *body)
{
    for (struct go_step *step = body->steps + 1; step < END_OF(body->steps, body->count); step++) {
        if (step[-1].continues || step->sources || step->is_pinned)
            continue;
        if (step->instruction.filler)
            step->continues = false;
        else
            step->is_pinned = true;
    }
}

static uint32_t end_of_straight_code(const struct go_body *body, uint32_t index)
{
    while (index < body->count && body->steps[index].instruction.flow == FLOW_NEXT)
        index++;
    return index;
}

/* Such a block saves the arguments, calls morestack, restores them and starts the function anew. */
static bool grows_stack(const struct go_body *body, uint32_t index)
{
    uint32_t call = end_of_straight_code(body, index);
    if (call >= body->count || body->steps[call].instruction.flow != FLOW_CALL)
        return false;
    uint32_t jump = end_of_straight_code(body, call + 1);
    return jump < body->count && body->steps[jump].instruction.flow == FLOW_JUMP &&
           body->steps[jump].target == 0;
}

static uint32_t count_check_steps(const struct go_body *body)
{
    uint32_t count = 0;
    for (uint32_t i; (i = end_of_straight_code(body, count)) < MIN(body->count, CHECK_STEPS_MAX) &&
                     body->steps[i].instruction.flow == FLOW_BRANCH &&
                     grows_stack(body, body->steps[i].target);)
        count = i + 1;
    return count;
}

/* A function of the register ABI has g in a register, and loads it only after it has called one of
 * the old ABI. */
static bool has_old_abi(const struct go_body *body)
{
    for (uint32_t i = 0; i < body->count && body->steps[i].instruction.flow != FLOW_CALL; i++)
        if (body->steps[i].role == GO_ROLE_LOADS_G)
            return true;
    return false;
}

/* A point needs the stack pointer at the return address. */
static bool has_frame_at(struct go_values *frames, const struct go_step *step)
{
    while (frames->end <= step->instruction.file_vaddr && go_values_next(frames))
        continue;
    return frames->value != 0;
}

static const char *analyse(struct go_body *body, const struct code_image *image,
                           const struct go_patch_request *request)
{
    if (has_old_abi(body))
        return "it has Go's old calling convention (ABI0), which only assembly and cgo use";
    if (!link_branches(body) || !pin_tables_and_entries(body, image) ||
        (request->deferreturn && !pin(body, request->function.file_vaddr + request->deferreturn)))
        return "it has a jump whose targets cannot be told";
    pin_unreached(body);
    body->check_count = count_check_steps(body);
    if (request->needs_stack_check && !body->check_count)
        return "it is a part of Go's runtime that may run outside any goroutine";
    /* Go could never preempt it, as the copy that follows a point is no place to resume. */
    if (!body->steps->target)
        return "it is an endless loop of one instruction";
    struct go_values frames = request->frame_sizes;
    body->is_leaf = true;
    for (uint32_t i = 0; i < body->count; i++) {
        const struct go_step *step = &body->steps[i];
        body->is_leaf &= step->is_movable && (!i || !step->is_pinned);
        if (i == body->check_count && has_frame_at(&frames, step))
            return "its stack check is of a kind that hwprof does not know";
        if (step->is_exit && has_frame_at(&frames, step))
            body->why_no_exits = "it jumps away without giving up its stack frame";
    }
    return NULL;
}

/* Only its first instructions move, so all that matters is that nothing branches among them. */
static const char *analyse_assembly(struct go_body *body)
{
    for (struct go_step *step = body->steps; step < END_OF(body->steps, body->count); step++) {
        step->is_movable &= step->instruction.flow == FLOW_NEXT;
        if (step->instruction.direct && span_holds(code_of(body), step->instruction.target) &&
            (step->instruction.target == code_of(body).file_vaddr ||
             !pin(body, step->instruction.target)))
            return "it branches to its own entry, or into an instruction";
    }
    return NULL;
}

int go_body_read(struct go_body *body, const struct code_image *image,
                 const struct go_patch_request *request, const char **reason)
{
    const struct code_segment *code = image_code(image, request->function.file_vaddr);
    uint64_t size = size_by_frames(request);
    *body = (struct go_body){body->steps, .capacity = body->capacity, .code_size = (uint32_t)size};
    *reason = "its size in Go's table of functions does not fit its code";
    if (!code || !size || size > MIN(request->function.size, CODE_SIZE_MAX - 1))
        return 0;
    if (decode(body, code, request->function.file_vaddr) < 0)
        return -ENOMEM;
    *reason = UNDECODED;
    if (!body->count)
        return 0;
    measure_padding(body, code, request->function);
    body->steps->is_pinned = true;
    *reason = request->is_assembly ? analyse_assembly(body) : analyse(body, image, request);
    return 0;
}
