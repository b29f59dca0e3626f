#include "preload/monitor/host_file.h"

#include "common/control/locks.h"
#include "preload/monitor/monitor.h"

#include <errno.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { READ_WRITE = PROT_READ | PROT_WRITE };

static __thread struct host_file *guarded;

static bool replace_if_inside(void *start, size_t size, const void *address)
{
    return (uintptr_t)address - (uintptr_t)start < size &&
           mmap(start, size, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE,
                -1, 0) != MAP_FAILED;
}

/* The faulting instruction runs again, on zeros. */
static void on_bus_error(int number, siginfo_t *info, void *context)
{
    (void)context;
    struct host_file *file = guarded;
    if (file && (replace_if_inside(file->header, sizeof *file->header, info->si_addr) ||
                 replace_if_inside(file->whole.bytes, file->whole.size, info->si_addr)))
        file->has_faulted = true;
    else
        signal(number, SIG_DFL);
}

/* A child that serves another user's request must not inherit it. */
static void *map(int fd, size_t size)
{
    monitor_lock();
    void *bytes = mmap(NULL, size, READ_WRITE, MAP_SHARED, fd, 0);
    if (bytes != MAP_FAILED)
        madvise(bytes, size, MADV_DONTFORK);
    monitor_unlock();
    if (bytes == MAP_FAILED)
        return NULL;
    madvise(bytes, size, MADV_RANDOM);
    return bytes;
}

/* The monitor writes only where the host itself could. */
static bool is_writable_file(int fd)
{
    struct stat found;
    return !fstat(fd, &found) && S_ISREG(found.st_mode) &&
           (fcntl(fd, F_GETFL) & (O_ACCMODE | O_APPEND | O_PATH)) == O_RDWR;
}

static bool is_recording(const struct hwp_header *header)
{
    return !memcmp(header->magic, HWP_MAGIC, sizeof header->magic) &&
           header->version == HWP_VERSION;
}

/* The host's open file holds the flock that says that the host is alive, so the monitor opens the
 * file anew where it can. */
static void open_again(struct host_file *file, int host_fd)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", host_fd);
    file->fd = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK);
    if (file->fd >= 0)
        file->tracks_mappings = locks_set(host_fd, LOCKS_MAPPED, F_RDLCK);
    else
        file->fd = fcntl(host_fd, F_DUPFD_CLOEXEC, 0);
}

bool host_file_open(struct host_file *file, int host_fd)
{
    struct hwp_header header;
    if (!is_writable_file(host_fd) || pread(host_fd, &header, sizeof header, 0) != sizeof header ||
        !is_recording(&header)) {
        errno = EBADF;
        return false;
    }
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO},
              NULL);
    *file = (struct host_file){
        .run_id = header.run_id, .process_start = header.process_start, .pid = header.pid};
    open_again(file, host_fd);
    file->header = file->fd < 0 ? NULL : map(file->fd, sizeof header);
    if (file->header)
        locks_set(file->fd, LOCKS_WATCHED, F_RDLCK);
    else if (file->fd >= 0)
        close(file->fd);
    return file->header;
}

void host_file_close(struct host_file *file)
{
    guarded = NULL;
    if (file->whole.bytes)
        munmap(file->whole.bytes, file->whole.size);
    munmap(file->header, sizeof *file->header);
    host_file_end_watch(file);
    close(file->fd);
}

/* A busy recording grows between any two rounds. Mapping it anew would cost a fault for each page
 * that a round touches. */
static void extend_whole(struct host_file *file, size_t size)
{
    struct untrusted *whole = &file->whole;
    char *bytes = whole->bytes ? mremap(whole->bytes, whole->size, size, MREMAP_MAYMOVE)
                               : map(file->fd, size);
    if (bytes && bytes != MAP_FAILED)
        *whole = (struct untrusted){bytes, size};
}

bool host_file_refresh(struct host_file *file)
{
    guarded = file;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    const struct hwp_header *header = file->header;
    size_t used = MAX(UNTRUSTED_LOAD(header->used), sizeof *header);
    if (!is_recording(header) || header->run_id != file->run_id ||
        header->process_start != file->process_start || header->pid != file->pid ||
        file->has_faulted)
        return false;
    if (used > file->whole.size)
        extend_whole(file, used);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return file->whole.bytes;
}

bool host_file_is_mapped(const struct host_file *file)
{
    return !file->tracks_mappings || locks_is_held(file->fd, LOCKS_MAPPED);
}

void host_file_end_watch(const struct host_file *file)
{
    locks_set(file->fd, LOCKS_WATCHED, F_UNLCK);
}

/* The kernel adds to the word, so a truncated file gives EFAULT and no signal. */
void host_file_ring(const struct host_file *file)
{
    uint32_t *bell = &file->header->monitor_bell;
    syscall(SYS_futex, bell, FUTEX_WAKE_OP, 1, 0, bell, FUTEX_OP(FUTEX_OP_ADD, 1, 0, 0));
}
