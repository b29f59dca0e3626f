/* Spends time under each kind of frame that its arguments name. Each kind ends in a function of its
 * own, whose name starts with "in_", so that a test knows the only stack that it can have. */
#include "tests/programs/sampling/pace.h"

#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <ucontext.h>
#endif

#define FRAME __attribute__((noipa)) static
#define INLINE __attribute__((always_inline)) static inline
#define NO_TAIL_CALL __asm__ volatile("" ::: "memory")

enum { BUSY_NS = 60000000, DEEP_FRAMES = 100, HUGE_FRAMES = 20000 };

static volatile unsigned long sink;

#define REPEAT(work)                                                                               \
    for (long end = pace_cpu_ns() + BUSY_NS; pace_cpu_ns() < end;)                                 \
        for (int i = 0; i < 20000; i++)                                                            \
    work

#define SPINNER(name)                                                                              \
    FRAME void name(void)                                                                          \
    {                                                                                              \
        REPEAT(sink++);                                                                            \
    }

#define CALLER(name, call)                                                                         \
    FRAME void name(void)                                                                          \
    {                                                                                              \
        call;                                                                                      \
        NO_TAIL_CALL;                                                                              \
    }

SPINNER(in_plain)
SPINNER(in_thread)
SPINNER(in_handler)
SPINNER(in_deep)
SPINNER(in_huge)
SPINNER(in_callback)

INLINE void inlined(void)
{
    in_plain(); /* the line of the call */
    NO_TAIL_CALL;
}

CALLER(plain, inlined())

FRAME void *thread_main(void *unused)
{
    in_thread();
    NO_TAIL_CALL;
    return unused;
}

FRAME void thread(void)
{
    pthread_t id;
    pthread_create(&id, NULL, thread_main, NULL);
    pthread_join(id, NULL);
}

FRAME void handler(int signal)
{
    (void)signal;
    in_handler();
    NO_TAIL_CALL;
}

FRAME void signalled(void)
{
    static char other_stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
    NO_TAIL_CALL;
}

FRAME void descend(int depth, size_t bytes, void (*last)(void))
{
    char *room = alloca(bytes);
    __asm__ volatile("" : : "r"(room) : "memory");
    if (depth > 1)
        descend(depth - 1, bytes, last);
    else
        last();
    NO_TAIL_CALL;
}

CALLER(deep, descend(DEEP_FRAMES, 1024, in_deep))
CALLER(huge, descend(HUGE_FRAMES, 16, in_huge))

FRAME void in_sleep(void)
{
    for (int i = 0; i < 3 * BUSY_NS / PACE_SLICE_NS; i++) {
        nanosleep(&(struct timespec){.tv_nsec = PACE_SLICE_NS}, NULL);
        pace_end_slice();
    }
}

FRAME void nothing(void)
{
}

FRAME void detour(int depth)
{
    if (depth)
        detour(depth - 1);
    else
        descend(1, 16, nothing);
    NO_TAIL_CALL;
}

/* The detour leaves return addresses where the descent has its untouched room. */
FRAME void blocked(void)
{
    detour(10);
    descend(1, 512, in_sleep);
    NO_TAIL_CALL;
}

__attribute__((cold, noipa)) static void warn(void)
{
    sink++;
}

FRAME void in_cold(int is_rare)
{
    if (is_rare) {
        warn();
        REPEAT(sink += 3);
    }
    sink += 2;
}

CALLER(cold, in_cold(1))

INLINE int toss_coin(unsigned long *state)
{
    *state = *state * 6364136223846793005UL + 1;
    return (int)(*state >> 63);
}

/* A timer seldom finds the CPU on the PLT's one jump, unless a mispredicted branch came before. */
FRAME void in_library(void)
{
    unsigned long state = 1;
    FILE *file = stdin;
    REPEAT(if (toss_coin(&state)) fileno(file));
}

CALLER(library, in_library())

FRAME void in_vdso(void)
{
    struct timespec now;
    REPEAT(clock_gettime(CLOCK_MONOTONIC, &now));
}

CALLER(vdso, in_vdso())

#ifdef __GLIBC__
SPINNER(in_fiber)
CALLER(fiber_main, in_fiber())

FRAME void fiber(void)
{
    static char stack[1 << 16];
    static ucontext_t context, back;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    context.uc_link = &back;
    makecontext(&context, fiber_main, 0);
    swapcontext(&back, &context);
}
#endif

/* A function with a frame pointer that calls its argument. Its name comes only afterwards. */
FRAME void generated(void)
{
#ifdef __aarch64__
    static const unsigned code[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#else
    static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
#endif
    char *page =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, code, sizeof code);
    __builtin___clear_cache(page, page + sizeof code);
    ((void (*)(void (*)(void)))page)(in_callback);

    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    fprintf(map, "%lx 1000 replaced\nnot a line\n%p %zx JS:*made up.js:1\n", (unsigned long)page,
            (void *)page, sizeof code);
    fclose(map);
    puts(path);
}

int main(int argc, char **argv)
{
#define KIND(name)                                                                                 \
    {                                                                                              \
#name, name                                                                                \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } kinds[] = {
        KIND(plain),   KIND(thread), KIND(signalled), KIND(deep), KIND(huge),
        KIND(blocked), KIND(cold),   KIND(library),   KIND(vdso), KIND(generated),
#ifdef __GLIBC__
        KIND(fiber),
#endif
    };
    for (int i = 1; i < argc; i++) {
        if (!strcmp(argv[i], "unlink"))
            unlink(argv[0]);
        for (size_t k = 0; k < sizeof kinds / sizeof *kinds; k++)
            if (!strcmp(argv[i], kinds[k].name))
                kinds[k].run();
    }
    return 0;
}
