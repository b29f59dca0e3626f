/* ticket: what a measured call needs in order to return. Safe in the probe.
 *
 * While the function runs, the record register points at its ticket, so the call finds it on
 * whichever thread or stack it ends. A ticket belongs to a frame of the thread that made the call.
 * When that thread gives the call up for lost, the ticket is left over and kept, for nothing tells
 * a call that longjmp has abandoned from one that a fiber has suspended. */
#pragma once
#include "hwp_format.h"

#include <stdbool.h>

enum { TICKET_LEFTOVERS_MAX = 1 << 21 };

struct ticket {
    uintptr_t return_address, record; /* the caller's; unwinders read them here */
    struct ticket *outer;             /* of the call that ended in a tail call to this one */
    hwp_ref node;
    uint32_t state;
};

/* A thread takes tickets in blocks, so that no two threads share a cache line. */
struct ticket_block {
    struct ticket *next, *end;
};

/* For a frame. NULL when out of memory. */
struct ticket *ticket_take(struct ticket_block *block);

/* From now on there are only the few thousand that lie in the library's data. */
void ticket_keep_in_data(void);

/* The frame's thread gives the call up. Returns false if it has returned elsewhere already; the
 * frame then keeps the ticket. */
bool ticket_leave(struct ticket *ticket, uint32_t generation);

bool ticket_has_returned(const struct ticket *ticket);
bool ticket_too_many_left(void);

/* The call has returned, and no frame that this thread can reach has the ticket. The caller has
 * read all that it needs of it. */
void ticket_return_elsewhere(struct ticket *ticket);
