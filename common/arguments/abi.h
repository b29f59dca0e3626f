/* abi: where a calling convention puts each parameter and the result. arch/<cpu>/ has that of C and
 * C++, and abi.c those of Go and Rust. */
#pragma once
#include "common/arguments/types.h"
#include "common/patch/argument.h"

enum language { LANGUAGE_C, LANGUAGE_RUST, LANGUAGE_GO };

/* Where the bytes of a parameter, a result or a field are. */
struct place {
    bool is_in_memory;
    struct operand address; /* if so */
    struct piece {          /* otherwise */
        uint64_t offset, size;
        enum operand_start start;
        unsigned number;
    } pieces[SHAPE_SCALARS];
    size_t piece_count;
};

/* What the parameters so far have taken. Starts as zeros. */
struct abi_state {
    unsigned integers, floats;
    uint64_t stack_bytes;
    bool is_lost; /* one could not be placed, so no later one can */
};

/* Call it first. Returns false if the result's place is not known; it may then be lost too. */
bool abi_place_result(struct abi_state *state, enum language language, const struct shape *shape,
                      struct place *place);

/* Go's results are placed as parameters are, after abi_begin_go_results. */
bool abi_place_parameter(struct abi_state *state, enum language language, const struct shape *shape,
                         struct place *place);
void abi_begin_go_results(struct abi_state *state);

/* The register that DWARF knows by this number, if the language passes arguments in it. */
bool abi_find_register(enum language language, uint64_t dwarf_number, struct piece *piece);

/* ---- For arch/<cpu>/ ---- */

void place_add_piece(struct place *place, uint64_t offset, uint64_t size, bool is_float,
                     unsigned number);
void place_on_stack(struct place *place, struct abi_state *state, uint64_t size,
                    uint64_t alignment);

/* Turns the place of a pointer into that of what it points to. */
void place_by_reference(struct place *place);

/* Only where abi_passes_result_first. */
void place_at_result_address(struct place *place);

extern const struct abi_registers {
    unsigned integer_count, float_count;
    uint8_t integers[16]; /* DWARF's numbers, in the order of their use */
    uint8_t first_float;
} abi_c_registers, abi_go_registers;

/* Whether a result in memory takes the first register for its address. */
extern const bool abi_passes_result_first;

/* Both are given shapes that are known. */
bool abi_c_place_result(struct abi_state *state, const struct shape *shape, struct place *place);
bool abi_c_place_parameter(struct abi_state *state, const struct shape *shape, struct place *place);
