/* records: the calls that the rings still hold, streamed in constant memory.
 *
 * Processes come one after another. The calls of one thread come in the order in which they ended,
 * so callees precede their caller; threads are interleaved. An iterator serves one thread. */
#pragma once
#include "analyzer/profile/profile.h"

struct records;

/* Gives the calls that overlap the range, in the profile's time: 0 and UINT64_MAX for all. In a
 * window, only those that ended in it. Reports to the profile's `progress`. `profile` must outlive
 * it. */
struct records *records_open(const struct profile *profile, uint64_t from_ns, uint64_t to_ns);

/* Also gives the polls of async functions in which measured callees ended, after those callees.
 * Such a call `is_poll`, and has only its thread, its node and the start of its instance. */
void records_include_polls(struct records *records);

/* Returns 1 with the next call, 0 at the end, or an error for a damaged ring. Calls that a live
 * process overwrites meanwhile, or makes on paths newer than the profile, are left out. */
int records_next(struct records *records, struct profile_call *call, struct error *err);

void records_close(struct records *records);
