/* loader [LIBRARY_PREFIX COUNT keep|close]: prints the CPU time that it has spent before main, and
 * the monotonic clock. Then loads LIBRARY_PREFIX0.so and so on, and calls the one function of each.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

__attribute__((noinline)) static int load_one(const char *path, int closes)
{
    void *library = dlopen(path, RTLD_NOW);
    int (*work)(int) = library ? (int (*)(int))dlsym(library, "plugin_work") : NULL;
    if (!work || work(1) != 4) {
        fprintf(stderr, "loader: %s does not work\n", path);
        return 1;
    }
    return closes ? dlclose(library) : 0;
}

static double read_ms(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

int main(int argc, char **argv)
{
    double spent = read_ms(CLOCK_PROCESS_CPUTIME_ID), now = read_ms(CLOCK_MONOTONIC);
    printf("before_main_ms %f\nclock_ms %f\n", spent, now);
    for (long i = 0, count = argc == 4 ? strtol(argv[2], NULL, 10) : 0; i < count; i++) {
        char path[4096];
        snprintf(path, sizeof path, "%s%ld.so", argv[1], i);
        if (load_one(path, !strcmp(argv[3], "close")))
            return 1;
    }
}
