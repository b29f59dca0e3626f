/* Seeded random calls, encoded as docs/format.md says, must decode to the same calls, in both
 * formats. Format 2 gets records of unknown kinds between them. */
#include "analyzer/recording/ring.h"
#include "common/util/util.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>

#include <cmocka.h>

enum { SEEDS = 500, MOST_RECORDS = HWP_CHUNK_BYTES / 8, LONGEST_RECORD = 200 };

struct sample {
    unsigned short seed[3];
    struct hwp_header header;
    struct hwp_chunk chunk;
    size_t bytes, count;
    uint64_t ticks;
    struct ring_record records[MOST_RECORDS];
};

/* Small numbers are as likely as large ones. */
static uint64_t draw(struct sample *sample, unsigned most_bits)
{
    uint64_t high = (uint32_t)jrand48(sample->seed), low = (uint32_t)jrand48(sample->seed);
    unsigned bits = (unsigned)nrand48(sample->seed) % (most_bits + 1);
    return bits ? (high << 32 | low) >> (64 - bits) : 0;
}

static unsigned pick(struct sample *sample, unsigned count)
{
    return (unsigned)nrand48(sample->seed) % count;
}

static uint64_t put(struct sample *sample, uint64_t value, size_t bytes)
{
    memcpy(sample->chunk.data + sample->bytes, &value, bytes);
    sample->bytes += bytes;
    return value;
}

static uint64_t put_leb128(struct sample *sample, uint64_t value)
{
    uint64_t rest = value;
    for (; rest >= 0x80; rest >>= 7)
        put(sample, rest | 0x80, 1);
    put(sample, rest, 1);
    return value;
}

static void put_on_cpu(struct sample *sample, struct ring_record *record, bool counted)
{
    unsigned bytes = counted ? 4 : 3;
    record->elapsed_ticks = put(sample, draw(sample, 8 * bytes), bytes);
    uint64_t time = put(sample, draw(sample, 8 * bytes), bytes);
    for (size_t e = 0; e < sample->header.event_count; e++) {
        if (sample->header.events[e].on_cpu == HWP_ON_CPU_AS_TIME)
            record->values[e] = time;
        else if (sample->header.events[e].on_cpu == HWP_PER_CALL && counted)
            record->values[e] = put(sample, draw(sample, 32), 4);
        else if (sample->header.events[e].on_cpu == HWP_PER_CALL)
            record->missing |= 1U << e;
    }
}

static void put_full(struct sample *sample, struct ring_record *record, bool marked)
{
    uint64_t probe_ticks = put_leb128(sample, draw(sample, 40));
    for (size_t e = 0; e < sample->header.event_count; e++)
        record->values[e] = put_leb128(sample, draw(sample, e ? 64 : 60));
    record->elapsed_ticks = probe_ticks + record->values[0];
    if (marked) {
        record->missing = (uint32_t)draw(sample, sample->header.event_count);
        record->unwound = pick(sample, 2);
        put_leb128(sample, record->missing << 1 | record->unwound);
    }
}

enum { FIXED_UNKNOWN = HWP_RECORD_KINDS - 2, SIZED_UNKNOWN, FIXED_UNKNOWN_BYTES = 11 };

static void put_noise(struct sample *sample, size_t bytes)
{
    while (bytes--)
        put(sample, draw(sample, 8), 1);
}

static bool has_length(const struct sample *sample, unsigned kind)
{
    return sample->header.record_bytes[kind] == HWP_RECORD_HAS_LENGTH;
}

/* Adds bytes that a later writer might, and then puts the length in front of the body. */
static void end_body(struct sample *sample, size_t start)
{
    put_noise(sample, pick(sample, 3));
    uint8_t body[LONGEST_RECORD];
    size_t length = sample->bytes - start;
    memcpy(body, sample->chunk.data + start, length);
    sample->bytes = start;
    put_leb128(sample, length);
    memcpy(sample->chunk.data + sample->bytes, body, length);
    sample->bytes += length;
}

static void put_record(struct sample *sample)
{
    bool is_first_format = sample->header.version == 1;
    unsigned kind = pick(sample, HWP_RECORD_PREEMPTED + (is_first_format ? 1 : 3));
    if (kind > HWP_RECORD_PREEMPTED)
        kind += FIXED_UNKNOWN - (HWP_RECORD_PREEMPTED + 1);
    size_t body = sample->bytes + 4;
    if (kind >= FIXED_UNKNOWN) {
        put(sample, kind, 4);
        put_noise(sample,
                  has_length(sample, kind) ? 8 + pick(sample, 150) : FIXED_UNKNOWN_BYTES - 4);
        if (has_length(sample, kind))
            end_body(sample, body);
        return;
    }
    if (kind == HWP_RECORD_CLOCK) {
        put(sample, kind, 4);
        sample->ticks = put(sample, sample->ticks + draw(sample, 50), 8);
        return;
    }
    uint64_t step = draw(sample, 31);
    sample->ticks += pick(sample, 4) ? step : -step;
    struct ring_record *record = &sample->records[sample->count++];
    record->node = (hwp_ref)draw(sample, 28) * HWP_ALIGN;
    record->end_ticks = sample->ticks;
    record->preempted = kind == HWP_RECORD_PREEMPTED;
    put(sample, record->node | kind, 4);
    put(sample, sample->ticks, 4);
    if (kind == HWP_RECORD_ON_CPU || kind == HWP_RECORD_COUNTED)
        put_on_cpu(sample, record, kind == HWP_RECORD_COUNTED);
    else
        put_full(sample, record, kind == HWP_RECORD_MARKED);
    if (has_length(sample, kind))
        end_body(sample, body);
}

static void describe_records(struct hwp_header *header)
{
    uint16_t *bytes = header->record_bytes;
    bytes[HWP_RECORD_ON_CPU] = 14;
    bytes[HWP_RECORD_COUNTED] = 16;
    bytes[HWP_RECORD_CLOCK] = 12;
    for (size_t e = 0; e < header->event_count; e++)
        bytes[HWP_RECORD_COUNTED] += header->events[e].on_cpu == HWP_PER_CALL ? 4 : 0;
    if (header->version == 1)
        return;
    bytes[FIXED_UNKNOWN] = FIXED_UNKNOWN_BYTES;
    bytes[HWP_RECORD_FULL] = bytes[HWP_RECORD_MARKED] = bytes[HWP_RECORD_PREEMPTED] =
        bytes[SIZED_UNKNOWN] = HWP_RECORD_HAS_LENGTH;
}

static struct sample *make_sample(unsigned short seed)
{
    struct sample *sample = memory_calloc(1, sizeof *sample);
    sample->seed[1] = seed;
    sample->header.event_count = 1 + pick(sample, HWP_MAX_EVENTS);
    for (size_t e = 1; e < sample->header.event_count; e++)
        sample->header.events[e].on_cpu = (uint8_t)pick(sample, HWP_PER_CALL + 1);
    sample->header.version = 1 + seed % 2;
    describe_records(&sample->header);
    sample->chunk.sequence = 1;
    sample->ticks = sample->chunk.base_ticks = (1ULL << 45) + draw(sample, 60);
    while (sample->bytes + LONGEST_RECORD <= sizeof sample->chunk.data)
        put_record(sample);
    return sample;
}

/* Checks each record of the first `bytes`, and returns how many there were. */
static size_t decode(const struct sample *sample, size_t bytes, uint64_t sequence, int *status)
{
    AUTO_CLOSE int fd = memfd_create("chunk", 0);
    assert_int_equal(write(fd, &sample->chunk, HWP_CHUNK_BYTES), HWP_CHUNK_BYTES);
    struct ring_cursor cursor = {.header = &sample->header};
    assert_true(ring_load(&cursor, fd, &(struct ring_chunk){.bytes = bytes, .sequence = sequence}));
    size_t count = 0;
    for (struct ring_record got; (*status = ring_next(&cursor, &got)) > 0; count++) {
        const struct ring_record *wanted = &sample->records[count];
        assert_int_equal(got.node, wanted->node);
        assert_int_equal(got.end_ticks, wanted->end_ticks);
        assert_int_equal(got.elapsed_ticks, wanted->elapsed_ticks);
        assert_int_equal(got.missing, wanted->missing);
        assert_int_equal(got.unwound, wanted->unwound);
        assert_int_equal(got.preempted, wanted->preempted);
        assert_memory_equal(got.values, wanted->values,
                            sample->header.event_count * sizeof *got.values);
    }
    return count;
}

static void every_record_decodes_to_what_was_encoded(void **state)
{
    (void)state;
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        AUTO_FREE struct sample *sample = make_sample(seed);
        int status;
        assert_int_equal(decode(sample, sample->bytes, 1, &status), sample->count);
        assert_int_equal(status, 0);
    }
}

static void a_record_that_is_cut_short_is_an_error(void **state)
{
    (void)state;
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        AUTO_FREE struct sample *sample = make_sample(seed);
        int status;
        assert_in_range(decode(sample, sample->bytes - 1 - pick(sample, 8), 1, &status),
                        sample->count - 1, sample->count);
        assert_int_equal(status, -1);
    }
}

static void a_chunk_that_was_reused_since_it_was_listed_is_empty(void **state)
{
    (void)state;
    AUTO_FREE struct sample *sample = make_sample(0);
    sample->chunk.sequence = 2;
    int status;
    assert_int_equal(decode(sample, sample->bytes, 1, &status), 0);
    assert_int_equal(status, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_record_decodes_to_what_was_encoded),
        cmocka_unit_test(a_record_that_is_cut_short_is_an_error),
        cmocka_unit_test(a_chunk_that_was_reused_since_it_was_listed_is_empty),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
