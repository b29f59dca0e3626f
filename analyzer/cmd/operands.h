/* operands: the FUNCTION [PID|PATH...] of the commands that take both. */
#pragma once
#include "analyzer/profile/profile.h"

/* `operands` are the words after the options of `command`, at least one. Loads the targets that
 * follow the first, which must be a selector. Returns 0, or prints why not and returns the status.
 */
int operands_load(struct profile **profile, const char *command, char **operands, size_t count,
                  const struct profile_options *loading);
