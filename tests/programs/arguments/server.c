/* Answers each line with "ok", after it has done what the line says:
 *
 *     query MS STEPS TEXT   query(TEXT) calls parse, which calls step STEPS times, and then sleeps
 *     keys CALLS VALUES     that many calls of by_key, with that many values in turn
 *     threads CALLS VALUES  the same on each of four threads
 *     race CALLS            calls of query, with a string that another thread keeps unmapping
 *     escape CALLS          calls of query that longjmp leaves
 *     filter                forbids process_vm_readv, on pain of death */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))

enum { THREADS = 4, PAGE = 4096 };

static volatile long sink;
static long first, second;
static jmp_buf escape;
static atomic_bool is_racing;

KEPT void step(void)
{
    sink++;
}

KEPT void parse(long steps)
{
    while (steps--)
        step();
    sink++;
}

KEPT void nap(long ms)
{
    usleep((unsigned)ms * 1000);
    sink++;
}

KEPT void query(const char *text, long ms, long steps)
{
    parse(steps);
    if (ms < 0)
        longjmp(escape, 1);
    if (ms)
        nap(ms);
    sink += text != NULL;
}

KEPT void by_key(int key)
{
    sink += key;
}

static void *run_keys(void *unused)
{
    for (long i = 0; i < first; i++)
        by_key((int)(i % second) - 1);
    return unused;
}

static void run_threads(void)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, run_keys, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void *flicker(void *page)
{
    while (is_racing) {
        mprotect(page, PAGE, PROT_NONE);
        mprotect(page, PAGE, PROT_READ);
    }
    return NULL;
}

static void run_race(void)
{
    char *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, "there", sizeof "there");
    pthread_t thread;
    is_racing = 1;
    pthread_create(&thread, NULL, flicker, page);
    for (long i = 0; i < first; i++)
        query(page, 0, 0);
    is_racing = 0;
    pthread_join(thread, NULL);
}

static void run_escapes(void)
{
    while (first--)
        if (!setjmp(escape))
            query("escapes", -1, 0);
}

static void install_filter(void)
{
    struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
                                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
                                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
        abort();
}

int main(void)
{
    char line[1024], *rest;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    while (puts("ok") >= 0 && !fflush(stdout) && fgets(line, sizeof line, stdin)) {
        line[strcspn(line, "\n")] = '\0';
        first = strtol(line + strcspn(line, " "), &rest, 10);
        second = strtol(rest, &rest, 10);
        if (*line == 'q')
            query(*rest ? rest + 1 : (char *)0xbad000, first, second);
        else if (*line == 'k')
            run_keys(NULL);
        else if (*line == 't')
            run_threads();
        else if (*line == 'r')
            run_race();
        else if (*line == 'e')
            run_escapes();
        else if (*line == 'f')
            install_filter();
    }
    return 0;
}
