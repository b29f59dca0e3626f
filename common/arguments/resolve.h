/* resolve: from a spec such as c->cmd->name/s to the loads by which the probe finds its value.
 *
 *     select/argument_spec.h   parses the spec
 *     parameters.h             finds the parameter or the result that it begins with
 *       abi.h                  by the calling convention
 *     resolve.c                follows fields and pointers, and picks the form of the value
 *     types.h                  DWARF's types, for all of them
 *
 * It runs in the monitor, for each selected function that a spec names. What it cannot be sure of
 * it refuses, with a sentence for the user. */
#pragma once
#include "common/arguments/parameters.h"

/* `argument` gets all but its `spec`. */
int resolve_argument(struct callable *callable, const struct argument_spec *spec,
                     struct argument *argument, struct error *err);
