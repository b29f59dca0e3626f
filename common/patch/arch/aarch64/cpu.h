/* cpu: AArch64, as common/patch/arch.h asks for it. */
#pragma once
#include <stdint.h>

enum {
    CPU_ALIGNMENT = 4,
    CPU_JUMP_SIZE = 4,
    CPU_SHORT_JUMP_SIZE = 0,
    CPU_SHORT_REACH = 0,
    CPU_FAR_JUMP_SIZE = 12,
    CPU_RETURN_SLOT = 0,
    CPU_INSTRUCTION_MAX = 4,
    CPU_FOLLOWS_GO = 0,
    CPU_SECOND_ARGUMENT = 1,
    CPU_SYSTEM_CALL_SIZE = 4,
    CPU_SYSTEM_CALL_NUMBER = 8,
    CPU_SYSTEM_CALL_REGISTERS = 0x13f, /* x0 to x5, and x8 */
};

struct encoding {
    enum form {
        FORM_PLAIN,   /* it means the same anywhere */
        FORM_FIXED,   /* it cannot be relocated */
        FORM_ADDRESS, /* adr, adrp */
        FORM_LITERAL, /* ldr, ldrsw and prfm of a label */
        FORM_JUMP,
        FORM_CONDITIONAL,
        FORM_TEST, /* cbz, cbnz, tbz, tbnz */
        FORM_CALL,
        FORM_INDIRECT_CALL,
    } form;
    uint32_t word;
};
