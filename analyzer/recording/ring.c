#include "analyzer/recording/ring.h"

#include "analyzer/recording/decoder.h"
#include "analyzer/recording/writer.h"
#include "common/control/window.h"
#include "common/util/util.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <zlib.h>

enum { READ_AHEAD_BYTES = 1 << 20 };

/* The fields of hwp_chunk before its data. */
struct chunk_head {
    hwp_ref next;
    uint32_t fill;
    uint64_t sequence, base_ticks;
    uint32_t generation, padding;
};

_Static_assert(sizeof(struct chunk_head) == offsetof(struct hwp_chunk, data), "as in the format");

size_t ring_list(struct mapping *mapping, const struct hwp_header *header,
                 struct ring_chunk **chunks)
{
    size_t count = 0;
    struct chunk_head head;
    off_t fetched = -1;
    for (hwp_ref ref = header->chunks; mapping_take(mapping, ref, HWP_CHUNK_BYTES, "a ring chunk");
         ref = head.next) {
        /* The list runs backwards through the file, which the kernel does not foresee. */
        off_t stretch = ref - ref % READ_AHEAD_BYTES;
        if (stretch != fetched)
            posix_fadvise(mapping->fd, stretch, READ_AHEAD_BYTES, POSIX_FADV_WILLNEED);
        fetched = stretch;
        if (pread(mapping->fd, &head, sizeof head, ref) != sizeof head) {
            mapping->shrank = true;
            break;
        }
        struct ring_chunk chunk = {ref, 0, (uint16_t)head.fill, (uint16_t)(head.fill >> 16),
                                   head.sequence};
        if (chunk.bytes > HWP_CHUNK_BYTES - sizeof head || chunk.calls > chunk.bytes)
            mapping_fail(mapping, ref, "a ring chunk", "holds more than fits");
        else if (chunk.sequence && chunk.calls &&
                 head.generation == window_generation(header->control))
            ARRAY_PUSH(*chunks, count, chunk);
    }
    return count;
}

static int by_sequence(const void *a, const void *b)
{
    return ORDER(((const struct ring_chunk *)a)->sequence,
                 ((const struct ring_chunk *)b)->sequence);
}

static int list_in_file(struct ring *ring, const struct snapshot *snapshot,
                        struct hwp_header *header, struct error *err)
{
    struct mapping mapping;
    if (mapping_open(&mapping, ring->fd, snapshot->path, err) < 0)
        return err->code;
    header->control = snapshot->header.control;
    ring->count = ring_list(&mapping, header, &ring->chunks);
    ARRAY_SORT(ring->chunks, ring->count, by_sequence);
    return mapping_close(&mapping);
}

int ring_open(struct ring *ring, const struct snapshot *snapshot, struct error *err)
{
    *ring = (struct ring){.fd = -1};
    if (snapshot->is_compact ? !snapshot->chunk_count : !snapshot->header.ring_bytes)
        return 0;
    struct hwp_header header;
    ring->fd = writer_open(snapshot->path, err);
    if (ring->fd == -ENOENT && !snapshot->is_compact)
        return 0;
    if (ring->fd < 0 || writer_read_header(ring->fd, snapshot->path, &header, err) < 0)
        return err->code;
    if (!snapshot->is_compact && !snapshot_order(&header, &snapshot->header))
        return list_in_file(ring, snapshot, &header, err);
    if (!snapshot->is_compact && header.run_id == snapshot->header.run_id)
        return 0; /* another child has taken the name */
    if (header.run_id != snapshot_run(snapshot))
        return error_set(err, -ESTALE, "'%s' was replaced while it was read; try again",
                         snapshot->path);
    for (size_t i = 0; i < snapshot->chunk_count; i++)
        ARRAY_PUSH(ring->chunks, ring->count, snapshot->chunks[i]);
    return 0;
}

void ring_close(struct ring *ring)
{
    auto_close(&ring->fd);
    free(ring->chunks);
    *ring = (struct ring){.fd = -1};
}

static bool inflate_chunk(struct hwp_chunk *to, int fd, const struct ring_chunk *chunk)
{
    uint8_t stored[2 * HWP_CHUNK_BYTES];
    uLongf size = sizeof *to;
    return chunk->stored_bytes <= sizeof stored &&
           pread(fd, stored, chunk->stored_bytes, (off_t)chunk->offset) == chunk->stored_bytes &&
           uncompress((Bytef *)to, &size, stored, chunk->stored_bytes) == Z_OK &&
           size == sizeof(struct chunk_head) + chunk->bytes;
}

static bool copy_chunk(struct hwp_chunk *to, uint64_t *sequence, int fd, off_t offset)
{
    return pread(fd, to, HWP_CHUNK_BYTES, offset) == HWP_CHUNK_BYTES &&
           pread(fd, sequence, sizeof *sequence,
                 offset + (off_t)offsetof(struct hwp_chunk, sequence)) == sizeof *sequence;
}

bool ring_load(struct ring_cursor *cursor, int fd, const struct ring_chunk *chunk)
{
    uint64_t sequence = chunk->sequence;
    cursor->position = cursor->end = 0;
    if (chunk->stored_bytes ? !inflate_chunk(&cursor->chunk, fd, chunk)
                            : !copy_chunk(&cursor->chunk, &sequence, fd, (off_t)chunk->offset))
        return false;
    cursor->offset = chunk->offset;
    cursor->ticks = cursor->chunk.base_ticks;
    cursor->goroutine = 0;
    if (sequence == chunk->sequence)
        cursor->end = chunk->bytes;
    return true;
}

/* It may run past the body's end, into the cursor's slack. */
static uint64_t take_fixed(struct record_body *in, size_t bytes)
{
    uint64_t value = 0;
    memcpy(&value, in->start, bytes);
    in->start += bytes;
    return value;
}

static void take_on_cpu(struct record_body *in, const struct hwp_header *header, bool counted,
                        struct ring_record *record)
{
    record->elapsed_ticks = counted ? take_fixed(in, 4) : take_fixed(in, 3);
    uint64_t time = counted ? take_fixed(in, 4) : take_fixed(in, 3);
    for (size_t e = 0; e < header->event_count; e++) {
        enum hwp_on_cpu_rule on_cpu = header->events[e].on_cpu;
        if (on_cpu == HWP_PER_CALL && !counted)
            record->missing |= 1U << e;
        if (on_cpu == HWP_PER_CALL && counted)
            record->values[e] = take_fixed(in, 4);
        else
            record->values[e] = on_cpu == HWP_ON_CPU_AS_TIME ? time : 0;
    }
}

static bool take_full(struct record_body *in, const struct hwp_header *header, bool marked,
                      struct ring_record *record)
{
    uint64_t overhead_ticks, marks = 0;
    bool is_whole = record_take_number(in, &overhead_ticks);
    for (size_t e = 0; e < header->event_count; e++)
        is_whole &= record_take_number(in, &record->values[e]);
    record->elapsed_ticks = overhead_ticks + record->values[0];
    if (marked)
        is_whole &= record_take_number(in, &marks);
    if (in->start < in->end && !record_take_number(in, &record->wait_ticks))
        record->wait_ticks = 0;
    record->unwound = marks & 1;
    record->missing = (uint32_t)(marks >> 1);
    return is_whole;
}

/* Returns false when the body is too short for its kind. */
static bool take_body(struct ring_cursor *cursor, unsigned kind, struct record_body in,
                      struct ring_record *record)
{
    record->missing = 0;
    record->unwound = false;
    record->preempted = kind == HWP_RECORD_PREEMPTED;
    record->is_poll = kind == HWP_RECORD_POLL;
    record->wait_ticks = record->elapsed_ticks = 0;
    if (record->is_poll)
        return record_take_number(&in, &record->end_ticks);
    if (kind == HWP_RECORD_GOROUTINE) {
        cursor->goroutine = take_fixed(&in, 8);
        return in.start <= in.end;
    }
    if (kind == HWP_RECORD_CLOCK)
        cursor->ticks = take_fixed(&in, 8);
    else
        cursor->ticks += (uint64_t)(int32_t)(take_fixed(&in, 4) - cursor->ticks);
    record->end_ticks = cursor->ticks;
    if (kind == HWP_RECORD_ON_CPU || kind == HWP_RECORD_COUNTED)
        take_on_cpu(&in, cursor->header, kind == HWP_RECORD_COUNTED, record);
    else if (kind != HWP_RECORD_CLOCK)
        return take_full(&in, cursor->header, kind == HWP_RECORD_MARKED, record);
    return in.start <= in.end;
}

int ring_next(struct ring_cursor *cursor, struct ring_record *record)
{
    const uint8_t *data = (const uint8_t *)cursor + offsetof(struct ring_cursor, chunk.data);
    while (cursor->position < cursor->end) {
        struct record_body in = {data + cursor->position, data + cursor->end};
        uint32_t word = (uint32_t)take_fixed(&in, 4), kind = word & HWP_RECORD_KIND_MASK;
        bool is_known = kind <= HWP_RECORD_GOROUTINE;
        if (in.start > in.end ||
            !decoder_for(cursor->header->version)->find_record_body(cursor->header, kind, &in) ||
            (is_known && !take_body(cursor, kind, in, record)))
            return -1;
        cursor->position = (size_t)(in.end - data);
        record->node = word - kind;
        if (is_known && kind != HWP_RECORD_CLOCK && kind != HWP_RECORD_GOROUTINE)
            return 1;
    }
    return 0;
}
