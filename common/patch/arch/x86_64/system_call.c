/* The bytes of a system call, and the code around a patched one. The instruction overwrites rcx and
 * r11, so both are free just before it. No flag changes. */
#include "common/patch/arch.h"
#include "common/patch/image.h"
#include "common/patch/system_calls.h"

#include <emmintrin.h>
#include <string.h>

enum { RED_ZONE = 128, BLOCK = 16, LEA_RSP_SIZE = 8, TEST_SIZE = 8 };

static uint64_t find_bytes(const struct code_segment *code, uint64_t from)
{
    uint64_t at = from - code->file_vaddr;
    for (; at + BLOCK < code->size; at += BLOCK) {
        __m128i first = _mm_loadu_si128((const __m128i *)(code->bytes + at));
        __m128i second = _mm_loadu_si128((const __m128i *)(code->bytes + at + 1));
        if (_mm_movemask_epi8(_mm_and_si128(_mm_cmpeq_epi8(first, _mm_set1_epi8(0x0f)),
                                            _mm_cmpeq_epi8(second, _mm_set1_epi8(0x05)))))
            break;
    }
    for (; at + 1 < code->size; at++)
        if (code->bytes[at] == 0x0f && code->bytes[at + 1] == 0x05)
            return code->file_vaddr + at;
    return segment_end(code);
}

/* The unwind table of glibc's return from a signal handler starts a byte before the code. In a
 * stripped program, decoding from there gives other instructions, and a patch would split a real
 * one. */
static bool is_signal_return(const struct code_segment *code, uint64_t call)
{
    static const char setup[] = "\x48\xc7\xc0\x0f\0\0\0"; /* mov $SYS_rt_sigreturn, %rax */
    size_t size = sizeof setup - 1, offset = call - code->file_vaddr;
    return offset >= size && !memcmp(code->bytes + offset - size, setup, size);
}

uint64_t arch_find_system_call(const struct code_segment *code, uint64_t from)
{
    uint64_t call = find_bytes(code, from);
    while (call < segment_end(code) && is_signal_return(code, call))
        call = find_bytes(code, call + CPU_SYSTEM_CALL_SIZE);
    return call;
}

/* lea distance(%rsp), %rsp */
static void put_stack_move(struct assembly *out, int32_t distance)
{
    assembly_put(out, "\x48\x8d\xa4\x24", 4);
    assembly_put32(out, (uint32_t)distance);
}

static void put_jrcxz(struct assembly *out, uint8_t distance)
{
    assembly_put(out, (const uint8_t[]){0xe3, distance}, 2);
}

/* lea -number(%rax), %ecx; jrcxz */
static void put_test(struct assembly *out, uint32_t number, uint8_t distance)
{
    assembly_put(out, "\x8d\x88", 2);
    assembly_put32(out, -number);
    put_jrcxz(out, distance);
}

/*         lea   -SYS_prctl(%rax), %ecx
 *         jrcxz 1f
 *         lea   -SYS_seccomp(%rax), %ecx
 *         jrcxz 1f
 *         ...
 *         jmp   2f
 *     1:  lea   -128(%rsp), %rsp
 *         jmp   entry_stub
 *     2: */
void arch_emit_system_call_check(struct assembly *out, const struct code_image *image,
                                 bool takes_all, uint64_t entry_stub)
{
    const uint32_t *numbers;
    for (size_t left = takes_all ? 0 : system_calls_wanted(image, &numbers); left--;)
        put_test(out, *numbers++, (uint8_t)(left * TEST_SIZE + CPU_SHORT_JUMP_SIZE));
    if (!takes_all)
        arch_emit_short_jump(
            out, NULL, assembly_here(out) + CPU_SHORT_JUMP_SIZE + LEA_RSP_SIZE + CPU_JUMP_SIZE);
    put_stack_move(out, -RED_ZONE);
    assembly_unmark(out);
    arch_emit_jump(out, entry_stub);
}

void arch_emit_system_call_resume(struct assembly *out, uint64_t call, uint64_t after)
{
    put_stack_move(out, RED_ZONE);
    put_jrcxz(out, CPU_JUMP_SIZE);
    arch_emit_jump(out, after);
    arch_emit_jump(out, call);
}
