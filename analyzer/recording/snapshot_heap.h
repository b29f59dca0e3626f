/* snapshot_heap: the part of a snapshot that holds a process's sampled heap. It is read from
 * a recording, stored in a compact one, subtracted for a window and added to a sum. */
#pragma once
#include "analyzer/recording/snapshot.h"
#include "hwprof/format_heap.h"

/* The blocks that one stack has allocated. */
struct snapshot_heap_site {
    hwp_ref ref;
    uint32_t depth, flags;
    uint64_t first_ticks;
    const uint64_t *addresses;
    struct hwp_heap_amount live, peak, allocated;
    struct hwp_heap_amount earlier; /* in a window: what was live at its start */
};

struct snapshot_heap {
    uint32_t flags;                   /* hwp_heap_flags */
    const char *incomplete;           /* why some blocks go unseen, or "" */
    uint64_t peak_ticks;              /* 0 when unknown */
    struct snapshot_heap_site *sites; /* by ref */
    size_t site_count;
    /* The sites' locations with their names, once `record` or `save` has looked them up; else NULL.
     */
    struct sample_set *names;
};

struct reader;
struct packer;
struct adder;

/* The bytes of all sites, now and at the peak. */
uint64_t snapshot_heap_live_bytes(const struct snapshot_heap *heap);
uint64_t snapshot_heap_peak_bytes(const struct snapshot_heap *heap);

/* The last instant at which the process is known to have allocated, or 0. */
uint64_t snapshot_heap_last_ticks(const struct snapshot_heap *heap);

/* Makes the present the peak, which is then a lower bound unless it is known to be the peak. */
void snapshot_heap_peak_now(struct snapshot_heap *heap, uint64_t ticks);

/* Gives the snapshot a copy of `names`. No other thread may use it meanwhile. */
void snapshot_heap_keep_names(struct snapshot *snapshot, struct sample_set *names);

/* ---- For the rest of this folder. Each passes over a snapshot that has no heap. ---- */

void snapshot_heap_read(struct reader *reader, hwp_ref ref);
void snapshot_heap_pack(struct packer *packer);

/* `window` still shares the later snapshot's heap. */
void snapshot_heap_subtract(struct snapshot *window, const struct snapshot *earlier);

/* A sum has its members' allocations and live blocks, and the peak of the largest. */
void snapshot_heap_add(struct adder *adder);
