/* ring: the records of single calls, in chunks that one thread fills at a time. Once the ring has
 * its full size, a thread that needs a chunk takes the oldest. Safe in the probe.
 *
 * The full size is the usual one of the settings, or two chunks for each thread that holds one if
 * that is more: idle threads keep their chunks, and must not leave a busy one with none. */
#pragma once
#include "preload/recording/call.h"
#include "preload/recording/recording.h"

enum {
    RING_ON_CPU_BYTES = 14,
    RING_ON_CPU_TICKS = 1 << 24, /* what a HWP_RECORD_ON_CPU cannot hold */
    RING_COUNTED_BYTES = 16,     /* and 4 for each event */
    RING_ONE_CALL = 1 << 16,     /* in a chunk's `fill` */
    /* A chunk's `previous` is the one that its thread filled before, unless that has a larger
     * `sequence` by now. It is 0 for the thread's first, and this after the spare one. */
    RING_LOST_CHUNK = 1,
};

/* One thread's. */
struct ring_writer {
    struct hwp_chunk *chunk; /* never NULL: it is `spare` while records are not kept */
    struct hwp_chunk *spare;
    uint32_t slot;
    uint32_t generation;
    uint64_t clock_ticks; /* the last record ended no earlier */
    struct recording *recording;
    const struct event_set *events;
    uint64_t goroutine;      /* that the latest HWP_RECORD_GOROUTINE names, or 0 */
    uint32_t goroutine_fill; /* the chunk's `fill` after that record */
};

/* Fills in a header's `record_bytes`. */
void ring_describe_records(const struct event_set *events, uint16_t record_bytes[HWP_RECORD_KINDS]);

/* Once for each recording. */
void ring_start(struct recording *recording);

/* `spare` is private memory that the writer keeps. */
void ring_open(struct ring_writer *ring, struct recording *recording, struct hwp_chunk *spare);

/* Gives the chunk back; the next record takes another. Until then the spare one has a `sequence` of
 * 0, and tells other threads of the closed chunk: in `previous`, with its sequence in `base_ticks`.
 */
void ring_close(struct ring_writer *ring);

/* Lets records follow for the next 2^30 ticks. */
void ring_keep_time(struct ring_writer *ring, uint64_t now);

/* The calls of Go functions that follow are this goroutine's. */
void ring_name_goroutine(struct ring_writer *ring, uint64_t id);

void ring_add(struct ring_writer *ring, const struct call *call);

/* Ties the records since the start of a poll to the instance that began at `start_ticks`. */
void ring_add_poll(struct ring_writer *ring, const struct call *poll, uint64_t start_ticks);

/* Another process may overwrite the chunk, so check each value that this returns before use. */
static inline uint32_t ring_fill(const struct hwp_chunk *chunk)
{
    return __atomic_load_n(&chunk->fill, __ATOMIC_RELAXED);
}

static inline unsigned ring_on_cpu_size(const struct ring_writer *ring)
{
    return ring->events->per_call ? RING_COUNTED_BYTES + 4 * ring->events->per_call_count
                                  : RING_ON_CPU_BYTES;
}

/* Whether ring_add_on_cpu can take a call, given that its values are under 2^32. */
static inline bool ring_takes_on_cpu(const struct ring_writer *ring, uint64_t elapsed_ticks)
{
    return elapsed_ticks < (ring->events->per_call ? UINT32_MAX : RING_ON_CPU_TICKS) &&
           (uint16_t)ring_fill(ring->chunk) + ring_on_cpu_size(ring) <= sizeof ring->chunk->data;
}

static inline void ring_add_on_cpu(struct ring_writer *ring, hwp_ref node, uint64_t end_ticks,
                                   uint64_t elapsed_ticks, const uint64_t *value)
{
    struct hwp_chunk *chunk = ring->chunk;
    uint32_t fill = ring_fill(chunk);
    if ((uint16_t)fill + ring_on_cpu_size(ring) > sizeof chunk->data)
        return;
    uint8_t *at = chunk->data + (uint16_t)fill;
    uint64_t head =
        node | (ring->events->per_call ? HWP_RECORD_COUNTED : HWP_RECORD_ON_CPU) | end_ticks << 32;
    uint64_t times = elapsed_ticks | value[0] << (ring->events->per_call ? 32 : 24);
    __builtin_memcpy(at, &head, 8);
    __builtin_memcpy(at + 8, &times, 6);
    if (ring->events->per_call)
        __builtin_memcpy(at + 8, &times, 8);
    at += RING_COUNTED_BYTES;
    FOR_EACH_BIT (e, ring->events->per_call) {
        __builtin_memcpy(at, &value[e], 4);
        at += 4;
    }
    /* Pairs with a reader's load of `fill`. */
    __atomic_store_n(&chunk->fill, fill + RING_ONE_CALL + ring_on_cpu_size(ring), __ATOMIC_RELEASE);
}
