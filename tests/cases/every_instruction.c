// A signal lands on every instruction of the probe. Its handler can walk the stack from there, and
// can make measured calls itself.
// funcs: outer,tail,inner
// arch: x86_64
// env: HWPROF_EVENTS=time-ns
// expect: calls("outer") == calls("tail") == 24 and calls("inner") == reported("inner")
// expect: field("outer", "open") == field("inner", "open") == 0 and field("outer", "measured") == 24
#define _GNU_SOURCE
#include "../acceptance/cases/support/case.h"
#include <dlfcn.h>
#include <execinfo.h>
#include <signal.h>

enum { TRAP_FLAG = 0x100, DEPTH_MAX = 64 };
static void *outermost;
static long inner_calls, steps;
static volatile int reenters;

TARGET long inner(long x)
{
    __atomic_add_fetch(&inner_calls, 1, __ATOMIC_RELAXED);
    return x + 1;
}
TARGET long tail(long x)
{
    sink = x;
    return inner(2 * x);
}
TARGET long outer(long x)
{
    return inner(x) + tail(x);
}

static void *find_outermost(void)
{
    void *frames[DEPTH_MAX];
    return frames[backtrace(frames, DEPTH_MAX) - 1];
}

static void on_step(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    Dl_info module;
    void *pc = (void *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    steps++;
    /* A trampoline has no unwind table, so a walk from there ends early. */
    REQUIRE(find_outermost() == outermost || !dladdr(pc, &module));
    if (reenters)
        REQUIRE(inner(7) == 8);
}

static void set_trap_flag(long flag)
{
    __asm__ volatile("lea -128(%%rsp), %%rsp; .cfi_adjust_cfa_offset 128\n"
                     "pushf; .cfi_adjust_cfa_offset 8\n"
                     "andq $~0x100, (%%rsp); or %0, (%%rsp)\n"
                     "popf; .cfi_adjust_cfa_offset -8\n"
                     "lea 128(%%rsp), %%rsp; .cfi_adjust_cfa_offset -128"
                     :
                     : "r"(flag)
                     : "cc", "memory");
}

int main(void)
{
    outermost = find_outermost();
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO}, NULL);
    for (long i = 0; i < 24; i++) {
        reenters = i >= 22;
        set_trap_flag(i >= 20 ? TRAP_FLAG : 0);
        long result = outer(i);
        set_trap_flag(0);
        REQUIRE(result == 3 * i + 2);
    }
    REQUIRE(steps > 40);
    fprintf(stderr, "inner=%ld\n", inner_calls);
}
