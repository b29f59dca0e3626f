/* caveats: why a function's figures are bounds, as sentences and as JSON, for every output. */
#pragma once
#include "analyzer/profile/profile.h"
#include "analyzer/util/number.h"

#include <jansson.h>

/* Adds "caveats" to a function's object, when it has any. */
void caveats_set_json(json_t *object, const struct profile_function *function);

/* "NAME [inlined]: TEXT", for a caveat that the function has. The caller frees it. */
char *caveat_sentence(const char *name, const struct profile_function *function,
                      enum profile_caveat caveat);

/* What a row of an async function shows, as a sentence with no stop; NULL for any other function.
 * The caller frees it. */
char *caveat_polls_sentence(const struct profile_function *function, const struct profile_row *row);

/* For how long a function was measured, with the mark of its bound. */
struct number caveat_measured_time(const struct profile_function *function);

/* What can be said of one of profile.uncalled. With inlined copies it may well have run, so that is
 * not "never called". The caller frees it. */
char *caveat_uncalled_sentence(const struct profile_function *function);

/* Why an `incomplete` event's figures are all lower bounds. The caller frees it. */
char *caveat_event_sentence(const struct profile_event *event);
