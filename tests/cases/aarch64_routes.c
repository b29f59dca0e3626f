// Functions of one instruction, long loops to the start and side entries are counted exactly.
// funcs: target_*
// arch: aarch64
// expect: len(report["functions"]) == 6 and all(row["calls"] == 10 for row in report["functions"])
#include "../acceptance/cases/support/case.h"

#define FUNCTION(name, body)                                                                       \
    ASM_FUNCTION(name, body);                                                                      \
    long name(long)

FUNCTION(target_only_returns, "ret");
FUNCTION(target_only_jumps, "b neighbour");
FUNCTION(neighbour, "add x0, x0, #9; ret");
FUNCTION(target_long_loop, "0: .rept 100; nop; .endr; subs x0, x0, #1; b.ne 0b; ret");
FUNCTION(target_waits, "0: mov x9, x0; mov x8, #172; svc #0; sub x0, x9, #1; cbnz x0, 0b; ret");
FUNCTION(target_entered_inside, "hint 34; .Linside: add x0, x0, #1; ret");
FUNCTION(side_door, "add x0, x0, #100; b .Linside");
FUNCTION(target_branches_on_flags, "b.eq 1f; mov x0, #1; ret; 1: mov x0, #2; ret");
FUNCTION(sets_flags, "tst x0, #1; b target_branches_on_flags");

int main(void)
{
    for (long i = 1; i <= 10; i++) {
        REQUIRE(target_only_returns(i) == i && target_only_jumps(i) == i + 9);
        REQUIRE(target_long_loop(i) == 0 && target_waits(i) == 0);
        REQUIRE(target_entered_inside(i) == i + 1 && side_door(i) == i + 101);
        REQUIRE(sets_flags(i) == 2 - (i & 1));
    }
    puts("done");
}
