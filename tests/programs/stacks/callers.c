/* callers WAY [ARGUMENT...]: reaches leaf() by the way named. */
#define _GNU_SOURCE
#include <alloca.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#ifdef __clang__
#define KEPT __attribute__((noinline))
#else
#define KEPT __attribute__((noipa))
#endif
/* After a call, so that it is no tail call. */
#define STAY() __asm__ volatile("nop" ::: "memory")

static char **arguments;
static char other_stack[1 << 16];
static volatile long sink;

KEPT static void use(void *memory)
{
    __asm__ volatile("" : : "r"(memory) : "memory");
}

KEPT static void leaf(void)
{
    sink++;
}

static inline __attribute__((always_inline)) void folded_in(void)
{
    leaf();
    STAY();
}

KEPT static void inner(void)
{
    char buffer[20000];
    use(buffer);
    folded_in();
}

KEPT static void outer(void)
{
    inner();
    STAY();
}

KEPT static void tail_call(void)
{
    sink++;
    outer();
}

KEPT static void realigned(void)
{
    _Alignas(128) char aligned[128];
    use(aligned);
    use(alloca(100 + (size_t)sink));
    outer();
    STAY();
}

static int compare(const void *left, const void *right)
{
    outer();
    return left != right;
}

KEPT static void through_libc(void)
{
    int pair[2] = {0};
    qsort(pair, 2, sizeof *pair, compare);
}

KEPT _Noreturn static void finish(int number)
{
    outer();
    _exit(number != SIGSEGV);
}

KEPT static void never_returns(void)
{
    finish(SIGSEGV);
}

/* It faults in its first instruction, so the byte before belongs to another function. */
KEPT static int load(const int *address)
{
    return *address;
}

KEPT static void fault(void)
{
    sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, NULL);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = finish, .sa_flags = SA_ONSTACK}, NULL);
    sink = load((const int *)sink);
}

static void *worker(void *unused)
{
    realigned();
    return unused;
}

KEPT static void thread(void)
{
    pthread_t id;
    pthread_create(&id, NULL, worker, NULL);
    pthread_join(id, NULL);
}

KEPT static void fiber(void)
{
    static ucontext_t home, away;
    getcontext(&away);
    away.uc_stack = (stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack};
    away.uc_link = &home;
    makecontext(&away, outer, 0);
    swapcontext(&home, &away);
}

KEPT static void recurse(int depth)
{
    depth ? recurse(depth - 1) : leaf();
    STAY();
}

KEPT static void deep(void)
{
    recurse(500);
}

/* Each library is unloaded before the next, which is likely to take its addresses. */
KEPT static void plugins(void)
{
    for (char **path = arguments; *path; path++) {
        void *library = dlopen(*path, RTLD_NOW);
        void (*call_back)(void (*)(void)) = library ? dlsym(library, "call_back") : NULL;
        if (!call_back)
            abort();
        call_back(outer);
        dlclose(library);
    }
}

KEPT static void one_slow_call(int slow)
{
    if (slow)
        usleep(300000);
    sink++;
}

KEPT static void often(void)
{
    for (int i = 0; i < 20000; i++)
        one_slow_call(0);
    one_slow_call(1);
    STAY();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*go)(void);
    } ways[] = {
        {"outer", outer},
        {"tail_call", tail_call},
        {"realigned", realigned},
        {"through_libc", through_libc},
        {"never_returns", never_returns},
        {"fault", fault},
        {"thread", thread},
        {"fiber", fiber},
        {"deep", deep},
        {"plugins", plugins},
        {"often", often},
    };
    arguments = argv + 2;
    for (size_t i = 0; argc > 1 && i < sizeof ways / sizeof *ways; i++)
        if (strcmp(argv[1], ways[i].name) == 0)
            ways[i].go();
    puts("done");
}
