#include "preload/probe/wait_log.h"

#include <sys/param.h>

/* More than a slow call keeps, so that many short waits for one lock can add up to a long one. */
enum { KEPT_FOR_A_CALL = 2 * HWP_SLOW_WAITS };

static uint64_t mix(uint64_t hash, uint64_t word)
{
    return ((hash << 23 | hash >> 41) ^ word) * 0x9e3779b97f4a7c15ULL;
}

static uint64_t key_of(const struct hwp_wait *wait)
{
    uint64_t key = mix(mix(wait->kind + 1U, wait->lock), wait->node);
    key = mix(key, (uint64_t)(uint32_t)wait->system_call << 8 | wait->flags);
    for (size_t i = 0; i < wait->depth; i++)
        key = mix(key, wait->stack[i]);
    for (const char *at = wait->file; *at; at++)
        key = mix(key, (uint8_t)*at);
    return key;
}

static uint32_t first_since(const struct wait_log *log, uint64_t start)
{
    uint32_t first = log->count;
    while (first && log->marks[first - 1].position > start)
        first--;
    return first;
}

static void take_out(struct wait_log *log, uint32_t index)
{
    for (log->count--; index < log->count; index++) {
        log->waits[index] = log->waits[index + 1];
        log->marks[index] = log->marks[index + 1];
    }
}

static void swap(struct wait_log *log, uint32_t a, uint32_t b)
{
    struct hwp_wait wait = log->waits[a];
    struct wait_mark mark = log->marks[a];
    log->waits[a] = log->waits[b];
    log->marks[a] = log->marks[b];
    log->waits[b] = wait;
    log->marks[b] = mark;
}

static void add_up(struct hwp_wait *to, const struct hwp_wait *from)
{
    to->ticks += from->ticks;
    to->count += MIN(from->count, UINT32_MAX - to->count);
}

/* Leaves the waits from `first` on with no key twice, longest first, and no more than a call keeps.
 */
static void settle(struct wait_log *log, uint32_t first)
{
    for (uint32_t i = first; i < log->count; i++)
        for (uint32_t j = log->count; --j > i;)
            if (log->marks[j].key == log->marks[i].key) {
                add_up(&log->waits[i], &log->waits[j]);
                take_out(log, j);
            }
    for (uint32_t i = first + 1; i < log->count; i++)
        for (uint32_t j = i; j > first && log->waits[j].ticks > log->waits[j - 1].ticks; j--)
            swap(log, j, j - 1);
    log->count = MIN(log->count, first + KEPT_FOR_A_CALL);
}

void wait_log_add(struct wait_log *log, const struct hwp_wait *wait, uint64_t position,
                  uint64_t start)
{
    uint64_t key = key_of(wait);
    uint32_t first = first_since(log, start), same = first;
    while (same < log->count && log->marks[same].key != key)
        same++;
    if (same < log->count) {
        add_up(&log->waits[same], wait);
    } else {
        if (log->count == log->capacity && !first && log->waits[log->count - 1].ticks > wait->ticks)
            return;
        if (log->count == log->capacity)
            take_out(log, first ? 0 : log->count - 1);
        log->waits[log->count] = *wait;
        log->marks[log->count++] = (struct wait_mark){position, key};
    }
    settle(log, first_since(log, start));
}

void wait_log_lend(struct wait_log *log, uint64_t start, struct call *call)
{
    uint32_t first = first_since(log, start);
    call->waits = log->waits + first;
    call->wait_count = MIN(log->count - first, HWP_SLOW_WAITS);
}

void wait_log_pass_on(struct wait_log *log, bool has_caller, uint64_t start)
{
    if (has_caller)
        settle(log, first_since(log, start));
    else
        log->count = 0;
}
