/* heap_balance: notices that a process has freed more blocks than it was seen to allocate, which
 * proves that its allocator has an entry point without a hook. The heap events then become lower
 * bounds.
 *
 * Every thread counts, measured or not, since one may free what another has allocated. A thread
 * writes only its own counts, and reads the other threads' only when its `credit` has run out. The
 * counts are inherited by a fork, as the blocks are. Safe in the probe. */
#pragma once

/* For arch/x86_64/heap.S. */
#define BALANCE_ALLOCS 0
#define BALANCE_FREES 8
#define BALANCE_CREDIT 16
#define TLS_IN_LIBRARY (TLS_IN_COUNTED_CALL - 2)

#ifndef __ASSEMBLER__
#include "preload/os/thread_local.h"

#include <stdbool.h>
#include <stdint.h>

struct balance {
    uint64_t allocs, frees;
    int64_t credit;    /* frees until the next comparison; each allocation adds one */
    char padding[104]; /* keeps two threads' counts out of one cache line */
};

/* NULL until the thread's first balance_count, and after balance_end_thread. */
extern THREAD_LOCAL struct balance *thread_balance;

void balance_count(bool allocated, bool freed);

/* Ignores the thread's later frees: glibc passes the blocks in an ending thread's cache to free a
 * second time. */
void balance_end_thread(void);

/* For a process that has allocated before it had hooks, so that the counts prove nothing. */
void balance_give_up(void);
bool balance_began_late(void);
#endif
