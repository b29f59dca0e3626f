#include "tests/unit/go/x86_64/follow.h"

#include "common/patch/arch.h"
#include "common/patch/image.h"
#include "common/util/push.h"
#include "common/util/util.h"

enum { TRAMPOLINE_DISTANCE = 1 << 29, PADDING_MAX = 64, JUMPS_MAX = 1000 };

struct place {
    uint64_t original, patched;
    unsigned entries; /* how many entry points lie behind */
};

struct walk {
    const struct code_image *image;
    const struct go_patch *patch;
    struct code_span code;
    struct code_segment patched, trampoline;
    struct go_output output;
    uint8_t *seen; /* by byte of the patched code and then of the trampoline; a bit for `entries` */
    struct place *places;
    size_t place_count;
};

static void add(struct walk *walk, uint64_t original, uint64_t patched, unsigned entries)
{
    if (span_holds(walk->code, original) &&
        TRY_PUSH(walk->places, walk->place_count, (struct place){original, patched, entries}) < 0)
        abort();
}

static bool is_in_trampoline(const struct walk *walk, uint64_t address)
{
    return segment_bytes(&walk->trampoline, address, 1);
}

static const struct go_point *point_at(const struct walk *walk, uint64_t address)
{
    for (size_t i = 0; i < walk->output.point_count; i++)
        if (walk->trampoline.file_vaddr + walk->output.points[i].offset == address)
            return &walk->output.points[i];
    return NULL;
}

static const struct patch_origin *origin_of(const struct walk *walk, uint64_t address)
{
    for (size_t i = 0; i < walk->output.origin_count; i++)
        if (address - walk->output.origins[i].address < walk->output.origins[i].size)
            return &walk->output.origins[i];
    return NULL;
}

static bool is_written(const struct walk *walk, uint64_t address)
{
    for (size_t i = 0; i < walk->output.write_count; i++)
        if (walk->output.writes[i].address == address)
            return true;
    return false;
}

/* Passes points and the jumps that the patch has added, up to the twin of `original`. */
static const char *reach_twin(const struct walk *walk, struct place *place,
                              const struct instruction *original, struct instruction *twin,
                              unsigned *exits)
{
    bool is_past_resumption = false;
    for (unsigned jumps = 0; jumps < JUMPS_MAX; jumps++) {
        const struct patch_origin *origin = origin_of(walk, place->patched);
        const struct go_point *point = point_at(walk, place->patched);
        bool is_added = is_in_trampoline(walk, place->patched);
        if (origin ? origin->original != place->original : place->patched != place->original)
            return "an address has a wrong origin";
        if (origin && origin->state == PATCH_STATE_RELOCATED) {
            if (is_past_resumption)
                return "an instruction has two places to resume at";
            is_past_resumption = true;
        }
        if (point) {
            place->entries += point->kind == GO_POINT_ENTRY;
            *exits += point->kind == GO_POINT_EXIT;
            place->patched += GO_POINT_BYTES;
            continue;
        }
        if (!arch_decode(is_added ? &walk->trampoline : &walk->patched, place->patched, twin))
            return "the patched code cannot be decoded";
        /* A jump back stays at the same instruction. The copy of a jump leads to another. */
        bool is_copy = is_added && original->flow == FLOW_JUMP && twin->target != place->original;
        if (twin->flow != FLOW_JUMP || !twin->direct || is_copy ||
            (!is_added && !is_written(walk, place->patched)))
            return NULL;
        place->patched = twin->target;
    }
    return "the patch jumps in a circle";
}

static bool does_the_same(const struct instruction *original, const struct instruction *twin)
{
    if (original->flow != twin->flow || original->direct != twin->direct)
        return false;
    if (original->flow == FLOW_CALL && original->file_vaddr != twin->file_vaddr)
        return false;
    if (original->direct && original->flow != FLOW_CALL)
        return original->flow == FLOW_JUMP ||
               (original->encoding.opcode & 15) == (twin->encoding.opcode & 15);
    uint8_t bytes[CPU_INSTRUCTION_MAX];
    memcpy(bytes, twin->bytes, twin->size);
    size_t relative = original->encoding.rip_offset;
    if (relative)
        memcpy(bytes + relative, original->bytes + relative, sizeof(uint32_t));
    return original->target == twin->target && original->size == twin->size &&
           !memcmp(original->bytes, bytes, twin->size);
}

/* Any address in the function that the data beside `table` holds, or that is relocated. */
static void add_table(struct walk *walk, uint64_t table, unsigned entries)
{
    const struct code_image *image = walk->image;
    const struct code_segment *data = image_segment(image, table);
    for (uint64_t target; data && segment_bytes(data, table, sizeof target); table += 8) {
        memcpy(&target, segment_bytes(data, table, sizeof target), sizeof target);
        if (!span_holds(walk->code, target) || target == walk->code.file_vaddr)
            break;
        add(walk, target, target, entries);
    }
    for (size_t i = sorted_below(image->entries, image->entry_count, 8, walk->code.file_vaddr + 1);
         i < image->entry_count && span_holds(walk->code, image->entries[i]); i++)
        add(walk, image->entries[i], image->entries[i], entries);
}

static const char *step(struct walk *walk, struct place place)
{
    struct instruction original, twin;
    unsigned exits = 0;
    if (!arch_decode(image_code(walk->image, place.original), place.original, &original))
        return "the original cannot be decoded";
    /* After it has grown its stack, a function starts anew. */
    if (place.original == walk->code.file_vaddr && walk->patch->check_size)
        place.entries = 0;
    const char *fault = reach_twin(walk, &place, &original, &twin, &exits);
    if (fault || !does_the_same(&original, &twin))
        return fault ?: "an instruction differs";
    bool is_indexed =
        original.flow == FLOW_JUMP && !original.direct && original.size > 2 &&
        (original.bytes[original.size - 1] >= 0xc0 || !original.bytes[original.size - 1]) &&
        !original.target;
    bool leaves = original.bytes[0] == 0xc3 || (original.flow == FLOW_JUMP && !is_indexed &&
                                                !span_holds(walk->code, original.target));
    if (place.entries > 1 || (leaves && !place.entries))
        return "a path does not pass the entry point once";
    if (exits != (leaves && walk->patch->exit_points))
        return "an exit point is missing, or is not at an exit";
    if (leaves && original.direct && original.target != twin.target)
        return "a tail jump goes elsewhere";
    if (original.direct && original.flow != FLOW_CALL)
        add(walk, original.target, twin.target, place.entries);
    if (!original.direct && original.flow == FLOW_NEXT && original.target && place.entries)
        add_table(walk, original.target, place.entries);
    if (instruction_continues(&original))
        add(walk, instruction_end(&original), instruction_end(&twin), place.entries);
    return NULL;
}

static const char *apply(struct walk *walk, uint8_t *bytes)
{
    const struct code_segment *code = image_code(walk->image, walk->code.file_vaddr);
    memcpy(bytes, segment_bytes(code, walk->code.file_vaddr, 1), walk->patched.size);
    for (size_t i = 0; i < walk->output.write_count; i++) {
        const struct patch_write *write = &walk->output.writes[i];
        uint64_t offset = write->address - walk->code.file_vaddr;
        if (!segment_bytes(&walk->patched, write->address, write->size) ||
            memcmp(bytes + offset, write->before, write->size))
            return "a write overlaps another, or does not keep the original bytes";
        for (uint32_t j = 0; j < write->size; j++)
            if (offset + j >= walk->code.size && write->before[j] != 0xcc)
                return "a write goes past the padding";
        memcpy(bytes + offset, write->after, write->size);
    }
    return NULL;
}

const char *follow_patch(const struct code_image *image, const struct go_patch *patch,
                         struct code_span code, uint32_t deferreturn)
{
    uint64_t room = segment_end(image_code(image, code.file_vaddr)) - code.file_vaddr;
    size_t size = code.size + PADDING_MAX < room ? code.size + PADDING_MAX : room;
    AUTO_FREE uint8_t *memory = calloc(2, size + patch->trampoline_size);
    uint64_t address = code.file_vaddr + TRAMPOLINE_DISTANCE;
    struct walk walk = {image,
                        patch,
                        code,
                        {code.file_vaddr, size, memory, true},
                        {address, patch->trampoline_size, memory + size, true},
                        {memory + size, .image_address = address},
                        .seen = memory + size + patch->trampoline_size};
    const char *fault = go_patch_emit(image, patch, 0, 0, &walk.output) ? "it is not emitted"
                                                                        : apply(&walk, memory);
    add(&walk, code.file_vaddr, code.file_vaddr, 0);
    if (deferreturn)
        add(&walk, code.file_vaddr + deferreturn, code.file_vaddr + deferreturn, 1);
    while (!fault && walk.place_count) {
        struct place place = walk.places[--walk.place_count];
        uint64_t index = is_in_trampoline(&walk, place.patched) ? size + place.patched - address
                                                                : place.patched - code.file_vaddr;
        if (index >= size + patch->trampoline_size) {
            fault = "a branch leaves the function";
        } else if (!(walk.seen[index] >> place.entries & 1)) {
            walk.seen[index] |= 1 << place.entries;
            fault = step(&walk, place);
        }
    }
    free(walk.places);
    free(walk.output.writes);
    free(walk.output.origins);
    free(walk.output.points);
    return fault;
}
