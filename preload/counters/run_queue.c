#include "preload/counters/run_queue.h"

#include "preload/os/clock.h"
#include "preload/os/kept_descriptor.h"
#include "preload/os/syscall.h"

#include <fcntl.h>

static bool is_ours(const struct run_queue *queue)
{
    struct stat status;
    return queue->fd && sys_status(queue->fd, &status) && status.st_dev == queue->device &&
           status.st_ino == queue->inode;
}

void run_queue_close(struct run_queue *queue)
{
    kept_descriptor_release(queue->fd, is_ours(queue));
    queue->fd = 0;
}

/* The file has the nanoseconds on a CPU, which may still be 0 in a new thread; those on the run
 * queue; and the number of turns on a CPU, which is 0 only if the kernel keeps no figures. */
static uint64_t read_from(int fd)
{
    char text[64] = "";
    if (sys(pread64, fd, (long)text, sizeof text - 1, 0) <= 0)
        return 0;
    const char *at = text;
    sys_parse_number(&at);
    uint64_t queued_ns = sys_parse_number(&at);
    return sys_parse_number(&at) ? 1 + clock_ticks(queued_ns) : 0;
}

static void open_file(struct run_queue *queue)
{
    kept_descriptor_release(queue->fd, false);
    queue->fd = 0;
    int fd = (int)sys(openat, AT_FDCWD, (long)"/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    struct stat status;
    int kept = sys_status(fd, &status) ? kept_descriptor_take(fd) : 0;
    *queue = (struct run_queue){kept, !kept, status.st_dev, status.st_ino};
    sys(close, fd);
}

uint64_t run_queue_read(struct run_queue *queue)
{
    if (!queue->lacks_descriptor && !is_ours(queue))
        open_file(queue);
    return queue->fd ? read_from(queue->fd) : 0;
}
