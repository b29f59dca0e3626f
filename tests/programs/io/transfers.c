/* transfers: each use_ function moves bytes in another way, in the current directory. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#define MEASURED __attribute__((noinline, used))

static char bytes[10000];
static struct iovec pieces[] = {{bytes, 30}, {bytes + 30, 12}};
static int file, other_file, sockets[2];
static long results; /* summed, to show that each call gave what it gives without the library */

MEASURED static void use_plain(void)
{
    results += write(file, bytes, 1000);
    lseek(file, -300, SEEK_END);
    results += read(file, bytes, sizeof bytes); /* short */
    results += read(file, bytes, sizeof bytes); /* at the end */
}

MEASURED static void use_offsets(void)
{
    results += pwrite(file, bytes, 70, 5);
    results += pread(file, bytes, 60, 0);
}

MEASURED static void use_vectors(void)
{
    results += writev(file, pieces, 2);
    results += pwritev(file, pieces, 2, 0);
    results += pwritev2(file, pieces, 1, 0, 0);
    lseek(file, 0, SEEK_SET);
    results += readv(file, pieces, 2);
    results += preadv(file, pieces, 1, 0);
    results += preadv2(file, pieces, 2, 0, 0);
}

MEASURED static void use_sockets(void)
{
    struct msghdr message = {.msg_iov = pieces, .msg_iovlen = 2};
    results += send(sockets[0], bytes, 11, 0);
    results += recv(sockets[1], bytes, sizeof bytes, 0);
    results += sendto(sockets[0], bytes, 13, 0, NULL, 0);
    results += recvfrom(sockets[1], bytes, sizeof bytes, 0, NULL, NULL);
    results += sendmsg(sockets[0], &message, 0);
    results += recvmsg(sockets[1], &message, 0);
}

MEASURED static void use_batches(void)
{
    struct mmsghdr messages[] = {{.msg_hdr = {.msg_iov = pieces, .msg_iovlen = 2}},
                                 {.msg_hdr = {.msg_iov = pieces, .msg_iovlen = 1}}};
    results += sendmmsg(sockets[0], messages, 2, 0);
    results += recvmmsg(sockets[1], messages, 2, 0, NULL);
}

MEASURED static void use_stdio(void)
{
    FILE *stream = fopen("stream", "w+e");
    if (!stream)
        return;
    for (int i = 0; i < 1000; i++)
        results += fprintf(stream, "line %d\n", i);
    results += fseek(stream, 0, SEEK_SET);
    while (fgets(bytes, sizeof bytes, stream))
        results++;
    results += fclose(stream);
}

MEASURED static void use_copies(void)
{
    results += sendfile(other_file, file, &(off_t){0}, 500);
    results += copy_file_range(file, &(off_t){0}, other_file, NULL, 200, 0);
}

MEASURED static void use_syncs(void)
{
    results += fsync(file);
    results += fdatasync(file);
}

MEASURED static void use_failures(void)
{
    results += write(-1, bytes, 10) + errno;
    results += recv(sockets[1], bytes, 10, MSG_DONTWAIT) + errno;
}

static void *use_all(void *unused)
{
    use_plain();
    use_offsets();
    use_vectors();
    use_sockets();
    use_batches();
    use_stdio();
    use_copies();
    use_syncs();
    use_failures();
    return unused;
}

/* libc takes another way through its wrappers once there is a second thread. */
int main(void)
{
    file = open("file", O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    other_file = open("other", O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (file < 0 || other_file < 0 || socketpair(AF_UNIX, SOCK_DGRAM, 0, sockets) != 0)
        return 1;
    use_all(NULL);
    pthread_t thread;
    if (pthread_create(&thread, NULL, use_all, NULL) != 0 || pthread_join(thread, NULL) != 0)
        return 1;
    printf("%ld\n", results);
    return 0;
}
