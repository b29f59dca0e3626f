#include "common/patch/transfer.h"

#include "common/patch/image.h"

enum { ZERO_REGISTER = 31 };

struct transfer arch_decode_transfer(const struct code_segment *code, uint64_t file_vaddr)
{
    const uint8_t *bytes = segment_bytes(code, file_vaddr, sizeof(uint32_t));
    uint32_t word = bytes ? load32(bytes) : 0;
    uint8_t value = word & 31, base = word >> 5 & 31, size = (uint8_t)(1U << (word >> 30));
    int64_t immediate = word >> 10 & 0xfff;
    if ((word & 0xffe0ffe0) == 0xaa0003e0) /* mov xd, xm */
        return (struct transfer){TRANSFER_ADD, value, word >> 16 & 31, sizeof(uint64_t), 0};
    if ((word & 0xff800000) == 0x91000000) /* add xd, xn, #immediate, perhaps shifted */
        return (struct transfer){TRANSFER_ADD, value, base, sizeof(uint64_t),
                                 immediate << (word >> 22 & 1 ? 12 : 0)};

    bool is_scaled = (word & 0x3f800000) == 0x39000000;   /* ldr, str */
    bool is_unscaled = (word & 0x3fa00c00) == 0x38000000; /* ldur, stur */
    if (!is_scaled && !is_unscaled)
        return (struct transfer){0};
    int64_t unscaled = (int64_t)((word >> 12 & 0x1ff) ^ 0x100) - 0x100;
    return (struct transfer){word >> 22 & 1 ? TRANSFER_LOAD : TRANSFER_STORE,
                             value == ZERO_REGISTER ? TRANSFER_NO_REGISTER : value, base, size,
                             is_scaled ? immediate * size : unscaled};
}

int arch_argument_in(unsigned number)
{
    return number < 2 ? (int)number : number == 8 ? TRANSFER_RESULT_AREA : -1;
}
