/* known: each use_ function makes a known number of allocations. Prints, for each, a line of its
 * name and the allocs, alloc-bytes and frees of one call. */
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <malloc.h>
#include <new>
#include <thread>
#include <vector>

#define MEASURED extern "C" __attribute__((noinline))

namespace
{

constexpr int threads = 3, rounds = 100;
volatile size_t too_much = size_t{1} << 62;

/* So that the compiler drops no allocation. */
template <typename T> T *kept(T *block)
{
    T *volatile copy = block;
    return copy;
}

struct alignas(128) Wide {
    char bytes[256];
};

} // namespace

MEASURED void use_nothing()
{
    free(kept<void>(nullptr));
    delete kept<long>(nullptr);
}

MEASURED void use_malloc()
{
    free(kept(malloc(100)));
    free(kept(malloc(1 << 20)));
}

MEASURED void use_calloc()
{
    free(kept(calloc(7, 11)));
}

MEASURED void use_realloc()
{
    void *block = realloc(kept<void>(nullptr), 10);
    block = realloc(kept(block), 5000);
    free(kept(reallocarray(kept(block), 3, 100000)));
}

MEASURED void use_aligned()
{
    void *block = nullptr;
    if (posix_memalign(&block, 64, 100) == 0)
        free(kept(block));
    free(kept(aligned_alloc(256, 512)));
    free(kept(memalign(8, 30)));
    free(kept(valloc(4096)));
}

MEASURED void use_strdup()
{
    free(kept(strdup(kept("seven.."))));
}

MEASURED void use_new()
{
    delete kept(new long);
    delete[] kept(new char[1000]);
    delete kept(new (std::nothrow) int);
    ::operator delete(kept(::operator new(50)));
}

MEASURED void use_aligned_new()
{
    delete kept(new Wide);
    delete[] kept(new Wide[2]);
}

MEASURED void use_too_much()
{
    free(kept(malloc(too_much)));
    free(kept(calloc(too_much, 8)));
    void *block = malloc(5);
    void *larger = realloc(kept(block), too_much);
    free(larger ? larger : block);
}

/* Counting has to go on after an exception leaves the allocator. */
static void fail_to_allocate()
{
    try {
        ::operator delete(kept(::operator new(too_much)));
    } catch (const std::bad_alloc &) {
        return;
    }
    abort();
}

MEASURED void use_callees()
{
    use_calloc();
    free(kept(malloc(3)));
    use_calloc();
}

static void use_all()
{
    for (int i = 0; i < rounds; i++) {
        for (auto use : {use_nothing, use_malloc, use_realloc, use_aligned, use_strdup, use_new,
                         use_aligned_new, use_too_much, use_callees}) {
            use();
            free(kept(malloc(1))); /* in no measured call */
        }
        fail_to_allocate();
    }
}

int main()
{
    std::vector<std::thread> others(threads - 1);
    for (std::thread &other : others)
        other = std::thread(use_all);
    use_all();
    for (std::thread &other : others)
        other.join();
    puts("use_nothing 0 0 0\n"
         "use_malloc 2 1048676 2\n"
         "use_calloc 1 77 1\n"
         "use_realloc 3 305010 3\n"
         "use_aligned 4 4738 4\n"
         "use_strdup 1 8 1\n"
         "use_new 4 1062 4\n"
         "use_aligned_new 2 768 2\n"
         "use_too_much 1 5 1\n"
         "use_callees 3 157 3");
}
