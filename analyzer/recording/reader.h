/* reader: what the parts of snapshots_read share.
 *
 * A live writer never waits for us, so the order of our reads keeps figures consistent: a thread's
 * counters, then its histograms, then its nodes from callees to callers. What is read later is
 * never behind, so no call is in a histogram but not in `calls`, or in a callee but not in its
 * caller. */
#pragma once
#include "analyzer/recording/decoder.h"
#include "analyzer/recording/mapping.h"
#include "analyzer/recording/snapshot.h"

struct reader {
    struct mapping mapping;
    const struct decoder *decoder;
    struct snapshot *snapshot;
    struct arena scratch;
    struct known_object *functions, *modules; /* by ref */
    size_t event_count;
    uint32_t generation; /* when the reading began */
    int pid;             /* of a live writer, or 0 */
    bool with_stacks, with_slowest;
    bool all_void; /* a reset came just now, and nothing has been counted since */
};

/* Where a thread's counters stood when we came to it. */
struct thread_clock {
    struct hwp_thread thread;
    bool behind; /* it has yet to obey a reset */
    uint64_t gap[HWP_MAX_EVENTS];
    uint32_t missing;
    uint32_t stale; /* mask of events that may have gone on counting since `gap` ends */
    uint64_t oldest_ticks, newest_ticks; /* of the readings behind `gap` */
};

/* snapshot.c. NULL only after a fault. */
struct snapshot_function *reader_function(struct reader *reader, hwp_ref ref);

/* NULL unless reader_function has read it. */
struct snapshot_function *reader_known_function(struct reader *reader, hwp_ref ref);

/* objects.c. The first two are as mapping_take and mapping_look. */
const void *reader_take(struct reader *reader, enum hwp_section_type type, hwp_ref ref);
const void *reader_look(struct reader *reader, enum hwp_section_type type, hwp_ref ref);

/* The offset in an object of its element for event `e`. */
static inline size_t reader_event_offset(const struct reader *reader, enum hwp_section_type type,
                                         size_t e)
{
    struct hwp_section sizes = reader->snapshot->header.sections[type];
    return sizes.fixed_bytes + e * sizes.event_bytes;
}

static inline size_t reader_size(const struct reader *reader, enum hwp_section_type type)
{
    return reader_event_offset(reader, type, reader->event_count);
}

static inline const void *reader_by_event(const struct reader *reader, enum hwp_section_type type,
                                          const void *object, size_t e)
{
    return (const char *)object + reader_event_offset(reader, type, e);
}

/* Copies the first word of each of an object's elements by event into the snapshot. */
uint64_t *reader_counts(struct reader *reader, enum hwp_section_type type, const void *object);

/* Fills `bins` with a histogram's buckets that are not empty, and returns their number. */
size_t reader_bins(struct reader *reader, const hwp_ref rows[HWP_ROWS], struct bin *bins);

void reader_copy_words(void *to, const void *from, size_t size);

enum { THREAD_SEQUENCES = 3 };

/* Copies a thread of any version. Returns whether its sequence words were even and stood still. */
bool reader_copy_thread(void *to, const void *from, size_t size,
                        const uint64_t *const sequences[THREAD_SEQUENCES]);

/* The first event that no writer stores, or header->event_count. */
size_t reader_find_bad_event(const struct hwp_header *header);

/* read_process.c. reader_stack also gives a copy of the stack's fixed part, and returns false at
 * the end of a list. Intervals and ranges need the functions. */
bool reader_stack(struct reader *reader, hwp_ref ref, struct hwp_stack *fixed,
                  struct snapshot_stack *stack);
void reader_samples(struct reader *reader, hwp_ref ref);
void reader_intervals(struct reader *reader, hwp_ref ref);
void reader_ranges(struct reader *reader, hwp_ref ref);

/* read_thread.c */
void reader_thread(struct reader *reader, const struct hwp_thread *file,
                   struct snapshot_thread *thread);

/* read_node.c */
void reader_clock(struct reader *reader, const struct hwp_thread *file, struct thread_clock *clock);
void reader_node(struct reader *reader, const struct thread_clock *clock,
                 const struct hwp_node *file, struct snapshot_node *node);

/* read_async.c. Turns the polls in the nodes of async functions into instances. It comes after the
 * threads and the span; `heads` are the header's, as of then. */
void reader_async(struct reader *reader, const hwp_ref heads[HWP_SECTIONS]);

/* read_stats.c */
void reader_stats(struct reader *reader, const struct thread_clock *clock,
                  const struct hwp_function_stats *file, struct snapshot_stats *stats);

/* Moves a malloc'd array into the snapshot. */
void *reader_keep(struct reader *reader, void *array, size_t count, size_t size);

#define READER_KEEP(reader, array, count)                                                          \
    ((array) = reader_keep((reader), (array), (count), sizeof(__typeof__(*(array)))))
