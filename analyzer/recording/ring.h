/* ring: the chunks of a recording's ring, and the records in them.
 * Chunks are read and not mapped, so that a ring of any size takes no memory. */
#pragma once
#include "analyzer/recording/mapping.h"
#include "analyzer/recording/snapshot.h"

/* The chunks that hold records of the header's generation, in no order. The caller frees them. */
size_t ring_list(struct mapping *mapping, const struct hwp_header *header,
                 struct ring_chunk **chunks);

/* A snapshot's ring as it is now. A snapshot holds no descriptor, as there may be thousands. */
struct ring {
    int fd;
    struct ring_chunk *chunks; /* oldest first */
    size_t count;
};

/* The ring of a file that has been folded meanwhile is empty. Close it after a failure too. */
int ring_open(struct ring *ring, const struct snapshot *snapshot, struct error *err);
void ring_close(struct ring *ring);

/* One chunk as it is decoded. */
struct ring_cursor {
    const struct hwp_header *header;
    struct hwp_chunk chunk;
    uint8_t
        slack[16 + 4 * HWP_MAX_EVENTS]; /* so that fixed fields are checked against the end once */
    uint64_t offset;
    size_t position, end;
    uint64_t ticks;
    uint64_t goroutine; /* that made the latest call, if that was of a Go function */
};

/* A call, in the file's terms. */
struct ring_record {
    hwp_ref node;
    uint64_t end_ticks, elapsed_ticks;
    uint32_t missing;
    bool unwound, preempted;
    bool is_poll; /* a HWP_RECORD_POLL: it has only `node`, and its instance's start as its end */
    uint64_t wait_ticks;
    uint64_t values[HWP_MAX_EVENTS];
};

/* Copies a chunk. One that a live writer has taken for new records since it was listed is empty.
 * Returns false when the file no longer has it. */
bool ring_load(struct ring_cursor *cursor, int fd, const struct ring_chunk *chunk);

/* Returns 1 with a record, 0 at the end of the chunk, or -1 when the next one is damaged. */
int ring_next(struct ring_cursor *cursor, struct ring_record *record);
