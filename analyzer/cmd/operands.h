/* operands: the FUNCTION [PID|PATH...] of the commands that take both. */
#pragma once
#include "analyzer/profile/profile.h"

/* `operands` are the words after the options of `command`, at least one. Loads the targets that
 * follow the first, which must be a selector. Returns 0, or prints why not and returns the status.
 */
int operands_load(struct profile **profile, const char *command, char **operands, size_t count,
                  const struct profile_options *loading);

/* For after a function was not found in `targets`. If those are files, and other processes of the
 * first one's run have files too, it says so. */
void operands_point_to_rest(char *const *targets, size_t count);
