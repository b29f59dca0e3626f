#include "preload/recording/room.h"

#include "common/control/length.h"
#include "preload/os/memory.h"
#include "preload/os/signal_block.h"
#include "preload/os/syscall.h"

#include <linux/futex.h>
#include <sys/param.h>
#include <sys/resource.h>

enum {
    HUGE_BYTES = SEGMENTS_HUGE_PAGE_BYTES,
    FIRST_SEGMENT_BYTES = 256 << 10,
    RESERVE_BYTES = 256 << 10,          /* for totals; a small recording keeps less */
    CONFINED_RESERVE_BYTES = 384 << 10, /* likewise, where more may never come */
    FILTER_RESERVE_BYTES = 8 << 20,     /* the most that is populated ahead of a filter */
    FIRST_NAP_NS = 100000,
    LONGEST_NAP_NS = 5000000,
    LOCK_PATIENCE_S = 20, /* among hundreds of busy threads, the holder waits seconds for a CPU */
    MONITOR_PATIENCE_S = 2,
};

static struct hwp_header *header_of(const struct room *room)
{
    return (struct hwp_header *)room->segments.of[0].start;
}

static uint64_t used_of(const struct room *room)
{
    return __atomic_load_n(&room->used, __ATOMIC_RELAXED) & ~ROOM_CLOSED;
}

/* Pairs with the store in make_ready. */
static uint64_t ready_of(const struct room *room)
{
    return __atomic_load_n(&room->ready, __ATOMIC_ACQUIRE);
}

uint64_t room_address_share(void)
{
    return resource_limit(RLIMIT_AS) / 32;
}

/* ---- The lock ---- */

static bool try_lock(struct room *room, struct saved_signals *saved)
{
    if (__atomic_load_n(&room->is_locked, __ATOMIC_RELAXED))
        return false;
    signal_block(saved);
    if (!__atomic_exchange_n(&room->is_locked, true, __ATOMIC_ACQUIRE))
        return true;
    signal_unblock(saved);
    return false;
}

static void unlock(struct room *room, const struct saved_signals *saved)
{
    __atomic_store_n(&room->is_locked, false, __ATOMIC_RELEASE);
    signal_unblock(saved);
}

/* Sleeps and returns true, until the patience has run out. After that no thread waits any more.
 * The naps grow, so that many waiting threads leave the CPUs to the one that they wait for. */
static bool wait_a_moment(struct room *room, uint64_t *waited_ns, uint64_t patience_s)
{
    if (*waited_ns >= patience_s * 1000000000)
        __atomic_store_n(&room->has_waited_in_vain, true, __ATOMIC_RELAXED);
    if (__atomic_load_n(&room->has_waited_in_vain, __ATOMIC_RELAXED))
        return false;
    uint64_t nap_ns = MIN(MAX(*waited_ns / 4, FIRST_NAP_NS), LONGEST_NAP_NS);
    *waited_ns += nap_ns;
    sys_nap((long)nap_ns);
    return true;
}

static bool lock(struct room *room, struct saved_signals *saved)
{
    for (uint64_t waited_ns = 0; !try_lock(room, saved);)
        if (!wait_a_moment(room, &waited_ns, LOCK_PATIENCE_S))
            return false;
    return true;
}

/* ---- Growth, with the lock held ---- */

static bool monitor_is_watching(const struct room *room)
{
    return header_of(room)->monitor_state == HWP_MONITOR_WATCHING;
}

/* With no monitor to take over, the host tries again later: its rights may come back. */
static void extend_file(struct room *room)
{
    struct hwp_header *header = header_of(room);
    uint64_t length = MIN(length_for(used_of(room)), room->limit);
    if (!room->file || length <= room->file->length)
        return;
    if (!room->monitor_extends) {
        int error = file_path_resize(room->file, length);
        room->was_truncated |= error == -ENODATA;
        room->is_confined |= error != 0;
        if (!error || room->was_truncated || !monitor_is_watching(room))
            return;
        room->monitor_extends = true;
        __atomic_fetch_or(&header->flags, HWP_HEADER_MONITOR_EXTENDS, __ATOMIC_SEQ_CST);
    }
    __atomic_fetch_add(&header->monitor_bell, 1, __ATOMIC_SEQ_CST);
    sys(futex, (long)&header->monitor_bell, FUTEX_WAKE, 1);
}

/* Segments double up to one huge page, and then grow by a quarter, in whole huge pages. */
static bool map_until(struct room *room, uint64_t end, size_t object_bytes)
{
    for (uint64_t mapped; (mapped = segments_end(&room->segments)) < end;) {
        uint64_t share = room_address_share();
        __atomic_store_n(&room->address_share, share, __ATOMIC_RELAXED);
        uint64_t least = MAX(object_bytes, FIRST_SEGMENT_BYTES);
        uint64_t size = MAX(MIN(mapped < HUGE_BYTES ? mapped : mapped / 4, share / 4), least);
        uint64_t unit =
            mapped < HUGE_BYTES || share / 4 < HUGE_BYTES ? FIRST_SEGMENT_BYTES : HUGE_BYTES;
        if (!segments_add(&room->segments, round_up(mapped + size, unit) - mapped) &&
            !segments_add(&room->segments, round_up(least, FIRST_SEGMENT_BYTES)))
            return false;
    }
    return true;
}

/* Only populating a page tells whether the monitor has extended the file that far. */
static uint64_t possible_length(const struct room *room)
{
    return room->file && !room->monitor_extends ? room->file->length : room->limit;
}

static bool make_ready(struct room *room, uint64_t end)
{
    if (end <= room->ready)
        return true;
    if (!segments_populate(&room->segments, room->ready, end))
        return false;
    __atomic_store_n(&room->ready, end, __ATOMIC_RELEASE);
    __atomic_store_n(&room->has_waited_in_vain, false, __ATOMIC_RELAXED);
    return true;
}

static bool grow(struct room *room, uint64_t end, size_t object_bytes)
{
    if (end <= room->ready)
        return true;
    if (room->used & ROOM_CLOSED || room->was_truncated)
        return false;
    uint64_t least = round_up(end, memory_page_size);
    uint64_t ample = end < HUGE_BYTES ? MIN(round_up(end + end / 4, memory_page_size), HUGE_BYTES)
                                      : round_up(end, HUGE_BYTES);
    /* Early, so that much is left if this turns out to be the last time that it works. */
    if (room->file && MAX(ample, length_for(used_of(room)) * 3 / 4) > room->file->length)
        extend_file(room);
    if (least > possible_length(room) || !map_until(room, least, object_bytes))
        return false;
    ample = MIN(ample, MIN(possible_length(room), segments_end(&room->segments)));
    return make_ready(room, ample - ample % memory_page_size) || make_ready(room, least);
}

/* ---- Handing out ---- */

int room_open(struct room *room, struct recording_file *file, int fd, uint64_t limit)
{
    *room = (struct room){.file = fd < 0 ? NULL : file,
                          .used = sizeof(struct hwp_header),
                          .limit = limit,
                          .address_share = room_address_share()};
    int error = 0;
    if (room->file) {
        file->length = MIN(length_for(0), limit);
        error = (int)sys(ftruncate, fd, (long)file->length);
    }
    if (!error)
        error = segments_open(&room->segments, fd, FIRST_SEGMENT_BYTES);
    if (!error && !make_ready(room, round_up(room->used, memory_page_size))) {
        segments_close(&room->segments);
        error = -ENOSPC;
    }
    return error;
}

/* The first offset from `start` on at which `size` bytes lie in one segment, or in none yet. */
static uint64_t place(const struct room *room, uint64_t start, size_t size, bool *is_mapped)
{
    const struct segment *segment;
    while ((segment = segments_at_offset(&room->segments, start)) &&
           start + size > segment->offset + segment->size)
        start = segment->offset + segment->size;
    *is_mapped = segment;
    return start;
}

static uint64_t with_reserve(const struct room *room, uint64_t end)
{
    bool is_confined = __atomic_load_n(&room->is_confined, __ATOMIC_RELAXED);
    return MIN(end + (is_confined ? CONFINED_RESERVE_BYTES : MIN(end / 2, RESERVE_BYTES)),
               room->limit);
}

static void show_used(struct hwp_header *header, uint64_t used)
{
    uint32_t shown = __atomic_load_n(&header->used, __ATOMIC_RELAXED);
    while (shown < used && !__atomic_compare_exchange_n(&header->used, &shown, (uint32_t)used,
                                                        false, __ATOMIC_RELEASE, __ATOMIC_RELAXED))
        continue;
}

int64_t room_take(struct room *room, size_t size, size_t alignment, enum room_use use)
{
    size = round_up(size, alignment);
    for (uint64_t for_lock_ns = 0, for_monitor_ns = 0;;) {
        uint64_t used = __atomic_load_n(&room->used, __ATOMIC_RELAXED);
        if (used & ROOM_CLOSED)
            return -ESHUTDOWN;
        bool is_mapped;
        uint64_t start = place(room, round_up(used, alignment), size, &is_mapped);
        uint64_t end = start + size, wanted = use == ROOM_FOR_RING ? with_reserve(room, end) : end;
        if (end > room->limit)
            return -EFBIG;

        struct saved_signals saved;
        if (wanted > ready_of(room) && try_lock(room, &saved)) {
            bool has_grown = grow(room, wanted, size);
            bool may_wait = use == ROOM_FOR_TOTALS && room->monitor_extends;
            unlock(room, &saved);
            if (!has_grown && !(may_wait && monitor_is_watching(room) &&
                                wait_a_moment(room, &for_monitor_ns, MONITOR_PATIENCE_S)))
                return -ENOSPC;
        } else if (end > ready_of(room)) { /* another thread is growing the room */
            if (!wait_a_moment(room, &for_lock_ns, LOCK_PATIENCE_S))
                return -ENOSPC;
        } else if (is_mapped && __atomic_compare_exchange_n(&room->used, &used, end, false,
                                                            __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
            show_used(header_of(room), end);
            return (int64_t)start;
        }
    }
}

void room_reserve(struct room *room, enum room_threat threat)
{
    struct saved_signals saved;
    if (!lock(room, &saved))
        return;
    if (!(room->used & ROOM_CLOSED))
        extend_file(room);
    if (!(room->used & ROOM_CLOSED) && threat == ROOM_SYSCALL_FILTER) {
        uint64_t end = MIN(length_for(used_of(room)), possible_length(room));
        room->is_confined = true;
        map_until(room, end, 0);
        end = MIN(MIN(end, segments_end(&room->segments)), used_of(room) + FILTER_RESERVE_BYTES);
        make_ready(room, end - end % memory_page_size);
    }
    unlock(room, &saved);
}

void room_close(struct room *room)
{
    __atomic_fetch_or(&room->used, ROOM_CLOSED, __ATOMIC_SEQ_CST);
}

bool room_cut(struct room *room)
{
    struct saved_signals saved;
    if (!room->file || !lock(room, &saved))
        return false;
    bool is_cut = false;
    if (!room->monitor_extends && !(room->used & ROOM_CLOSED)) {
        room_close(room);
        int error = file_path_resize(room->file, used_of(room));
        room->was_truncated |= error == -ENODATA;
        is_cut = !error;
        if (!is_cut)
            __atomic_store_n(&room->used, used_of(room), __ATOMIC_SEQ_CST);
    }
    unlock(room, &saved);
    return is_cut;
}

/* The blocks past the cut are gone, so the room goes on from the next page. */
void room_reopen(struct room *room)
{
    uint64_t used = round_up(used_of(room), memory_page_size);
    __atomic_store_n(&room->ready, used, __ATOMIC_SEQ_CST);
    __atomic_store_n(&room->used, used, __ATOMIC_SEQ_CST);
}
