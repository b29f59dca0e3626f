/* sum: the snapshots of many processes as one, whose size does not grow with their number.
 *
 * Threads of one name become one thread, and within it equal call paths and stacks add up. Totals,
 * histograms, marks and the slowest calls carry over. The rings' records, and which process made a
 * call, do not.
 *
 * A sum lists its latest members. By that list a reader counts a process once though its own file
 * is still there, and a window finds a process that was added after the window began. */
#pragma once
#include "analyzer/recording/snapshot.h"

enum { SUM_MEMBERS_KEPT = 4096 };

/* Adds up each group of snapshots that one snapshot can stand for: those of one program, with the
 * same events and the same kind of end. Any may be a sum; the first `earlier_count` are,
 * and their groups keep their ids. Of one that `is_for_notes`, only the notes are kept. Samples are
 * left out. */
struct snapshots sum_all(struct snapshot *const *snapshots, size_t count, size_t earlier_count);

/* What `later`, a sum, has that earlier snapshots of it and of its members have not. The window
 * starts at `from_ticks`. */
struct snapshot *sum_subtract(const struct snapshot *later, const struct snapshots *earlier,
                              uint64_t from_ticks);

/* Stands for the last component of a recording's path. */
uint32_t sum_name_hash(const char *path);
