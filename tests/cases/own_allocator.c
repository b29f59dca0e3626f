// A program's own allocator is measured, and the library's start does not exhaust it.
// funcs: malloc,free
// build: -O2 -fno-builtin
// env: HWPROF_EVENTS=allocs,alloc-bytes,frees
// expect: field("malloc", "measured") >= 1000 and stat("malloc", "allocs", "p50") == 1
// expect: stat("malloc", "alloc-bytes", "p50") == 24 and stat("free", "frees", "total") == 1000
#include "../acceptance/cases/support/case.h"
#include <string.h>

static _Alignas(16) char heap[1 << 18];
static size_t used;

TARGET void *malloc(size_t size)
{
    size = (size + 15) / 16 * 16;
    used += size;
    return used <= sizeof heap ? heap + used - size : NULL;
}
TARGET void free(void *ptr)
{
    sink += ptr != NULL;
}
TARGET void *calloc(size_t nmemb, size_t size)
{
    return malloc(nmemb * size); // NOLINT(clang-analyzer-optin.portability.UnixAPI): 0 is fine
}
TARGET void *realloc(void *ptr, size_t size)
{
    void *larger = malloc(size);
    return ptr && larger ? memmove(larger, ptr, size) : larger;
}

int main(void)
{
    for (int i = 0; i < 1000; i++) {
        void *block = malloc(24);
        REQUIRE(block);
        free(block);
    }
    puts("done");
}
