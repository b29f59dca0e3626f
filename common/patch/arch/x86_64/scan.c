/* Looks for the bytes that come just before a displacement, sixteen places at a time. */
#include "common/patch/arch.h"
#include "common/patch/image.h"

#include <emmintrin.h>

/* A block's matches lie this far before the end of the longest field that they lead to. */
enum { VECTOR = 16, BLOCK = 64, LOOKAHEAD = 6 };

static __m128i matches(__m128i bytes, uint8_t mask, uint8_t value)
{
    return _mm_cmpeq_epi8(_mm_and_si128(bytes, _mm_set1_epi8((char)mask)),
                          _mm_set1_epi8((char)value));
}

static void offer(struct scan *scan, uint64_t position, uint64_t target)
{
    if (target - scan->low < scan->size)
        scan->suspect(scan, position, target);
}

/* A bit for each of sixteen places. */
static uint64_t find_opcodes(const uint8_t *bytes)
{
    __m128i first = _mm_loadu_si128((const __m128i *)bytes);
    __m128i second = _mm_loadu_si128((const __m128i *)(bytes + 1));
    __m128i call_or_jump = matches(first, 0xfe, 0xe8);
    __m128i conditional = _mm_and_si128(matches(first, 0xff, 0x0f), matches(second, 0xf0, 0x80));
    __m128i xbegin = _mm_and_si128(matches(first, 0xff, 0xc7), matches(second, 0xff, 0xf8));
    __m128i lea = _mm_and_si128(matches(first, 0xff, 0x8d), matches(second, 0xc7, 0x05));
    return (unsigned)_mm_movemask_epi8(
        _mm_or_si128(_mm_or_si128(call_or_jump, conditional), _mm_or_si128(xbegin, lea)));
}

/* A block is long because the end of its loop is the branch that the CPU cannot predict. */
static void scan_block(const uint8_t *bytes, uint64_t position, struct scan *scan)
{
    uint64_t found = 0;
#pragma GCC unroll 4
    for (unsigned at = 0; at < BLOCK; at += VECTOR)
        found |= find_opcodes(bytes + at) << at;
    for (; found; found &= found - 1) {
        unsigned at = (unsigned)__builtin_ctzll(found);
        unsigned field = at + (bytes[at] >= 0xe8 ? 1 : 2);
        uint64_t target = position + field + 4 + load_displacement(bytes + field);
        offer(scan, position + at, target);
        if (bytes[at] == 0x8d && scan->table)
            scan->table(scan, position + at, target);
    }
}

void arch_scan(const struct code_segment *code, bool fixed_address, struct scan *scan)
{
    for (uint64_t at = 0; at < code->size; at += BLOCK) {
        uint8_t tail[BLOCK + LOOKAHEAD];
        const uint8_t *bytes = code->bytes + at;
        if (code->size - at < sizeof tail)
            bytes = memcpy(memset(tail, 0, sizeof tail), bytes, code->size - at);
        scan_block(bytes, code->file_vaddr + at, scan);
    }
    for (uint64_t at = 0; fixed_address && at + 4 <= code->size; at++)
        offer(scan, code->file_vaddr + at, load32(code->bytes + at));
}

void arch_scan_short(const struct code_segment *code, struct scan *scan)
{
    for (uint64_t at = 0; at + 2 <= code->size; at++) {
        uint8_t opcode = code->bytes[at];
        uint64_t position = code->file_vaddr + at;
        /* jcc; loopne, loope, loop and jrcxz; jmp */
        if ((opcode & 0xf0) == 0x70 || (opcode & 0xfc) == 0xe0 || opcode == 0xeb)
            offer(scan, position, position + 2 + (uint64_t)(int8_t)code->bytes[at + 1]);
    }
}
