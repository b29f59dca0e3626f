/* slow_calls: reads, packs and adds what a slow call has beside its figures: its arguments and its
 * callees. See format_calls.h. */
#pragma once
#include "analyzer/recording/snapshot.h"

struct adder;
struct packer;
struct reader;

/* A copy of the hwp_call_details at `ref`, or NULL for none. The caller frees it. */
struct hwp_call_details *slow_calls_copy_details(struct reader *reader, hwp_ref ref);

/* For a copy that the writer did not change while it was made. */
void slow_calls_read_details(struct reader *reader, hwp_ref ref,
                             const struct hwp_call_details *details, struct snapshot_call *call);

void slow_calls_pack(struct packer *packer, struct snapshot_call *call);
void slow_calls_pack_value(struct packer *packer, struct value *value);

/* Replaces the call's arguments and callees by copies that belong to the sum. */
void slow_calls_add(struct adder *adder, struct snapshot_call *call);

/* Drops the calls of a sum's thread that no window could show. */
void slow_calls_prune(struct snapshot_thread *thread);
