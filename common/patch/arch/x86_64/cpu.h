/* cpu: x86-64, as common/patch/arch.h asks for it. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

enum {
    CPU_ALIGNMENT = 1,
    CPU_JUMP_SIZE = 5,
    CPU_SHORT_JUMP_SIZE = 2,
    CPU_SHORT_REACH = 128,
    CPU_FAR_JUMP_SIZE = 0,
    CPU_RETURN_SLOT = 8,
    CPU_INSTRUCTION_MAX = 15,
    CPU_FOLLOWS_GO = true,   /* each thread of Go has a thread pointer of its own */
    CPU_SECOND_ARGUMENT = 6, /* rsi */
    CPU_SYSTEM_CALL_SIZE = 2,
    CPU_SYSTEM_CALL_NUMBER = 0,
    CPU_SYSTEM_CALL_REGISTERS = 0x7c5, /* rax, rdx, rsi, rdi and r8 to r10 */
};

struct encoding {
    enum form {
        FORM_PLAIN, /* it means the same anywhere */
        FORM_FIXED, /* it cannot be relocated */
        FORM_JUMP,
        FORM_CONDITIONAL,
        FORM_COUNTED, /* jrcxz and loop, which have no long form */
        FORM_XBEGIN,
        FORM_CALL,
        FORM_INDIRECT_CALL,
    } form;
    uint8_t opcode;
    uint8_t modrm_offset;
    uint8_t rip_offset;  /* of a displacement from rip, or 0 */
    bool stack_relative; /* its memory operand is `displacement` from rsp */
    int32_t displacement;
};
