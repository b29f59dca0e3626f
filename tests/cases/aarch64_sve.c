// Whole SVE registers pass through a call, also when the probe has to ask the kernel.
// funcs: quiet
// env: HWPROF_EVENTS=context-switches,cpu-time-ns,page-faults
// arch: aarch64
// expect: calls("quiet") == 100
#include "../acceptance/cases/support/case.h"

#include <sys/auxv.h>

ASM_FUNCTION(quiet, "nop; nop; nop; ret");
/* Returns how many bytes have changed. */
ASM_FUNCTION(changed_bytes,
             ".arch_extension sve\n stp x29, x30, [sp, #-16]!; ptrue p7.b; ptrue p0.b\n"
             "index z0.b, #1, #3; mov z31.d, z0.d; bl quiet; index z1.b, #1, #3\n"
             "cmpeq p2.b, p7/z, z0.b, z1.b; cmpeq p3.b, p0/z, z31.b, z1.b\n"
             "cntp x0, p2, p3.b; cntb x1; sub x0, x1, x0; ldp x29, x30, [sp], #16; ret");
void quiet(void);
long changed_bytes(void);

int main(void)
{
    for (int i = 0; i < 100; i++) {
        usleep(100);
        if (getauxval(AT_HWCAP) & HWCAP_SVE)
            REQUIRE(changed_bytes() == 0);
        else
            quiet();
    }
    puts("done");
}
