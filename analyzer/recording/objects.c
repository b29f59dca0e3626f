/* objects: finds the objects of a recording by the sizes in its directory. See reader.h. */
#include "analyzer/recording/reader.h"

static const char *const descriptions[HWP_SECTION_KNOWN_COUNT] = {
    [HWP_SECTION_MODULES] = "a module",
    [HWP_SECTION_FUNCTIONS] = "a function",
    [HWP_SECTION_NOTES] = "a note",
    [HWP_SECTION_THREADS] = "a thread",
    [HWP_SECTION_CHUNKS] = "a ring chunk",
    [HWP_SECTION_STACKS] = "a stack",
    [HWP_SECTION_INTERVALS] = "an interval",
    [HWP_SECTION_RANGES] = "a range of code",
    [HWP_SECTION_NODES] = "a call path",
    [HWP_SECTION_FUNCTION_STATS] = "a function's totals",
    [HWP_SECTION_HISTOGRAMS] = "a histogram",
    [HWP_SECTION_SLOW_CALLS] = "a slow call",
    [HWP_SECTION_ESTIMATES] = "an estimate",
    [HWP_SECTION_ASYNC_NODES] = "an async call path",
    [HWP_SECTION_WAITERS] = "a list of waiting calls",
};

const void *reader_take(struct reader *reader, enum hwp_section_type type, hwp_ref ref)
{
    return mapping_take(&reader->mapping, ref, reader_size(reader, type), descriptions[type]);
}

const void *reader_look(struct reader *reader, enum hwp_section_type type, hwp_ref ref)
{
    return mapping_look(&reader->mapping, ref, reader_size(reader, type), descriptions[type]);
}

uint64_t *reader_counts(struct reader *reader, enum hwp_section_type type, const void *object)
{
    uint64_t *counts = arena_alloc(&reader->snapshot->arena, reader->event_count, sizeof *counts);
    for (size_t e = 0; e < reader->event_count; e++)
        counts[e] = mapping_count(&reader->mapping, reader_by_event(reader, type, object, e));
    return counts;
}

size_t reader_bins(struct reader *reader, const hwp_ref rows[HWP_ROWS], struct bin *bins)
{
    struct mapping *mapping = &reader->mapping;
    size_t count = 0;
    for (size_t r = 0; r < HWP_ROWS; r++) {
        hwp_ref ref = PEEK(rows[r]);
        const uint64_t *row =
            ref ? mapping_take(mapping, ref, HWP_BUCKETS * sizeof *row, "a histogram's row") : NULL;
        for (size_t b = 0; row && b < HWP_BUCKETS; b++)
            if (PEEK(row[b])) {
                bins[count] = (struct bin){r * HWP_BUCKETS + b, mapping_count(mapping, &row[b])};
                count += bins[count].calls != 0;
            }
    }
    return count;
}

void reader_copy_words(void *to, const void *from, size_t size)
{
    typedef uint64_t __attribute__((may_alias)) word;
    for (size_t i = 0; i < size / sizeof(word); i++)
        ((word *)to)[i] = PEEK(((const word *)from)[i]);
}

bool reader_copy_thread(void *to, const void *from, size_t size,
                        const uint64_t *const sequences[THREAD_SEQUENCES])
{
    uint64_t before[THREAD_SEQUENCES];
    for (size_t i = 0; i < THREAD_SEQUENCES; i++)
        before[i] = PEEK(*sequences[i]);
    reader_copy_words(to, from, size);
    /* These two move with every call. In this order a call between them costs an open call a
     * moment, and never counts one twice. */
    const size_t moving[] = {offsetof(struct hwp_thread, value), offsetof(struct hwp_thread, raw)};
    for (size_t i = 0; i < 2; i++)
        reader_copy_words((char *)to + moving[i], (const char *)from + moving[i], sizeof(uint64_t));
    for (size_t i = 0; i < THREAD_SEQUENCES; i++)
        if (before[i] % 2 || PEEK(*sequences[i]) != before[i])
            return false;
    return true;
}

size_t reader_find_bad_event(const struct hwp_header *header)
{
    size_t e = 0;
    while (e < header->event_count && header->events[e].name &&
           header->events[e].on_cpu <= HWP_PER_CALL &&
           (e || header->events[e].source == HWP_SOURCE_CLOCK))
        e++;
    return e;
}
