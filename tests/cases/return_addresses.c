// A function that looks at its caller, itself or by a tail call, still sees the true one.
// funcs: whence,whence_by_tail_call,whence_in_switch,next_symbol
// build: -O2
// build: -O2 -fno-plt -fno-omit-frame-pointer
// expect: all(calls(f) == 10 for f in "whence_by_tail_call whence_in_switch next_symbol".split())
// expect: calls("whence") == 20
// expect: field("next_symbol", "measured") == 0
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "../acceptance/cases/support/case.h"

#include <dlfcn.h>

TARGET void *whence(void)
{
    return __builtin_return_address(0);
}

TARGET void *whence_by_tail_call(void)
{
    sink = getpid();
    return whence();
}

TARGET void *whence_in_switch(int choice)
{
#define CASE(n)                                                                                    \
    case n:                                                                                        \
        sink = sink * (n) + choice;                                                                \
        return NULL;
    switch (choice) {
        CASE(0)
        CASE(1)
        CASE(2) CASE(4) CASE(5) CASE(6) CASE(7) CASE(8) case 3 : return __builtin_return_address(0);
    default:
        return NULL;
    }
}

TARGET void *next_symbol(const char *name)
{
    return dlsym(RTLD_NEXT, name);
}

static int is_in_program(void *address)
{
    Dl_info ours, theirs;
    return dladdr((void *)is_in_program, &ours) && dladdr(address, &theirs) &&
           ours.dli_fbase == theirs.dli_fbase;
}

int main(void)
{
    for (int i = 0; i < 10; i++) {
        REQUIRE(is_in_program(whence()) && is_in_program(whence_by_tail_call()));
        REQUIRE(is_in_program(whence_in_switch(3)));
        REQUIRE(next_symbol("puts") == dlsym(RTLD_NEXT, "puts"));
    }
    puts("done");
}
