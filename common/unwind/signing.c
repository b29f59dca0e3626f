#include "common/unwind/signing.h"

#include "common/elf/unwind_table.h"

#include <dwarf.h>

enum { NEGATE_RA_STATE = 0x2d, OPERAND_IN_OPCODE = 0xc0 };

/* One letter for each: a number of bytes, 'n' for an LEB128 number, 'b' for a block. */
static const char *operands_of(uint8_t opcode)
{
    static const char *const operands[DW_CFA_advance_loc] = {
        [DW_CFA_advance_loc1] = "1",     [DW_CFA_advance_loc2] = "2",
        [DW_CFA_advance_loc4] = "4",     [DW_CFA_offset_extended] = "nn",
        [DW_CFA_restore_extended] = "n", [DW_CFA_undefined] = "n",
        [DW_CFA_same_value] = "n",       [DW_CFA_register] = "nn",
        [DW_CFA_def_cfa] = "nn",         [DW_CFA_def_cfa_register] = "n",
        [DW_CFA_def_cfa_offset] = "n",   [DW_CFA_def_cfa_expression] = "b",
        [DW_CFA_expression] = "nb",      [DW_CFA_offset_extended_sf] = "nn",
        [DW_CFA_def_cfa_sf] = "nn",      [DW_CFA_def_cfa_offset_sf] = "n",
        [DW_CFA_val_offset] = "nn",      [DW_CFA_val_offset_sf] = "nn",
        [DW_CFA_val_expression] = "nb",  [DW_CFA_GNU_args_size] = "n",
    };
    if (opcode & OPERAND_IN_OPCODE)
        return (opcode & OPERAND_IN_OPCODE) == DW_CFA_offset ? "n" : "";
    return operands[opcode] ?: "";
}

static void hide_in(struct bytes rest)
{
    while (rest.size && rest.data) {
        uint8_t *opcode = (uint8_t *)rest.data;
        rest = bytes_from(rest, 1);
        if (*opcode == NEGATE_RA_STATE)
            *opcode = DW_CFA_nop;
        for (const char *operand = operands_of(*opcode); *operand; operand++) {
            bool is_fixed = *operand != 'n' && *operand != 'b';
            uint64_t size = is_fixed ? (uint64_t)(*operand - '0') : bytes_take_leb128(&rest, false);
            if (*operand != 'n')
                rest = bytes_from(rest, size);
        }
    }
}

void signing_hide(void *frames, size_t size, uint64_t address)
{
    struct unwind_table table = unwind_table_of((struct bytes){frames, size}, address);
    for (struct unwind_entry entry; unwind_table_next(&table, &entry);)
        hide_in(entry.instructions);
}
