/* Has three calls that wait until its input ends: for a lock, for a socket and in a sleep.
 * It answers each line of the input. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int sockets[2];

__attribute__((noinline)) void *stuck_lock(void *unused)
{
    pthread_mutex_lock(&lock);
    return unused;
}

__attribute__((noinline)) void *stuck_net(void *unused)
{
    char byte;
    return read(sockets[0], &byte, 1) == 1 ? unused : &lock;
}

__attribute__((noinline)) void *stuck_sleep(void *unused)
{
    if (sleep(1000))
        abort();
    return unused;
}

int main(void)
{
    pthread_t locker, reader, sleeper;
    socketpair(AF_UNIX, SOCK_STREAM, 0, sockets);
    pthread_mutex_lock(&lock);
    pthread_create(&locker, NULL, stuck_lock, NULL);
    pthread_create(&reader, NULL, stuck_net, NULL);
    pthread_create(&sleeper, NULL, stuck_sleep, NULL);
    for (int next; (next = getchar()) != EOF;)
        if (next == '\n' && (puts("waiting") < 0 || fflush(stdout)))
            return 1;
    void *failure = NULL;
    pthread_mutex_unlock(&lock);
    if (write(sockets[1], "", 1) == 1)
        pthread_join(reader, &failure);
    pthread_join(locker, NULL);
    return failure != NULL;
}
