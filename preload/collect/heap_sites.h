/* heap_sites: the stacks that have allocated, and their figures in the recording. See live_heap.h.
 *
 * The peak. The highest of many estimates is too high, by as much as one heavy sample that lived
 * for a moment. So the peak is the moment at which the estimate less two standard deviations was
 * highest, and its figures are the estimates of that moment. A new peak only raises a serial
 * number; each site copies its live figures before their first change after that.
 *
 * Any thread may call these at any time, and none waits for another. */
#pragma once
#include "hwprof/format_heap.h"
#include "preload/collect/heap_blocks.h"
#include "preload/recording/recording.h"

/* Makes the recording's hwp_heap. Returns false when out of memory or room. */
bool heap_sites_start(struct recording *recording, uint32_t flags);

/* The same in the child of a fork. The sites so far become those of inherited blocks, and each is
 * listed in the new recording once it is counted. */
void heap_sites_adopt(struct recording *recording);

/* Adds hwp_heap_flags. */
void heap_sites_flag(uint32_t flags);

/* The same, with the reason why blocks or frees go unseen. */
void heap_sites_mark_incomplete(uint32_t flags, const char *reason);

/* At the exit; see hwp_heap_reader. */
void heap_sites_await_reader(void);

/* The number of the site with this stack. Past the limits, it is one with fewer frames, or none. */
uint32_t heap_sites_find(const uint64_t *addresses, size_t depth, bool is_cut);

void heap_sites_count_allocation(const struct heap_block *block);
void heap_sites_count_live(const struct heap_block *block, int sign);
