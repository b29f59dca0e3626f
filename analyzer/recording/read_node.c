/* read_node: a node's totals, with what its open call has cost so far. */
#include "analyzer/recording/reader.h"
#include "analyzer/util/amount.h"
#include "common/control/window.h"

#include <sys/param.h>
#include <unistd.h>

enum { QUICK_TRIES = 8, PATIENT_TRIES = 40, PAUSE_US = 250, LAST_READING_MS = 10 };

/* A writer that was killed, or stopped by a debugger, may never finish; then this is what it left.
 */
static void copy_thread(const struct reader *reader, const struct hwp_thread *file,
                        struct hwp_thread *copy)
{
    for (int tries = 1;; tries++) {
        if (reader->decoder->copy_thread(file, copy) || !reader->pid || tries == PATIENT_TRIES)
            return;
        if (tries > QUICK_TRIES)
            usleep(PAUSE_US);
    }
}

static uint32_t available_events(const struct hwp_header *header)
{
    uint32_t events = 0;
    for (size_t e = 0; e < header->event_count; e++)
        events |= (uint32_t) !(header->events[e].flags & HWP_EVENT_UNAVAILABLE) << e;
    return events;
}

/* Whether `reading` holds all that the thread has done up to the end of the recording, or now. */
static bool is_final(const struct reader *reader, const struct hwp_thread *thread,
                     const struct hwp_reading *reading)
{
    const struct hwp_header *header = &reader->snapshot->header;
    if (header->control & HWP_CONTROL_PAUSED || thread->flags & HWP_THREAD_ENDED)
        return true;
    if (reader->snapshot->state == PROCESS_KILLED)
        return false;
    uint64_t ticks_per_ms = header->ticks_per_second / 1000;
    /* A busy thread's own reading is as recent as anything else that is read from a live file. */
    if (reader->snapshot->state == PROCESS_LIVE)
        return amount_less(reader->snapshot->read_ticks, reading->raw[0]) <= ticks_per_ms;
    /* A process that sees its own end reads every thread just before it notes the time. */
    return amount_less(header->end_ticks, reading->raw[0]) <= ticks_per_ms * LAST_READING_MS;
}

/* The monitor may have no descriptor of a perf event. The thread's own last count is then a lower
 * bound. */
static void keep_own_perf_counts(const struct hwp_header *header, struct thread_clock *clock,
                                 struct hwp_reading *reading)
{
    uint32_t unread = window_perf_events(header) & ~(uint32_t)reading->valid;
    for (size_t e = 0; e < header->event_count; e++)
        if (unread >> e & 1)
            reading->raw[e] = clock->thread.raw[e];
    reading->valid |= unread;
    if (!unread || header->control & HWP_CONTROL_PAUSED)
        return;
    clock->stale |= unread;
    clock->oldest_ticks = clock->thread.raw[0];
}

void reader_clock(struct reader *reader, const struct hwp_thread *file, struct thread_clock *clock)
{
    const struct hwp_header *header = &reader->snapshot->header;
    *clock = (struct thread_clock){0};
    copy_thread(reader, file, &clock->thread);
    clock->behind =
        reader->all_void || window_generation(clock->thread.control) != reader->generation;

    struct hwp_reading reading = {0}, fresh = {0};
    window_latest(header, &clock->thread, &reading);
    clock->oldest_ticks = reading.raw[0];
    clock->stale = is_final(reader, &clock->thread, &reading) ? 0 : UINT32_MAX;
    if (reader->snapshot->state == PROCESS_LIVE || reader->snapshot->state == PROCESS_KILLED)
        keep_own_perf_counts(header, clock, &reading);
    if (reader->pid && !(clock->thread.flags & HWP_THREAD_ENDED) &&
        window_observe(header, &clock->thread, reader->pid, &fresh)) {
        for (size_t e = 0; e < reader->event_count; e++)
            if (fresh.valid >> e & 1)
                reading.raw[e] = fresh.raw[e];
        if (!(reading.valid & ~fresh.valid & available_events(header)))
            clock->oldest_ticks = fresh.raw[0];
        reading.valid |= fresh.valid;
        clock->stale &= ~(uint32_t)fresh.valid;
    }
    clock->newest_ticks = reading.raw[0];
    if (!reader->all_void)
        clock->missing = window_gap(header, &clock->thread, header->control, &reading, clock->gap);
}

struct node_words {
    uint64_t calls, start_time, on_cpu_time, unwound;
    union {
        uint64_t filled_time, moved;
    };
    union {
        uint64_t resumed, dormant;
    };
    uint32_t inner_open;
    union {
        uint32_t open_missing, dormant_control;
    };
    uint64_t total[HWP_MAX_EVENTS], start[HWP_MAX_EVENTS];
};

/* A call that ends between our reads would count both as open and in the total. A node too busy to
 * hold still for that long has calls too short to matter. */
static void copy_node(struct reader *reader, const struct hwp_node *file, struct node_words *copy)
{
    struct mapping *mapping = &reader->mapping;
    for (int tries = 0; tries < QUICK_TRIES; tries++) {
        uint64_t start_time = PEEK(file->start_time);
        copy->filled_time = PEEK(file->filled_time);
        copy->open_missing = PEEK(file->open_missing);
        copy->on_cpu_time = mapping_count(mapping, &file->on_cpu_time);
        for (size_t e = 0; e < reader->event_count; e++) {
            const struct hwp_node_event *event =
                reader_by_event(reader, HWP_SECTION_NODES, file, e);
            copy->total[e] = mapping_count(mapping, &event->total);
            copy->start[e] = PEEK(event->start);
        }
        copy->resumed = mapping_count(mapping, &file->resumed);
        copy->unwound = mapping_count(mapping, &file->unwound);
        copy->inner_open = PEEK(file->inner_open);
        copy->calls = mapping_count(mapping, &file->calls);
        copy->start_time = PEEK(file->start_time);
        if (copy->start_time == start_time)
            return;
    }
}

/* What a counter has gained since `start`, where `gap` follows the thread's last reading, `value`.
 * The difference is signed: values lose the probe's overhead, and the reading may be older than the
 * call. A reading within one probe's overhead of the start is that of the call's own entry. */
static uint64_t cost_since(const struct hwp_event *event, uint64_t start, uint64_t value,
                           uint64_t gap)
{
    if ((int64_t)(value - start) >= 0)
        return amount_sum(gap, value - start);
    uint64_t before_start = start - value;
    bool is_entry = before_start <= amount_sum(event->probe_inner, event->probe_outer);
    return is_entry ? gap : amount_less(gap, before_start);
}

static void add_open_call(const struct reader *reader, const struct thread_clock *clock,
                          const struct node_words *words, struct snapshot_node *node)
{
    const struct hwp_thread *thread = &clock->thread;
    if (!clock->behind && words->start_time > thread->value[0])
        return; /* it began after we read the thread's counters */
    bool filled = !clock->behind && words->filled_time == words->start_time;
    node->open_missing = clock->missing | (filled ? words->open_missing : 0);
    node->open_stale = clock->stale;
    uint64_t time =
        amount_sum(clock->gap[0], clock->behind ? 0 : thread->value[0] - words->start_time);
    amount_add(&node->total[0], time);
    for (size_t e = 1; e < reader->event_count; e++) {
        const struct hwp_event *event = &reader->snapshot->header.events[e];
        bool has_start = filled || (event->on_cpu == HWP_PER_CALL && !clock->behind);
        uint64_t cost = has_start
                            ? cost_since(event, words->start[e], thread->value[e], clock->gap[e])
                            : clock->gap[e];
        if (event->source == HWP_SOURCE_CPU)
            cost =
                amount_less(time - (clock->missing >> e & 1 ? MIN(time, clock->gap[0]) : 0), cost);
        amount_add(&node->total[e], cost);
    }
}

/* A call that began in a pause counts once the pause has ended. The thread's values have stood
 * still since the call began. */
static void settle_paused_start(const struct thread_clock *clock, struct node_words *words)
{
    words->start_time = clock->gap[0] ? clock->thread.value[0] : 0;
    words->calls += clock->gap[0] != 0;
    words->filled_time = 0;
}

/* An open call that has cost no time at all either began in a pause that has not ended, and is no
 * call yet, or was the last thing that a killed process did, and its cost is not known. */
static void settle_timeless_call(const struct reader *reader, const struct thread_clock *clock,
                                 struct snapshot_node *node)
{
    const struct snapshot *snapshot = reader->snapshot;
    if (clock->thread.control & snapshot->header.control & HWP_CONTROL_PAUSED) {
        node->open--;
        node->calls--;
    } else if (snapshot->state == PROCESS_KILLED && !node->ended) {
        node->open_missing = UINT32_MAX;
    }
}

/* A Go node has any number of open calls, and of their figures only lower bounds. Leaves the words
 * as those of a node whose open calls are all suspended. */
static void settle_go_calls(const struct reader *reader, const struct thread_clock *clock,
                            struct node_words *words)
{
    uint64_t open = (uint32_t)(words->inner_open - words->moved);
    open = open > INT32_MAX ? 0 : open; /* a call began and moved between our reads */
    uint64_t since_latest =
        amount_sum(clock->gap[0], clock->behind ? 0 : clock->thread.value[0] - words->start_time);
    bool is_later = !clock->behind && (int64_t)(clock->thread.value[0] - words->start_time) < 0;
    for (size_t e = 0; e < reader->event_count; e++)
        words->start[e] = clock->behind || (int64_t)words->start[e] < 0 ? 0 : words->start[e];
    if (!is_later && !__builtin_mul_overflow(open, since_latest, &since_latest))
        words->start[0] = MAX(words->start[0], since_latest);

    uint32_t control = (uint32_t)reader->snapshot->header.control;
    bool has_pause_ended = !(control & HWP_CONTROL_PAUSED) ||
                           (control - words->dormant_control) >> HWP_CONTROL_SERIAL_SHIFT > 1;
    uint64_t woken = has_pause_ended ? MIN(words->dormant, INT32_MAX) : 0;
    words->calls = amount_sum(amount_less(words->calls, words->moved), woken);
    words->inner_open = (uint32_t)(open + woken);
    words->start_time = words->resumed = 0;
}

void reader_node(struct reader *reader, const struct thread_clock *clock,
                 const struct hwp_node *file, struct snapshot_node *node)
{
    struct node_words words = {0};
    copy_node(reader, file, &words);
    if (node->flags & HWP_NODE_GO)
        settle_go_calls(reader, clock, &words);
    if (words.start_time == HWP_START_PAUSED)
        settle_paused_start(clock, &words);
    node->total = arena_alloc(&reader->snapshot->arena, 2 * reader->event_count, sizeof(uint64_t));
    node->ended_total = node->total + reader->event_count;
    node->open = MIN((uint64_t)(words.start_time != 0) + words.inner_open,
                     clock->behind ? UINT64_MAX : words.calls);
    node->calls = clock->behind ? node->open : words.calls;
    node->ended = node->calls - node->open;
    node->unwound = MIN(amount_less(words.unwound, words.resumed), node->ended);
    node->resumed = clock->behind ? 0 : words.resumed;
    for (size_t e = 0; e < reader->event_count && !clock->behind; e++) {
        bool as_time = reader->snapshot->header.events[e].on_cpu == HWP_ON_CPU_AS_TIME;
        node->total[e] = node->ended_total[e] = words.total[e] + (as_time ? words.on_cpu_time : 0);
    }
    if (!node->open)
        return;
    if (words.start_time)
        add_open_call(reader, clock, &words, node);
    for (size_t e = 0; node->flags & HWP_NODE_GO && e < reader->event_count; e++)
        amount_add(&node->total[e], words.start[e]);
    /* A suspended call's cost is in the total up to when it was set aside. */
    if (words.inner_open && !(node->flags & HWP_NODE_RECURSIVE))
        node->open_stale = UINT32_MAX;
    if (words.start_time && node->total[0] == node->ended_total[0])
        settle_timeless_call(reader, clock, node);
}
