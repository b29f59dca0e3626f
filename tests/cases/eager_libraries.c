// Calls from a library's constructor, and from a thread that it starts, are all counted, whether it
// is linked or loaded. A measured function that ends in dlopen keeps the program's RUNPATH.
// funcs: eager_step,load
// library: eager.c
// build: -O2 -Wl,--enable-new-dtags,-rpath,$ORIGIN/lib
// build: -O2 -Wl,--enable-new-dtags,-rpath,$ORIGIN/lib -Llib -Wl,--no-as-needed -leager
// expect: field("eager_step", "measured") == 100001 and calls("load") == 1 and field("load", "open") == 0
#include "../acceptance/cases/support/case.h"
#include <dlfcn.h>

TARGET void *load(const char *name)
{
    sink++;
    return dlopen(name, RTLD_NOW);
}

int main(void)
{
    REQUIRE(!dlerror());
    void *library = load("libeager.so");
    REQUIRE(library);
    printf("%ld\n", ((long (*)(void))dlsym(library, "eager_finish"))());
}
