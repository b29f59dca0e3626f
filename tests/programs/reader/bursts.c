/* bursts BURSTS CALLS BETWEEN: calls step() in bursts, and between two does to its own recording
 * what the kernel does to a server's in time. BETWEEN is one of
 *
 *     nothing
 *     write     has it written to disk
 *     evict     that, and has its pages evicted, as when memory is short
 *
 * It prints what the kernel has counted for its thread:
 *
 *     blocks N, faults N, reads N   in the bursts after the first; a read is a major fault
 *     bytes N                       that it made dirty in all of the run */
#define _GNU_SOURCE
#include <err.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

__attribute__((noinline)) void step(void)
{
    static volatile long steps;
    steps++;
}

static void write_recording(bool evicts)
{
    char line[4400];
    FILE *maps = fopen("/proc/self/maps", "r");
    while (maps && fgets(line, sizeof line, maps)) {
        if (!strstr(line, ".hwp"))
            continue;
        char *rest, *start = (char *)strtoul(line, &rest, 16);
        size_t size = (size_t)((char *)strtoul(rest + 1, NULL, 16) - start);
        if (msync(start, size, MS_SYNC) || (evicts && madvise(start, size, MADV_PAGEOUT)))
            err(1, "cannot write or evict the recording");
    }
    if (!maps || fclose(maps))
        err(1, "cannot read /proc/self/maps");
}

static struct rusage usage(void)
{
    struct rusage now;
    getrusage(RUSAGE_THREAD, &now);
    return now;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(2, "usage: bursts BURSTS CALLS nothing|write|evict");
    long bursts = strtol(argv[1], NULL, 10), calls = strtol(argv[2], NULL, 10);
    long blocks = 0, faults = 0, reads = 0;
    for (long burst = 0; burst < bursts; burst++) {
        if (burst && strcmp(argv[3], "nothing") != 0)
            write_recording(!strcmp(argv[3], "evict"));
        struct rusage before = usage();
        for (long call = 0; call < calls; call++)
            step();
        struct rusage after = burst ? usage() : before;
        blocks += after.ru_nvcsw - before.ru_nvcsw;
        faults += after.ru_minflt + after.ru_majflt - before.ru_minflt - before.ru_majflt;
        reads += after.ru_majflt - before.ru_majflt;
    }
    printf("blocks %ld\nfaults %ld\nreads %ld\nbytes %ld\n", blocks, faults, reads,
           usage().ru_oublock * 512);
}
