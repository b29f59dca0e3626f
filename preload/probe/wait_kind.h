/* wait_kind: what a system call waits for, from its arguments and the types of its descriptors.
 * Safe in the probe. */
#pragma once
#include "common/util/wait_rules.h"

#include <stdbool.h>

enum { WAIT_ARGUMENTS = 4, WAIT_SCRATCH_BYTES = 4096 };

struct wait_call {
    enum wait_rule rule;
    int32_t number;
    long args[WAIT_ARGUMENTS];
    long result;
    uintptr_t sp;            /* near the stack pointer with which it was made */
    uint64_t blocked_ticks;  /* so far, by the thread's readings */
    enum hwp_wait_kind kind; /* of those ticks */
    bool has_returned;
};

/* The rule for a call with these arguments: WAIT_NEVER if they show that it does not wait. */
enum wait_rule wait_kind_rule(long number, const long args[WAIT_ARGUMENTS]);

/* An epoll set that has had a socket is taken to be for the network, until a new set gets its
 * number. These follow epoll_create and epoll_ctl, on any thread. Where the result of the first
 * cannot be seen, all sets are forgotten, and each is looked up in /proc at its next wait. */
void wait_kind_create_epoll(uint32_t fd);
void wait_kind_forget_epolls(void);
void wait_kind_change_epoll(const long args[WAIT_ARGUMENTS]);

/* The word for HWP_COUNTER_WAITING, before the call. It asks the kernel little, and with no
 * `scratch`, of WAIT_SCRATCH_BYTES, nothing. */
uint64_t wait_kind_announce(const struct wait_call *call, char *scratch);

/* For a call that has blocked. */
enum hwp_wait_kind wait_kind_of(const struct wait_call *call, char *scratch);

/* The descriptor of the file that it has waited for, or -1. */
int wait_kind_descriptor(const struct wait_call *call);

enum hwp_wait_kind wait_kind_of_descriptor(long fd);
