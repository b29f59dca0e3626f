/* perf_event: one perf event of the calling thread. Safe in the probe. */
#pragma once
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

/* Counts user mode, from the moment it is opened. */
struct perf_event_attr perf_event_of(uint32_t type, uint64_t config);

/* Some sandboxes kill a process for calling perf_event_open. This tests for that in a child
 * process; call it before any event is opened. */
void perf_event_try(void);

/* Returns a descriptor or a negative errno. */
int perf_event_open(const struct perf_event_attr *attr, int leader_fd);

/* Maps its page anywhere, or in place of `place`. NULL when locked memory has run out. The page
 * keeps the event alive. */
struct perf_event_mmap_page *perf_event_map(int fd, void *place);

/* Maps the page of a dummy event, or returns NULL. While the event is enabled, the page's seqlock
 * word goes up by 2 each time that the thread is switched in. */
struct perf_event_mmap_page *perf_event_map_dummy(bool is_enabled);

/* A descriptor that stays open. The host may close it and reuse its number at any time. */
struct perf_handle {
    int fd; /* 0 is none */
    uint64_t id;
};

/* As kept_descriptor_take. */
bool perf_handle_take(struct perf_handle *handle, int fd);

bool perf_handle_is_ours(const struct perf_handle *handle);
void perf_handle_release(struct perf_handle *handle);
