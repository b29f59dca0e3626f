/* slow_waits: reads, packs and adds the waits that a slow call keeps; see format_waits.h. */
#pragma once
#include "analyzer/recording/snapshot.h"

struct adder;
struct packer;
struct reader;

/* Gives `call` the waits at `ref`, if any. Each `node` is still a hwp_ref. */
void slow_waits_read(struct reader *reader, hwp_ref ref, struct snapshot_call *call);

void slow_waits_pack(struct packer *packer, struct snapshot_call *call);

/* Replaces the call's waits by copies that belong to the sum. `nodes` maps their nodes. */
void slow_waits_add(struct adder *adder, const uint32_t *nodes, struct snapshot_call *call);
