#include "preload/counters/perf_event.h"

#include "preload/os/kept_descriptor.h"
#include "preload/os/memory.h"
#include "preload/os/seccomp.h"
#include "preload/os/syscall.h"

#include <sys/ioctl.h>
#include <sys/mman.h>

struct perf_event_attr perf_event_of(uint32_t type, uint64_t config)
{
    return (struct perf_event_attr){.size = PERF_ATTR_SIZE_VER1,
                                    .type = type,
                                    .config = config,
                                    .read_format = PERF_FORMAT_GROUP |
                                                   PERF_FORMAT_TOTAL_TIME_ENABLED |
                                                   PERF_FORMAT_TOTAL_TIME_RUNNING,
                                    .exclude_kernel = 1,
                                    .exclude_hv = 1};
}

void perf_event_try(void)
{
    struct perf_event_attr attr = perf_event_of(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    seccomp_try(SYS_perf_event_open, (long[6]){(long)&attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC});
}

int perf_event_open(const struct perf_event_attr *attr, int leader_fd)
{
    struct perf_event_attr copy = *attr; /* the kernel may write to it */
    return (int)sys(perf_event_open, (long)&copy, 0, -1, leader_fd, PERF_FLAG_FD_CLOEXEC);
}

struct perf_event_mmap_page *perf_event_map(int fd, void *place)
{
    long page = sys(mmap, (long)place, (long)memory_page_size, PROT_READ,
                    MAP_SHARED | (place ? MAP_FIXED : 0), fd);
    return page < 0 ? NULL : (struct perf_event_mmap_page *)page;
}

struct perf_event_mmap_page *perf_event_map_dummy(bool is_enabled)
{
    struct perf_event_attr attr = perf_event_of(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    attr.disabled = !is_enabled;
    int fd = perf_event_open(&attr, -1);
    struct perf_event_mmap_page *page = fd < 0 ? NULL : perf_event_map(fd, NULL);
    if (fd >= 0)
        sys(close, fd); /* the mapping keeps the event */
    return page;
}

bool perf_handle_take(struct perf_handle *handle, int fd)
{
    handle->fd =
        sys(ioctl, fd, PERF_EVENT_IOC_ID, (long)&handle->id) ? 0 : kept_descriptor_take(fd);
    return handle->fd;
}

bool perf_handle_is_ours(const struct perf_handle *handle)
{
    uint64_t id = ~handle->id;
    return handle->fd && !sys(ioctl, handle->fd, PERF_EVENT_IOC_ID, (long)&id) && id == handle->id;
}

void perf_handle_release(struct perf_handle *handle)
{
    kept_descriptor_release(handle->fd, perf_handle_is_ours(handle));
    handle->fd = 0;
}
