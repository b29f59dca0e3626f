#include "common/arguments/abi.h"

#include <sys/param.h>

enum { WORD = 8, LARGEST_IN_REGISTERS = 16 };

void place_add_piece(struct place *place, uint64_t offset, uint64_t size, bool is_float,
                     unsigned number)
{
    place->pieces[place->piece_count++] =
        (struct piece){offset, size, is_float ? OPERAND_FLOAT_REGISTER : OPERAND_REGISTER, number};
}

void place_on_stack(struct place *place, struct abi_state *state, uint64_t size, uint64_t alignment)
{
    state->stack_bytes = roundup(state->stack_bytes, alignment);
    *place = (struct place){
        true, .address = {OPERAND_STACK, .bits = 64, .addend = (int32_t)state->stack_bytes}};
    state->stack_bytes += size;
    state->is_lost |= state->stack_bytes > INT32_MAX;
}

void place_by_reference(struct place *place)
{
    struct operand address = {OPERAND_STACK, .bits = 64, .load_count = 1,
                              .offsets = {place->address.addend}};
    if (!place->is_in_memory)
        address = (struct operand){OPERAND_REGISTER, (uint8_t)place->pieces[0].number, .bits = 64};
    *place = (struct place){true, .address = address};
}

void place_at_result_address(struct place *place)
{
    *place = (struct place){true, .address = {OPERAND_RESULT_ADDRESS, .bits = 64}};
}

/* Gives each scalar a register of its own, if all get one. */
static bool spread(struct abi_state *state, const struct abi_registers *registers,
                   const struct shape *shape, struct place *place)
{
    struct abi_state after = *state;
    for (const struct scalar *at = shape->scalars; at < shape->scalars + shape->count; at++)
        place_add_piece(place, at->offset, at->size, at->is_float,
                        at->is_float ? after.floats++ : after.integers++);
    if (after.integers > registers->integer_count || after.floats > registers->float_count)
        return false;
    *state = after;
    return true;
}

/* ---- Go: src/cmd/compile/abi-internal.md ---- */

static bool place_for_go(struct abi_state *state, const struct shape *shape, struct place *place)
{
    if (shape->has_array || shape->has_more || !shape->size ||
        !spread(state, &abi_go_registers, shape, place))
        place_on_stack(place, state, shape->size, MIN(shape->alignment, WORD));
    return true;
}

void abi_begin_go_results(struct abi_state *state)
{
    *state = (struct abi_state){.stack_bytes = roundup(state->stack_bytes, WORD),
                                .is_lost = state->is_lost};
}

/* ---- Rust, which promises no convention: only what every rustc has done ---- */

static bool is_scalar_or_pair(const struct shape *shape)
{
    for (size_t i = 0; i < shape->count; i++)
        if (shape->scalars[i].size > WORD)
            return false;
    return !shape->has_variants && !shape->has_array && !shape->is_unaligned && shape->count <= 2 &&
           shape->size <= LARGEST_IN_REGISTERS &&
           (shape->count < 2 || shape->scalars[0].offset < shape->scalars[1].offset);
}

/* A pair with a 128-bit integer is passed in registers. */
static bool is_large(const struct shape *shape)
{
    return shape->size > LARGEST_IN_REGISTERS && shape->alignment <= WORD;
}

static const struct shape POINTER = {WORD, WORD, {{.size = WORD}}, .count = 1};

static bool place_for_rust(struct abi_state *state, const struct shape *shape, struct place *place)
{
    if (is_large(shape) && spread(state, &abi_c_registers, &POINTER, place)) {
        place_by_reference(place);
        return true;
    }
    return is_scalar_or_pair(shape) && spread(state, &abi_c_registers, shape, place);
}

static bool place_rust_result(struct abi_state *state, const struct shape *shape,
                              struct place *place)
{
    if (is_large(shape)) {
        state->integers = abi_passes_result_first;
        place_at_result_address(place);
        return abi_passes_result_first;
    }
    state->is_lost = shape->size > WORD && !is_scalar_or_pair(shape);
    return place_for_rust(&(struct abi_state){0}, shape, place);
}

/* ---- All languages ---- */

bool abi_place_result(struct abi_state *state, enum language language, const struct shape *shape,
                      struct place *place)
{
    *place = (struct place){0};
    if (!shape->size && !shape->is_unknown)
        return true;
    if (shape->is_unknown && !shape->is_nontrivial) {
        state->is_lost = abi_passes_result_first;
        return false;
    }
    return language == LANGUAGE_RUST ? place_rust_result(state, shape, place)
                                     : abi_c_place_result(state, shape, place);
}

bool abi_place_parameter(struct abi_state *state, enum language language, const struct shape *shape,
                         struct place *place)
{
    *place = (struct place){0};
    if (state->is_lost || (shape->is_unknown && !shape->is_nontrivial))
        state->is_lost = true;
    else if (language == LANGUAGE_GO)
        place_for_go(state, shape, place);
    else if (language == LANGUAGE_RUST)
        state->is_lost |= !place_for_rust(state, shape, place);
    else if (!shape->is_nontrivial)
        state->is_lost |= !abi_c_place_parameter(state, shape, place);
    else if (abi_c_place_parameter(state, &POINTER, place))
        place_by_reference(place);
    return !state->is_lost;
}

bool abi_find_register(enum language language, uint64_t dwarf_number, struct piece *piece)
{
    const struct abi_registers *registers =
        language == LANGUAGE_GO ? &abi_go_registers : &abi_c_registers;
    piece->start = OPERAND_REGISTER;
    for (piece->number = 0; piece->number < registers->integer_count; piece->number++)
        if (registers->integers[piece->number] == dwarf_number)
            return true;
    piece->start = OPERAND_FLOAT_REGISTER;
    piece->number = (unsigned)(dwarf_number - registers->first_float);
    return dwarf_number - registers->first_float < registers->float_count;
}
