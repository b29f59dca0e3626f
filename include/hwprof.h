/* hwprof: named regions, control and counters, for programs that can be rebuilt. C and C++.
 *
 * It needs no link flag. Unless libhwprof.so is preloaded, each function does nothing.
 *
 *     hwprof_begin("compaction");          {
 *     compact();                               HWPROF_SCOPE("compaction");
 *     hwprof_end("compaction");                compact();
 *                                          }
 *
 * Regions nest, and appear in every report as functions do. One must end on the thread where it
 * began, and before the region or measured call around it does. Its name is copied, and is at most
 * 255 bytes long. */
#ifndef HWPROF_H
#define HWPROF_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HWPROF_MAX_COUNTERS 16

struct hwprof_counter {
    const char *name; /* as in reports; it lasts as long as the process */
    uint64_t value;   /* only differences mean something */
};

/* What the library's one exported function, `hwprof_interface`, returns. Later versions only add
 * members at the end. */
struct hwprof_api {
    size_t size;
    void (*begin)(const char *name);
    void (*end)(const char *name);
    void (*start)(void);
    void (*stop)(void);
    void (*reset)(void);
    size_t (*read)(struct hwprof_counter *counters, size_t capacity);
};

/* Before glibc 2.34 these are in libdl, which the program may not have. */
static void *hwprof_dlsym(void *handle, const char *name) __attribute__((weakref("dlsym")));
static char *hwprof_dlerror(void) __attribute__((weakref("dlerror")));

/* NULL without the library. */
static inline const struct hwprof_api *hwprof_library(void)
{
    static const struct hwprof_api *library;
    static int has_looked;
    if (!__atomic_load_n(&has_looked, __ATOMIC_ACQUIRE)) {
        const struct hwprof_api *(*find)(void);
        void *symbol = hwprof_dlsym ? hwprof_dlsym(NULL, "hwprof_interface") : NULL;
        __builtin_memcpy(&find, &symbol, sizeof find);
        if (!find && hwprof_dlerror)
            hwprof_dlerror(); /* the program has no error to see */
        __atomic_store_n(&library, find ? find() : NULL, __ATOMIC_RELAXED);
        __atomic_store_n(&has_looked, 1, __ATOMIC_RELEASE);
    }
    return __atomic_load_n(&library, __ATOMIC_RELAXED);
}

static inline void hwprof_begin(const char *name)
{
    const struct hwprof_api *library = hwprof_library();
    if (library)
        library->begin(name);
}

static inline void hwprof_end(const char *name)
{
    const struct hwprof_api *library = hwprof_library();
    if (library)
        library->end(name);
}

/* These three act on the whole process, as the commands of the same names do. They take some
 * microseconds for each thread, and are not for signal handlers. */

static inline void hwprof_start(void)
{
    if (hwprof_library())
        hwprof_library()->start();
}

static inline void hwprof_stop(void)
{
    if (hwprof_library())
        hwprof_library()->stop();
}

static inline void hwprof_reset(void)
{
    if (hwprof_library())
        hwprof_library()->reset();
}

/* Reads the calling thread's counters, less the probe's share and any pauses. Events that cannot be
 * counted are left out. Returns how many it has stored: 0 without the library. */
static inline size_t hwprof_read(struct hwprof_counter *counters, size_t capacity)
{
    const struct hwprof_api *library = hwprof_library();
    return library ? library->read(counters, capacity) : 0;
}

static inline const char *hwprof_scope_begin(const char *name)
{
    hwprof_begin(name);
    return name;
}

static inline void hwprof_scope_end(const char *const *name)
{
    hwprof_end(*name);
}

/* A region from here to the end of the block, however that is left. `name` must last as long. */
#define HWPROF_SCOPE(name) HWPROF_SCOPE_NUMBERED(name, __COUNTER__)
#define HWPROF_SCOPE_NUMBERED(name, number) HWPROF_SCOPE_VARIABLE(name, number)
#define HWPROF_SCOPE_VARIABLE(name, number)                                                        \
    const char *const hwprof_scope_##number __attribute__((cleanup(hwprof_scope_end), unused)) =   \
        hwprof_scope_begin(name)

#ifdef __cplusplus
}
#endif

#endif
