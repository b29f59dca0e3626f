/* recording: the writer of one process's recording. Safe in the probe, on any thread.
 *
 * The recording is a file that the host maps and fills from the front, so that what it holds
 * outlives a crash and can be read live. An object is handed out once, zeroed, and never moves or
 * is freed. The writer fills it in and then publishes its offset in the file, a hwp_ref.
 *
 *     recording         objects and their references
 *       room            hands out offsets; grows the file's length, its mapping and its disk blocks
 *         segments      the mappings
 *         file_path     sets the file's length with no descriptor
 *     file              the file's creation and its end
 *     header, notes, event_marks, stats, histogram, intervals, ring: what is written
 *
 * Invariants:
 * - The footprint follows use. See common/control/length.h for the file's length.
 * - A store raises no SIGBUS unless another process truncates the file; see
 *   recording_survive_fault.
 * - Another process may put any bytes in the file at any time. So the writer keeps private pointers
 *   to its objects. What it does read back from the file may spoil a figure, but is used as an
 *   offset, a size, a divisor or the end of a wait only after being loaded once and checked. */
#pragma once
#include "common/config/settings.h"
#include "preload/recording/event_set.h"
#include "preload/recording/room.h"

enum { RECORDING_TABLE_BYTES = 512 << 20 };

/* The chunks of the ring; see ring.h. */
struct ring {
    hwp_ref *slots;
    uint32_t capacity, count;
    uint32_t holders;   /* threads that have a chunk */
    uint32_t abandoned; /* chunks that have lost their slot */
    uint64_t cursor, sequence;
    /* After finding no room, the ring next tries to grow at this `sequence`. */
    uint64_t retry_sequence, retry_interval;
};

struct recording {
    struct hwp_header *header; /* NULL until the recording is mapped */
    struct settings settings;
    uint32_t skip_slots;           /* how many functions a budget can sample */
    bool has_taken_off;            /* it says that the budget has taken probes off */
    enum hwp_state state;          /* as in the header, where others could change it */
    uint64_t start_ticks;          /* likewise */
    bool is_lost;                  /* see recording_survive_fault */
    bool is_cut;                   /* see file_cut */
    struct hwp_note *no_room_note; /* set aside, to say that the recording is full */
    hwp_ref unproven_reason;       /* see event_marks.h */
    struct ring ring;
    struct event_set events;
    struct room room;
    struct recording_file file;
};

/* Maps an empty file that may grow to `limit` bytes, or private memory when `fd` is negative, and
 * closes no descriptor. Returns 0 or a negative errno. */
int recording_map(struct recording *recording, int fd, size_t limit);

/* Unmaps it. Nothing may refer to it any more. */
void recording_unmap(struct recording *recording);

/* Zeroed and aligned to HWP_ALIGN. NULL when the disk or the recording is full; the user is told of
 * the first such failure. */
void *recording_alloc(struct recording *recording, size_t size);

/* Likewise, in cache lines of its own. */
void *recording_alloc_lines(struct recording *recording, size_t size);

/* A chunk for the ring, which never waits for the monitor and leaves a reserve for totals. The user
 * is told of a failure only if the chunk `is_needed`. */
struct hwp_chunk *recording_alloc_chunk(struct recording *recording, bool is_needed);

/* What the ring may take, under the limits on the file's size and on address space. */
uint64_t recording_ring_bytes(const struct recording *recording);

/* What the ring's chunks take now. */
uint64_t recording_ring_used(const struct recording *recording);

/* Half of the room for totals is kept for what cannot be folded. */
bool recording_has_room_for_paths(struct recording *recording);

/* 0 for NULL and when there is no room. */
hwp_ref recording_text(struct recording *recording, const char *text);

/* Call it just before the host gives up its rights or installs a seccomp filter. It makes as much
 * room as the bound on the file's length allows. Does nothing while there is no recording. */
void recording_reserve(struct recording *recording, enum room_threat threat);

/* For a SIGBUS handler, since another process may truncate the file. If `address` is in the
 * recording, this puts private zero pages in the place of all of it, marks it as lost and returns
 * true: the faulting instruction can then run again. Async-signal-safe. */
bool recording_survive_fault(struct recording *recording, uintptr_t address);

/* The `size` bytes at `ref`, which may come from the file. NULL unless they have been handed out
 * and lie in one segment. */
void *recording_find(const struct recording *recording, hwp_ref ref, size_t size);

/* 0 for NULL. */
static inline hwp_ref recording_ref(const struct recording *recording, const void *object)
{
    const struct segment *segment =
        segments_at_address(&recording->room.segments, (uintptr_t)object);
    return segment ? (hwp_ref)(segment->offset + (size_t)((const char *)object - segment->start))
                   : 0;
}

/* Makes a complete object reachable. Pairs with a reader's load of the reference. */
// NOLINTNEXTLINE(readability-non-const-parameter): the builtin stores through it
static inline void recording_publish(const struct recording *recording, hwp_ref *where,
                                     const void *object)
{
    __atomic_store_n(where, recording_ref(recording, object), __ATOMIC_RELEASE);
}
