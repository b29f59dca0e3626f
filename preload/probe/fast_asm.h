/* fast_asm: the C side of the assembly fast path.
 *
 * That path handles the usual events: time, CPU time, context switches, and up to four hardware
 * counters that can be read in user space. It must give the same counts and records as fast_path.c,
 * though it works differently: it reads only the low 32 bits of a counter, and stores no raw
 * counter readings. It hands every call that it cannot handle to C. */
#pragma once
#include "preload/arch/arch.h"
#include "preload/counters/meter.h"

struct probe;
struct site;
struct thread;

enum { FAST_ASM_COUNTERS_MAX = 4 };

/* A copy of what the assembly needs from a thread's meter, at fixed offsets. The assembly subtracts
 * `low` from a counter's low 32 bits to get the count since the last stored reading. */
struct fast_asm {
    uint64_t inner_ticks, outer_ticks;
    const volatile uint32_t *first_lock; /* the counters' perf pages are adjacent */
    uint32_t expected;                   /* meter.expected + `locks` */
    uint32_t locks; /* the sum of the pages' seqlock words when `counters` was filled in */
    /* calibration only: added to `locks`, to make the exit read the counters again */
    uint32_t forced_miss;
    bool has_reread; /* an exit has read the counters again; calibration clears it */
    struct fast_asm_counter {
        int64_t outer, whole; /* the probe's overhead; see counters.h */
        uint32_t index;
        uint32_t low, seen_low; /* low 32 bits at the stored reading, and at the latest exit */
        uint8_t event_offset;   /* in bytes, in an array with a word for each event */
    } counters[FAST_ASM_COUNTERS_MAX];
};

/* Picks the stub of measured functions, once the events are known. */
void fast_asm_start(struct probe *probe);

/* Fills in thread->fast_asm as the slow path ends. Returns whether the thread can take the assembly
 * fast path. */
bool fast_asm_arm(struct thread *thread);

/* The assembly fast path continues in these when it gives up with the thread claimed. At an exit it
 * has already read the clock and `seen_low`. They return what probe_enter and probe_exit do. */
uintptr_t fast_asm_enter_stale(struct site *site, struct registers *registers);
uintptr_t fast_asm_exit_slow(struct registers *registers, uint64_t now);
