#include "preload/recording/segments.h"

#include "preload/os/memory.h"
#include "preload/os/syscall.h"

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/param.h>

enum { READ_WRITE = PROT_READ | PROT_WRITE, PRIVATE = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE };

static void publish(struct segments *segments, long start, size_t size)
{
    segments->of[segments->count] = (struct segment){(char *)start, segments_end(segments), size};
    __atomic_store_n(&segments->count, segments->count + 1, __ATOMIC_RELEASE);
}

int segments_open(struct segments *segments, int fd, size_t size)
{
    long mapped = (long)(fd < 0 ? size : size + memory_page_size);
    long start = sys(mmap, 0, mapped, READ_WRITE, fd < 0 ? PRIVATE : MAP_SHARED, fd);
    if (start < 0)
        return (int)start;
    /* Later segments inherit both through the cursor. */
    sys(madvise, start, mapped, MADV_RANDOM); /* no read-ahead of the holes */
    sys(madvise, start, mapped, MADV_DONTDUMP);
    segments->count = 0;
    segments->cursor = fd < 0 ? NULL : (char *)start + size;
    publish(segments, start, size);
    return 0;
}

bool segments_add(struct segments *segments, size_t size)
{
    if (segments->count == SEGMENTS_MAX)
        return false;
    long page = (long)memory_page_size, mapped = (long)size + (segments->cursor ? page : 0);
    long start = segments->cursor
                     ? sys(mremap, (long)segments->cursor, page, mapped, MREMAP_MAYMOVE)
                     : sys(mmap, 0, mapped, READ_WRITE, PRIVATE, -1);
    if (start < 0)
        return false;
    if (segments->cursor)
        segments->cursor = (char *)start + size;
    /* A page at a time costs more than the calls that fill it. A short run never gets this far. */
    if (segments_end(segments) >= SEGMENTS_HUGE_PAGE_BYTES)
        sys(madvise, start, mapped, MADV_HUGEPAGE);
    publish(segments, start, size);
    return true;
}

void segments_close(struct segments *segments)
{
    uint32_t count = __atomic_exchange_n(&segments->count, 0, __ATOMIC_RELAXED);
    for (uint32_t i = 0; i < count; i++)
        memory_unmap(segments->of[i].start, segments->of[i].size);
    if (segments->cursor)
        memory_unmap(segments->cursor, memory_page_size);
    segments->cursor = NULL;
}

/* Has the kernel store to each page, which fails where our own store would raise SIGBUS. */
static bool touch_pages(const char *start, size_t size)
{
    for (size_t at = 0; at < size; at += memory_page_size) {
        long word = (long)(start + at);
        if (sys(futex, word, FUTEX_WAKE_OP_PRIVATE, 0, 0, word, FUTEX_OP(FUTEX_OP_OR, 0, 0, 0)) < 0)
            return false;
    }
    return true;
}

bool segments_populate(const struct segments *segments, uint64_t from, uint64_t to)
{
    while (from < to) {
        const struct segment *segment = segments_at_offset(segments, from);
        char *start = segment->start + (from - segment->offset);
        size_t size = MIN(to, segment->offset + segment->size) - from;
        long result = sys(madvise, (long)start, (long)size, MADV_POPULATE_WRITE);
        bool unknown_advice = result == -EINVAL || result == -EPERM || result == -ENOSYS;
        if (result && !(unknown_advice && touch_pages(start, size)))
            return false;
        from += size;
        /* It has no holes now. Without read-ahead, evicted pages come back one read at a time. */
        if (from == segment->offset + segment->size)
            sys(madvise, (long)segment->start, (long)segment->size, MADV_NORMAL);
    }
    return true;
}

bool segments_replace(const struct segments *segments)
{
    bool replaced = true;
    for (uint32_t i = 0; i < segments_count(segments); i++)
        replaced &= sys(mmap, (long)segments->of[i].start, (long)segments->of[i].size, READ_WRITE,
                        PRIVATE | MAP_FIXED, -1) >= 0;
    return replaced;
}
