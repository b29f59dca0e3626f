#include "preload/collect/live_heap.h"

#include "preload/collect/heap_balance.h"
#include "preload/collect/heap_odds.h"
#include "preload/collect/heap_sites.h"
#include "preload/collect/stacks.h"
#include "preload/os/list.h"
#include "preload/probe/fork_guard.h"
#include "preload/probe/probe.h"
#include "preload/probe/slow_path.h"
#include "preload/probe/tls.h"
#include "preload/recording/notes.h"

/* The allocator's call that a thread is in. */
static THREAD_LOCAL struct allocator_call {
    struct walk_origin origin;
    uintptr_t entry_sp;          /* 0 outside a call */
    struct heap_block old_block; /* taken out of the table; its address is 0 if there is none */
    bool is_writing;
} allocator_call;

/* The host's stack may have no room for a walk's addresses. */
static struct scratch {
    struct scratch *next;
    bool is_taken;
    uint64_t addresses[HWP_STACK_DEPTH];
} * scratches;

static const char *why_incomplete;
static uint32_t misses; /* hwp_heap_flags */

/* Not in the child of a fork that has no recording yet, nor after a detach. */
static bool may_write(void)
{
    return heap_odds && fork_guard_phase() >= PHASE_MEASURING;
}

void live_heap_start(struct recording *recording)
{
    static bool has_started;
    if (has_started)
        return;
    has_started = true;
    if (!heap_sites_start(recording, balance_began_late() ? HWP_HEAP_BEGAN_LATE : 0) ||
        !heap_blocks_start() || !heap_odds_start()) {
        live_heap_mark_incomplete(true, "there was no memory or room to sample the heap");
        notes_warn(recording, NULL, why_incomplete);
    }
    if (why_incomplete)
        heap_sites_mark_incomplete(misses, why_incomplete);
}

void live_heap_adopt(struct recording *recording)
{
    if (!heap_odds)
        return;
    heap_odds_seed();
    heap_sites_adopt(recording);
    heap_blocks_recount(heap_sites_count_live);
    if (why_incomplete)
        heap_sites_mark_incomplete(misses, why_incomplete);
}

void live_heap_end(void)
{
    if (may_write())
        heap_sites_await_reader();
}

bool live_heap_is_busy(void)
{
    return OF_THIS_THREAD(allocator_call).is_writing;
}

void live_heap_mark_incomplete(bool misses_blocks, const char *reason)
{
    misses |= misses_blocks ? HWP_HEAP_MISSES_BLOCKS : HWP_HEAP_MISSES_FREES;
    why_incomplete = why_incomplete ?: reason;
    if (may_write())
        heap_sites_mark_incomplete(misses, why_incomplete);
}

static void count(const struct heap_block *block, int sign)
{
    heap_odds_note_live(block->stratum, block->weight, sign);
    if (may_write())
        heap_sites_count_live(block, sign);
}

/* Returns the thread if it measures calls, none of which is then charged for what follows. */
static struct thread *begin_writing(struct allocator_call *call)
{
    struct thread *thread = tls.thread && may_write() ? probe_claim() : NULL;
    if (thread)
        slow_path_begin(thread, 0);
    call->is_writing = true;
    signal_fence();
    return thread;
}

static void end_writing(struct allocator_call *call, struct thread *thread)
{
    signal_fence();
    call->is_writing = false;
    if (thread) {
        slow_path_end(thread);
        thread_release(thread);
    }
}

static struct scratch *take_scratch(void)
{
    struct scratch *scratch = LIST_FIRST(&scratches);
    while (scratch && __atomic_exchange_n(&scratch->is_taken, true, __ATOMIC_ACQUIRE))
        scratch = scratch->next;
    if (!scratch && (scratch = memory_keep(sizeof *scratch))) {
        scratch->is_taken = true;
        LIST_PUSH(&scratches, scratch, scratch);
    }
    return scratch;
}

static uint32_t find_site(const struct allocator_call *call)
{
    struct scratch *scratch = take_scratch();
    if (!scratch)
        return heap_sites_find(&(uint64_t){call->origin.pc}, 1, true);
    bool is_cut = true;
    size_t depth = stacks_walk(&call->origin, scratch->addresses, &is_cut);
    if (depth > 1)
        heap_odds_learn_caller(call->origin.pc, call->entry_sp, scratch->addresses[1]);
    uint32_t site = heap_sites_find(scratch->addresses, depth, is_cut || depth == HWP_STACK_DEPTH);
    __atomic_store_n(&scratch->is_taken, false, __ATOMIC_RELEASE);
    return site;
}

__attribute__((noinline)) static void take_sample(struct allocator_call *call,
                                                  struct heap_block *block)
{
    /* The child of a vfork must not open a recording for the memory that it only borrows. */
    if (!may_write() && (tls.sharing || !probe_current->ops->adopt_child() || !may_write()))
        return;
    struct thread *thread = begin_writing(call);
    block->site = find_site(call);
    struct heap_block stale; /* whose free was not seen */
    if (heap_blocks_may_have(block->address))
        heap_blocks_remove(block->address, &stale, count);
    heap_sites_count_allocation(block);
    bool is_whole = heap_blocks_add(block, count);
    if (heap_odds_adapt(block->stratum, block->size, block->weight) || !is_whole)
        heap_sites_flag(HWP_HEAP_ESTIMATED);
    end_writing(call, thread);
}

void live_heap_begin_call(const struct registers *registers, uintptr_t old_block)
{
    if (!heap_odds || thread_local_is_shared())
        return;
    struct allocator_call *call = &OF_THIS_THREAD(allocator_call);
    call->origin = (struct walk_origin){registers->return_address, arch_caller_sp(registers),
                                        registers->frame, .base = registers->base};
    call->entry_sp = arch_call_sp(registers);
    call->old_block.address = 0;
    if (old_block && heap_blocks_may_have(old_block)) {
        call->is_writing = true;
        signal_fence();
        heap_blocks_remove(old_block, &call->old_block, count);
        end_writing(call, NULL);
    }
}

void live_heap_end_call(uintptr_t new_block, uint64_t size, bool has_freed)
{
    struct allocator_call *call = heap_odds ? &OF_THIS_THREAD(allocator_call) : NULL;
    if (!call || !call->entry_sp)
        return;
    if (call->old_block.address && !has_freed) {
        struct thread *thread = begin_writing(call);
        heap_blocks_add(&call->old_block, count);
        end_writing(call, thread);
    }
    if (new_block) {
        struct heap_block block = {
            new_block, size, .stratum = heap_odds_stratum(call->origin.pc, call->entry_sp, size)};
        block.weight = heap_odds_draw(block.stratum, size);
        if (block.weight)
            take_sample(call, &block);
    }
    call->entry_sp = 0;
}
