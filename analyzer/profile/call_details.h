/* call_details: a slow call's arguments and callees, in the profile's terms. */
#pragma once
#include "analyzer/profile/store.h"

/* Only while the profile is built, and once its functions are known. */
const struct profile_call_details *call_details_of(struct profile *profile,
                                                   const struct input *input,
                                                   const struct snapshot_call *call);
