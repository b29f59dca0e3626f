#include "common/unwind/signing.h"

#include "common/elf/unwind_table.h"
#include "common/util/push.h"

#include <dwarf.h>

enum { NEGATE_RA_STATE_WITH_PC = 0x2c, NEGATE_RA_STATE = 0x2d, OPERAND_IN_OPCODE = 0xc0 };

#define PACIASP 0xd503233fU
#define PACIBSP 0xd503237fU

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

struct frame_instruction {
    uint8_t *opcode;
    uint64_t advance; /* through the code, in units of its alignment */
};

static bool take_instruction(struct bytes *rest, struct frame_instruction *instruction)
{
    if (!rest->size)
        return false;
    *instruction = (struct frame_instruction){.opcode = (uint8_t *)rest->data};
    uint8_t opcode = (uint8_t)bytes_take(rest, 1);
    if ((opcode & OPERAND_IN_OPCODE) == DW_CFA_advance_loc)
        instruction->advance = opcode & ~OPERAND_IN_OPCODE;
    for (const char *operand = operands_of(opcode); *operand && rest->size; operand++) {
        if (*operand == 'n')
            bytes_take_leb128(rest, false);
        else if (*operand == 'b')
            *rest = bytes_from(*rest, bytes_take_leb128(rest, false));
        else
            instruction->advance = bytes_take(rest, (size_t)(*operand - '0'));
    }
    return true;
}

static int add_span(struct signed_code *signed_code, uint64_t start, uint64_t end,
                    enum signing signing)
{
    if (signing == SIGNING_NONE || end <= start)
        return 0;
    struct signed_span *last =
        signed_code->count ? &signed_code->spans[signed_code->count - 1] : NULL;
    if (last && last->signing == signing && last->code.file_vaddr + last->code.size == start) {
        last->code.size += end - start;
        return 0;
    }
    return TRY_PUSH(signed_code->spans, signed_code->count,
                    (struct signed_span){{start, end - start}, signing});
}

/* A table that is not asynchronous tells of the signature only at the end of the prologue. */
static bool follows_signing(const struct elf_file *file, uint64_t file_vaddr)
{
    struct bytes code = elf_file_loaded(file, file_vaddr - sizeof(uint32_t));
    uint64_t word = bytes_take(&code, sizeof(uint32_t));
    return word == PACIASP || word == PACIBSP;
}

static int add_function(struct signed_code *signed_code, const struct elf_file *file,
                        const struct unwind_entry *entry, const struct unwind_cie *cie)
{
    enum { SIGNING_BITS = 2 };
    enum signing signing = SIGNING_NONE;
    enum signing key = cie->signs_with_key_b ? SIGNING_KEY_B : SIGNING_KEY_A;
    uint64_t at = entry->code.file_vaddr,
             remembered = 0; /* a stack, with its top in the low bits */
    struct bytes rest = entry->instructions;
    bool has_signed = false;
    for (struct frame_instruction instruction; take_instruction(&rest, &instruction);) {
        uint64_t next = at + instruction.advance * cie->code_alignment;
        if (add_span(signed_code, at, next, signing) < 0)
            return -ENOMEM;
        at = next;
        if (*instruction.opcode == NEGATE_RA_STATE) {
            if (!has_signed && !follows_signing(file, at) &&
                add_span(signed_code, entry->code.file_vaddr, at, SIGNING_UNKNOWN) < 0)
                return -ENOMEM;
            has_signed = true;
            signing = signing == SIGNING_NONE ? key : SIGNING_NONE;
        } else if (*instruction.opcode == NEGATE_RA_STATE_WITH_PC) {
            signing = signing == SIGNING_NONE ? SIGNING_UNKNOWN : SIGNING_NONE;
        } else if (*instruction.opcode == DW_CFA_remember_state) {
            remembered = remembered << SIGNING_BITS | signing;
        } else if (*instruction.opcode == DW_CFA_restore_state) {
            signing = remembered % (1 << SIGNING_BITS);
            remembered >>= SIGNING_BITS;
        }
    }
    return add_span(signed_code, at, entry->code.file_vaddr + entry->code.size, signing);
}

/* Spans that overlap are equal, so this serves both to sort and to search. */
static int compare_spans(const void *left, const void *right)
{
    const struct code_span *a = left, *b = right;
    return (a->file_vaddr >= b->file_vaddr + b->size) - (b->file_vaddr >= a->file_vaddr + a->size);
}

int signing_read(struct signed_code *signed_code, const struct elf_file *file)
{
    *signed_code = (struct signed_code){0};
    struct unwind_table table = unwind_table_open(file);
    for (struct unwind_entry entry; unwind_table_next(&table, &entry);)
        if (add_function(signed_code, file, &entry, &table.cie) < 0)
            return -ENOMEM;
    if (signed_code->count)
        qsort(signed_code->spans, signed_code->count, sizeof *signed_code->spans, compare_spans);
    return 0;
}

enum signing signing_at(const struct signed_code *signed_code, uint64_t file_vaddr)
{
    const struct signed_span *found =
        signed_code->count ? bsearch(&(struct code_span){file_vaddr, 1}, signed_code->spans,
                                     signed_code->count, sizeof *found, compare_spans)
                           : NULL;
    return found ? found->signing : SIGNING_NONE;
}

void signing_hide(void *frames, size_t size, uint64_t address)
{
    struct unwind_table table = unwind_table_of((struct bytes){frames, size}, address);
    for (struct unwind_entry entry; unwind_table_next(&table, &entry);)
        for (struct frame_instruction found; take_instruction(&entry.instructions, &found);)
            if (*found.opcode == NEGATE_RA_STATE)
                *found.opcode = DW_CFA_nop;
}
