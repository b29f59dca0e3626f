// Each x86-64 form that depends on its address works as a function's first instruction, and is
// measured, not merely counted.
// funcs: moved_*
// arch: x86_64
// build: -O2
// build: -O2 -no-pie
// expect: len(report["functions"]) == 17 and not report["skipped"]
// expect: all(row["calls"] == row["measured"] == 10 for row in report["functions"])
#include "../acceptance/cases/support/case.h"

#define FUNCTION(name, body)                                                                       \
    __asm__(".text\n.p2align 4");                                                                  \
    ASM_FUNCTION(name, body);                                                                      \
    long name(long a, long (*callee)(void), long c, long counter)

#define TWO_WAYS " 1f; mov $1,%eax; ret; 1: mov $2,%eax; ret"
/* 1 when the callee saw the address after the call. */
#define RETURNS_HERE "; 1: lea 1b(%rip),%rdx; cmp %rdx,%rax; sete %al; movzbl %al,%eax; ret"

ASM_FUNCTION(whence, "mov (%rsp),%rax; ret");
long whence(void);

long word = 42;
long (*slot)(void) = whence;

FUNCTION(moved_load, "mov word(%rip),%rax; ret");
FUNCTION(moved_store_of_immediate, "addq $1000,word(%rip); mov word(%rip),%rax; ret");
FUNCTION(moved_address, "lea word(%rip),%rax; ret");
FUNCTION(moved_vector_load, "movq word(%rip),%xmm0; movq %xmm0,%rax; ret");
FUNCTION(moved_short_jump, "jmp" TWO_WAYS);
FUNCTION(moved_long_jump, "{disp32} jmp" TWO_WAYS);
FUNCTION(moved_short_branch, "test %edi,%edi; jne" TWO_WAYS);
FUNCTION(moved_long_branch, "test %edi,%edi; {disp32} jne" TWO_WAYS);
FUNCTION(moved_jrcxz, "jrcxz" TWO_WAYS);
FUNCTION(moved_loop, "loop" TWO_WAYS);
FUNCTION(moved_branch_within, "xchg %eax,%edi; jrcxz 1f; cltd; 1: inc %rax; ret");
FUNCTION(moved_after_endbr64, "endbr64; mov word(%rip),%rax; ret");
FUNCTION(moved_call, "call whence" RETURNS_HERE);
FUNCTION(moved_call_of_register, "mov %rsi,%rax; call *%rax" RETURNS_HERE);
FUNCTION(moved_call_of_slot, "call *slot(%rip)" RETURNS_HERE);
FUNCTION(moved_call_of_stack, "push %rsi; push %rdi; call *8(%rsp); 1: add $16,%rsp;"
                              "lea 1b(%rip),%rdx; sub %rdx,%rax; inc %rax; ret");
FUNCTION(moved_jump_through_slot, "jmp *1f(%rip); 2: mov $7,%eax; ret; .data; 1: .quad 2b; .text");

int main(void)
{
    for (long i = 0; i < 10; i++) {
        long odd = i & 1, before = word;
#define CALL(function) function(odd, whence, 0, odd)
        REQUIRE(CALL(moved_store_of_immediate) == before + 1000);
        REQUIRE(CALL(moved_load) == word && CALL(moved_vector_load) == word);
        REQUIRE(CALL(moved_address) == (long)&word && CALL(moved_after_endbr64) == word);
        REQUIRE(CALL(moved_short_jump) == 2 && CALL(moved_long_jump) == 2);
        REQUIRE(CALL(moved_short_branch) == 1 + odd && CALL(moved_long_branch) == 1 + odd);
        REQUIRE(CALL(moved_jrcxz) == 2 - odd && CALL(moved_loop) == 2 - odd);
        REQUIRE(CALL(moved_branch_within) == odd + 1 && CALL(moved_jump_through_slot) == 7);
        REQUIRE(CALL(moved_call) == 1 && CALL(moved_call_of_register) == 1);
        REQUIRE(CALL(moved_call_of_slot) == 1 && CALL(moved_call_of_stack) == 1);
    }
    puts("done");
}
