/* wait_text: the waits of a slow call, with the names of their locks and files, for people and for
 * programs. The caller frees each result that is not const. */
#pragma once
#include "analyzer/profile/profile.h"
#include "analyzer/symbolize/symbolize.h"

#include <jansson.h>
#include <stdio.h>

/* The name of the kind's event, less "-ns": "lock-wait". */
const char *wait_kind_name(enum hwp_wait_kind kind);

/* For a narrow column: "lock". */
const char *wait_kind_short_name(enum hwp_wait_kind kind);

/* HWP_WAIT_KINDS for the name of any other event. */
enum hwp_wait_kind wait_kind_of_event(const char *name);

/* Printable, and made to follow "waited 5 ms": "for the lock table_lock+8", "for the disk, in
 * fdatasync on /data/wal", "in a sleep". */
char *wait_describe(struct symbolizer *symbolizer, const struct profile_wait *wait);

/* A line for the wait, and under it the waiter's stack. */
void wait_print(FILE *out, struct symbolizer *symbolizer, const struct profile_wait *wait,
                int indent);

/* docs/json.md lists the keys. */
json_t *wait_json(struct symbolizer *symbolizer, const struct profile_wait *wait);

/* An array of the call's waits. */
json_t *waits_json(struct symbolizer *symbolizer, const struct profile_call *call);
