/* explanation: all that is known of why one function's slow calls are slow, and its two forms. */
#pragma once
#include "analyzer/stats/explain/gap_tree.h"
#include "analyzer/stats/explain/origin.h"

#include <jansson.h>

struct explanation {
    const struct profile *profile;
    struct symbolizer *symbolizer;
    const struct tail *tail;
    /* These three are empty when the tail's groups are. */
    struct split split;
    struct origin origin;
    struct gap_tree tree;
};

void explanation_print(const struct explanation *explanation);
json_t *explanation_json(const struct explanation *explanation);
