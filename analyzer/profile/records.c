#include "analyzer/profile/records.h"

#include "analyzer/profile/store.h"
#include "analyzer/recording/ring.h"
#include "analyzer/recording/writer.h"
#include "common/util/util.h"

#include <errno.h>
#include <string.h>

enum { RECENT_NODES = 4096, CHUNKS_PER_UPDATE = 64 };

struct records {
    const struct profile *profile;
    uint64_t from_ns, to_ns;
    size_t next_input;
    uint64_t calls_done;
    bool with_polls;

    const struct input *input;
    struct ring ring;
    size_t next_chunk;
    struct ring_cursor cursor;
    struct placed_node recent[RECENT_NODES]; /* by a hash of the ref */
};

struct records *records_open(const struct profile *profile, uint64_t from_ns, uint64_t to_ns)
{
    struct records *records = memory_calloc(1, sizeof *records);
    records->profile = profile;
    records->from_ns = from_ns;
    records->to_ns = to_ns;
    records->ring.fd = -1;
    return records;
}

void records_include_polls(struct records *records)
{
    records->with_polls = true;
}

void records_close(struct records *records)
{
    if (!records)
        return;
    ring_close(&records->ring);
    progress_report(records->profile->store->progress, NULL, 0, 0);
    free(records);
}

static int enter_input(struct records *records, const struct input *input, struct error *err)
{
    ring_close(&records->ring);
    records->next_chunk = 0;
    if (!input->node_count)
        return 0;
    records->input = input;
    records->cursor.header = &input->snapshot->header;
    memset(records->recent, 0, sizeof records->recent);
    return ring_open(&records->ring, input->snapshot, err);
}

/* Returns 1 when the cursor has another chunk. */
static int advance(struct records *records, struct error *err)
{
    const struct profile *profile = records->profile;
    while (records->next_chunk == records->ring.count) {
        if (records->next_input == profile->process_count) {
            progress_report(records->profile->store->progress, NULL, 0, 0);
            return 0;
        }
        if (enter_input(records, &profile->store->inputs[records->next_input++], err) < 0)
            return err->code;
    }
    const struct ring_chunk *chunk = &records->ring.chunks[records->next_chunk++];
    records->calls_done += chunk->calls;
    if (records->next_chunk % CHUNKS_PER_UPDATE == 0 &&
        records->calls_done <= profile->ring_records)
        progress_report(profile->store->progress, "reading records", records->calls_done,
                        profile->ring_records);
    if (!ring_load(&records->cursor, records->ring.fd, chunk))
        return error_set(err, -EIO,
                         chunk->stored_bytes
                             ? "'%s' is damaged: a ring chunk cannot be unpacked; copy it again"
                             : "'%s' was truncated while it was read; try again",
                         records->input->snapshot->path);
    return 1;
}

static const struct placed_node *find_node(struct records *records, hwp_ref ref)
{
    struct placed_node *recent = &records->recent[ref / HWP_ALIGN % RECENT_NODES];
    if (likely(recent->ref == ref))
        return recent;
    const struct placed_node *found =
        SNAPSHOT_FIND(records->input->nodes, records->input->node_count, ref);
    *recent = found ? *found : (struct placed_node){.ref = ref};
    return recent;
}

static bool translate(struct records *records, const struct ring_record *record,
                      struct profile_call *call)
{
    const struct input *input = records->input;
    const struct snapshot *snapshot = input->snapshot;
    if ((snapshot->state == PROCESS_LIVE && record->end_ticks > snapshot->to_ticks) ||
        (record->is_poll ? !records->with_polls
                         : snapshot->is_window && record->end_ticks <= snapshot->from_ticks))
        return false;
    const struct placed_node *placed = find_node(records, record->node);
    call->start_ns = input_instant(input, amount_less(record->end_ticks, record->elapsed_ticks));
    call->end_ns = input_instant(input, record->end_ticks);
    if (!placed->node || call->end_ns < records->from_ns || call->start_ns > records->to_ns)
        return false;
    call->thread = placed->thread;
    call->node = placed->node;
    call->stack = NULL;
    call->goroutine = placed->node->function->is_go ? records->cursor.goroutine : 0;
    call->is_poll = record->is_poll;
    if (call->is_poll)
        return true;
    call->wait_ns = placed->node->function->is_async ? input_ns(input, record->wait_ticks) : 0;
    call->unwound = record->unwound;
    call->preempted = record->preempted;
    if (input->event_count < records->profile->event_count)
        memset(call->values, 0, records->profile->event_count * sizeof *call->values);
    call->counted = input_values(input, record->values, record->missing, call->values);
    return true;
}

int records_next(struct records *records, struct profile_call *call, struct error *err)
{
    for (;;) {
        struct ring_record record;
        int status = ring_next(&records->cursor, &record);
        if (status > 0 && translate(records, &record, call))
            return 1;
        if (status < 0)
            return writer_damaged(err, records->input->snapshot->path,
                                  records->cursor.offset + offsetof(struct hwp_chunk, data) +
                                      records->cursor.position,
                                  "a call's record", "cannot be decoded");
        if (status == 0 && (status = advance(records, err)) <= 0)
            return status;
    }
}
