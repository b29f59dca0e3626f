/* argument: how the probe finds the values that --arg asks for, as plain data. common/arguments
 * works that out from the ABI and from DWARF, so the host knows neither. */
#pragma once
#include "hwprof/format_calls.h"

#include <stdbool.h>
#include <stddef.h>

enum { OPERAND_LOADS = 8, ARGUMENTS_COMPLAINT_BYTES = 1024 };

enum operand_start {
    OPERAND_REGISTER, /* `number` counts the ABI's integer registers for arguments, or for results
                       */
    OPERAND_FLOAT_REGISTER,
    OPERAND_STACK, /* the address at which the arguments on the stack begin */
    /* That of a result in memory, as the call began. The ABI also has it returned, but LLVM leaves
     * that out of a local function. */
    OPERAND_RESULT_ADDRESS,
};

/* A word: it starts as a register or an address, and each load replaces it by the memory at an
 * offset from it. `bits` bits are then taken, from bit `shift` on, and `addend` is added. The last
 * load reads only the bytes that have those bits. */
struct operand {
    uint8_t start, number;
    uint8_t shift, bits;
    uint32_t load_count;
    int32_t offsets[OPERAND_LOADS];
    int32_t addend;
};

enum argument_form {
    ARGUMENT_NUMBER,         /* `value` is it, and `kind` says of what type */
    ARGUMENT_C_STRING,       /* `value` points at bytes that end with NUL, or at `array_bytes` */
    ARGUMENT_COUNTED_STRING, /* `value` points at `length` bytes */
    ARGUMENT_LIBCXX_STRING,  /* `value` points at a std::string of libc++ */
};

struct argument {
    char spec[HWP_SPEC_BYTES];
    uint8_t form;
    uint8_t kind; /* a hwp_value_kind */
    uint8_t is_result, is_length_signed;
    uint32_t array_bytes; /* or 0 */
    uint32_t most_bytes;  /* of a string; at most HWP_STRING_BYTES */
    struct operand value, length;
};

/* Of one function. It has no padding and unused bytes are 0, so memcmp compares two. */
struct arguments {
    uint32_t count;
    uint32_t complains_when_called; /* and not as it is patched */
    struct argument items[HWP_ARGUMENTS];
    char complaint[ARGUMENTS_COMPLAINT_BYTES]; /* a sentence on those that cannot be kept */
};

/* Whether it is just an integer register, which the fast path can keep. */
static inline bool arguments_are_one_word(const struct arguments *arguments)
{
    const struct argument *only = &arguments->items[0];
    return arguments->count == 1 && only->form == ARGUMENT_NUMBER && !only->is_result &&
           only->value.start == OPERAND_REGISTER && !only->value.load_count && !only->value.shift &&
           !only->value.addend;
}
