/* transfer: the instructions that move an address or a small field about, for following an argument
 * through a function's first instructions. arch/<cpu>/ implements it. Registers are numbered as in
 * arch_decode_assignment. */
#pragma once
#include "common/patch/patch.h"

enum { TRANSFER_REGISTERS = 32, TRANSFER_NO_REGISTER = TRANSFER_REGISTERS };
enum { TRANSFER_RESULT_REGISTER = 0 };

struct transfer {
    enum transfer_kind {
        TRANSFER_NONE,
        TRANSFER_ADD,   /* `value` becomes base + offset */
        TRANSFER_LOAD,  /* from base + offset; a comparison has no `value` */
        TRANSFER_STORE, /* to base + offset; a constant has no `value` */
    } kind;
    uint8_t value, base; /* registers; another kind of address has no `base` */
    uint8_t bytes;
    int64_t offset;
};

struct transfer arch_decode_transfer(const struct code_segment *code, uint64_t file_vaddr);

/* Which of the first two integer arguments a register holds at a function's entry, or -1. It is
 * TRANSFER_RESULT_AREA for a register that serves only to point at room for a large result. */
enum { TRANSFER_RESULT_AREA = 2 };
int arch_argument_in(unsigned number);
