/* habits HABIT AMOUNT [ARG]: does something that a sampler could disturb or miss, and fails if it
 * was disturbed. At the end it prints the CPU time of itself and its children. */
#define _GNU_SOURCE
#include "pace.h"

#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/times.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

static volatile uint64_t sink;
static char **arguments;
static long amount;

static uint64_t read_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

NOINLINE void burn(uint64_t us)
{
    for (uint64_t end = read_ns(CLOCK_THREAD_CPUTIME_ID) + us * 1000;
         read_ns(CLOCK_THREAD_CPUTIME_ID) < end;)
        for (int i = 0; i < 10000; i++)
            sink++;
}

static void compute(void)
{
    burn((uint64_t)amount * 1000);
}

static void compute_at_pace(void)
{
    for (long ms = 0; ms < amount; ms += PACE_SLICE_NS / 1000000) {
        burn(PACE_SLICE_NS / 1000);
        pace_end_slice();
    }
}

static void await_children(void)
{
    for (int status; wait(&status) > 0;)
        if (status)
            errx(1, "a child ended with %#x", status);
}

/* These calls fail with EINTR after any stop. */
static void timed_waits(void)
{
    int poller = epoll_create1(0);
    sigset_t none;
    sigemptyset(&none);
    struct epoll_event event;
    const struct timespec moment = {0, 20000};
    for (long i = 0; i < amount; i++) {
        burn(10);
        if (epoll_pwait2(poller, &event, 1, &moment, NULL) != 0)
            err(1, "epoll_pwait2");
        if (sigtimedwait(&none, NULL, &moment) >= 0 || errno != EAGAIN)
            err(1, "sigtimedwait");
    }
}

static volatile long signals_taken;

static void take_signal(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)context;
    if (info->si_code != SI_QUEUE || info->si_value.sival_int != signals_taken++)
        _exit(3);
}

static void signals(void)
{
    sigaction(SIGRTMIN, &(struct sigaction){.sa_sigaction = take_signal, .sa_flags = SA_SIGINFO},
              NULL);
    pid_t parent = getpid();
    if (!fork()) {
        for (int i = 0; i < amount; i++) {
            while (sigqueue(parent, SIGRTMIN, (union sigval){i}) < 0)
                usleep(100);
            burn(5);
        }
        _exit(0);
    }
    while (signals_taken < amount)
        sink++;
    await_children();
}

/* Each of these returns early if a signal is pending, and this program has none. */
static void transfers(void)
{
    static char zeros[4 << 20], bytes[1 << 20], got[sizeof bytes];
    int zero = open("/dev/zero", O_RDONLY), ends[2];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (char)(i % 251);
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    if (!fork()) {
        for (long i = 0; i < amount; i++)
            if (recv(ends[0], got, sizeof got, MSG_WAITALL) != sizeof got ||
                memcmp(got, bytes, sizeof got) != 0)
                errx(1, "recv was short or wrong");
        _exit(0);
    }
    close(ends[0]);
    for (long i = 0; i < amount; i++) {
        if (read(zero, zeros, sizeof zeros) != sizeof zeros)
            errx(1, "read was short");
        if (getrandom(zeros, 1 << 16, 0) != 1 << 16)
            errx(1, "getrandom was short");
        if (write(ends[1], bytes, sizeof bytes) != sizeof bytes)
            errx(1, "write was short");
    }
    await_children();
}

static void in_kernel(void)
{
    static char zeros[1 << 16];
    int zero = open("/dev/zero", O_RDONLY);
    for (uint64_t end = (uint64_t)amount * 1000000; read_ns(CLOCK_THREAD_CPUTIME_ID) < end;)
        for (int i = 0; i < 100; i++)
            sink += (uint64_t)read(zero, zeros, sizeof zeros);
}

/* Two processes wake each other, and compute for a moment in between. */
static void chatter(void)
{
    int ends[2];
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    pid_t child = fork();
    char byte = 0;
    for (long i = 0; i < amount; i++) {
        if (write(ends[!child], &byte, 1) != 1 || read(ends[!child], &byte, 1) != 1)
            err(1, "the socket failed");
        for (int step = 0; step < 1500; step++)
            sink = sink * 3 + 1;
    }
    if (!child)
        _exit(0);
    await_children();
    struct tms used;
    times(&used);
    printf("system %ld\n",
           (used.tms_stime + used.tms_cstime) * (1000000000 / sysconf(_SC_CLK_TCK)));
}

static void *burn_briefly(void *unused)
{
    burn(400);
    return unused;
}

static void short_lives(void)
{
    for (long i = 0; i < amount; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, burn_briefly, NULL);
        pthread_join(thread, NULL);
        if (!fork()) {
            burn(400);
            execl("/bin/true", "true", NULL);
            _exit(1);
        }
        await_children();
    }
}

static void *burn_at_length(void *unused)
{
    burn(4000);
    return unused;
}

static void *burn_for_ever(void *unused)
{
    burn(UINT32_MAX);
    return unused;
}

static void keep_to_one_cpu(void)
{
    cpu_set_t one = {0};
    CPU_SET((size_t)sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
}

/* Threads that never block take turns on one CPU. */
static void crowd(void)
{
    keep_to_one_cpu();
    for (long round = 0; round < amount; round++) {
        pthread_t threads[8];
        for (size_t i = 0; i < sizeof threads / sizeof *threads; i++)
            pthread_create(&threads[i], NULL, burn_at_length, NULL);
        for (size_t i = 0; i < sizeof threads / sizeof *threads; i++)
            pthread_join(threads[i], NULL);
    }
}

NOINLINE void *idle(void *unused)
{
    pause();
    return unused;
}

NOINLINE void long_wait(void)
{
    usleep(900);
    sink++;
}

NOINLINE void short_wait(void)
{
    usleep(200);
    sink++;
}

static void pool(void)
{
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 16);
    for (long i = 0; i < amount; i++)
        pthread_create(&thread, &small, idle, NULL);
    puts("ready");
    fflush(stdout);
    uint64_t long_ns = 0, short_ns = 0;
    for (long i = strtol(arguments[0], NULL, 10); i; i--) {
        uint64_t start = read_ns(CLOCK_MONOTONIC);
        long_wait();
        uint64_t middle = read_ns(CLOCK_MONOTONIC);
        short_wait();
        short_ns += read_ns(CLOCK_MONOTONIC) - middle;
        long_ns += middle - start;
    }
    printf("long_wait %lu\nshort_wait %lu\n", long_ns, short_ns);
}

static uint64_t queued_ns(void)
{
    char line[96], *rest;
    FILE *file = fopen("/proc/thread-self/schedstat", "r");
    if (!file || !fgets(line, sizeof line, file))
        err(1, "schedstat");
    fclose(file);
    strtoull(line, &rest, 10);
    return strtoull(rest, NULL, 10);
}

NOINLINE void one_sleep(void)
{
    usleep(100000);
    sink++;
}

NOINLINE void many_naps(void)
{
    for (int i = 0; i < 30; i++)
        usleep(500);
    sink++;
}

/* It shares a CPU with a busy thread, which its wake-ups do not preempt. */
static void queues(void)
{
    keep_to_one_cpu();
    pthread_t rival;
    pthread_create(&rival, NULL, burn_for_ever, NULL);
    if (sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0}) != 0)
        err(1, "sched_setscheduler");
    uint64_t sleep_ns = 0, naps_ns = 0;
    for (long round = 0; round < amount; round++) {
        uint64_t start = queued_ns();
        one_sleep();
        uint64_t middle = queued_ns();
        many_naps();
        naps_ns += queued_ns() - middle;
        sleep_ns += middle - start;
    }
    printf("one_sleep %lu\nmany_naps %lu\n", sleep_ns, naps_ns);
}

/* Waits in the system call ARG. */
static void long_timeout(void)
{
    sem_t never;
    sem_init(&never, 0, 0);
    puts("ready");
    fflush(stdout);
    if (!strcmp(arguments[0], "futex"))
        sem_timedwait(&never, &(struct timespec){.tv_sec = time(NULL) + 100});
    else if (!strcmp(arguments[0], "poll"))
        poll(&(struct pollfd){.fd = -1}, 1, 100000);
    else
        sleep(100);
}

static void *load_and_unload(void *unused)
{
    for (;;) {
        void *library = dlopen("libm.so.6", RTLD_NOW);
        double (*gamma)(double) = (double (*)(double))dlsym(library, "lgamma");
        for (int i = 0; i < 3000; i++)
            sink += (uint64_t)gamma(i + 0.5);
        dlclose(library);
    }
    return unused;
}

static void *execute_next(void *unused)
{
    char next[32];
    snprintf(next, sizeof next, "%ld", amount - 1);
    burn(8000);
    execl("/proc/self/exe", "habits", "upheaval", next, NULL);
    err(1, "execl");
    return unused;
}

/* A thread other than the first executes, while the others are busy. */
static void upheaval(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, load_and_unload, NULL);
    if (amount)
        pthread_create(&thread, NULL, execute_next, NULL);
    burn(amount ? 100000000 : 20000);
}

/* Each asks the kernel for the time so often that a stop takes hold there, for `amount` ms. */
#define PHASE(name)                                                                                \
    __attribute__((noipa)) static void name(void)                                                  \
    {                                                                                              \
        for (long end = pace_cpu_ns() + amount * 1000000; pace_cpu_ns() < end;)                    \
            for (int i = 0; i < 20000; i++)                                                        \
                sink++;                                                                            \
    }
PHASE(first_phase)
PHASE(second_phase)

static void phases(void)
{
    first_phase();
    second_phase();
}

/* Each stop by ptrace counts as one. */
static long count_sleeps(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

static void run_until_stopped(void)
{
    for (long before = count_sleeps(); count_sleeps() == before;)
        burn(20);
}

/* Refuses tracing for a moment, again and again. Prints how long it then ran until a stop. */
static void refusals(void)
{
    for (long i = 0; i < amount; i++) {
        run_until_stopped();
        prctl(PR_SET_DUMPABLE, 0);
        burn(3000);
        prctl(PR_SET_DUMPABLE, 1);
        uint64_t start_ns = read_ns(CLOCK_MONOTONIC);
        run_until_stopped();
        printf("gap%ld %lu\n", i, read_ns(CLOCK_MONOTONIC) - start_ns);
    }
}

__attribute__((noipa)) static uint64_t moment(int tracer_signal)
{
    uint64_t start_ns = read_ns(CLOCK_THREAD_CPUTIME_ID);
    if (tracer_signal == SIGCONT)
        kill((pid_t)pace_tracer.tid, SIGCONT);
    run_until_stopped();
    if (tracer_signal == SIGSTOP)
        kill((pid_t)pace_tracer.tid, SIGSTOP);
    return read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
}

/* Keeps the tracer from running for `amount` ms of CPU time, between two samples in moment(). */
static void missed(void)
{
    if (!pace_tracer.tid)
        return;
    pid_t rescuer = fork();
    if (!rescuer) { /* the tracer may be stopped while it holds this program */
        do
            sleep(3);
        while (!kill((pid_t)pace_tracer.tid, SIGCONT));
        _exit(0);
    }
    compute_at_pace();
    uint64_t moment_ns = moment(SIGSTOP);
    compute();
    printf("moment %lu\n", moment_ns + moment(SIGCONT));
    kill(rescuer, SIGKILL);
}

static void daemonize(void)
{
    if (daemon(1, 0) < 0)
        err(1, "daemon");
    compute_at_pace();
}

/* Executes ARG in children that have been running, and so are being sampled. */
static void late_execs(void)
{
    for (long i = 0; i < amount; i++) {
        if (!fork()) {
            burn(8000 + (uint64_t)i * 37 % 1000);
            execv(arguments[0], arguments);
            _exit(1);
        }
        await_children();
    }
}

static void expect_root(void)
{
    if (geteuid())
        errx(1, "the setuid bit had no effect");
    _exit(0);
}

static uint64_t used_ns(int who)
{
    struct rusage usage;
    getrusage(who, &usage);
    return (uint64_t)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000000 +
           (uint64_t)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } habits[] = {{"compute", compute},
                  {"compute_at_pace", compute_at_pace},
                  {"timed_waits", timed_waits},
                  {"signals", signals},
                  {"transfers", transfers},
                  {"in_kernel", in_kernel},
                  {"short_lives", short_lives},
                  {"crowd", crowd},
                  {"pool", pool},
                  {"queues", queues},
                  {"long_timeout", long_timeout},
                  {"upheaval", upheaval},
                  {"daemonize", daemonize},
                  {"late_execs", late_execs},
                  {"expect_root", expect_root},
                  {"chatter", chatter},
                  {"refusals", refusals},
                  {"missed", missed},
                  {"phases", phases}};
    for (size_t i = 0; argc > 2 && i < sizeof habits / sizeof *habits; i++) {
        if (strcmp(argv[1], habits[i].name) != 0)
            continue;
        amount = strtol(argv[2], NULL, 10);
        arguments = argv + 3;
        habits[i].run();
        printf("cpu %lu\n", used_ns(RUSAGE_SELF) + used_ns(RUSAGE_CHILDREN));
        fflush(stdout);
        _exit(0);
    }
    errx(2, "no such habit");
}
