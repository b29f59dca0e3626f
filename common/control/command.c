#include "common/control/window.h"

#include "common/control/sequence.h"
#include "common/control/ticks.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { NAP_US = 200, MONITOR_PATIENCE_NAPS = 2500, LOCK_NAP_US = 1000, LOCK_PATIENCE_S = 10 };

struct live {
    struct hwp_header *header;
    const struct window_file *file;
    int pid;
    uint32_t perf_events; /* mask */
    bool observed;        /* every `seen` was just brought up to date */
};

#define LOAD(word) __atomic_load_n(&(word), __ATOMIC_ACQUIRE)

/* A damaged list may have a cycle, so the steps are bounded. */
#define FOR_EACH(type, item, live, head)                                                           \
    for (uint64_t steps_ = (live)->file->size / sizeof(type), once_ = 1; once_; once_ = 0)         \
        for (__typeof__(type) *(item) = live_at(live, LOAD(head), sizeof(type));                   \
             (item) && steps_--; (item) = live_at(live, LOAD((item)->next), sizeof(type)))

static void *live_at(const struct live *live, hwp_ref ref, uint64_t size)
{
    bool is_possible = ref >= sizeof *live->header && ref % HWP_ALIGN == 0;
    return is_possible ? live->file->find(live->file, ref, size) : NULL;
}

static void *find_in_one_mapping(const struct window_file *file, hwp_ref ref, size_t size)
{
    bool is_inside = ref + size <= file->size && ref + size <= LOAD(file->header->used);
    return is_inside ? (char *)file->header + ref : NULL;
}

/* A command that holds the lock for long was killed. The header's clock rate may be damaged, so the
 * wait is also bounded by a count. */
static void lock(struct hwp_header *header)
{
    for (int naps = LOCK_PATIENCE_S * 1000000 / LOCK_NAP_US; naps; naps--, usleep(LOCK_NAP_US)) {
        uint64_t held = __atomic_load_n(&header->command_ticks, __ATOMIC_RELAXED);
        uint64_t now = window_now(header);
        bool is_damaged = LOAD(header->ticks_per_second) >> 34 != 0;
        if ((!held || is_damaged || now - held > header->ticks_per_second * LOCK_PATIENCE_S) &&
            __atomic_compare_exchange_n(&header->command_ticks, &held, now, false, __ATOMIC_ACQUIRE,
                                        __ATOMIC_RELAXED))
            return;
    }
}

/* Only the monitor can read another thread's perf events. The round that is under way
 * may have begun long ago, so this waits for the one after it. */
static bool ask_monitor(struct hwp_header *header)
{
    uint32_t before = __atomic_load_n(&header->monitor_rounds, __ATOMIC_ACQUIRE);
    for (int nap = 0; nap < MONITOR_PATIENCE_NAPS && header->monitor_pid; nap++) {
        if (__atomic_load_n(&header->monitor_rounds, __ATOMIC_ACQUIRE) - before >= 2)
            return true;
        if (LOAD(header->end_ticks)) /* a short-lived child has ended meanwhile */
            return false;
        __atomic_fetch_add(&header->monitor_bell, 1, __ATOMIC_RELEASE);
        syscall(SYS_futex, &header->monitor_bell, FUTEX_WAKE, 1);
        usleep(NAP_US);
    }
    header->monitor_pid = 0; /* spares later commands the wait; a live monitor sets it again */
    return false;
}

static void observe(const struct live *live, const struct hwp_thread *thread,
                    struct hwp_reading *now)
{
    if (!window_observe(live->header, thread, live->pid, now))
        *now = (struct hwp_reading){.valid = 1, .raw[0] = window_now(live->header)};
    struct hwp_reading latest;
    window_latest(live->header, thread, &latest);
    for (uint32_t e = 0; e < HWP_MAX_EVENTS; e++)
        if (live->observed && (live->perf_events & latest.valid) >> e & 1) {
            now->raw[e] = latest.raw[e];
            now->valid |= 1U << e;
        }
}

static void leave_checkpoint(const struct live *live, struct hwp_thread *thread,
                             uint64_t next_control)
{
    uint64_t control = live->header->control;
    struct hwp_checkpoint checkpoint = {.control = next_control, .own_ticks = thread->raw[0]};
    struct hwp_reading now;
    observe(live, thread, &now);
    if (window_generation(control) == window_generation(next_control))
        checkpoint.missing = window_gap(live->header, thread, control, &now, checkpoint.credit);
    if (!(next_control & HWP_CONTROL_PAUSED))
        checkpoint.missing |= ~now.valid;
    for (uint32_t e = 0; e < HWP_MAX_EVENTS; e++)
        checkpoint.since[e] = now.raw[e];

    sequence_begin(&thread->checkpoint.sequence);
    checkpoint.sequence = thread->checkpoint.sequence;
    thread->checkpoint = checkpoint;
    sequence_end(&thread->checkpoint.sequence);
}

/* A thread counts its passed calls down without a look at the control word. Its own store may
 * undo ours, so this repeats until every countdown is over or its thread has obeyed. */
static void end_countdowns(const struct live *live)
{
    enum { ATTEMPTS = 20 };
    struct hwp_header *header = live->header;
    bool again = true;
    for (int attempt = 0; again && attempt < ATTEMPTS; attempt++) {
        again = attempt == 0;
        uint32_t slots = LOAD(header->skip_slots);
        size_t table_bytes = slots * sizeof(struct hwp_skip_counter);
        uint64_t bytes_left = live->file->size; /* a damaged file may repeat a table */
        FOR_EACH (struct hwp_thread, thread, live, header->threads) {
            struct hwp_skip_counter *skip_counters =
                live_at(live, LOAD(thread->skip_counters), table_bytes);
            if (!skip_counters || table_bytes > bytes_left)
                continue;
            bytes_left -= table_bytes;
            for (uint32_t i = 0; i < slots; i++)
                if (skip_counters[i].left > 0 && thread->control != header->control) {
                    __atomic_store_n(&skip_counters[i].left, 0, __ATOMIC_SEQ_CST);
                    again = true;
                }
        }
        usleep(NAP_US);
    }
}

static uint64_t control_after(uint64_t control, enum window_command command)
{
    uint32_t low = (uint32_t)control + (1U << HWP_CONTROL_SERIAL_SHIFT);
    if (command == WINDOW_START)
        low &= ~(uint32_t)HWP_CONTROL_PAUSED;
    if (command == WINDOW_STOP)
        low |= HWP_CONTROL_PAUSED;
    uint64_t generation = window_generation(control) + (uint64_t)(command == WINDOW_RESET);
    return generation << HWP_CONTROL_GENERATION_SHIFT | low;
}

static void keep_time(struct hwp_header *header, enum window_command command)
{
    uint64_t now = window_now(header);
    if (command == WINDOW_START) {
        header->paused_ticks += now - header->pause_start_ticks;
        return;
    }
    header->pause_start_ticks = now;
    if (command == WINDOW_RESET) {
        header->window_ticks = now;
        header->paused_ticks = 0;
    }
}

static void carry_out(struct live *live, enum window_command command)
{
    struct hwp_header *header = live->header;
    live->perf_events = window_perf_events(header);
    live->observed = live->perf_events && !live->file->is_only_thread && ask_monitor(header);

    uint64_t next_control = control_after(header->control, command);
    keep_time(header, command);
    FOR_EACH (struct hwp_thread, thread, live, header->threads)
        if (!(thread->flags & HWP_THREAD_ENDED))
            leave_checkpoint(live, thread, next_control);
    if (command == WINDOW_RESET) {
        header->ring_overflowed = 0;
        FOR_EACH (struct hwp_function, function, live, header->functions)
            __atomic_store_n(&function->unattributed_calls, 0, __ATOMIC_RELAXED);
    }
    /* Pairs with the probe's load of the word: the marks are there when it changes. */
    __atomic_store_n(&header->control, next_control, __ATOMIC_SEQ_CST);
    if (header->skip_slots)
        end_countdowns(live);
}

bool window_command_on(const struct window_file *file, int pid, enum window_command command)
{
    struct hwp_header *header = file->header;
    lock(header);
    bool paused = header->control & HWP_CONTROL_PAUSED;
    bool changes = command == WINDOW_RESET || paused == (command == WINDOW_START);
    if (changes)
        carry_out(&(struct live){.header = header, .file = file, .pid = pid}, command);
    __atomic_store_n(&header->command_ticks, 0, __ATOMIC_RELEASE);
    return changes;
}

bool window_command(struct hwp_header *header, uint64_t size, int pid, enum window_command command)
{
    return window_command_on(&(struct window_file){header, size, .find = find_in_one_mapping}, pid,
                             command);
}

/* A thread that has yet to apply the last command's checkpoint must still find it. */
void window_mark(struct hwp_header *header, uint64_t size)
{
    const struct window_file file = {header, size, .find = find_in_one_mapping};
    const struct live live = {.header = header, .file = &file};
    lock(header);
    uint64_t control = header->control;
    uint64_t next_control =
        control_after(control, control & HWP_CONTROL_PAUSED ? WINDOW_STOP : WINDOW_START);
    FOR_EACH (struct hwp_thread, thread, &live, header->threads)
        if (LOAD(thread->control) != control && thread->checkpoint.control == control)
            __atomic_store_n(&thread->checkpoint.control, next_control, __ATOMIC_RELEASE);
    __atomic_store_n(&header->control, next_control, __ATOMIC_SEQ_CST);
    __atomic_store_n(&header->command_ticks, 0, __ATOMIC_RELEASE);
}
