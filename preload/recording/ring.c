#include "preload/recording/ring.h"

#include "preload/os/list.h"
#include "preload/os/memory.h"
#include "preload/recording/recording.h"

#include <string.h>
#include <sys/param.h>

enum {
    HEAD_MAX = 4 + 2, /* the node and kind, and a length */
    RECORD_MAX = HEAD_MAX + 4 + 10 * (HWP_MAX_EVENTS + 3),
    CLOCK_BYTES = 12,
    GOROUTINE_BYTES = 12,
    CLOCK_TICKS = 1 << 29,
    RETRY_INTERVAL_MAX = 1024, /* chunks */
    TAKEN = 1,                 /* in a slot, beside its chunk's hwp_ref */
};

void ring_describe_records(const struct event_set *events, uint16_t record_bytes[HWP_RECORD_KINDS])
{
    record_bytes[HWP_RECORD_ON_CPU] = RING_ON_CPU_BYTES;
    record_bytes[HWP_RECORD_COUNTED] = (uint16_t)(RING_COUNTED_BYTES + 4 * events->per_call_count);
    record_bytes[HWP_RECORD_CLOCK] = CLOCK_BYTES;
    record_bytes[HWP_RECORD_GOROUTINE] = GOROUTINE_BYTES;
    record_bytes[HWP_RECORD_FULL] = record_bytes[HWP_RECORD_MARKED] =
        record_bytes[HWP_RECORD_PREEMPTED] = record_bytes[HWP_RECORD_POLL] = HWP_RECORD_HAS_LENGTH;
}

void ring_start(struct recording *recording)
{
    uint32_t capacity = (uint32_t)(recording_ring_bytes(recording) / HWP_CHUNK_BYTES);
    hwp_ref *slots = capacity ? memory_map(capacity * sizeof *slots) : NULL;
    recording->ring = (struct ring){.slots = slots, .capacity = slots ? capacity : 0};
}

/* Each failure to grow costs system calls, so the ring tries less and less often. */
static struct hwp_chunk *try_to_grow(struct recording *recording, bool is_needed)
{
    struct ring *pool = &recording->ring;
    /* The host may have lowered its limit on address space since the start. */
    if (recording_ring_used(recording) + HWP_CHUNK_BYTES > recording_ring_bytes(recording))
        return NULL;
    uint64_t sequence = __atomic_load_n(&pool->sequence, __ATOMIC_RELAXED);
    if (sequence < __atomic_load_n(&pool->retry_sequence, __ATOMIC_RELAXED))
        return NULL;
    struct hwp_chunk *chunk = recording_alloc_chunk(recording, is_needed);
    uint64_t interval = __atomic_load_n(&pool->retry_interval, __ATOMIC_RELAXED);
    interval = chunk ? 0 : MIN(2 * interval + 1, RETRY_INTERVAL_MAX);
    __atomic_store_n(&pool->retry_interval, interval, __ATOMIC_RELAXED);
    __atomic_store_n(&pool->retry_sequence, sequence + interval, __ATOMIC_RELAXED);
    return chunk;
}

static void put_in_slot(struct ring_writer *ring, struct hwp_chunk *chunk)
{
    hwp_ref ref = recording_ref(ring->recording, chunk);
    __atomic_store_n(&ring->recording->ring.slots[ring->slot], ref | TAKEN, __ATOMIC_RELAXED);
    LIST_PUSH(&ring->recording->header->chunks, chunk, ref);
}

static struct hwp_chunk *take_new(struct ring_writer *ring)
{
    struct ring *pool = &ring->recording->ring;
    uint32_t *slot = &ring->slot;
    uint64_t wanted = MAX(ring->recording->settings.ring_usual_bytes / HWP_CHUNK_BYTES,
                          2ULL * __atomic_load_n(&pool->holders, __ATOMIC_RELAXED));
    *slot = __atomic_load_n(&pool->count, __ATOMIC_RELAXED);
    struct hwp_chunk *chunk =
        *slot < MIN(pool->capacity, wanted) ? try_to_grow(ring->recording, true) : NULL;
    do {
        if (!chunk || *slot >= pool->capacity)
            return NULL;
    } while (!__atomic_compare_exchange_n(&pool->count, slot, *slot + 1, false, __ATOMIC_RELAXED,
                                          __ATOMIC_RELAXED));
    put_in_slot(ring, chunk);
    return chunk;
}

static struct hwp_chunk *take_oldest(struct ring_writer *ring)
{
    struct ring *pool = &ring->recording->ring;
    uint32_t *slot = &ring->slot;
    uint32_t count = __atomic_load_n(&pool->count, __ATOMIC_RELAXED);
    for (uint32_t tried = 0; tried < count; tried++) {
        *slot = (uint32_t)(__atomic_fetch_add(&pool->cursor, 1, __ATOMIC_RELAXED) % count);
        hwp_ref ref = __atomic_load_n(&pool->slots[*slot], __ATOMIC_RELAXED);
        /* Pairs with ring_close. */
        if (ref && !(ref & TAKEN) &&
            __atomic_compare_exchange_n(&pool->slots[*slot], &ref, ref | TAKEN, false,
                                        __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
            return recording_find(ring->recording, ref, HWP_CHUNK_BYTES);
    }
    return NULL;
}

/* A file begins in small pages, for the sake of quiet processes. After each write-back, every page
 * that the ring stores to costs a fault, which may wait for the disk or its journal. So a ring that
 * has wrapped exchanges those chunks for new ones in huge pages, if it may grow. */
static struct hwp_chunk *leave_small_pages(struct ring_writer *ring, struct hwp_chunk *oldest)
{
    struct recording *recording = ring->recording;
    if (recording_ref(recording, oldest) >= SEGMENTS_HUGE_PAGE_BYTES ||
        recording_ring_used(recording) < SEGMENTS_HUGE_PAGE_BYTES ||
        __atomic_load_n(&recording->room.is_confined, __ATOMIC_RELAXED))
        return oldest;
    struct hwp_chunk *chunk = try_to_grow(recording, false);
    if (!chunk)
        return oldest;
    __atomic_store_n(&oldest->sequence, 0, __ATOMIC_RELAXED);
    __atomic_add_fetch(&recording->ring.abandoned, 1, __ATOMIC_RELAXED);
    put_in_slot(ring, chunk);
    return chunk;
}

void ring_open(struct ring_writer *ring, struct recording *recording, struct hwp_chunk *spare)
{
    *ring = (struct ring_writer){
        .chunk = spare, .spare = spare, .recording = recording, .events = &recording->events};
    ring_close(ring);
}

void ring_close(struct ring_writer *ring)
{
    struct hwp_chunk *chunk = ring->chunk;
    if (chunk->sequence) {
        ring->spare->previous =
            chunk == ring->spare ? RING_LOST_CHUNK : recording_ref(ring->recording, chunk);
        ring->spare->base_ticks = chunk->sequence;
    }
    ring->spare->fill = sizeof chunk->data;
    ring->spare->sequence = 0;
    __atomic_store_n(&ring->chunk, ring->spare, __ATOMIC_RELEASE);
    if (chunk == ring->spare)
        return;
    __atomic_store_n(&ring->recording->ring.slots[ring->slot],
                     recording_ref(ring->recording, chunk), __ATOMIC_RELEASE);
    __atomic_sub_fetch(&ring->recording->ring.holders, 1, __ATOMIC_RELAXED);
}

static bool append(struct hwp_chunk *chunk, const uint8_t *record, size_t size, uint32_t calls)
{
    uint32_t fill = ring_fill(chunk);
    if ((uint16_t)fill + size > sizeof chunk->data)
        return false;
    memcpy(chunk->data + (uint16_t)fill, record, size);
    __atomic_store_n(&chunk->fill, fill + calls + (uint32_t)size, __ATOMIC_RELEASE);
    return true;
}

/* A chunk that has no room for this has none for a call either. */
static void append_goroutine(struct ring_writer *ring)
{
    uint8_t record[GOROUTINE_BYTES] = {HWP_RECORD_GOROUTINE};
    memcpy(record + 4, &ring->goroutine, sizeof ring->goroutine);
    ring->goroutine_fill =
        append(ring->chunk, record, sizeof record, 0) ? ring_fill(ring->chunk) : 0;
}

/* A record that nothing follows yet is reused, so goroutines that end no call take no room. */
void ring_name_goroutine(struct ring_writer *ring, uint64_t id)
{
    uint32_t fill = ring->goroutine_fill;
    if (id == ring->goroutine)
        return;
    ring->goroutine = id;
    if (fill && fill == ring_fill(ring->chunk))
        memcpy(ring->chunk->data + (uint16_t)fill - sizeof id, &id, sizeof id);
    else
        append_goroutine(ring);
}

static void next_chunk(struct ring_writer *ring, uint64_t now)
{
    hwp_ref previous = ring->chunk != ring->spare ? recording_ref(ring->recording, ring->chunk)
                       : ring->spare->sequence    ? RING_LOST_CHUNK
                                                  : 0;
    ring_close(ring);
    struct hwp_chunk *chunk = take_new(ring);
    if (!chunk) {
        chunk = take_oldest(ring);
        if ((!chunk || chunk->generation == ring->generation) &&
            !ring->recording->header->ring_overflowed)
            ring->recording->header->ring_overflowed = 1;
        if (chunk)
            chunk = leave_small_pages(ring, chunk);
    }
    if (chunk)
        __atomic_add_fetch(&ring->recording->ring.holders, 1, __ATOMIC_RELAXED);
    else
        chunk = ring->spare;
    __atomic_store_n(&chunk->sequence, 0, __ATOMIC_RELAXED);
    __atomic_thread_fence(__ATOMIC_RELEASE);
    chunk->fill = 0;
    chunk->previous = previous;
    chunk->base_ticks = ring->clock_ticks = now;
    chunk->generation = ring->generation;
    uint64_t sequence = __atomic_add_fetch(&ring->recording->ring.sequence, 1, __ATOMIC_RELAXED);
    __atomic_store_n(&chunk->sequence, sequence, __ATOMIC_RELEASE);
    ring->chunk = chunk;
    if (ring->goroutine)
        append_goroutine(ring);
}

void ring_keep_time(struct ring_writer *ring, uint64_t now)
{
    if (now - ring->clock_ticks < CLOCK_TICKS)
        return;
    uint8_t record[CLOCK_BYTES] = {HWP_RECORD_CLOCK};
    memcpy(record + 4, &now, sizeof now);
    append(ring->chunk, record, sizeof record, 0); /* without room for it, no record follows */
    ring->clock_ticks = now;
}

static uint8_t *put_number(uint8_t *at, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *at++ = (uint8_t)(number | 0x80);
    *at++ = (uint8_t)number;
    return at;
}

/* Returns the record, which lies in `buffer`. */
static const uint8_t *encode(const struct ring_writer *ring, const struct call *call,
                             uint8_t buffer[RECORD_MAX], size_t *size)
{
    bool unwound = call->flags & HWP_CALL_UNWOUND;
    enum hwp_record_kind kind = call->missing || unwound           ? HWP_RECORD_MARKED
                                : call->flags & HWP_CALL_PREEMPTED ? HWP_RECORD_PREEMPTED
                                                                   : HWP_RECORD_FULL;
    uint32_t head = call->node_ref | kind, end = (uint32_t)call->end_ticks;
    uint8_t *body = buffer + HEAD_MAX;
    memcpy(body, &end, sizeof end);
    uint8_t *at = put_number(body + sizeof end, call->elapsed_ticks - call->value[0]);
    for (unsigned e = 0; e < ring->events->count; e++)
        at = put_number(at, call->value[e]);
    if (kind == HWP_RECORD_MARKED)
        at = put_number(at, (uint64_t)call->missing << 1 | unwound);
    if (call->wait_ticks)
        at = put_number(at, call->wait_ticks);

    size_t body_bytes = (size_t)(at - body);
    uint8_t *record = body_bytes < 0x80 ? buffer + 1 : buffer;
    memcpy(record, &head, sizeof head);
    put_number(record + sizeof head, body_bytes);
    *size = (size_t)(at - record);
    return record;
}

/* Returns false when the chunk has no room for the record. */
static bool add_to_chunk(struct ring_writer *ring, const struct call *call)
{
    bool compact = call->on_cpu && !call->flags;
    FOR_EACH_BIT (e, ring->events->per_call)
        compact &= call->value[e] <= UINT32_MAX;
    if (compact && ring_takes_on_cpu(ring, call->elapsed_ticks)) {
        ring_add_on_cpu(ring, call->node_ref, call->end_ticks, call->elapsed_ticks, call->value);
        return true;
    }
    uint8_t buffer[RECORD_MAX];
    size_t size;
    const uint8_t *record = encode(ring, call, buffer, &size);
    return (uint16_t)ring_fill(ring->chunk) + ring_on_cpu_size(ring) <= sizeof ring->chunk->data &&
           append(ring->chunk, record, size, RING_ONE_CALL);
}

void ring_add_poll(struct ring_writer *ring, const struct call *poll, uint64_t start_ticks)
{
    uint8_t record[HEAD_MAX + 10];
    uint32_t head = poll->node_ref | HWP_RECORD_POLL;
    memcpy(record, &head, sizeof head);
    size_t size = (size_t)(put_number(record + sizeof head + 1, start_ticks) - record);
    record[sizeof head] = (uint8_t)(size - sizeof head - 1);
    if (!append(ring->chunk, record, size, 0)) {
        next_chunk(ring, poll->end_ticks);
        append(ring->chunk, record, size, 0);
    }
}

void ring_add(struct ring_writer *ring, const struct call *call)
{
    if (!add_to_chunk(ring, call)) {
        next_chunk(ring, call->end_ticks);
        add_to_chunk(ring, call);
    }
}
