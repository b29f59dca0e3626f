/* The bytes of a system call, and the code around a patched one. No register is free there, so the
 * number is tested in place, by instructions that leave the flags alone. */
#include "common/patch/arch/aarch64/word.h"
#include "common/patch/image.h"

#include <sys/syscall.h>

#define WORD_SVC 0xd4000001U
#define WORD_PUSH_X8                                                                               \
    0xf81e0fe8U                 /* str x8, [sp, #-32]!; Go keeps a word below the stack pointer    \
                                 */
#define WORD_POP_X8 0xf84207e8U /* ldr x8, [sp], #32 */

uint64_t arch_find_system_call(const struct code_segment *code, uint64_t from)
{
    for (uint64_t at = from + -from % 4; at + 4 <= segment_end(code); at += 4)
        if (load32(code->bytes + (at - code->file_vaddr)) == WORD_SVC)
            return at;
    return segment_end(code);
}

/* add x8, x8, #amount, or sub */
static void put_add(struct assembly *out, int32_t amount)
{
    assembly_put32(out, amount < 0 ? 0xd1000108 | (uint32_t)-amount << 10
                                   : 0x91000108 | (uint32_t)amount << 10);
}

/* cbz w8, or cbnz, to the instruction that is `count` ahead */
static void put_test(struct assembly *out, bool if_zero, uint32_t count)
{
    assembly_put32(out, (if_zero ? 0x34000008 : 0x35000008) | count << 5);
}

/*         sub  x8, x8, #SYS_prctl
 *         cbz  w8, 1f
 *         sub  x8, x8, #(SYS_seccomp - SYS_prctl)
 *         cbnz w8, 2f
 *         add  x8, x8, #(SYS_seccomp - SYS_prctl)
 *     1:  add  x8, x8, #SYS_prctl
 *         str  x8, [sp, #-32]!
 *         b    entry_stub
 *     2:  add  x8, x8, #SYS_seccomp */
void arch_emit_system_call_check(struct assembly *out, const struct code_image *image,
                                 bool takes_all, uint64_t entry_stub)
{
    (void)image; /* none follows Go */
    if (takes_all) {
        assembly_put32(out, WORD_PUSH_X8);
        assembly_unmark(out);
        arch_emit_jump(out, entry_stub);
        return;
    }
    put_add(out, -SYS_prctl);
    assembly_unmark(out);
    put_test(out, true, 4);
    put_add(out, SYS_prctl - SYS_seccomp);
    put_test(out, false, 5);
    put_add(out, SYS_seccomp - SYS_prctl);
    put_add(out, SYS_prctl);
    assembly_put32(out, WORD_PUSH_X8);
    arch_emit_jump(out, entry_stub);
    put_add(out, SYS_seccomp);
}

void arch_emit_system_call_resume(struct assembly *out, uint64_t call, uint64_t after)
{
    put_test(out, true, 3);
    assembly_put32(out, WORD_POP_X8);
    arch_emit_jump(out, after);
    assembly_put32(out, WORD_POP_X8);
    arch_emit_jump(out, call);
}
