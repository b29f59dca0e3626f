#include "preload/recording/header.h"

#include "preload/os/clock.h"
#include "preload/os/syscall.h"
#include "preload/recording/event_set.h"
#include "preload/recording/recording.h"
#include "preload/recording/ring.h"

#include <string.h>
#include <time.h>

static void write_identity(struct recording *recording, const struct identity *identity)
{
    struct hwp_header *header = recording->header;
    header->process_start = identity->process_start;
    header->run_id = identity->run_id;
    header->pid = (uint32_t)sys(getpid, 0);
    header->parent_pid = (uint32_t)sys(getppid, 0);
    header->boot_id = recording_text(recording, identity->boot_id);
    header->host = recording_text(recording, identity->host);
    header->program = recording_text(recording, identity->program);
    header->command = recording_text(recording, identity->command);
    header->selectors = recording_text(recording, identity->selectors);
    header->lineage = recording_text(recording, identity->lineage);
    header->flags |= (uint32_t)identity->depth << HWP_HEADER_DEPTH_SHIFT;
}

void header_set_start(struct recording *recording)
{
    struct hwp_header *header = recording->header;
    struct timespec now = {0};
    sys(clock_gettime, CLOCK_REALTIME, (long)&now);
    recording->start_ticks = clock_now();
    header->start_ticks = header->window_ticks = header->pause_start_ticks = recording->start_ticks;
    header->start_unix_ns = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void header_write(struct recording *recording, const struct identity *identity, bool paused)
{
    struct hwp_header *header = recording->header;
    header_set_start(recording);
    header->version = HWP_VERSION;
    header->header_bytes = sizeof *header;
    for (unsigned type = 0; type < HWP_SECTION_KNOWN_COUNT; type++)
        header->sections[type] = hwp_section_sizes(type);
    header->control = HWP_CONTROL_VALID | (paused ? HWP_CONTROL_PAUSED : 0);
    header->ring_bytes = recording_ring_bytes(recording);
    header->budget_ppm = recording->settings.budget_ppm;
    header->flags |= header->budget_ppm ? HWP_HEADER_WEIGHTED : 0;
    write_identity(recording, identity);
    header_describe_events(recording);
    __atomic_thread_fence(__ATOMIC_RELEASE);
    memcpy(header->magic, HWP_MAGIC, sizeof header->magic);
}

// NOLINTNEXTLINE(readability-non-const-parameter): the builtin stores through it
static void keep_text(struct recording *recording, hwp_ref *ref, const char *text)
{
    if (text && *text && !*ref)
        __atomic_store_n(ref, recording_text(recording, text), __ATOMIC_RELEASE);
}

void header_describe_events(struct recording *recording)
{
    struct hwp_header *header = recording->header;
    header->skip_slots = recording->skip_slots;
    header->clock = clock_kind;
    header->ticks_per_second = clock_rate();
    for (size_t e = 0; e < recording->events.list.count; e++) {
        const struct event_spec *spec = &recording->events.list.specs[e];
        const struct source *source = &recording->events.of[e];
        struct hwp_event *event = &header->events[e];
        keep_text(recording, &event->name, spec->name);
        keep_text(recording, &event->reason, spec->reason);
        keep_text(recording, &event->remedy, spec->remedy);
        keep_text(recording, &event->reason, source->reason);
        keep_text(recording, &event->remedy, source->remedy);
        keep_text(recording, &event->method, source->method);
        event->source = (uint8_t)spec->source;
        event->detail = (uint8_t)spec->detail;
        event->on_cpu = source->on_cpu;
        event->flags = source->flags;
        event->probe_inner = source->probe_inner;
        event->probe_outer = source->probe_outer;
        event->probe_noise = source->probe_noise;
    }
    ring_describe_records(&recording->events, header->record_bytes);
    header->event_count = (uint32_t)recording->events.list.count;
}

void header_set_state(struct recording *recording, enum hwp_state state)
{
    recording->state = state;
    __atomic_store_n(&recording->header->state, state, __ATOMIC_RELEASE);
}
