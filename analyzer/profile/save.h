/* save: writes what a profile was made of as one compact recording. */
#pragma once
#include "analyzer/profile/profile.h"

/* Fills the empty file at `fd`; `path` is for messages. The profile must have been loaded with all
 * parts, and no other thread may use it meanwhile. In a saved window, a call that was open at its
 * start counts as one call. */
int save_write(int fd, const char *path, const struct profile *profile, bool with_rings,
               struct error *err);

/* Has later saves of the profile hold a copy of `answer`. The profile must have a process. */
void save_add_answer(const struct profile *profile, struct profile_answer answer);
