/* settings: the values of the HWPROF_ variables other than selectors and events, as people type
 * them. The monitor and `hwprof record` both parse them here. */
#pragma once
#include "common/util/error.h"

#include <stdbool.h>
#include <stdint.h>

#define SETTINGS_RING_MAX (3ULL << 30)

enum settings_read { SETTINGS_READ_AUTO, SETTINGS_READ_RDPMC, SETTINGS_READ_READ };

/* How many ended children keep a file of their own, and how much disk those take. */
struct settings_kept {
    uint64_t count, bytes;
};

struct settings {
    struct settings_kept kept;
    /* The most that the ring may take, and what it takes unless the process has very many threads.
     * HWPROF_RING sets both. */
    uint64_t ring_bytes, ring_usual_bytes;
    uint32_t stacks_one_in;    /* 0 is off, 1 is all */
    uint64_t stacks_slower_ns; /* with stacks_one_in at 1: only calls slower than this */
    uint32_t budget_ppm;       /* 0 is off */
    enum settings_read read;
    bool paused, quiet;
    bool heap;          /* samples the live heap */
    bool follows_execs; /* into programs that cannot preload the library */
    bool probe_in_c;    /* leaves the assembly fast path out, to compare the two */
};

/* The kernel writes all of a busy ring to disk twice a minute, so the usual one is small. It fits
 * in two huge pages, with the totals' reserve. */
#define SETTINGS_DEFAULT                                                                           \
    ((struct settings){                                                                            \
        .kept = {64, 512 << 20}, .ring_bytes = 64 << 20, .ring_usual_bytes = 3584 << 10})

/* `variable` is HWPROF_RING, _STACKS, _BUDGET, _HEAP, _PAUSED, _READ, _QUIET, _PROBE, _KEEP_ENDED
 * or _FOLLOW_EXEC. A blank value is the default. A bad one leaves `settings` alone, and the error
 * says what values are accepted. */
int settings_set(struct settings *settings, const char *variable, const char *value,
                 struct error *err);
