/* slow_calls: what `hwprof slowest` prints, for people and for programs. */
#pragma once
#include "analyzer/profile/profile.h"

#include <jansson.h>

struct slow_listing {
    const struct profile *profile;
    const struct profile_function *const *functions;
    const struct profile_call *const *calls; /* each has its `details`; slowest first */
    size_t function_count, call_count;
};

/* On standard output. */
void slow_calls_print(const struct slow_listing *listing);

/* docs/json.md lists the keys. */
json_t *slow_calls_json(const struct slow_listing *listing);

/* An object with the text of each of a call's arguments. */
json_t *slow_calls_arguments_json(const struct profile_call *call);
