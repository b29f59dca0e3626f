#include "bench/loops.h"

#include <dlfcn.h>
#include <err.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "common/control/ticks.h"

/* In functions.S. */
long tiny(long value);
void call_10(void);
void call_1000(void);
void call_10000(void);

static _Thread_local volatile uint64_t sink;
static _Thread_local int group = -1;

/* Adds an event of this thread to `group`. */
static int open_event(uint32_t type, uint64_t config)
{
    struct perf_event_attr attr = {.size = sizeof attr,
                                   .type = type,
                                   .config = config,
                                   .read_format = PERF_FORMAT_GROUP,
                                   .exclude_kernel = 1,
                                   .exclude_hv = 1};
    int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, group, 0);
    if (fd < 0)
        err(EXIT_UNAVAILABLE, "%s", type == PERF_TYPE_HARDWARE ? "no PMU" : "no perf events");
    if (group < 0)
        group = fd;
    return fd;
}

static uint64_t read_group(void)
{
    uint64_t values[3];
    if (read(group, values, sizeof values) < 0)
        err(1, "cannot read the counters");
    return values[1];
}

static void run_plain(long calls)
{
    for (long i = 0; i < calls; i++)
        tiny(i);
}

/* In an order that no branch predictor learns. */
static void run_keys(long calls)
{
    for (long i = 0; i < calls; i++)
        tiny((long)((uint64_t)i * (uint64_t)i * 0x9e3779b97f4a7c15 >> 58));
}

static void run_text(long calls)
{
    for (long i = 0; i < calls; i++)
        tiny((long)"select name from items where id = 7");
}

static void run_floor(long calls)
{
    uint64_t total = 0;
    for (long i = 0; i < calls; i++) {
        uint64_t start = ticks_of_cpu();
        tiny(i);
        total += ticks_of_cpu() - start;
    }
    sink = total;
}

static void prepare_read(void)
{
    open_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK);
    open_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES);
}

static void run_read(long calls)
{
    for (long i = 0; i < calls; i++) {
        uint64_t start = read_group();
        tiny(i);
        sink += read_group() - start;
    }
}

static uint64_t switches(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return (uint64_t)(usage.ru_nvcsw + usage.ru_nivcsw);
}

/* getrusage's own CPU time is too coarse for a call, so that takes a second system call. */
static uint64_t ask_kernel(void)
{
    struct timespec cpu;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &cpu);
    return ticks_of_cpu() + (uint64_t)cpu.tv_nsec + switches();
}

static void run_kernel(long calls)
{
    for (long i = 0; i < calls; i++) {
        uint64_t start = ask_kernel();
        tiny(i);
        sink += ask_kernel() - start;
    }
}

#ifdef __x86_64__
static const uint64_t hardware_events[] = {PERF_COUNT_HW_CPU_CYCLES, PERF_COUNT_HW_INSTRUCTIONS,
                                           PERF_COUNT_HW_CACHE_MISSES, PERF_COUNT_HW_BRANCH_MISSES};
enum { HARDWARE_EVENTS = sizeof hardware_events / sizeof *hardware_events };
static _Thread_local int registers[HARDWARE_EVENTS];

static void prepare_rdpmc(void)
{
    for (int i = 0; i < HARDWARE_EVENTS; i++) {
        int fd = open_event(PERF_TYPE_HARDWARE, hardware_events[i]);
        const struct perf_event_mmap_page *page =
            mmap(NULL, (size_t)getpagesize(), PROT_READ, MAP_SHARED, fd, 0);
        usleep(1000); /* a member joins a running group at its next switch */
        if (page == MAP_FAILED || !page->cap_user_rdpmc || !page->index)
            errx(EXIT_UNAVAILABLE, "rdpmc is not allowed");
        registers[i] = (int)page->index - 1;
    }
}

static uint64_t read_registers(void)
{
    uint64_t sum = 0;
    for (int i = 0; i < HARDWARE_EVENTS; i++) {
        uint32_t low, high;
        __asm__ volatile("lfence; rdpmc" : "=a"(low), "=d"(high) : "c"(registers[i]));
        sum += low;
    }
    return sum;
}

static void run_rdpmc(long calls)
{
    for (long i = 0; i < calls; i++) {
        uint64_t start = read_registers();
        tiny(i);
        sink += read_registers() - start;
    }
}
#else
static void prepare_rdpmc(void)
{
    errx(EXIT_UNAVAILABLE, "rdpmc is an x86-64 instruction");
}

#define run_rdpmc run_plain
#endif

static void prepare_instructions(void)
{
    open_event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS);
}

static void run_instructions(long calls)
{
    for (long i = 0; i < calls; i++) {
        uint64_t start = read_group();
        tiny(i);
        dprintf(STDOUT_FILENO, "instructions %lu\n", (unsigned long)(read_group() - start));
    }
}

/* Returns the switches that it saw in itself. */
__attribute__((noinline)) static uint64_t nap(void)
{
    uint64_t start = switches();
    usleep(20);
    return switches() - start;
}

/* An exact count of nap's switches lies between the two sums. */
static void run_naps(long calls)
{
    uint64_t inside = 0, around = 0;
    for (long i = 0; i < calls; i++) {
        run_plain(100);
        uint64_t start = switches();
        inside += nap();
        around += switches() - start;
    }
    printf("inside %lu\naround %lu\n", (unsigned long)inside, (unsigned long)around);
}

static void run_system_calls(long calls)
{
    for (long i = 0; i < calls; i++)
        sink += (uint64_t)write(-1, "", 0);
}

static void run_sleeps(long calls)
{
    for (long i = 0; i < calls; i++)
        usleep(1);
}

static void run_allocate(long calls)
{
    for (long i = 0; i < calls; i++)
        free(malloc(32));
}

static void run_10(long calls)
{
    for (; calls >= 10; calls -= 10)
        call_10();
}

static void run_1000(long calls)
{
    for (; calls >= 1000; calls -= 1000)
        call_1000();
}

static void run_10000(long calls)
{
    for (; calls >= 10000; calls -= 10000)
        call_10000();
}

enum { MODULES = 8 };
typedef long caller(long (*function)(long), long value);
static _Thread_local caller *callers[MODULES];

static void load_callers(int modules)
{
    for (int i = 0; i < MODULES; i++) {
        char path[64];
        snprintf(path, sizeof path, "$ORIGIN/libplugin%d.so", i % modules);
        void *library = dlopen(path, RTLD_NOW);
        callers[i] = library ? (caller *)dlsym(library, "plugin_call") : NULL;
        if (!callers[i])
            errx(1, "cannot load %s", path);
    }
}

static void prepare_one_module(void)
{
    load_callers(1);
}

static void prepare_eight_modules(void)
{
    load_callers(MODULES);
}

/* Unrolled, since one indirect call with eight targets would time the branch predictor. */
static void run_modules(long calls)
{
    for (; calls >= MODULES; calls -= MODULES) {
#pragma GCC unroll 8
        for (int i = 0; i < MODULES; i++)
            callers[i](tiny, calls);
    }
}

const struct loop loops[] = {
    {"plain", NULL, run_plain},
    {"keys", NULL, run_keys},
    {"text", NULL, run_text},
    {"floor", NULL, run_floor},
    {"read", prepare_read, run_read},
    {"kernel", NULL, run_kernel},
    {"rdpmc", prepare_rdpmc, run_rdpmc},
    {"instructions", prepare_instructions, run_instructions},
    {"naps", NULL, run_naps},
    {"system_calls", NULL, run_system_calls},
    {"sleeps", NULL, run_sleeps},
    {"allocate", NULL, run_allocate},
    {"10", NULL, run_10},
    {"1000", NULL, run_1000},
    {"10000", NULL, run_10000},
    {"one_module", prepare_one_module, run_modules},
    {"eight_modules", prepare_eight_modules, run_modules},
    {NULL, NULL, NULL},
};
