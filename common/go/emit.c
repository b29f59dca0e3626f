/* Lays a function's trampoline out twice: once in planning, for the sizes, and once for real. */
#include "common/go/route.h"
#include "common/patch/image.h"
#include "common/util/push.h"

struct emitter {
    const struct go_patch *patch;
    const struct code_segment *code;
    struct go_output *output;       /* NULL in planning */
    uint32_t function, start, size; /* `start` is the trampoline's offset in the image */
    int error;
};

static uint64_t original_address(const struct emitter *emitter, uint32_t offset)
{
    return (emitter->output ? emitter->output->load_bias : 0) + emitter->patch->file_vaddr + offset;
}

static uint64_t trampoline_address(const struct emitter *emitter, uint32_t offset)
{
    return (emitter->output ? emitter->output->image_address : 0) + emitter->start + offset;
}

static void add_origin(struct emitter *emitter, uint64_t address, uint32_t size, uint32_t offset,
                       enum patch_state state)
{
    struct go_output *output = emitter->output;
    struct patch_origin origin = {address, size, original_address(emitter, offset), state};
    if (output && !emitter->error)
        emitter->error = TRY_PUSH(output->origins, output->origin_count, origin);
}

static void advance(struct emitter *emitter, uint32_t size, uint32_t offset, enum patch_state state)
{
    add_origin(emitter, trampoline_address(emitter, emitter->size), size, offset, state);
    emitter->size += size;
}

/* Hooks come before the probe's entry, and after its exit. */
static void put_points(struct emitter *emitter, uint32_t kinds, uint32_t offset,
                       enum patch_state *state)
{
    struct go_output *output = emitter->output;
    for (uint32_t i = 0; i < GO_POINT_KINDS; i++) {
        uint32_t kind = (GO_POINT_ENTRY + 1 + i) % GO_POINT_KINDS;
        if (!(kinds >> kind & 1))
            continue;
        struct go_point point = {original_address(emitter, offset), emitter->start + emitter->size,
                                 emitter->function, .kind = kind};
        if (output && !emitter->error)
            emitter->error = TRY_PUSH(output->points, output->point_count, point);
        uint32_t first = *state == PATCH_STATE_RELOCATED;
        if (first)
            advance(emitter, first, offset, PATCH_STATE_RELOCATED);
        advance(emitter, GO_POINT_BYTES - first, offset, *state = PATCH_STATE_SAME);
    }
}

static struct assembly start_code(const struct emitter *emitter, uint8_t bytes[PATCH_WRITE_MAX])
{
    return (struct assembly){.bytes = bytes,
                             .capacity = PATCH_WRITE_MAX,
                             .address = trampoline_address(emitter, emitter->size)};
}

static void put_code(struct emitter *emitter, const struct assembly *code, uint32_t offset,
                     enum patch_state state)
{
    if (emitter->output) {
        bool fits = emitter->size + code->size <= emitter->patch->trampoline_size;
        emitter->error = emitter->error ?: code->error || !fits ? -ERANGE : 0;
        if (fits)
            memcpy(emitter->output->image + emitter->start + emitter->size, code->bytes,
                   code->size);
    }
    advance(emitter, code->size, offset, state);
}

static uint64_t destination_of(const struct emitter *emitter, const struct instruction *branch)
{
    const struct go_patch *patch = emitter->patch;
    uint64_t offset = branch->target - patch->file_vaddr;
    if (!emitter->output || !branch->direct)
        return 0;
    /* A loop does not pass the entry's points again. */
    if (!offset && !patch->check_size)
        return trampoline_address(emitter, GO_POINT_BYTES *
                                               (uint32_t)__builtin_popcount(patch->entry_points));
    for (uint32_t low = 0, high = patch->move_count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (patch->moves[middle].offset == offset)
            return trampoline_address(emitter, patch->moves[middle].copy);
        if (patch->moves[middle].offset < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return emitter->output->load_bias + branch->target;
}

static void put_move(struct emitter *emitter, const struct go_move *move,
                     const struct instruction *instruction)
{
    const struct go_patch *patch = emitter->patch;
    enum patch_state state = PATCH_STATE_RELOCATED;
    if (!move->offset && !patch->check_size)
        put_points(emitter, patch->entry_points, 0, &state);
    if (move->is_exit)
        put_points(emitter, patch->exit_points, move->offset, &state);
    uint8_t bytes[PATCH_WRITE_MAX];
    struct assembly code = start_code(emitter, bytes);
    arch_relocate(&code, instruction, emitter->output ? emitter->output->load_bias : 0,
                  destination_of(emitter, instruction));
    put_code(emitter, &code, move->offset, state);

    uint32_t next = move->offset + instruction->size;
    state = PATCH_STATE_SAME;
    if (next == patch->check_size)
        put_points(emitter, patch->entry_points, next, &state);
    bool next_has_moved = move + 1 < patch->moves + patch->move_count && move[1].offset == next;
    if (instruction_continues(instruction) && !next_has_moved) {
        code = start_code(emitter, bytes);
        arch_emit_jump(&code, original_address(emitter, next));
        put_code(emitter, &code, next, state);
    }
}

static int adopt_route(const struct go_body *body, struct go_patch *patch)
{
    for (uint32_t i = 0; i < body->count; i++)
        patch->move_count += body->steps[i].is_moved;
    if (!patch->move_count || !(patch->moves = calloc(patch->move_count, sizeof *patch->moves)))
        return -ENOMEM;
    struct go_move *move = patch->moves;
    for (uint32_t i = 0; i < body->count; i++) {
        const struct go_step *step = &body->steps[i];
        if (step->is_moved)
            *move++ = (struct go_move){step->offset, .island = step->island,
                                       .door_size = go_route_door_size(body, i),
                                       .is_exit = step->is_exit};
    }
    struct emitter emitter = {.patch = patch};
    move = patch->moves;
    for (uint32_t i = 0; i < body->count; i++)
        if (body->steps[i].is_moved) {
            move->copy = emitter.size;
            put_move(&emitter, move++, &body->steps[i].instruction);
        }
    patch->trampoline_size = emitter.size;
    return 0;
}

int go_patch_plan(struct go_body *body, const struct code_image *image,
                  const struct go_patch_request *request, struct go_patch *patch)
{
    *patch = (struct go_patch){.file_vaddr = request->function.file_vaddr};
    int result = go_body_read(body, image, request, &patch->reason);
    if (result < 0 || patch->reason)
        return result;
    bool with_exits = request->exit_points && !request->is_assembly && !body->why_no_exits &&
                      go_route_find(body, true);
    if (!with_exits && !go_route_find(body, false)) {
        patch->reason = "its first instructions leave no room for a jump";
        return 0;
    }
    if (!with_exits && request->exit_points)
        patch->reason = body->why_no_exits ?: "one of its returns leaves no room for a jump";
    patch->entry_points = request->entry_points;
    patch->exit_points = with_exits ? request->exit_points : 0;
    patch->check_size = body->steps[body->check_count].offset;
    return adopt_route(body, patch);
}

static void add_jump(struct emitter *emitter, uint32_t offset, uint32_t size, uint64_t destination)
{
    struct go_output *output = emitter->output;
    struct patch_write write = {.address = original_address(emitter, offset), .size = size};
    struct assembly code = {write.after, .capacity = size, .address = write.address};
    if (size == CPU_JUMP_SIZE)
        arch_emit_jump(&code, destination);
    else
        arch_emit_short_jump(&code, NULL, destination);
    const uint8_t *before = segment_bytes(emitter->code, emitter->patch->file_vaddr + offset, size);
    if (before)
        memcpy(write.before, before, size);
    if (!emitter->error)
        emitter->error =
            code.error || !before ? -ERANGE : TRY_PUSH(output->writes, output->write_count, write);
}

static void add_door(struct emitter *emitter, const struct go_move *move)
{
    uint64_t destination = trampoline_address(emitter, move->copy);
    if (move->door_size != CPU_JUMP_SIZE) {
        add_jump(emitter, move->island, CPU_JUMP_SIZE, destination);
        destination = original_address(emitter, move->island);
        add_origin(emitter, destination, CPU_JUMP_SIZE, move->offset, PATCH_STATE_SAME);
    }
    add_jump(emitter, move->offset, move->door_size, destination);
}

int go_patch_emit(const struct code_image *image, const struct go_patch *patch, uint32_t function,
                  uint32_t offset, struct go_output *output)
{
    struct go_output before = *output;
    struct emitter emitter = {patch, image_code(image, patch->file_vaddr), output, function,
                              .start = offset};
    for (uint32_t i = 0; i < patch->move_count && !emitter.error; i++) {
        struct instruction instruction;
        if (arch_decode(emitter.code, patch->file_vaddr + patch->moves[i].offset, &instruction))
            put_move(&emitter, &patch->moves[i], &instruction);
        else
            emitter.error = -ERANGE; /* the file was rewritten since the plan */
    }
    for (uint32_t i = patch->move_count; i-- > 0;)
        if (patch->moves[i].door_size)
            add_door(&emitter, &patch->moves[i]);
    if (emitter.error) {
        output->write_count = before.write_count;
        output->origin_count = before.origin_count;
        output->point_count = before.point_count;
    }
    return emitter.error;
}
