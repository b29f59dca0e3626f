/* heap: the sampled heap as text and as JSON. */
#pragma once
#include "analyzer/profile/heap.h"

#include <jansson.h>
#include <stdio.h>

struct heap_request {
    enum heap_measure measure; /* ranks the sites */
    size_t limit, depth;       /* of sites, and of each one's frames; 0 is none */
};

/* Indexes of the sites that have some of the measure, largest first; with `all`, the others follow.
 * The caller frees the result. */
size_t *heap_rank(const struct heap *heap, enum heap_measure measure, bool all, size_t *count);

/* The totals, the sites and the notes. */
void heap_print(FILE *out, const struct heap *heap, const struct heap_request *request);

/* For a report: the totals, the largest sites now and at the peak, and the notes. */
void heap_print_brief(FILE *out, const struct heap *heap);

/* With a measure of HEAP_PEAK, the live figures are those at the peak. */
json_t *heap_json(const struct heap *heap, const struct heap_request *request);
