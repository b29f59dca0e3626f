#include "analyzer/sample/transfer.h"

#include "analyzer/util/memory.h"
#include "common/util/util.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <sys/xattr.h>

enum { MEMORY_DEVICES = 1, LARGEST_TRANSFER = 0x7ffff000, RED_ZONE_BYTES = 128 };

struct transfer {
    struct task_id id;
    uint64_t done, sp;
    uint64_t *arguments; /* of the rest, which begin as the call's own */
    uint64_t *amount;
};

/* What the rest of a vectored call points to. It lies below the red zone, as a signal frame does.
 */
struct scratch {
    struct msghdr message;
    struct iovec piece;
};

static bool blocks(const struct transfer *transfer, uint64_t fd)
{
    char name[32], text[128];
    snprintf(name, sizeof name, "fdinfo/%d", (int)fd);
    task_read(transfer->id, name, text, sizeof text);
    const char *flags = strstr(text, "flags:");
    return flags && !(strtoul(flags + strlen("flags:"), NULL, 8) & O_NONBLOCK);
}

static char *path_of(const struct transfer *transfer, uint64_t fd)
{
    return memory_asprintf("/proc/%d/fd/%d", transfer->id.tid, (int)fd);
}

static struct stat status_of(const struct transfer *transfer, uint64_t fd)
{
    AUTO_FREE char *path = path_of(transfer, fd);
    struct stat file = {0};
    stat(path, &file);
    return file;
}

static bool has_protocol(const struct transfer *transfer, const char *prefix)
{
    AUTO_FREE char *path = path_of(transfer, transfer->arguments[0]);
    char protocol[32] = "";
    getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1);
    return !strncmp(protocol, prefix, strlen(prefix));
}

static bool is_stream(const struct transfer *transfer)
{
    return has_protocol(transfer, "TCP") || has_protocol(transfer, "MPTCP") ||
           has_protocol(transfer, "UNIX-STREAM");
}

/* /dev/zero and /dev/urandom look for signals after each page. */
static bool reads_all(const struct transfer *transfer)
{
    struct stat file = status_of(transfer, transfer->arguments[0]);
    return S_ISCHR(file.st_mode) && major(file.st_rdev) == MEMORY_DEVICES;
}

static bool writes_all(const struct transfer *transfer)
{
    return blocks(transfer, transfer->arguments[0]) &&
           !S_ISREG(status_of(transfer, transfer->arguments[0]).st_mode);
}

/* The first part has opened the connection, if the call was to. */
static bool sends_all(const struct transfer *transfer, size_t flags)
{
    transfer->arguments[flags] &= ~(uint64_t)MSG_FASTOPEN;
    return !(transfer->arguments[flags] & MSG_DONTWAIT) && blocks(transfer, transfer->arguments[0]);
}

static bool receives_all(const struct transfer *transfer, size_t flags)
{
    return (transfer->arguments[flags] & (MSG_WAITALL | MSG_DONTWAIT | MSG_PEEK)) == MSG_WAITALL &&
           is_stream(transfer) && blocks(transfer, transfer->arguments[0]);
}

static bool get(const struct transfer *transfer, uint64_t address, void *bytes, size_t size)
{
    return task_read_memory(transfer->id.tid, address, bytes, size) == size;
}

/* Each of these changes the arguments with these indexes, and returns whether anything is left. */
static bool shorten(const struct transfer *transfer, size_t count)
{
    if (transfer->done >= transfer->arguments[count])
        return false;
    *transfer->amount = transfer->arguments[count] -= transfer->done;
    return true;
}

static bool advance(const struct transfer *transfer, size_t array, size_t count, size_t item_bytes)
{
    transfer->arguments[array] += transfer->done * item_bytes;
    return shorten(transfer, count);
}

static uint64_t scratch_address(const struct transfer *transfer)
{
    return (transfer->sp - RED_ZONE_BYTES - sizeof(struct scratch)) & ~UINT64_C(15);
}

/* The program's vector stays as it is, so a piece that has been begun is finished by itself. */
static bool skip_pieces(const struct transfer *transfer, struct scratch *scratch)
{
    struct msghdr *message = &scratch->message;
    struct iovec pieces[IOV_MAX];
    size_t count = message->msg_iovlen, first = 0;
    if (count > IOV_MAX ||
        !get(transfer, (uintptr_t)message->msg_iov, pieces, count * sizeof *pieces))
        return false;
    uint64_t done = transfer->done;
    while (first < count && done >= pieces[first].iov_len)
        done -= pieces[first++].iov_len;
    if (first == count)
        return false;
    if (done) {
        scratch->piece = (struct iovec){(void *)((uintptr_t)pieces[first].iov_base + done),
                                        pieces[first].iov_len - done};
        message->msg_iov = (void *)(scratch_address(transfer) + offsetof(struct scratch, piece));
        message->msg_iovlen = 1;
        *transfer->amount = scratch->piece.iov_len;
        return true;
    }
    message->msg_iov += first;
    message->msg_iovlen -= first;
    while (first < count)
        *transfer->amount += pieces[first++].iov_len;
    return true;
}

static bool put_scratch(const struct transfer *transfer, struct scratch *scratch)
{
    return process_vm_writev(transfer->id.tid, &(struct iovec){scratch, sizeof *scratch}, 1,
                             &(struct iovec){(void *)scratch_address(transfer), sizeof *scratch}, 1,
                             0) == sizeof *scratch;
}

static bool advance_vector(const struct transfer *transfer,
                           bool (*does_all)(const struct transfer *))
{
    uint64_t *arguments = transfer->arguments;
    struct scratch scratch = {{.msg_iov = (void *)arguments[1], .msg_iovlen = arguments[2]}, {0}};
    if (!skip_pieces(transfer, &scratch) || !does_all(transfer))
        return false;
    arguments[1] = (uintptr_t)scratch.message.msg_iov;
    arguments[2] = scratch.message.msg_iovlen;
    return put_scratch(transfer, &scratch);
}

/* The address and the ancillary data went with the first part. A Unix socket that may receive
 * descriptors returns early by itself when it does. */
static bool advance_message(const struct transfer *transfer, bool is_sent)
{
    struct msghdr message;
    if (!get(transfer, transfer->arguments[1], &message, sizeof message))
        return false;
    struct scratch scratch = {{.msg_iov = message.msg_iov, .msg_iovlen = message.msg_iovlen}, {0}};
    transfer->arguments[1] = scratch_address(transfer);
    return skip_pieces(transfer, &scratch) &&
           (is_sent ? sends_all(transfer, 2)
                    : receives_all(transfer, 2) &&
                          !(message.msg_controllen && has_protocol(transfer, "UNIX"))) &&
           put_scratch(transfer, &scratch);
}

static bool advance_datagrams(const struct transfer *transfer)
{
    return advance(transfer, 1, 2, sizeof(struct mmsghdr)) &&
           !(transfer->arguments[3] & (MSG_DONTWAIT | MSG_WAITFORONE)) && !is_stream(transfer) &&
           blocks(transfer, transfer->arguments[0]);
}

/* recvmmsg writes back how much of its timeout is left. */
static bool has_time_left(const struct transfer *transfer, uint64_t timeout)
{
    struct timespec left;
    return !timeout ||
           (get(transfer, timeout, &left, sizeof left) && (left.tv_sec || left.tv_nsec));
}

/* Into a pipe, these calls move only what fits. */
static bool is_pipe(const struct transfer *transfer, size_t argument)
{
    return S_ISFIFO(status_of(transfer, transfer->arguments[argument]).st_mode);
}

static bool advance_call(const struct transfer *transfer, int32_t number)
{
    uint64_t *arguments = transfer->arguments;
    switch (number) {
    case SYS_getrandom:
        return advance(transfer, 0, 1, 1);
    case SYS_read:
    case SYS_pread64:
        return transfer->done % (uint64_t)getpagesize() == 0 && advance(transfer, 1, 2, 1) &&
               reads_all(transfer);
    case SYS_readv:
    case SYS_preadv:
    case SYS_preadv2:
        return advance_vector(transfer, reads_all);
    case SYS_write:
        return advance(transfer, 1, 2, 1) && writes_all(transfer);
    case SYS_pwritev2: /* with the offset -1, it is writev */
        return arguments[3] == UINT64_MAX && !(arguments[5] & RWF_NOWAIT) &&
               advance_vector(transfer, writes_all);
    case SYS_writev:
        return advance_vector(transfer, writes_all);
    case SYS_sendto:
        return advance(transfer, 1, 2, 1) && sends_all(transfer, 3);
    case SYS_recvfrom:
        return advance(transfer, 1, 2, 1) && receives_all(transfer, 3);
    case SYS_sendmsg:
        return advance_message(transfer, true);
    case SYS_recvmsg:
        return arguments[2] & MSG_WAITALL && advance_message(transfer, false);
    case SYS_sendmmsg:
        return advance_datagrams(transfer);
    case SYS_recvmmsg:
        return advance_datagrams(transfer) && has_time_left(transfer, arguments[4]);
    /* The kernel has moved the offsets of these three. They look for signals even where they do not
     * block. */
    case SYS_sendfile:
        return shorten(transfer, 3) && !is_pipe(transfer, 0);
    case SYS_copy_file_range:
        return shorten(transfer, 4);
    case SYS_splice: /* which ends when its pipe is empty */
        arguments[5] |= SPLICE_F_NONBLOCK;
        return shorten(transfer, 4) && !is_pipe(transfer, 2);
    /* With a timeout, these two may as well have run out of time. */
    case SYS_io_getevents:
    case SYS_io_pgetevents:
        return !arguments[4] && advance(transfer, 3, 2, sizeof(struct io_event)) &&
               shorten(transfer, 1);
    case SYS_io_uring_enter: /* counts what it has submitted, whether or not its wait was over */
        if ((uint32_t)arguments[1] != transfer->done)
            return false;
        arguments[1] = 0;
        return (uint32_t)arguments[2] &&
               (arguments[3] & (IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG)) ==
                   IORING_ENTER_GETEVENTS;
    default:
        return false;
    }
}

bool transfer_find_rest(struct task_id id, const struct system_call *call, uint64_t sp,
                        struct transfer_rest *rest)
{
    if (call->result < (call->number != SYS_io_uring_enter) || call->result >= LARGEST_TRANSFER)
        return false;
    *rest = (struct transfer_rest){*call, 0};
    return advance_call(
        &(struct transfer){id, (uint64_t)call->result, sp, rest->call.arguments, &rest->amount},
        call->number);
}
