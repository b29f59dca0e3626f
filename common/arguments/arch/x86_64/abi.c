/* The System V ABI for x86-64, section 3.2.3. */
#include "common/arguments/abi.h"

#include <sys/param.h>

enum { WORD = 8, WORDS_MAX = 2 };

/* rdi, rsi, rdx, rcx, r8, r9; and rax, rbx, rcx, rdi, rsi, r8 to r11. */
const struct abi_registers abi_c_registers = {6, 8, {5, 4, 1, 2, 8, 9}, 17};
const struct abi_registers abi_go_registers = {9, 15, {0, 3, 2, 5, 4, 8, 9, 10, 11}, 17};
const bool abi_passes_result_first = true;

/* A long double, which goes on the stack, or a _Float128, which does not. */
static bool has_wide_float(const struct shape *shape)
{
    for (size_t i = 0; i < shape->count; i++)
        if (shape->scalars[i].is_float && shape->scalars[i].size > WORD)
            return true;
    return false;
}

static bool is_of_memory_class(const struct shape *shape)
{
    return shape->size > (uint64_t)WORDS_MAX * WORD || shape->is_unaligned;
}

/* A word goes in a float register if it has only floats, and in none if it is only padding. */
static bool place_in_registers(struct abi_state *state, const struct shape *shape,
                               struct place *place)
{
    struct abi_state after = *state;
    for (uint64_t word = 0; word < shape->size; word += WORD) {
        bool has_any = false, has_integer = false;
        for (const struct scalar *at = shape->scalars; at < shape->scalars + shape->count; at++)
            if (at->offset < word + WORD && at->offset + at->size > word) {
                has_any = true;
                has_integer |= !at->is_float;
            }
        if (has_any)
            place_add_piece(place, word, WORD, !has_integer,
                            has_integer ? after.integers++ : after.floats++);
    }
    if (after.integers > abi_c_registers.integer_count ||
        after.floats > abi_c_registers.float_count)
        return false;
    *state = after;
    return true;
}

bool abi_c_place_result(struct abi_state *state, const struct shape *shape, struct place *place)
{
    bool is_on_x87_stack = has_wide_float(shape) && !shape->is_aggregate;
    if (!is_on_x87_stack && (shape->is_nontrivial || is_of_memory_class(shape))) {
        state->integers++;
        place_at_result_address(place);
        return true;
    }
    return !has_wide_float(shape) && place_in_registers(&(struct abi_state){0}, shape, place);
}

bool abi_c_place_parameter(struct abi_state *state, const struct shape *shape, struct place *place)
{
    Dwarf_Die first = shape->scalars[0].type;
    if (!is_of_memory_class(shape) &&
        (shape->has_more || (has_wide_float(shape) && *type_name(&first) == '_')))
        return false;
    /* Compilers disagree on whether an __int128 takes the last register, or wastes it. */
    if (!shape->is_aggregate && shape->size > WORD && !shape->scalars[0].is_float &&
        state->integers + 1 == abi_c_registers.integer_count)
        return false;
    if (is_of_memory_class(shape) || has_wide_float(shape) ||
        !place_in_registers(state, shape, place))
        place_on_stack(place, state, roundup(shape->size, WORD), MAX(shape->alignment, WORD));
    return true;
}
