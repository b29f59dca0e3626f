/* whole_calls CALL MILLISECONDS: keeps making a system call that returns early if a signal is
 * pending. It has no signals, so it fails if one call does less than it was asked to. */
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { SIZE = 1 << 20, DATAGRAMS = 256, DATAGRAM_BYTES = SIZE / DATAGRAMS };

static char bytes[SIZE], got[SIZE];
static const struct iovec sent[] = {
    {bytes, 7}, {bytes + 7, 300000}, {NULL, 0}, {bytes + 300007, SIZE - 300007}};
static struct iovec received[] = {{got, 500001}, {got + 500001, SIZE - 500001}};
static int ends[2];
static long duration_ms;

static bool goes_on(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * 1000 + used.tv_nsec / 1000000 < duration_ms;
}

static void expect(long result, long whole, const char *call)
{
    if (result != whole)
        errx(1, "%s gave %ld and not %ld (%s)", call, result, whole, strerror(errno));
}

/* A child checks each block that `receive` gets, until the socket is closed. */
static void start_reader(int type, long (*receive)(void))
{
    socketpair(AF_UNIX, type, 0, ends);
    if (fork()) {
        close(ends[0]);
        return;
    }
    close(ends[1]);
    for (long size; (size = receive()); memset(got, 0, SIZE)) {
        expect(size, SIZE, "the reader");
        expect(memcmp(got, bytes, SIZE), 0, "comparing the bytes");
    }
    _exit(0);
}

static long by_recv(void)
{
    return recv(ends[0], got, SIZE, MSG_WAITALL);
}

static long by_recvmsg(void)
{
    return recvmsg(ends[0], &(struct msghdr){.msg_iov = received, .msg_iovlen = 2}, MSG_WAITALL);
}

static void with_writev(void)
{
    start_reader(SOCK_STREAM, by_recv);
    while (goes_on())
        expect(writev(ends[1], sent, 4), SIZE, "writev");
}

static void with_sendmsg(void)
{
    const struct msghdr message = {.msg_iov = (struct iovec *)sent, .msg_iovlen = 4};
    start_reader(SOCK_STREAM, by_recv);
    while (goes_on())
        expect(sendmsg(ends[1], &message, 0), SIZE, "sendmsg");
}

static void with_recvmsg(void)
{
    start_reader(SOCK_STREAM, by_recvmsg);
    while (goes_on())
        expect(write(ends[1], bytes, SIZE), SIZE, "write");
}

static void with_readv(void)
{
    for (int zero = open("/dev/zero", O_RDONLY); goes_on();)
        expect(readv(zero, received, 2), SIZE, "readv");
}

static int file_of_bytes(void)
{
    int file = memfd_create("bytes", 0);
    expect(write(file, bytes, SIZE), SIZE, "write");
    return file;
}

static void with_sendfile(void)
{
    int file = file_of_bytes();
    start_reader(SOCK_STREAM, by_recv);
    for (off_t offset = 0; goes_on(); offset = 0) {
        expect(sendfile(ends[1], file, &offset, SIZE), SIZE, "sendfile");
        expect(offset, SIZE, "its offset");
    }
}

/* It asks for more than the pipe has, and must not wait for that. */
static void with_splice(void)
{
    int pipe_ends[2];
    if (pipe(pipe_ends) || fcntl(pipe_ends[1], F_SETPIPE_SZ, SIZE) < 0)
        err(1, "pipe");
    start_reader(SOCK_STREAM, by_recv);
    while (goes_on()) {
        expect(write(pipe_ends[1], bytes, SIZE), SIZE, "write");
        expect(splice(pipe_ends[0], NULL, ends[1], NULL, (size_t)2 * SIZE, 0), SIZE, "splice");
    }
}

static struct mmsghdr *datagrams_in(void *block)
{
    static struct iovec pieces[DATAGRAMS];
    static struct mmsghdr messages[DATAGRAMS];
    for (size_t i = 0; i < DATAGRAMS; i++) {
        pieces[i] = (struct iovec){(char *)block + i * DATAGRAM_BYTES, DATAGRAM_BYTES};
        messages[i] = (struct mmsghdr){{.msg_iov = &pieces[i], .msg_iovlen = 1}, 0};
    }
    return messages;
}

static long by_recvmmsg(void)
{
    struct mmsghdr *messages = datagrams_in(got);
    return recvmmsg(ends[0], messages, DATAGRAMS, 0, NULL) * (long)messages[0].msg_len;
}

static void with_datagrams(void)
{
    start_reader(SOCK_SEQPACKET, by_recvmmsg);
    while (goes_on())
        expect(sendmmsg(ends[1], datagrams_in(bytes), DATAGRAMS, 0), DATAGRAMS, "sendmmsg");
}

/* One event is there at once, and the other after a moment. A kernel may lack these two. */
static void with_io_getevents(void)
{
    aio_context_t context = 0;
    struct io_event events[2];
    int timer = timerfd_create(CLOCK_MONOTONIC, 0), null = open("/dev/null", O_WRONLY);
    struct iocb first = {.aio_lio_opcode = IOCB_CMD_PWRITE, .aio_fildes = (uint32_t)null},
                second = {.aio_lio_opcode = IOCB_CMD_POLL,
                          .aio_fildes = (uint32_t)timer,
                          .aio_buf = POLLIN};
    for (long code = syscall(SYS_io_setup, 2, &context); !code && goes_on();) {
        timerfd_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 100000}, NULL);
        expect(syscall(SYS_io_submit, context, 2, (struct iocb *[]){&first, &second}), 2, "submit");
        expect(syscall(SYS_io_getevents, context, 2, 2, events, NULL), 2, "io_getevents");
    }
}

static void with_io_uring(void)
{
    struct io_uring_params at = {0};
    int ring = (int)syscall(SYS_io_uring_setup, 1, &at), access = PROT_READ | PROT_WRITE;
    if (ring < 0)
        return;
    _Atomic uint32_t *words = mmap(NULL, at.sq_off.array + 4, access, MAP_SHARED, ring, 0);
    struct io_uring_sqe *entry =
        mmap(NULL, sizeof *entry, access, MAP_SHARED, ring, (off_t)IORING_OFF_SQES);
    const struct timespec moment = {0, 100000};
    *entry =
        (struct io_uring_sqe){.opcode = IORING_OP_TIMEOUT, .addr = (uintptr_t)&moment, .len = 1};
    while (goes_on()) {
        words[at.sq_off.tail / 4]++;
        expect(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0), 1,
               "enter");
        expect(words[at.cq_off.tail / 4] - words[at.cq_off.head / 4]++, 1, "the completions");
    }
}

/* Tells its pid, and writes until the reader has gone. That cuts the last write short. */
static void with_output(void)
{
    signal(SIGPIPE, SIG_IGN);
    fprintf(stderr, "%d\n", getpid());
    while (writev(STDOUT_FILENO, sent, 4) == SIZE)
        continue;
    expect(poll(&(struct pollfd){.fd = STDOUT_FILENO}, 1, 0), 1, "looking for the reader's end");
    fputs("every write was whole\n", stderr);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } calls[] = {{"writev", with_writev},       {"sendmsg", with_sendmsg},
                 {"recvmsg", with_recvmsg},     {"readv", with_readv},
                 {"sendfile", with_sendfile},   {"splice", with_splice},
                 {"datagrams", with_datagrams}, {"io_getevents", with_io_getevents},
                 {"io_uring", with_io_uring},   {"output", with_output}};
    for (size_t i = 0; i < SIZE; i++)
        bytes[i] = (char)(i % 251);
    for (size_t i = 0; argc > 2 && i < sizeof calls / sizeof *calls; i++) {
        if (strcmp(argv[1], calls[i].name) != 0)
            continue;
        duration_ms = strtol(argv[2], NULL, 10);
        calls[i].run();
        int status = 0;
        shutdown(ends[1], SHUT_WR);
        wait(&status);
        return status != 0;
    }
    errx(2, "no such call");
}
