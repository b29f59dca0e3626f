hwprof(3)

# NAME

hwprof - named regions, control and counters for programs under the hwprof profiler

# SYNOPSIS

```
#include <hwprof.h>

void hwprof_begin(const char *name);
void hwprof_end(const char *name);
HWPROF_SCOPE(name);

void hwprof_start(void);
void hwprof_stop(void);
void hwprof_reset(void);

size_t hwprof_read(struct hwprof_counter *counters, size_t capacity);
```

# DESCRIPTION

The header is for C and C\+\+, and needs no link flag. Unless libhwprof.so is
preloaded, each function does nothing.

*hwprof_begin*() and *hwprof_end*() enclose a region, which appears in every
report as a function does. *HWPROF_SCOPE*() makes one that lasts to the end of
its block, however that is left. Regions nest. One must end on the thread where
it began, and before the region or measured call around it does. Its name is
copied, and is at most 255 bytes long.

*hwprof_start*(), *hwprof_stop*() and *hwprof_reset*() act on the whole process,
as the commands of the same names do. They are not for signal handlers.

*hwprof_read*() stores the calling thread's counters, less the probe's share and
any pauses, and returns how many it stored: 0 without the library. Events that
cannot be counted are left out.

```
struct hwprof_counter {
    const char *name; /* as in reports; it lasts as long as the process */
    uint64_t value;   /* only differences mean something */
};
```

# SEE ALSO

*hwprof*(1), *hwprof*(7), *hwprof-start*(1)
