/* The relocated code, of which only the first two parts are always there:
 *
 *     relocated:  a landing instruction
 *                 the prologue, relocated, and a jump back
 *                 for each detour: its branch, relocated, and a jump back
 *                 the code that was evicted, relocated, and a jump back
 *     undo:       code that undoes a landing instruction left in place; a jump to the entry stub
 *
 * A system call's patch jumps to the relocated instructions, and reaches the entry stub from there:
 *
 *     relocated:  a landing instruction, and a jump to `call` or to the instruction after it
 *     entry:      the instructions before the system call, relocated
 *                 for prctl and seccomp, a jump to the entry stub
 *     call:       a jump back to the system call; or its copy, if the patch has overwritten it
 *
 * With PATCH_WAIT_BEFORE, the jump to the entry stub is always taken, and `relocated` jumps back to
 * the system call. PATCH_WAIT_AFTER is laid out as a function is. */
#include "common/patch/emit.h"

#include "common/patch/image.h"
#include "common/patch/prologue.h"

/* Relocated branches to `target`, unless that is 0, go to `address`. */
struct redirection {
    uint64_t target, address;
};

struct emission {
    const struct code_image *image;
    const struct patch_route *route;
    uint64_t load_bias;
    struct redirection bypass;
    struct patch_code *code;
    struct assembly relocated;
    struct prologue prologue;
    uint32_t offsets[PROLOGUE_INSTRUCTIONS_MAX]; /* of each instruction's copy in `relocated` */
    uint32_t call_offset;                        /* of `call` there */
};

/* Where a direct jump or call leads once the prologue is relocated. */
static uint64_t destination_of(const struct emission *emission, const struct instruction *branch)
{
    if (emission->bypass.target && branch->target == emission->bypass.target)
        return emission->bypass.address;
    int index = branch->direct ? prologue_find(&emission->prologue, branch->target) : -1;
    bool recurses = index == 0 && branch->flow == FLOW_CALL;
    if (index < 0 || recurses)
        return emission->load_bias + branch->target;
    return emission->relocated.address + emission->offsets[index];
}

static void mark(struct emission *emission, uint64_t file_vaddr, enum patch_state state)
{
    assembly_mark(&emission->relocated, emission->load_bias + file_vaddr, state);
}

static void jump_back(struct emission *emission, uint64_t file_vaddr)
{
    mark(emission, file_vaddr, PATCH_STATE_SAME);
    arch_emit_jump_back(&emission->relocated, emission->load_bias + file_vaddr);
}

/* Gives an origin to the bytes of the latest write, from `offset` on. */
static void mark_write(struct emission *emission, uint32_t offset, uint64_t file_vaddr)
{
    struct patch_code *code = emission->code;
    const struct patch_write *write = &code->writes[code->write_count - 1];
    if (code->origin_count == PATCH_ORIGIN_MAX)
        assembly_fail(&emission->relocated, -ENOSPC);
    else if (offset < write->size)
        code->origins[code->origin_count++] =
            (struct patch_origin){.address = write->address + offset,
                                  .size = write->size - offset,
                                  .original = emission->load_bias + file_vaddr,
                                  .state = PATCH_STATE_SAME};
}

/* A handler of SIGTRAP returns to the instruction after a breakpoint. */
static bool needs_jump_back(const struct instruction *last)
{
    bool is_breakpoint = last->flow == FLOW_STOP && last->filler;
    return (instruction_continues(last) && last->flow != FLOW_CALL) || is_breakpoint;
}

static void relocate(struct emission *emission, const struct instruction *instruction, bool is_last)
{
    /* Up to the patch's jump, and at a detour, a thread can resume at the original address. */
    const struct prologue *prologue = &emission->prologue;
    bool is_displaced =
        instruction->file_vaddr > prologue->site && instruction->file_vaddr < prologue->end;
    mark(emission, instruction->file_vaddr,
         is_displaced ? PATCH_STATE_RELOCATED : PATCH_STATE_SAME);
    arch_relocate(&emission->relocated, instruction, emission->load_bias,
                  destination_of(emission, instruction));
    if (is_last && needs_jump_back(instruction))
        jump_back(emission, instruction_end(instruction));
}

/* Adds a write at `file_vaddr`: of a jump, or with `is_short` of a short jump. With `branch`, it is
 * that short branch or that call. */
static void write_jump(struct emission *emission, uint64_t file_vaddr, uint64_t destination,
                       bool is_short, const struct instruction *branch)
{
    struct patch_write *write = &emission->code->writes[emission->code->write_count++];
    struct assembly out = {.bytes = write->after,
                           .capacity = PATCH_WRITE_MAX,
                           .address = emission->load_bias + file_vaddr,
                           .scratch = emission->route->scratch};
    if (is_short)
        arch_emit_short_jump(&out, branch, destination);
    else if (branch)
        arch_emit_call(&out, destination);
    else
        arch_emit_jump(&out, destination);
    write->address = out.address;
    write->size = out.size;

    const struct code_segment *code = image_code(emission->image, file_vaddr);
    const uint8_t *before = code ? segment_bytes(code, file_vaddr, out.size) : NULL;
    if (before)
        memcpy(write->before, before, out.size);
    if (!before || out.error)
        assembly_fail(&emission->relocated, before ? out.error : -ENOTSUP);
    if (out.scratch)
        mark_write(emission, CPU_ALIGNMENT, file_vaddr);
}

/* The island comes first: nothing runs it until the short jump is there. */
static void write_hop(struct emission *emission, uint64_t file_vaddr, int16_t island_offset,
                      uint64_t destination, const struct instruction *branch)
{
    uint64_t island = emission->prologue.start + island_offset;
    write_jump(emission, island, destination, false, NULL);
    mark_write(emission, 0, branch ? branch->target : file_vaddr);
    write_jump(emission, file_vaddr, emission->load_bias + island, true, branch);
}

static void emit_detour(struct emission *emission, const struct patch_detour *detour)
{
    uint64_t source = emission->prologue.start + detour->source;
    const struct code_segment *code = image_code(emission->image, source);
    struct instruction branch;
    if (!code || !arch_decode(code, source, &branch)) {
        assembly_fail(&emission->relocated, -ENOTSUP);
    } else if (detour->island) {
        write_hop(emission, source, detour->island, destination_of(emission, &branch), &branch);
    } else if (branch.flow == FLOW_CALL &&
               branch.target == emission->prologue.start) { /* a bypass */
        write_jump(emission, source, emission->relocated.address + emission->offsets[0], false,
                   &branch);
    } else if (branch.flow == FLOW_JUMP) {
        write_jump(emission, source, destination_of(emission, &branch), false, NULL);
    } else {
        write_jump(emission, source, assembly_here(&emission->relocated), false, NULL);
        relocate(emission, &branch, true);
    }
}

/* The evicted code's first bytes become a jump to its copy, which frees the bytes after that jump
 * for an island. */
static void emit_evicted(struct emission *emission)
{
    uint64_t at = emission->prologue.start + emission->route->island - CPU_JUMP_SIZE;
    uint64_t start = at, end = at + emission->route->evicted;
    write_jump(emission, at, assembly_here(&emission->relocated), false, NULL);
    struct instruction instruction;
    while (at < end && arch_decode(emission->prologue.code, at, &instruction)) {
        mark(emission, at, at == start ? PATCH_STATE_SAME : PATCH_STATE_RELOCATED);
        at = instruction_end(&instruction);
        arch_relocate(&emission->relocated, &instruction, emission->load_bias,
                      emission->load_bias + instruction.target);
        if (at == end && instruction_continues(&instruction))
            jump_back(emission, end);
    }
}

static void emit_entry(struct emission *emission, uint64_t entry_stub)
{
    const struct prologue *prologue = &emission->prologue;
    uint64_t undo = assembly_here(&emission->relocated);
    if (prologue->site != prologue->start) {
        mark(emission, prologue->site, PATCH_STATE_SAME);
        arch_emit_undo(&emission->relocated, &prologue->instructions[0]);
    }
    if (assembly_here(&emission->relocated) != undo) {
        mark(emission, prologue->start, PATCH_STATE_SAME);
        arch_emit_jump(&emission->relocated, entry_stub);
        entry_stub = undo;
    } else if (prologue->site != prologue->start) {
        emission->code->origin_count--; /* there was nothing to undo */
    }
    if (emission->route->island)
        write_hop(emission, prologue->site, emission->route->island, entry_stub, NULL);
    else
        write_jump(emission, prologue->site, entry_stub, false, NULL);
}

static void emit_check(struct emission *emission, uint64_t call, uint64_t entry_stub)
{
    mark(emission, call,
         call == emission->prologue.start ? PATCH_STATE_SAME : PATCH_STATE_RELOCATED);
    arch_emit_system_call_check(&emission->relocated, emission->image,
                                emission->route->wait == PATCH_WAIT_TOO, entry_stub);
    emission->call_offset = emission->relocated.size;
}

static void emit_around_system_call(struct emission *emission, uint64_t entry_stub)
{
    const struct prologue *prologue = &emission->prologue;
    struct assembly *relocated = &emission->relocated;
    uint64_t call = prologue->start + emission->route->lead_in;
    struct instruction to_next = {.direct = true, .target = call + CPU_SYSTEM_CALL_SIZE};
    arch_emit_landing(relocated);
    arch_emit_system_call_resume(relocated, relocated->address + emission->call_offset,
                                 destination_of(emission, &to_next));
    for (size_t i = 0; i < prologue->count; i++) {
        emission->offsets[i] = relocated->size;
        if (prologue->instructions[i].file_vaddr == call)
            emit_check(emission, call, entry_stub);
        relocate(emission, &prologue->instructions[i],
                 i + 1 == prologue->count && prologue->end > call);
    }
    if (prologue->end == call) {
        emit_check(emission, call, entry_stub);
        jump_back(emission, call);
    }
}

static void emit_before_wait(struct emission *emission, uint64_t entry_stub)
{
    const struct prologue *prologue = &emission->prologue;
    mark(emission, prologue->end, PATCH_STATE_SAME);
    arch_emit_landing(&emission->relocated);
    jump_back(emission, prologue->end);
    for (size_t i = 0; i < prologue->count; i++) {
        emission->offsets[i] = emission->relocated.size;
        relocate(emission, &prologue->instructions[i], false);
    }
    mark(emission, prologue->end, PATCH_STATE_SAME);
    arch_emit_jump(&emission->relocated, entry_stub);
}

static void emit_pass(struct emission *emission, uint64_t entry_stub, uint64_t relocated)
{
    const struct prologue *prologue = &emission->prologue;
    emission->code->write_count = emission->code->origin_count = 0;
    emission->relocated = (struct assembly){.bytes = emission->code->relocated,
                                            .capacity = PATCH_RELOCATED_MAX,
                                            .address = relocated,
                                            .scratch = emission->route->scratch,
                                            .code = emission->code};
    if (emission->route->wait == PATCH_WAIT_BEFORE) {
        emit_before_wait(emission, entry_stub);
        entry_stub = relocated + emission->offsets[0];
    } else if (emission->route->is_system_call) {
        emit_around_system_call(emission, entry_stub);
        entry_stub = relocated + emission->offsets[0];
    } else {
        mark(emission, prologue->start, PATCH_STATE_SAME);
        arch_emit_landing(&emission->relocated);
        for (size_t i = 0; i < prologue->count; i++) {
            emission->offsets[i] = emission->relocated.size;
            relocate(emission, &prologue->instructions[i], i + 1 == prologue->count);
        }
    }
    for (size_t i = 0; i < emission->route->detour_count; i++)
        emit_detour(emission, &emission->route->detours[i]);
    if (emission->route->evicted)
        emit_evicted(emission);
    emit_entry(emission, entry_stub);
}

static int emit_route(const struct code_image *image, uint64_t start,
                      const struct patch_route *route, uint64_t load_bias, uint64_t entry_stub,
                      uint64_t relocated, struct redirection bypass, struct patch_code *code)
{
    struct emission emission;
    emission.image = image;
    emission.route = route;
    emission.load_bias = load_bias;
    emission.bypass = bypass;
    emission.code = code;
    memset(emission.offsets, 0, sizeof emission.offsets);
    emission.call_offset = 0;
    const struct code_segment *segment = image_code(image, start);
    if (!route->length || !segment || !prologue_open(&emission.prologue, segment, start) ||
        !prologue_extend(&emission.prologue, start + route->length))
        return -EINVAL;
    /* The first pass finds where each copy lies, for the branches forward to it. */
    emit_pass(&emission, entry_stub, relocated);
    emit_pass(&emission, entry_stub, relocated);
    code->relocated_size = emission.relocated.size;
    uint32_t jump_size = code->writes[code->write_count - 1].size;
    code->one_instruction = prologue_is_one_instruction(&emission.prologue, jump_size) &&
                            !route->scratch && !route->evicted;
    return emission.relocated.error;
}

bool emit_measure(const struct code_image *image, uint64_t start, struct patch_route *route)
{
    struct patch_code code;
    int error = emit_route(image, start, route, 0, start, start, (struct redirection){0}, &code);
    if (error && error != -ERANGE)
        return false;
    route->one_instruction = code.one_instruction;
    route->relocated_size = (uint16_t)code.relocated_size;
    return true;
}

int patch_emit(const struct code_image *image, const struct patch *patch, uint64_t load_bias,
               uint64_t entry_stub, uint64_t relocated, uint64_t bypassed_relocated,
               struct patch_code *code)
{
    uint64_t start = patch->function.file_vaddr - patch->near.lead_in;
    struct redirection bypass = {bypassed_relocated ? patch->bypassed : 0, bypassed_relocated};
    int error =
        emit_route(image, start, &patch->near, load_bias, entry_stub, relocated, bypass, code);
    if (error == -ERANGE && patch->far.length)
        error =
            emit_route(image, start, &patch->far, load_bias, entry_stub, relocated, bypass, code);
    return error;
}
