/* Heaps whose sizes are known. The first argument picks one. */
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <malloc.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

#define SITE extern "C" __attribute__((noinline))

static void *volatile sink;
static void *held[1 << 20];

static void *used(void *block)
{
    sink = block;
    return block;
}

SITE void *make_block(size_t size)
{
    return used(malloc(size));
}

SITE void leaks_its_block()
{
    used(make_block(100));
}

SITE void frees_its_block()
{
    free(used(make_block(100)));
    sink = nullptr;
}

static inline __attribute__((always_inline)) void *inlined_maker()
{
    return used(malloc(3000));
}

SITE void calls_inlined()
{
    used(inlined_maker());
}

SITE void holds_for_a_while(size_t count, size_t size)
{
    for (size_t i = 0; i < count; i++)
        held[i] = used(malloc(size));
}

SITE void frees_held(size_t count)
{
    for (size_t i = 0; i < count; i++)
        free(held[i]);
}

SITE void asks_for_much()
{
    used(make_block(100000));
}

/* One block in 1,000 of a busy allocation site is leaked. */
static void leak()
{
    calls_inlined(); // later, its one block could share the busy site's odds, and go unsampled
    for (int i = 0; i < 1000000; i++) {
        frees_its_block();
        if (i % 1000 == 0)
            leaks_its_block();
    }
}

static void peak()
{
    holds_for_a_while(400000, 100);
    std::thread(frees_held, 400000).join();
    for (int i = 0; i < 50000; i++)
        leaks_its_block();
}

struct alignas(128) wide {
    char bytes[256];
};

SITE void keeps_each_form()
{
    void *aligned = nullptr;
    if (posix_memalign(&aligned, 64, 1))
        exit(1);
    used(aligned);
    used(calloc(2, 1));
    used(aligned_alloc(4, 4));
    used(memalign(64, 8));
    used(realloc(used(malloc(5000)), 16));
    used(new char[32]);
    used(new wide);
    void *kept = used(malloc(512));
    volatile size_t too_much = PTRDIFF_MAX;
    if (realloc(kept, too_much))
        exit(1);
}

SITE void frees_each_form()
{
    void *aligned = nullptr;
    if (posix_memalign(&aligned, 64, 1000))
        exit(1);
    free(used(aligned));
    free(realloc(used(malloc(1000)), 200000));
    delete[] static_cast<char *>(used(new char[1000]));
    delete static_cast<wide *>(used(new wide));
    std::allocator<char> sized;
    sized.deallocate(static_cast<char *>(used(sized.allocate(1000))), 1000);
    sink = nullptr;
}

SITE void grows_a_vector()
{
    auto *numbers = static_cast<std::vector<int> *>(used(new std::vector<int>));
    numbers->reserve(1000);
    used(numbers->data());
}

static void forks(int children)
{
    holds_for_a_while(1000, 1000);
    for (int i = 0; i < children; i++) {
        if (fork() == 0) {
            frees_held(400);
            calls_inlined();
            _exit(0);
        }
        wait(nullptr);
    }
}

static void many()
{
    holds_for_a_while(1 << 20, 48);
    std::thread threads[3];
    for (auto &thread : threads)
        thread = std::thread(leak);
    for (auto &thread : threads)
        thread.join();
}

/* Takes one command a line, and answers each. */
static void obey()
{
    for (char line[32]; puts("ready") >= 0 && !fflush(stdout) && fgets(line, sizeof line, stdin);)
        if (*line == 'h')
            holds_for_a_while(1000, 1000);
        else if (*line == 'f')
            frees_held(1000);
        else
            for (int i = 0; i < 100; i++)
                leaks_its_block();
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    if (!strcmp(mode, "leak")) {
        leak();
    } else if (!strcmp(mode, "peak")) {
        peak();
    } else if (!strcmp(mode, "forks")) {
        forks(argc > 2 ? (int)strtol(argv[2], nullptr, 10) : 1);
    } else if (!strcmp(mode, "ranks")) {
        asks_for_much();
        for (int i = 0; i < 900; i++)
            leaks_its_block();
    } else if (!strcmp(mode, "many")) {
        many();
    } else if (!strcmp(mode, "obey")) {
        obey();
    } else {
        keeps_each_form();
        frees_each_form();
        grows_a_vector();
    }
    return 0;
}
