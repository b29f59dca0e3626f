// Each AArch64 form that depends on its address works as a function's first instruction, and is
// measured, not merely counted. With FAR, no trampoline can lie within the reach of one branch.
// funcs: moved_*
// arch: aarch64
// build: -O2
// build: -O2 -no-pie
// build: -O2 -DFAR -Wl,--section-start=.before=0x100000,--section-start=.far=0x9100000,--section-start=.after=0x9110000
// expect: len(report["functions"]) == 21 and not report["skipped"]
// expect: all(row["calls"] == row["measured"] == 10 for row in report["functions"])
#include "../acceptance/cases/support/case.h"

#ifdef FAR
__asm__(".section .before,\"aw\",@nobits; .zero 0x9000000\n"
        ".section .after,\"aw\",@nobits; .zero 0x9000000\n.text");
#define SECTION ".section .far,\"ax\"\n"
#else
#define SECTION ".text\n"
#endif

/* Each is called through a pointer, which reaches any distance. */
#define FUNCTION(name, body)                                                                       \
    __asm__(SECTION ".p2align 4\n.globl " #name "\n.type " #name ",@function\n" #name ":\n" body   \
                    "\n.size " #name ",.-" #name "\n.text");                                       \
    long name(long a, long (*callee)(long));                                                       \
    static __typeof__(name) *volatile name##_pointer = name

#define TWO_WAYS " 1f; mov x0, #1; nop; ret; 1: mov x0, #2; ret"
#define LITERAL "; nop; ret; .p2align 4; 1: .quad 0x12345678fffffffe, 5"

FUNCTION(moved_adr, "adr x0, 1f; ldr x0, [x0]" LITERAL);
FUNCTION(moved_adrp, "adrp x0, 1f; ldr x0, [x0, :lo12:1f]" LITERAL);
FUNCTION(moved_ldr_w, "ldr w0, 1f" LITERAL);
FUNCTION(moved_ldr_x, "ldr x0, 1f" LITERAL);
FUNCTION(moved_ldrsw, "ldrsw x0, 1f" LITERAL);
FUNCTION(moved_ldr_s, "ldr s0, 1f; fmov w0, s0" LITERAL);
FUNCTION(moved_ldr_d, "ldr d0, 1f; fmov x0, d0" LITERAL);
FUNCTION(moved_ldr_q, "ldr q0, 1f; mov x0, v0.d[1]" LITERAL);
FUNCTION(moved_prfm, "prfm pldl1keep, 1f" LITERAL);
FUNCTION(moved_b, "b 1f; nop; nop; 1: mov x0, #2; ret");
FUNCTION(moved_b_cond, "cmp x0, #0; b.ne" TWO_WAYS);
FUNCTION(moved_cbz, "cbz x0," TWO_WAYS);
FUNCTION(moved_cbnz, "cbnz w0," TWO_WAYS);
FUNCTION(moved_tbz, "tbz x0, #0," TWO_WAYS);
FUNCTION(moved_tbnz, "tbnz x0, #0," TWO_WAYS);
FUNCTION(moved_br, "br x1; nop; nop");
FUNCTION(moved_loop, "0: subs x0, x0, #1; b.gt 0b; nop; ret");
FUNCTION(moved_before_loop, "mov x2, #0; nop; nop; 0: add x2, x2, #1; subs x0, x0, #1; b.ge 0b;"
                            "mov x0, x2; ret");
FUNCTION(moved_exclusive, "0: ldxr x2, [x0]; add x2, x2, #1; stxr w3, x2, [x0]; cbnz w3, 0b;"
                          "mov x0, x2; ret");
/* A call is among the first three, which move when the trampoline is far. */
#define CALLS(call)                                                                                \
    "stp x29, x30, [sp, #-16]!; mov x29, sp;" call "; 1: adr x1, 1b; sub x0, x0, x1;"              \
    "ldp x29, x30, [sp], #16; ret"
FUNCTION(whence, "mov x0, x30; ret");
FUNCTION(moved_bl, CALLS("bl whence"));
FUNCTION(moved_blr, CALLS("blr x1"));

static long negate(long value)
{
    return -value;
}

int main(void)
{
    const long literal = 0x12345678fffffffe;
    long shared = 0;
    for (long i = 0; i < 10; i++) {
        long odd = i & 1;
#define CALL(function) function##_pointer(odd, negate)
        REQUIRE(CALL(moved_adr) == literal && CALL(moved_adrp) == literal);
        REQUIRE(CALL(moved_ldr_x) == literal && CALL(moved_ldr_d) == literal);
        REQUIRE(CALL(moved_ldr_w) == 0xfffffffe && CALL(moved_ldr_s) == 0xfffffffe);
        REQUIRE(CALL(moved_ldrsw) == -2 && CALL(moved_ldr_q) == 5 && CALL(moved_prfm) == odd);
        REQUIRE(CALL(moved_b) == 2 && CALL(moved_b_cond) == 1 + odd && CALL(moved_br) == -odd);
        REQUIRE(CALL(moved_cbz) == 2 - odd && CALL(moved_cbnz) == 1 + odd);
        REQUIRE(CALL(moved_tbz) == 2 - odd && CALL(moved_tbnz) == 1 + odd);
        REQUIRE(moved_loop_pointer(i + 1, NULL) == 0 &&
                moved_before_loop_pointer(i, NULL) == i + 1);
        REQUIRE(moved_exclusive_pointer((long)&shared, NULL) == i + 1 && CALL(moved_bl) == 0);
        REQUIRE(moved_blr_pointer(0, (long (*)(long))(void *)whence_pointer) == 0);
    }
    puts("done");
}
