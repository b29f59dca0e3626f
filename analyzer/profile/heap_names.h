/* heap_names: names for the addresses in a snapshot's heap. A process records only addresses.
 * `record` and `save` store their names, so that the recording reads without the binaries. */
#pragma once
#include "analyzer/recording/find_recordings.h"
#include "analyzer/recording/sample_set.h"
#include "analyzer/recording/snapshot_heap.h"
#include "analyzer/symbolize/symbolize.h"

/* Fills an empty set with the location of each address, named as the snapshot has it or else by the
 * binary. Its warnings say which binaries gave no names. */
void heap_names_find(struct sample_set *set, const struct snapshot *snapshot,
                     struct symbolizer *symbolizer);

/* The index in such a set of a site's frame. */
uint32_t heap_names_location(struct sample_set *set, const struct snapshot *snapshot,
                             const struct snapshot_heap_site *site, size_t frame);

/* Has each snapshot hold the names of its heap. No other thread may use them meanwhile. */
void heap_names_keep(const struct snapshots *list);

/* Replaces each finished recording that has a heap by a compact one that holds its names too. It
 * moves each of `others` into the recording of the same process, where there is one. */
int heap_names_store(const struct paths *files, struct snapshots *others, struct error *err);
