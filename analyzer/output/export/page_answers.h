/* page_answers: what `hwprof why` left in a recording, as the page's script reads it. */
#pragma once
#include "analyzer/profile/profile.h"

#include <jansson.h>

/* It has that form whatever the recording holds, or is null for a note that is no JSON object. */
json_t *page_answer(const struct profile_answer *answer);
