#include "analyzer/recording/compact.h"

#include "analyzer/recording/member.h"
#include "analyzer/recording/packing.h"
#include "analyzer/recording/ring.h"
#include "analyzer/recording/writer.h"
#include "analyzer/util/amount.h"
#include "analyzer/util/text.h"
#include "common/util/util.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <zlib.h>

enum {
    CHUNKS_AT_ONCE = 32768,
    MOST_INFLATION = 1032, /* that deflate can give */
};

struct output {
    int fd;
    uint64_t size;
    int error; /* the first errno */
    z_stream stream;
    struct arena arena;
};

static void write_at(struct output *out, uint64_t offset, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size && !out->error;) {
        ssize_t wrote =
            pwrite(out->fd, (const char *)bytes + done, size - done, (off_t)(offset + done));
        if (wrote > 0)
            done += (size_t)wrote;
        else if (wrote == 0 || errno != EINTR)
            out->error = wrote ? errno : ENOSPC;
    }
}

/* Returns the offset. */
static uint64_t append(struct output *out, const void *bytes, size_t size)
{
    write_at(out, out->size, bytes, size);
    return (out->size += size) - size;
}

static hwp_ref append_text(struct output *out, const char *text)
{
    return (hwp_ref)append(out, text, strlen(text) + 1);
}

/* Appends one zlib stream, and returns its size. */
static uint64_t append_deflated(struct output *out, const void *bytes, size_t size)
{
    uint64_t start = out->size;
    z_stream *stream = &out->stream;
    deflateReset(stream);
    stream->next_in = (Bytef *)bytes;
    for (int status = Z_OK; status == Z_OK;) {
        uint8_t buffer[64 << 10];
        size_t left = size - stream->total_in;
        stream->avail_in = (uInt)MIN(left, INT32_MAX);
        stream->next_out = buffer;
        stream->avail_out = sizeof buffer;
        status = deflate(stream, left == stream->avail_in ? Z_FINISH : Z_NO_FLUSH);
        append(out, buffer, sizeof buffer - stream->avail_out);
    }
    return out->size - start;
}

static bool has_call_in_window(const struct ring_cursor *loaded, const struct snapshot *window)
{
    struct ring_cursor cursor = *loaded;
    cursor.header = &window->header;
    struct ring_record record;
    while (ring_next(&cursor, &record) > 0)
        if (record.end_ticks > window->from_ticks && record.end_ticks <= window->to_ticks)
            return true;
    return false;
}

/* A busy process overwrites its oldest chunks faster than they deflate, so many are read first. */
static int copy_chunks(struct output *out, const struct ring *ring, size_t first,
                       struct snapshot *to, struct error *err)
{
    size_t count = MIN(ring->count - first, CHUNKS_AT_ONCE);
    AUTO_FREE struct ring_cursor *copies = memory_calloc(count, sizeof *copies);
    for (size_t i = 0; i < count; i++)
        if (!ring_load(&copies[i], ring->fd, &ring->chunks[first + i]))
            return error_set(err, -EIO, "'%s' is damaged, or was truncated while it was read",
                             to->path);
    for (size_t i = 0; i < count; i++) {
        if (!copies[i].end || (to->is_window && !has_call_in_window(&copies[i], to)))
            continue;
        struct ring_chunk *chunk = &to->chunks[to->chunk_count++];
        *chunk = ring->chunks[first + i];
        chunk->offset = out->size;
        chunk->stored_bytes = (uint32_t)append_deflated(
            out, &copies[i].chunk, offsetof(struct hwp_chunk, data) + chunk->bytes);
    }
    return 0;
}

static int copy_ring(struct output *out, const struct snapshot *from, struct snapshot *to,
                     struct error *err)
{
    struct ring ring;
    int status = ring_open(&ring, from, err);
    to->chunks = arena_alloc(&out->arena, ring.count, sizeof *to->chunks);
    for (size_t first = 0; first < ring.count && status == 0; first += CHUNKS_AT_ONCE)
        status = copy_chunks(out, &ring, first, to, err);
    ring_close(&ring);
    return status;
}

/* Records that the file does not get count as overwritten. */
static void count_records(struct snapshot *snapshot)
{
    uint64_t kept = 0;
    for (size_t i = 0; i < snapshot->chunk_count; i++)
        kept += snapshot->chunks[i].calls;
    if (snapshot->is_window && !snapshot->ring_overwritten)
        snapshot->header.ring_overflowed = 0;
    if (kept >= snapshot->ring_records)
        return;
    amount_add(&snapshot->ring_overwritten, snapshot->ring_records - kept);
    snapshot->ring_records = kept;
    snapshot->header.ring_overflowed = 1;
}

static struct hwp_header begin_file(struct output *out, const struct compact_label *label)
{
    struct hwp_header header = {
        .version = HWP_VERSION,
        .header_bytes = sizeof header,
        .control = HWP_CONTROL_VALID,
        .ticks_per_second = 1000000000,
        .start_unix_ns = label->start_unix_ns,
        .run_id = label->run_id,
        .process_start = lineage_last(label->lineage).start,
        .pid = lineage_last(label->lineage).pid,
        .clock = HWP_CLOCK_MONOTONIC,
        .state = HWP_STATE_EXITED,
        .event_count = 1,
        .flags = label->flags | HWP_HEADER_COMPACT,
    };
    memcpy(header.magic, HWP_MAGIC, sizeof header.magic);
    for (unsigned type = 0; type < HWP_SECTION_KNOWN_COUNT; type++)
        header.sections[type] = hwp_section_sizes(type);
    out->size = sizeof header + sizeof(struct hwp_compact);
    header.events[0].name = append_text(out, "time-ns");
    header.program = append_text(out, label->program);
    header.lineage = append_text(out, label->lineage);
    return header;
}

/* For those who read only headers: a host that asks which selectors its peers have matched, and a
 * reset, which keeps a file that has notes. */
static void repeat_notes(struct output *out, struct hwp_header *header, const struct snapshot *from)
{
    for (const struct snapshot_note *note = from->notes;
         note < END_OF(from->notes, from->note_count); note++) {
        if (note->kind != HWP_NOTE_MATCHED && note->kind != HWP_NOTE_UNMATCHED)
            continue;
        struct hwp_note stored = {.next = header->notes, .kind = note->kind};
        stored.subject = append_text(out, note->subject);
        stored.text = append_text(out, note->text);
        out->size = roundup(out->size, HWP_ALIGN);
        header->notes = (hwp_ref)append(out, &stored, sizeof stored);
    }
}

static void end_file(struct output *out, struct hwp_header *header, struct snapshot **snapshots,
                     size_t count)
{
    size_t size;
    AUTO_FREE uint8_t *body = packing_write(snapshots, count, &size);
    struct hwp_compact compact = {.body_offset = out->size, .plain_bytes = size};
    compact.body_bytes = append_deflated(out, body, size);
    header->used = (uint32_t)MIN(out->size, UINT32_MAX);
    write_at(out, sizeof *header, &compact, sizeof compact);
    write_at(out, 0, header, sizeof *header);
}

int compact_write(int fd, const char *path, const struct compact_label *label,
                  const struct snapshots *list, bool with_rings, struct error *err)
{
    struct output out = {.fd = fd};
    if (deflateInit(&out.stream, Z_BEST_SPEED) != Z_OK)
        memory_exhausted();
    struct hwp_header header = begin_file(&out, label);
    for (size_t i = 0; i < list->count && label->flags & HWP_HEADER_FOLDED; i++)
        repeat_notes(&out, &header, list->items[i]);
    struct snapshot **copies = arena_alloc(&out.arena, list->count, sizeof(void *));
    int status = 0;
    for (size_t i = 0; i < list->count && status == 0; i++) {
        copies[i] = arena_alloc(&out.arena, 1, sizeof *copies[i]);
        *copies[i] = *list->items[i];
        copies[i]->chunk_count = 0;
        if (with_rings && !out.error)
            status = copy_ring(&out, list->items[i], copies[i], err);
        count_records(copies[i]);
    }
    if (status == 0)
        end_file(&out, &header, copies, list->count);
    deflateEnd(&out.stream);
    arena_free(&out.arena);
    errno = out.error;
    return status == 0 && out.error ? error_set_errno(err, "cannot write '%s'", path) : status;
}

static bool read_fully(int fd, void *bytes, size_t size, uint64_t offset)
{
    size_t done = 0;
    for (ssize_t got = 1; done < size && got > 0; done += got > 0 ? (size_t)got : 0)
        got = pread(fd, (char *)bytes + done, size - done, (off_t)(offset + done));
    return done == size;
}

/* NULL if it is damaged. */
static uint8_t *read_body(int fd, const struct hwp_compact *compact)
{
    struct stat file;
    if (fstat(fd, &file) != 0 || compact->body_offset > (uint64_t)file.st_size ||
        compact->body_bytes > (uint64_t)file.st_size - compact->body_offset ||
        compact->plain_bytes / MOST_INFLATION > compact->body_bytes)
        return NULL;
    AUTO_FREE uint8_t *stored = memory_calloc(compact->body_bytes, 1);
    uint8_t *body = memory_calloc(compact->plain_bytes, 1);
    uLongf size = compact->plain_bytes;
    if (read_fully(fd, stored, compact->body_bytes, compact->body_offset) &&
        uncompress(body, &size, stored, compact->body_bytes) == Z_OK &&
        size == compact->plain_bytes)
        return body;
    free(body);
    return NULL;
}

/* As if it had been read from its own file with these parts. */
static void keep_parts(struct snapshot *snapshot, unsigned parts)
{
    for (size_t t = 0; t < snapshot->thread_count; t++) {
        if (!(parts & RECORDING_STACKS))
            snapshot->threads[t].stack_count = 0;
        if (!(parts & RECORDING_STACKS) || !(parts & RECORDING_SLOWEST))
            snapshot->threads[t].slowest_count = 0;
    }
    if (!(parts & RECORDING_RING_COUNTS))
        snapshot->ring_records = snapshot->ring_overwritten = 0;
}

int compact_replace(const char *path, const struct compact_label *label,
                    const struct snapshots *list, struct error *err)
{
    AUTO_FREE char *real = realpath(path, NULL);
    const char *target = real ?: path, *name = text_basename(target);
    AUTO_FREE char *draft = memory_asprintf("%.*s.hwprof.XXXXXX", (int)(name - target), target);
    AUTO_CLOSE int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return error_set_errno(err, "cannot write '%s'", path);
    int status = compact_write(fd, path, label, list, true, err);
    struct stat old;
    /* Only root can give a file away, and the recording is as good if that fails. */
    if (stat(target, &old) == 0 && fchown(fd, old.st_uid, old.st_gid) == 0)
        fchmod(fd, old.st_mode & ACCESSPERMS);
    if (status == 0 && rename(draft, target) != 0)
        status = error_set_errno(err, "cannot write '%s'", path);
    if (status < 0)
        unlink(draft);
    return status;
}

int compact_read(struct snapshots *list, int fd, const char *path, const struct hwp_header *header,
                 unsigned parts, struct error *err)
{
    struct hwp_compact compact = {0};
    AUTO_FREE uint8_t *body = read_fully(fd, &compact, sizeof compact, header->header_bytes)
                                  ? read_body(fd, &compact)
                                  : NULL;
    struct snapshots found = {0};
    bool is_whole = body && packing_read(&found, body, compact.plain_bytes) && found.count;
    for (size_t i = 0; i < found.count && is_whole; i++) {
        struct snapshot *snapshot = snapshot_hold(found.items[i]);
        snapshot->path = arena_strdup(&snapshot->arena, path);
        snapshot->save_id = header_is_save(header) ? header->run_id : 0;
        snapshot->is_for_notes |= (header->flags & HWP_HEADER_DROPPED) != 0;
        keep_parts(snapshot, parts);
        ARRAY_PUSH(list->items, list->count, snapshot);
    }
    snapshots_free(&found);
    return is_whole ? 0
                    : writer_damaged(err, path, compact.body_offset, "the list of processes",
                                     "cannot be unpacked");
}
