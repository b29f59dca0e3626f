#include "preload/monitor/readings.h"

#include "common/control/sequence.h"
#include "common/control/ticks.h"
#include "common/control/window.h"

enum { CENSUS_NS = 1000000000 };

struct round {
    struct readings *readings;
    struct untrusted file;
    struct hwp_header header; /* a private copy */
    size_t bytes_left;
    bool has_ended;
};

/* A call that stays open, such as main's, has the last of thousands of nodes. */
static bool has_open_call(struct round *round, const struct hwp_thread *thread)
{
    hwp_ref ref = (hwp_ref)((const char *)thread - round->file.bytes);
    struct open_node *last =
        &round->readings->open_nodes[UNTRUSTED_LOAD(thread->tid) % READINGS_OPEN_NODES];
    const struct hwp_node *known = untrusted_at(round->file, last->node, sizeof *known);
    if (last->thread == ref && known && known->start_time)
        return true;
    UNTRUSTED_FOR_EACH (struct hwp_node, node, round->file, thread->nodes, &round->bytes_left)
        if (node->start_time) {
            *last = (struct open_node){ref, (hwp_ref)((char *)node - round->file.bytes)};
            return true;
        }
    return false;
}

/* A dead thread has left /proc. Its counts were at least those of its latest reading, and a report
 * marks the open calls of a killed process as lower bounds. Returns false for a thread that the
 * round before did not find alive. */
static bool carry_forward(const struct round *round, const struct hwp_thread *thread,
                          struct hwp_reading *reading)
{
    const struct hwp_header *header = &round->header;
    struct hwp_reading latest;
    window_latest(header, thread, &latest);
    for (uint32_t e = 1; e < window_event_count(header); e++) {
        if (reading->valid >> e & 1 || !(latest.valid >> e & 1))
            continue;
        bool is_off_cpu_time = header->events[e].source == HWP_SOURCE_CPU;
        reading->raw[e] = latest.raw[e] + (is_off_cpu_time ? reading->raw[0] - latest.raw[0] : 0);
        reading->valid |= 1U << e;
    }
    return latest.raw[0] >= round->readings->round_ticks;
}

/* A host that sees its own end sets end_ticks, and then stores better readings itself. */
static void store(const struct round *round, struct hwp_thread *thread,
                  const struct hwp_reading *reading)
{
    const struct hwp_header *shared = (const void *)round->file.bytes;
    if (!sequence_try_begin(&thread->seen_sequence) && !round->has_ended)
        return;
    if (!__atomic_load_n(&shared->end_ticks, __ATOMIC_SEQ_CST))
        thread->seen = *reading;
    sequence_end(&thread->seen_sequence);
}

static void read_thread(struct round *round, hwp_ref ref, struct hwp_thread *thread, uint32_t tid)
{
    struct readings *readings = round->readings;
    struct hwp_reading reading;
    bool is_alive = tasks_observe(&readings->tasks, tid, &round->header, thread, &reading);
    perf_groups_read(&readings->perf, ref, &round->header, thread, &reading);
    if (round->has_ended)
        is_alive |= carry_forward(round, thread, &reading);
    if (is_alive && UNTRUSTED_LOAD(thread->tid) == tid) /* a new thread may take the record over */
        store(round, thread, &reading);
}

void readings_take(struct readings *readings, struct untrusted file, bool has_ended)
{
    if (file.size < sizeof(struct hwp_header))
        return;
    struct round round = {readings, file, *(const struct hwp_header *)file.bytes, file.size,
                          has_ended};
    uint64_t now = window_now(&round.header);
    bool is_census = now - readings->census_ticks > ticks_from_ns(&round.header, CENSUS_NS);
    tasks_begin_round(&readings->tasks);
    UNTRUSTED_FOR_EACH (struct hwp_thread, thread, file, round.header.threads, &round.bytes_left) {
        hwp_ref ref = (hwp_ref)((char *)thread - file.bytes);
        uint32_t lives = UNTRUSTED_LOAD(thread->lives), tid = UNTRUSTED_LOAD(thread->tid);
        if (UNTRUSTED_LOAD(thread->flags) & HWP_THREAD_ENDED) {
            perf_groups_drop(&readings->perf, ref, lives);
            continue;
        }
        if (has_open_call(&round, thread))
            read_thread(&round, ref, thread, tid);
        if (is_census || thread->first_ticks >= readings->round_ticks)
            tasks_read_name(&readings->tasks, tid, thread->name);
    }
    readings->round_ticks = now;
    readings->census_ticks = is_census ? now : readings->census_ticks;
}
