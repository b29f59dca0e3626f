/* A wrapper of malloc whose frame lies across the end of a page of the stack. */
#include <alloca.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#define SITE __attribute__((noinline))

enum { PAGE = 4096, STACK_BYTES = 64 * PAGE };

static void *volatile sink;
static volatile uintptr_t wrappers_frame;
static volatile size_t frame_bytes = 16;

SITE void *make_block(void)
{
    wrappers_frame = (uintptr_t)__builtin_frame_address(0);
    sink = alloca(frame_bytes);
    return sink = malloc(100);
}

SITE void leaks_its_block(void)
{
    sink = make_block();
}

SITE void frees_its_block(void)
{
    free(make_block());
    sink = NULL;
}

SITE void run_lower_by(size_t bytes, int blocks)
{
    sink = alloca(bytes + 16);
    for (int i = 1; i <= blocks; i++) {
        frees_its_block();
        if (i % 1000 == 0)
            leaks_its_block();
    }
    sink = NULL;
}

static void *leak(void *unused)
{
    run_lower_by(STACK_BYTES, 1);
    run_lower_by(STACK_BYTES + wrappers_frame % PAGE, 300000);
    if (wrappers_frame % PAGE)
        exit(1);
    return unused;
}

static void allocate_on_fiber(void)
{
    for (int i = 0; i < 10000; i++)
        frees_its_block();
}

/* The fiber's stack lies below the thread's guard page. Once the wrapper has had a large frame, the
 * fiber's top goes away, and the wrapper has a small frame just below the hole. */
static void *allocate_below_a_hole(void *fiber_stack)
{
    ucontext_t fiber, thread;
    for (size_t size = STACK_BYTES; size >= STACK_BYTES / 2; size /= 2) {
        frame_bytes = size == STACK_BYTES ? 2000 : 16;
        getcontext(&fiber);
        fiber.uc_stack = (stack_t){.ss_sp = fiber_stack, .ss_size = size};
        fiber.uc_link = &thread;
        makecontext(&fiber, allocate_on_fiber, 0);
        swapcontext(&thread, &fiber);
        mprotect((char *)fiber_stack + STACK_BYTES / 2, STACK_BYTES / 2, PROT_NONE);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    if (argc < 2 || !strcmp(argv[1], "main"))
        return !!leak(NULL);
    if (!strcmp(argv[1], "thread")) {
        frees_its_block(); /* before the loader's calloc, whose address may have the same hash */
        return pthread_create(&thread, NULL, leak, NULL) || pthread_join(thread, NULL);
    }
    char *stacks = mmap(NULL, (size_t)2 * STACK_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(stacks + STACK_BYTES, PAGE, PROT_NONE);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stacks + STACK_BYTES + PAGE, STACK_BYTES - PAGE);
    return pthread_create(&thread, &attributes, allocate_below_a_hole, stacks) ||
           pthread_join(thread, NULL);
}
