// Where a plain jump will not do, each other method keeps the program whole and the count exact.
// funcs: target_*
// arch: x86_64
// build: -O2
// build: -O2 -no-pie
// expect: len(report["functions"]) == 7 and all(row["calls"] == 10 for row in report["functions"])
// expect: skipped("target_case_at_one") and skipped("target_before_data")
#include "../acceptance/cases/support/case.h"

#define FUNCTION(name, body)                                                                       \
    ASM_FUNCTION(name, body);                                                                      \
    long name(long)
#define PADDING __asm__(".text\n.fill 16, 1, 0xcc")
#define ADD_100 ".rept 100; inc %rax; .endr;"

FUNCTION(target_own_padding, "ret");
PADDING;
FUNCTION(target_island, "lea 1(%rdi),%eax; ret");
FUNCTION(target_long_loop, "xchg %eax,%esi; 1: " ADD_100 "dec %rdi; jnz 1b; mov %rdi,%rax; ret");
FUNCTION(target_cold_part, "push %rbp; .Lback: test $1,%dil; jnz target_cold_part.cold;"
                           "mov %rdi,%rax; pop %rbp; ret");
ASM_FUNCTION(target_cold_part.cold, ADD_100 "inc %rdi; jmp .Lback");

/* No padding is in reach, so the code after it makes way. That ends in a tail call. */
FUNCTION(target_evicts, "lea 2(%rdi),%eax; ret");
FUNCTION(evicted, "lea 3(%rdi),%rdi; add $4,%rdi; jmp target_evicts");
FUNCTION(filling, "xor %eax,%eax;" ADD_100 "ret");

#define SWITCH                                                                                     \
    "dec %rdi; setle %cl; movzbl %cl,%ecx; lea 3f(%rip),%rdx; movslq (%rdx,%rcx,4),%rcx;"          \
    "add %rdx,%rcx; jmp *%rcx; 2: ret; .section .rodata; .p2align 2; 3: .long 1b-3b, 2b-3b; .text"
FUNCTION(target_case_at_two, "xor %eax,%eax; 1: add %rdi,%rax;" SWITCH);
PADDING;
FUNCTION(target_case_at_one, "cld; 1: mov %rdi,%rax;" SWITCH);
FUNCTION(target_waits, "mov $39,%eax; syscall; dec %rdi; jnz target_waits; mov %rdi,%rax; ret");
PADDING;

/* The table reads as a branch into the function, and must not be rewritten as one. */
FUNCTION(target_before_data, "push %rbp; 1: movzbl 2f+1(%rip),%eax; pop %rbp; ret");
__asm__("2: .byte 0x74, 1b-.-1");
PADDING;

int main(void)
{
    for (long i = 1; i <= 10; i++) {
        target_own_padding(0);
        REQUIRE(target_island(i) == i + 1 && target_long_loop(i) == 0 && target_waits(i) == 0);
        REQUIRE(target_cold_part(i) == i + (i & 1) && filling(0) == 100);
        REQUIRE(i & 1 ? target_evicts(i) == i + 2 : evicted(i) == i + 9);
        REQUIRE(target_case_at_two(i) == i * (i + 1) / 2 && target_case_at_one(i) == 1);
        REQUIRE(target_before_data(0) == 256 - 11);
    }
    puts("done");
}
