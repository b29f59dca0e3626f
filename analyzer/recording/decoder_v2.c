/* decoder_v2: the present format. See decoder.h. */
#include "analyzer/recording/reader.h"

#include <string.h>

static void decode_header(const void *file, struct hwp_header *header)
{
    memcpy(header, file, sizeof *header);
}

static size_t find_bad_layout(const struct hwp_header *header)
{
    for (unsigned type = 0; type < HWP_SECTION_KNOWN_COUNT; type++) {
        struct hwp_section given = header->sections[type], least = hwp_section_sizes(type);
        bool is_async = type == HWP_SECTION_ASYNC_NODES || type == HWP_SECTION_WAITERS;
        if (is_async && !given.fixed_bytes && !header->heads[type])
            continue;
        if (given.fixed_bytes < least.fixed_bytes || given.event_bytes < least.event_bytes ||
            (given.fixed_bytes | given.event_bytes) % sizeof(uint64_t))
            return offsetof(struct hwp_header, sections) + type * sizeof given;
    }
    size_t e = reader_find_bad_event(header);
    return e < header->event_count ? offsetof(struct hwp_header, events[e]) : 0;
}

static bool copy_thread(const void *object, struct hwp_thread *copy)
{
    const struct hwp_thread *file = object;
    const uint64_t *const sequences[] = {&file->sequence, &file->seen_sequence,
                                         &file->checkpoint.sequence};
    return reader_copy_thread(copy, file, sizeof *copy, sequences);
}

static struct snapshot_histogram read_histogram(struct reader *reader, hwp_ref ref,
                                                struct bin *bins)
{
    const struct hwp_histogram *file = reader_take(reader, HWP_SECTION_HISTOGRAMS, ref);
    if (!file)
        return (struct snapshot_histogram){0};
    size_t count = reader_bins(reader, file->rows, bins);
    return (struct snapshot_histogram){PEEK(file->min), PEEK(file->max), bins, count};
}

static struct snapshot_histogram read_on_cpu(struct reader *reader, const void *stats,
                                             struct bin *bins)
{
    return read_histogram(reader, PEEK(((const struct hwp_function_stats *)stats)->on_cpu), bins);
}

static bool find_record_body(const struct hwp_header *header, unsigned kind,
                             struct record_body *rest)
{
    uint64_t bytes = header->record_bytes[kind];
    if (bytes == HWP_RECORD_HAS_LENGTH)
        return record_take_number(rest, &bytes) && record_cut(rest, bytes);
    return bytes >= sizeof(uint32_t) && record_cut(rest, bytes - sizeof(uint32_t));
}

const struct decoder decoder_v2 = {
    .header_bytes = sizeof(struct hwp_header),
    .decode_header = decode_header,
    .find_bad_layout = find_bad_layout,
    .copy_thread = copy_thread,
    .read_histogram = read_histogram,
    .read_on_cpu = read_on_cpu,
    .find_record_body = find_record_body,
};
