/* format_heap: the sections of a recording that hold its process's sampled heap; see format.h. Only
 * a recording that has a heap gives their sizes in its directory. */
#pragma once
#include "hwprof/format.h"

enum {
    HWP_SECTION_HEAP = 32, /* its head is the one hwp_heap */
    HWP_SECTION_HEAP_SITES,
    HWP_HEAP_BLOCK = 1024,       /* one block, in `blocks` */
    HWP_HEAP_VARIANCE_UNIT = 64, /* square bytes */
};

/* What some sampled blocks stand for. */
struct hwp_heap_amount {
    uint64_t bytes, blocks;
    uint64_t variance; /* of `bytes` */
};

enum hwp_heap_flags {
    HWP_HEAP_ESTIMATED = 1,        /* without it, every block was sampled */
    HWP_HEAP_BEGAN_LATE = 2,       /* blocks from before an attach are missing */
    HWP_HEAP_STACKS_SHORTENED = 4, /* past the limit on sites, new ones have few frames */
    HWP_HEAP_MISSES_BLOCKS = 8,    /* some allocations go unseen; see `incomplete` */
    HWP_HEAP_MISSES_FREES = 16,    /* some frees do */
    /* These occur only in compact recordings. */
    HWP_HEAP_PEAK_MISSED = 32,    /* the peak is only the highest level that was looked at */
    HWP_HEAP_OF_GO = 64,          /* live blocks are those that the last collection has left */
    HWP_HEAP_NOT_COLLECTED = 128, /* no collection has been seen, so garbage counts as live */
};

/* A reader of the process's Go heap says that it is present. At its exit the process then says that
 * it awaits the last reading, and waits a few seconds at most for the word to change. */
enum hwp_heap_reader { HWP_HEAP_READER_NONE, HWP_HEAP_READER_PRESENT, HWP_HEAP_READER_AWAITED };

struct hwp_heap {
    hwp_ref sites;      /* a list */
    hwp_ref incomplete; /* a string: why some blocks go unseen */
    uint32_t flags;
    uint32_t generation;  /* when behind the control word's, the peak is the present */
    uint64_t peak_serial; /* counts new peaks */
    uint64_t peak_ticks;
    uint32_t reader, padding;
};

enum hwp_heap_site_flags {
    HWP_HEAP_SITE_CUT_SHORT = 1, /* its stack does not reach the thread's start */
    HWP_HEAP_SITE_INHERITED = 2, /* an ancestor allocated its blocks, before a fork */
};

/* The blocks that one stack has allocated, on any thread. */
struct hwp_heap_site {
    hwp_ref next;
    uint32_t depth, flags;
    uint32_t generation;  /* when behind the control word's, `allocated` is void */
    uint64_t first_ticks; /* picks among modules that share addresses */
    uint64_t peak_serial; /* when behind the heap's, `live` has not changed since the peak */
    struct hwp_heap_amount live, peak, allocated;
    uint64_t addresses[]; /* return addresses, from the allocator's caller on */
};
