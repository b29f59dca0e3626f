/* pace: keeps a program from running ahead of the hwprof that has started it and samples it.
 *
 * A busy machine can keep the sampler off the CPU for longer than a test program lives. A program
 * that waits for the sampler after each slice of its work loses at most a slice to such a delay.
 * Without such a sampler these functions do nothing. One thread may use them at a time. */
#pragma once
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { PACE_SLICE_NS = 10000000, PACE_NAP_US = 500, PACE_MOST_NAPS = 20000 };

/* Each sleeps between its rounds. */
static struct pace_worker {
    int status_fd; /* 0 if there is no such worker */
    long tid, sleeps;
} pace_sampler, pace_tracer;

/* The text that follows `label` in the file, or "". It lasts until the next call. */
static inline const char *pace_read(int fd, const char *label)
{
    static char text[8192];
    ssize_t length = pread(fd, text, sizeof text - 1, 0);
    text[length < 0 ? 0 : length] = '\0';
    const char *found = strstr(text, label);
    return found ? found + strlen(label) : "";
}

static inline long pace_count_sleeps(const struct pace_worker *worker)
{
    return strtol(pace_read(worker->status_fd, "\nvoluntary_ctxt_switches:"), NULL, 10);
}

static inline void pace_adopt(struct pace_worker *worker, const char *name_line, long tid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%ld/status", tid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (*pace_read(fd, name_line)) {
        worker->status_fd = fd;
        worker->tid = tid;
        worker->sleeps = pace_count_sleeps(worker);
    } else {
        close(fd);
    }
}

static inline void pace_look_in(long process)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%ld/task", process);
    DIR *threads = opendir(path);
    if (!threads)
        return;
    for (const struct dirent *entry; (entry = readdir(threads));)
        pace_adopt(&pace_sampler, "Name:\thwp-sampler", strtol(entry->d_name, NULL, 10));
    closedir(threads);
    if (!pace_sampler.status_fd)
        return;
    snprintf(path, sizeof path, "/proc/%ld/task/%ld/children", process, process);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    char children[256], *at = children;
    snprintf(children, sizeof children, "%.255s", pace_read(fd, ""));
    close(fd);
    for (long pid; (pid = strtol(at, &at, 10)) > 0;)
        pace_adopt(&pace_tracer, "Name:\thwp-tracer", pid);
}

/* A shell may lie between the two. */
__attribute__((constructor)) static void pace_find_workers(void)
{
    for (long pid = getppid(), up = 0; up < 2 && pid && !pace_sampler.status_fd; up++) {
        pace_look_in(pid);
        char path[64];
        snprintf(path, sizeof path, "/proc/%ld/status", pid);
        int fd = open(path, O_RDONLY | O_CLOEXEC);
        pid = strtol(pace_read(fd, "\nPPid:"), NULL, 10);
        close(fd);
    }
}

static inline void pace_await(struct pace_worker *worker)
{
    long before = worker->sleeps;
    for (int naps = 0; worker->status_fd && naps < PACE_MOST_NAPS; naps++) {
        worker->sleeps = pace_count_sleeps(worker);
        if (worker->sleeps != before || !worker->sleeps) /* 0 once it has ended */
            return;
        usleep(PACE_NAP_US);
    }
}

/* Ends a slice: returns once hwprof has ended a round since the last one. */
static inline void pace_end_slice(void)
{
    pace_await(&pace_tracer);
    pace_await(&pace_sampler);
}

/* The process's CPU time, for the condition of a loop. It ends a slice when one is due. */
static inline long pace_cpu_ns(void)
{
    static long slice_end_ns = PACE_SLICE_NS;
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    long now_ns = now.tv_sec * 1000000000 + now.tv_nsec;
    if (now_ns >= slice_end_ns) {
        slice_end_ns = now_ns + PACE_SLICE_NS;
        pace_end_slice();
    }
    return now_ns;
}
