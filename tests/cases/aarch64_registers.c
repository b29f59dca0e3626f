// Every register but x16 and x17 passes through a call untouched, both ways: x8, x18 and whole
// vector registers too. So do errno and arguments on the stack, on a thread's first call as later.
// funcs: quiet,many,big,extended,sets_errno
// arch: aarch64
// expect: all(calls(f) == 100 for f in "quiet many big extended sets_errno".split())
#include "../acceptance/cases/support/case.h"

#include <errno.h>
#include <pthread.h>

#define GENERAL ".irp r,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,18\n"
#define VECTOR ".irp r,0,1,2,3,4,5,6,7,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"

ASM_FUNCTION(quiet, "nop; nop; nop; ret");
ASM_FUNCTION(changed_registers,
             "stp x29, x30, [sp, #-32]!; str x19, [sp, #16]; mov x19, #19\n" GENERAL
             "mov x\\r, #100 + \\r\n.endr\n" VECTOR "movi v\\r\\().16b, #1 + \\r\n.endr\n"
             "bl quiet; sub x19, x19, #19\n" GENERAL
             "sub x\\r, x\\r, #100 + \\r; orr x19, x19, x\\r\n.endr\n" VECTOR
             "addv b\\r, v\\r\\().16b; fmov w0, s\\r; sub x0, x0, #(16 + 16 * \\r) & 255\n"
             "orr x19, x19, x0\n.endr\n"
             "mov x0, x19; ldr x19, [sp, #16]; ldp x29, x30, [sp], #32; ret");
long changed_registers(void);

struct block {
    long v[9];
};

TARGET long many(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j)
{
    return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i + 10 * j;
}

TARGET struct block big(struct block block)
{
    block.v[8] += block.v[0];
    return block;
}

TARGET long double extended(long double x)
{
    return x / 3 + (long double)sink;
}

TARGET int sets_errno(int next)
{
    int seen = errno;
    errno = next;
    return seen;
}

static void *check(void *first)
{
    for (long i = (long)first; i < (long)first + 20 * 5; i++) {
        errno = EDOM;
        REQUIRE(i % 5 != 0 || changed_registers() == 0);
        REQUIRE(i % 5 != 1 || many(1, 2, 3, 4, 5, 6, 7, 8, 9, 10) == 385);
        REQUIRE(i % 5 != 2 || big((struct block){{5, [8] = 2}}).v[8] == 7);
        REQUIRE(i % 5 != 3 || extended(1.0L) == 1.0L / 3);
        REQUIRE(i % 5 != 4 || (sets_errno(ERANGE) == EDOM && errno == ERANGE));
    }
    return NULL;
}

int main(void)
{
    for (long first = 0; first < 5; first++) {
        pthread_t thread;
        pthread_create(&thread, NULL, check, (void *)first);
        pthread_join(thread, NULL);
    }
    puts("done");
}
