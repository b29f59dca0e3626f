#include "preload/probe/ticket.h"

#include "common/window/window.h"
#include "preload/base/memory.h"
#include "preload/process.h"
#include "preload/recording/arena.h"

enum { BLOCK_TICKETS = 16, FIRST_TICKETS = 8192 };

/* A state has the process's era above its kind, and a leftover's has the generation above that. */
enum { HELD, RETURNED, LEFT, KIND_MASK = 3, ERA_SHIFT = 2, GENERATION_SHIFT = 12 };

/* A conservative garbage collector looks here for the pointer that the record register held. */
static struct ticket first_tickets[FIRST_TICKETS] __attribute__((aligned(64)));
static uint64_t first_taken;
static bool only_first;

/* Leftovers that did return. The top 16 bits count pops, so that a stale head does not pass. */
static uint64_t free_list;
static const uint64_t POINTER_MASK = (1ULL << 48) - 1;
static uint32_t leftovers;

static uint32_t state_of(uint32_t kind, uint32_t generation)
{
    return kind | (process_era << ERA_SHIFT & ((1U << GENERATION_SHIFT) - 1)) |
           generation << GENERATION_SHIFT;
}

static struct ticket *pop_free(void)
{
    uint64_t head = __atomic_load_n(&free_list, __ATOMIC_ACQUIRE);
    for (struct ticket *ticket; (ticket = (struct ticket *)(head & POINTER_MASK));) {
        uint64_t next = ((head | POINTER_MASK) + 1) | (uintptr_t)ticket->outer;
        if (__atomic_compare_exchange_n(&free_list, &head, next, false, __ATOMIC_ACQUIRE,
                                        __ATOMIC_ACQUIRE))
            return ticket;
    }
    return NULL;
}

static void push_free(struct ticket *ticket)
{
    uint64_t head = __atomic_load_n(&free_list, __ATOMIC_RELAXED);
    do
        ticket->outer = (struct ticket *)(head & POINTER_MASK);
    while (!__atomic_compare_exchange_n(&free_list, &head,
                                        (head & ~POINTER_MASK) | (uintptr_t)ticket, false,
                                        __ATOMIC_RELEASE, __ATOMIC_RELAXED));
}

struct ticket *ticket_take(struct ticket_block *block)
{
    struct ticket *ticket = pop_free();
    if (!ticket && block->next >= block->end) {
        uint64_t at = __atomic_fetch_add(&first_taken, BLOCK_TICKETS, __ATOMIC_RELAXED);
        struct ticket *fresh = at < FIRST_TICKETS ? &first_tickets[at]
                               : only_first       ? NULL
                                                  : memory_keep(BLOCK_TICKETS * sizeof *fresh);
        if (!fresh)
            return NULL;
        *block = (struct ticket_block){fresh, fresh + BLOCK_TICKETS};
    }
    ticket = ticket ? ticket : block->next++;
    *ticket = (struct ticket){.state = state_of(HELD, 0)};
    return ticket;
}

void ticket_keep_in_data(void)
{
    only_first = true;
}

bool ticket_leave(struct ticket *ticket, uint32_t generation)
{
    uint32_t held = state_of(HELD, 0);
    if (!__atomic_compare_exchange_n(&ticket->state, &held, state_of(LEFT, generation), false,
                                     __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) {
        ticket->state = state_of(HELD, 0);
        return false;
    }
    __atomic_add_fetch(&leftovers, 1, __ATOMIC_RELAXED);
    return true;
}

bool ticket_has_returned(const struct ticket *ticket)
{
    return (__atomic_load_n(&ticket->state, __ATOMIC_ACQUIRE) & KIND_MASK) == RETURNED;
}

bool ticket_too_many_left(void)
{
    return __atomic_load_n(&leftovers, __ATOMIC_RELAXED) >= TICKET_LEFTOVERS_MAX;
}

void ticket_return_elsewhere(struct ticket *ticket)
{
    if (process_phase() < PROCESS_IDLE)
        return; /* the node is the parent's */
    struct hwp_node *node = arena_at(ticket->node);
    uint32_t state = state_of(HELD, 0);
    uint64_t start_time = ticket->state == state ? node->start_time : 0;
    if (__atomic_compare_exchange_n(&ticket->state, &state, state_of(RETURNED, 0), false,
                                    __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) {
        /* Its thread may be idle for long, and readers must not take the call for open. */
        if (!(node->flags & HWP_NODE_FOLDED))
            __atomic_compare_exchange_n(&node->start_time, &start_time, 0, false, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED);
        return;
    }
    if ((state & KIND_MASK) != LEFT)
        return;
    if (state == state_of(LEFT, window_generation(arena_header->control)))
        __atomic_add_fetch(&node->resumed, 1, __ATOMIC_RELAXED);
    __atomic_sub_fetch(&leftovers, 1, __ATOMIC_RELAXED);
    push_free(ticket);
}
