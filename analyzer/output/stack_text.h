/* stack_text: native stacks for people, with names, files, lines and inlined frames. */
#pragma once
#include "analyzer/profile/profile.h"
#include "analyzer/stats/stack_source.h"

#include <stdio.h>

/* The calls of any thread and path that had the same frames. */
struct merged_stack {
    const struct profile_stack *stack;
    uint64_t calls, time_ns;
    uint64_t total; /* of the event that ranks them */
};

/* A function's stacks, by falling time. The caller frees the result. */
struct merged_stack *stacks_merge(const struct profile *profile,
                                  const struct profile_function *function, size_t *count);

/* `module_path` may be NULL. */
void stack_print_frame(FILE *out, const struct source_frame *frame, const char *module_path,
                       int indent);

/* One line a frame, innermost first. Says why, if some module's frames are only addresses. */
void stack_print(FILE *out, struct symbolizer *symbolizer, const struct profile_stack *stack,
                 int indent);

/* The `most` stacks under which `function` spent the most time, over all threads, each with its
 * calls and time. Prints nothing when it has none. */
void stacks_print(FILE *out, struct symbolizer *symbolizer, const struct profile *profile,
                  const struct profile_function *function, size_t most);

/* The same, by any event. */
void stacks_print_by(FILE *out, struct symbolizer *symbolizer, const struct profile *profile,
                     const struct profile_function *function, size_t event, size_t most);

/* A heap event if the profile has one, since that is what its stacks were taken for; else time. */
size_t stacks_usual_event(const struct profile *profile);
