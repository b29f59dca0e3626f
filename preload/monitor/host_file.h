/* host_file: a host's recording, as the monitor holds it. The host, and any process that can open
 * the file, may change its bytes or truncate it at any time. */
#pragma once
#include "hwprof/format.h"

#include <stdbool.h>
#include <stddef.h>

/* Bytes that are not trusted. Load a reference once, and pass it to untrusted_at. */
struct untrusted {
    char *bytes; /* aligned to HWP_ALIGN */
    size_t size;
};

/* The object at `ref`, or NULL if it is misaligned or does not lie behind the header. */
static inline void *untrusted_at(struct untrusted file, hwp_ref ref, size_t size)
{
    bool is_inside = ref >= sizeof(struct hwp_header) && ref + size <= file.size;
    return is_inside && ref % HWP_ALIGN == 0 ? file.bytes + ref : NULL;
}

#define UNTRUSTED_LOAD(word) __atomic_load_n(&(word), __ATOMIC_ACQUIRE)

/* Walks a list. It may have a cycle, so each step takes the object's size from `*bytes_left`. */
#define UNTRUSTED_FOR_EACH(type, item, file, head, bytes_left)                                     \
    for (__typeof__(type) *(item) = untrusted_at(file, UNTRUSTED_LOAD(head), sizeof(type));        \
         (item) && *(bytes_left) >= sizeof(type) && (*(bytes_left) -= sizeof(type), true);         \
         (item) = untrusted_at(file, UNTRUSTED_LOAD((item)->next), sizeof(type)))

struct host_file {
    int fd;
    bool tracks_mappings; /* host_file_is_mapped works */
    bool has_faulted;
    uint64_t run_id, process_start; /* with the pid, they tell the recording from any other */
    uint32_t pid;
    struct hwp_header *header; /* a mapping of its own, which never moves */
    struct untrusted whole;
};

/* Takes a copy of `host_fd`, which must be a recording that is open for writing. Sets errno when it
 * returns false. */
bool host_file_open(struct host_file *file, int host_fd);
void host_file_close(struct host_file *file);

/* Before the calling thread touches `header` or `whole`: maps all that the recording holds, and
 * makes a SIGBUS in it harmless. Returns false once the file is truncated or overwritten. */
bool host_file_refresh(struct host_file *file);

/* Whether the host, or a fork of it that has no recording yet, may still have the file mapped. */
bool host_file_is_mapped(const struct host_file *file);

/* Gives up the lock that readers wait for; see common/control/locks.h. */
void host_file_end_watch(const struct host_file *file);

/* Ends a wait on the header's bell. Any thread may call it. */
void host_file_ring(const struct host_file *file);
