/* stack_text: native stacks for people, with names, files, lines and inlined frames. */
#pragma once
#include "analyzer/profile/profile.h"
#include "analyzer/symbolize/symbolize.h"

#include <stdio.h>

/* The source frames at one return address. */
struct source_frames stack_frame_source(struct symbolizer *symbolizer,
                                        const struct profile_frame *frame);

/* One line a frame, innermost first. Says why, if some module's frames are only addresses. */
void stack_print(FILE *out, struct symbolizer *symbolizer, const struct profile_stack *stack,
                 int indent);

/* The `most` stacks under which `function` spent the most time, over all threads, each with its
 * calls and time. Prints nothing when it has none. */
void stacks_print(FILE *out, struct symbolizer *symbolizer, const struct profile *profile,
                  const struct profile_function *function, size_t most);
