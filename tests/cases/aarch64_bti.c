// In a page that BTI guards, indirect calls still land, the jump back from the moved code is
// allowed, and the page stays guarded. The program guards the page itself, before the library
// starts, as Debian's start files keep a linker from marking a whole program.
// funcs: guarded_*
// arch: aarch64
// expect: len(report["functions"]) == 5 and not report["skipped"]
// expect: all(row["calls"] == row["measured"] == 10 for row in report["functions"])
#include "../acceptance/cases/support/case.h"

#include <setjmp.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#define FUNCTION(name, body)                                                                       \
    ASM_FUNCTION(name, body);                                                                      \
    long name(long);                                                                               \
    static __typeof__(name) *volatile name##_pointer = name

__asm__(".arch armv8.5-a\n.text\n.p2align 16\n.globl first_page\nfirst_page:");
FUNCTION(no_landing, "add x0, x0, #1; ret");
FUNCTION(guarded_bti_c, "bti c; add x0, x0, #1; ret");
FUNCTION(guarded_bti_jc, "bti jc; cbz x0, 1f; add x0, x0, #1; 1: ret");
FUNCTION(guarded_paciasp, "paciasp; stp x29, x30, [sp, #-16]!; add x0, x0, #3;"
                          "ldp x29, x30, [sp], #16; autiasp; ret");
FUNCTION(guarded_pacibsp, "pacibsp; add x0, x0, #4; autibsp; ret");
FUNCTION(guarded_both, "bti c; paciasp; add x0, x0, #5; autiasp; ret");
__asm__(".p2align 16");
extern char first_page[];

static int guarded;
static sigjmp_buf trapped;

static void guard(void)
{
    guarded = getauxval(AT_HWCAP2) & HWCAP2_BTI &&
              !mprotect(first_page, 1 << 16, PROT_READ | PROT_EXEC | PROT_BTI);
}
__attribute__((section(".preinit_array"), used)) static void (*const early)(void) = guard;

static void on_trap(int signal_number)
{
    siglongjmp(trapped, signal_number); // NOLINT(bugprone-signal-handler,cert-sig30-c): the point
}

int main(void)
{
    for (long i = 0; i < 10; i++) {
        REQUIRE(guarded_bti_c_pointer(i) == i + 1 && guarded_bti_jc_pointer(i) == i + !!i);
        REQUIRE(guarded_paciasp_pointer(i) == i + 3 && guarded_pacibsp_pointer(i) == i + 4);
        REQUIRE(guarded_both_pointer(i) == i + 5);
    }
    signal(SIGILL, on_trap);
    if (!sigsetjmp(trapped, 1)) {
        no_landing_pointer(0);
        REQUIRE(!guarded);
    }
    puts("done");
}
