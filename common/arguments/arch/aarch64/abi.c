/* The Procedure Call Standard for the Arm 64-bit Architecture, section 6.8. */
#include "common/arguments/abi.h"

#include <sys/param.h>

enum { WORD = 8, PAIR = 16, REGISTERS = 8, FLOATS_MAX = 4 };

const struct abi_registers abi_c_registers = {REGISTERS, REGISTERS, {0, 1, 2, 3, 4, 5, 6, 7}, 64};
const struct abi_registers abi_go_registers = {0}; /* Go is not measured here */
const bool abi_passes_result_first = false;

/* A float, or a homogeneous floating-point aggregate: how many registers it takes. Else 0. */
static unsigned count_floats(const struct shape *shape)
{
    for (size_t i = 0; i < shape->count; i++)
        if (!shape->scalars[i].is_float || shape->scalars[i].size != shape->scalars[0].size)
            return 0;
    uint64_t count = shape->count ? shape->size / shape->scalars[0].size : 0;
    return count <= FLOATS_MAX && count <= shape->count ? (unsigned)count : 0;
}

bool abi_c_place_parameter(struct abi_state *state, const struct shape *shape, struct place *place)
{
    unsigned floats = count_floats(shape), *next = floats ? &state->floats : &state->integers;
    bool is_by_reference = !floats && shape->size > PAIR;
    uint64_t size = is_by_reference ? WORD : shape->size;
    uint64_t alignment = !is_by_reference && shape->alignment >= PAIR ? PAIR : WORD;
    uint64_t step = floats ? shape->scalars[0].size : WORD;
    if (!floats && alignment == PAIR)
        *next = roundup(*next, 2);
    if (*next + howmany(size, step) <= REGISTERS) {
        for (uint64_t offset = 0; offset < size; offset += step)
            place_add_piece(place, offset, step, floats, (*next)++);
    } else {
        *next = REGISTERS;
        place_on_stack(place, state, roundup(size, WORD), alignment);
    }
    if (is_by_reference)
        place_by_reference(place);
    return true;
}

/* The address of a result in memory comes in x8, and no register has it at the return. */
bool abi_c_place_result(struct abi_state *state, const struct shape *shape, struct place *place)
{
    (void)state;
    return !shape->is_nontrivial && (shape->size <= PAIR || count_floats(shape)) &&
           abi_c_place_parameter(&(struct abi_state){0}, shape, place);
}
