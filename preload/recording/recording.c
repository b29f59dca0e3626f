#include "preload/recording/recording.h"

#include "preload/os/list.h"
#include "preload/os/log.h"
#include "preload/os/memory.h"
#include "preload/os/syscall.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

enum { LINE_BYTES = 64, NO_ROOM_NOTE_BYTES = 256 };

static void warn_of_no_room(struct recording *recording, int64_t error)
{
    const char *why =
        error == -EFBIG
            ? "the recording has reached its size limit (ulimit -f, or too many paths and "
              "threads), so some later calls are lost or only counted"
            : "the recording cannot grow (a full disk, a quota, a limit or a sandbox), so some "
              "later calls are lost or only counted";
    struct hwp_note *note = __atomic_exchange_n(&recording->no_room_note, NULL, __ATOMIC_RELAXED);
    if (note) {
        note->kind = HWP_NOTE_WARNING;
        note->text = recording_ref(recording, memcpy(note + 1, why, strlen(why)));
        LIST_PUSH(&recording->header->notes, note, recording_ref(recording, note));
        log_text(why);
    }
}

static void *take(struct recording *recording, size_t size, size_t alignment, enum room_use use,
                  bool is_needed)
{
    struct room *room = &recording->room;
    int64_t offset = room_take(room, size, alignment, use);
    if (offset >= 0)
        return recording_find(recording, (hwp_ref)offset, size);
    /* A ring that waits for the monitor only overwrites records early, which reports show. */
    bool is_passing = use == ROOM_FOR_RING && room->monitor_extends;
    if (is_needed && !is_passing && !(room->used & ROOM_CLOSED) && !room->was_truncated)
        warn_of_no_room(recording, offset);
    return NULL;
}

int recording_map(struct recording *recording, int fd, size_t limit)
{
    recording_unmap(recording);
    int error = room_open(&recording->room, &recording->file, fd, limit);
    if (error)
        return error;
    recording->header = (struct hwp_header *)recording->room.segments.of[0].start;
    recording->no_room_note = recording_alloc(recording, NO_ROOM_NOTE_BYTES);
    return 0;
}

void recording_unmap(struct recording *recording)
{
    recording->header = NULL;
    segments_close(&recording->room.segments);
}

void *recording_alloc(struct recording *recording, size_t size)
{
    return take(recording, size, HWP_ALIGN, ROOM_FOR_TOTALS, true);
}

void *recording_alloc_lines(struct recording *recording, size_t size)
{
    return take(recording, size, LINE_BYTES, ROOM_FOR_TOTALS, true);
}

struct hwp_chunk *recording_alloc_chunk(struct recording *recording, bool is_needed)
{
    return take(recording, sizeof(struct hwp_chunk), LINE_BYTES, ROOM_FOR_RING, is_needed);
}

static uint64_t allowed_bytes(const struct room *room)
{
    uint64_t address_share = __atomic_load_n(&room->address_share, __ATOMIC_RELAXED);
    return MIN(room->limit, address_share);
}

/* Under a limit, the totals get half. */
uint64_t recording_ring_bytes(const struct recording *recording)
{
    uint64_t allowed = allowed_bytes(&recording->room);
    return MIN(recording->settings.ring_bytes, allowed - MIN(allowed / 2, RECORDING_TABLE_BYTES));
}

uint64_t recording_ring_used(const struct recording *recording)
{
    uint64_t chunks = __atomic_load_n(&recording->ring.count, __ATOMIC_RELAXED) +
                      __atomic_load_n(&recording->ring.abandoned, __ATOMIC_RELAXED);
    return chunks * HWP_CHUNK_BYTES;
}

bool recording_has_room_for_paths(struct recording *recording)
{
    return recording->room.used <
           recording_ring_used(recording) +
               (allowed_bytes(&recording->room) - recording_ring_bytes(recording)) / 2;
}

hwp_ref recording_text(struct recording *recording, const char *text)
{
    size_t size = text ? strlen(text) + 1 : 0;
    char *copy = size ? recording_alloc(recording, size) : NULL;
    return copy ? recording_ref(recording, memcpy(copy, text, size)) : 0;
}

void recording_reserve(struct recording *recording, enum room_threat threat)
{
    if (recording->header)
        room_reserve(&recording->room, threat);
}

bool recording_survive_fault(struct recording *recording, uintptr_t address)
{
    if (!segments_at_address(&recording->room.segments, address))
        return false;
    room_close(&recording->room);
    recording->is_lost = true;
    /* The host's limit on locked memory may leave room for no more than a page. */
    return segments_replace(&recording->room.segments) ||
           sys(mmap, (long)(address - address % memory_page_size), (long)memory_page_size,
               PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1) >= 0;
}

void *recording_find(const struct recording *recording, hwp_ref ref, size_t size)
{
    const struct room *room = &recording->room;
    const struct segment *segment = segments_at_offset(&room->segments, ref);
    uint64_t used = __atomic_load_n(&room->used, __ATOMIC_RELAXED) & ~ROOM_CLOSED;
    bool is_inside = ref && segment && ref + size <= MIN(used, segment->offset + segment->size);
    return is_inside ? segment->start + (ref - segment->offset) : NULL;
}
