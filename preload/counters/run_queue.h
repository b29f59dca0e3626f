/* run_queue: the time that a thread has spent ready to run and without a CPU, from its schedstat in
 * /proc. That needs no privilege. Safe in the probe. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* It starts as zeros. The file stays open: opening it at each reading would take the lowest free
 * descriptor from under the host's other threads. */
struct run_queue {
    int fd;                /* 0 is none */
    bool lacks_descriptor; /* none could be spared */
    uint64_t device, inode;
};

/* Of the calling thread, as a hwp_reading has it: one more than the ticks, or 0 if not known. */
uint64_t run_queue_read(struct run_queue *queue);

/* Any thread may call it, once the owner has ended or was left behind by a fork. */
void run_queue_close(struct run_queue *queue);
