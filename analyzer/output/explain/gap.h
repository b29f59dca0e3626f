/* gap: a gap tree in words, as a table and as JSON, for `explain` and `why`. */
#pragma once
#include "analyzer/stats/explain/gap_tree.h"
#include "analyzer/stats/explain/slow_value.h"
#include "analyzer/symbolize/symbolize.h"

#include <jansson.h>

/* What a call does during a cause, as in "waiting for a lock". */
const char *gap_cause_phrase(enum cause_kind kind);

/* "request > handle > take_lock", printable. The caller frees it. */
char *gap_path_text(const struct gap_node *node);

/* A sentence that names the leaf's lock or file, or NULL. The caller frees it. */
char *gap_wait_text(const struct gap_leaf *leaf, struct symbolizer *symbolizer);

/* Whether a callee that holds much of the gap runs only in slow calls. */
bool gap_has_rare_callee(const struct gap_tree *tree);

/* A sentence for each such callee. */
void gap_print_rare_callees(const struct gap_tree *tree);

/* A sentence for each function whose own time holds much of the gap, largest first. */
void gap_print_places(const struct gap_tree *tree);

/* A sentence, if there is such a value. */
void gap_print_value(const struct slow_value *value);

/* These two begin with an empty line. The first prints nothing if no callee was measured. */
void gap_print_table(const struct gap_tree *tree);
void gap_print_worst(const struct profile *profile, const struct tail *tail,
                     const struct gap_tree *tree, struct symbolizer *symbolizer);

json_t *gap_path_json(const struct gap_node *node);
json_t *gap_value_json(const struct slow_value *value); /* NULL if there is none */
json_t *gap_wait_json(const struct gap_leaf *leaf, struct symbolizer *symbolizer); /* or NULL */
json_t *gap_breakdown_json(const struct gap_tree *tree, struct symbolizer *symbolizer);
json_t *gap_worst_json(const struct profile *profile, const struct tail *tail,
                       const struct gap_tree *tree, struct symbolizer *symbolizer);
