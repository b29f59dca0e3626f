// A runtime that generates code finds its own return address on the stack, and its calls count.
// funcs: helper
// arch: x86_64
// expect: calls("helper") == 200 and field("helper", "measured") == 100
#include "../acceptance/cases/support/case.h"
#include <string.h>
#include <sys/mman.h>

static void *seen;

/* Looks from a frame further in, as a garbage collector does. */
__attribute__((noipa)) static void walk(void **slot)
{
    seen = slot ? *slot : NULL;
}

TARGET void helper(void **slot)
{
    walk(slot);
    sink++;
}

int main(void)
{
    /* push %rax; mov %rdi, %rax; lea -8(%rsp), %rdi; call *%rax; pop %rax; ret */
    static const char caller[] = "\x50\x48\x89\xf8\x48\x8d\x7c\x24\xf8\xff\xd0\x58\xc3";
    char *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, caller, sizeof caller);
    for (int i = 0; i < 100; i++) {
        helper(NULL);
        ((void (*)(void (*)(void **)))code)(helper);
        REQUIRE(seen == code + 11);
    }
    puts("done");
}
