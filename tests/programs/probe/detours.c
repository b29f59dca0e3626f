/* detours: calls that leave the probe's common path by ways other than the calibrated ones. Each
 * region gives `inner` a new path, and the last call of `nap` outlasts the probe's deadline. */
#include "hwprof.h"
#include "tests/acceptance/cases/support/case.h"

#include <time.h>

ASM_FUNCTION(inner, "mov $100,%ecx; 1: nop; nop; dec %ecx; jnz 1b; ret");
ASM_FUNCTION(nap, "mov $35,%eax; xor %esi,%esi; syscall; ret"); /* nanosleep */
void inner(void);
void nap(const struct timespec *length);

int main(void)
{
    static const char *const names[] = {"a", "b", "c", "d", "e", "f"};
    for (unsigned i = 0; i < sizeof names / sizeof *names; i++) {
        HWPROF_SCOPE(names[i]);
        inner();
    }
    nap(&(struct timespec){0});
    nap(&(struct timespec){.tv_nsec = 250000000});
}
