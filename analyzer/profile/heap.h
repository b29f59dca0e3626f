/* heap: a profile's sampled heap, by the stacks that allocated. Every view of the heap reads this.
 *
 * Over several processes, allocations add up. So do live blocks: those of the processes that still
 * run or, once none does, what each left at its end. A block that a child has inherited counts
 * once, with the parent. The peak is that of the process that held the most, since their peaks need
 * not coincide. Strings are as in profile.h, and everything lives as long as the profile. */
#pragma once
#include "analyzer/profile/bound.h"
#include "analyzer/profile/samples.h"

enum heap_measure {
    HEAP_LIVE,
    HEAP_PEAK,
    HEAP_ALLOCATED, /* since the start, the last reset, or the window's start */
    HEAP_EARLIER,   /* in a window: what was live at its start */
    HEAP_MEASURE_COUNT,
};

struct heap_amount {
    uint64_t bytes;
    double blocks;
    double variance; /* of `bytes` */
};

/* Half of the 95% interval of `bytes`. */
double heap_margin(struct heap_amount amount);

/* `bytes`, or else `blocks`, with as many samples as would give it its margin. */
struct sampled_amount heap_sampled_amount(struct heap_amount amount, bool as_blocks);

struct heap_site {
    /* As in sampled_stack, from the allocator's caller on. */
    const struct sampled_frame *const *frames;
    size_t depth;
    struct heap_amount amounts[HEAP_MEASURE_COUNT];
};

struct heap {
    struct heap_amount whole[HEAP_MEASURE_COUNT];
    enum bound bounds[HEAP_MEASURE_COUNT]; /* of `whole`; `notes` say why */
    bool is_estimate;                      /* else every block was counted */
    bool is_window;
    bool has_ended;   /* no process runs, so the live blocks were never freed */
    uint64_t peak_ns; /* in the profile's time; UINT64_MAX when unknown */
    size_t process_count;

    struct heap_site *sites; /* by falling live bytes, then peak, then allocated */
    const char **notes;      /* sentences on what the figures lack or include */
    size_t site_count, note_count;
    const struct samples *names; /* only its `modules`, `functions` and `frames` */
};

/* Whether any process has sampled its heap. It is quick. */
bool profile_has_heap(const struct profile *profile);

/* Whether that entry of `processes` only holds the Go heap of a process that has another entry. */
bool profile_is_second_heap(const struct profile *profile, size_t process);

/* NULL if none has. The first call looks up the names that the recordings do not hold. */
const struct heap *profile_heap(const struct profile *profile);

/* For profile_free. Takes NULL. */
void heap_free(struct heap *heap);
