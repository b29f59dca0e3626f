/* marks: bounds and caveats in the formats whose figures are plain numbers. There a frame's name
 * carries the mark, and sentences give the causes. */
#pragma once
#include "analyzer/output/export/scope.h"
#include "analyzer/profile/bound.h"

/* Of a function's total of a metric. */
enum bound marks_bound(const struct profile *profile, const struct profile_function *function,
                       size_t metric);

/* "≥", "≤", "?" or "". */
const char *marks_symbol(enum bound bound);

/* `name`, and after it any mark of the function's total, as in "step [≥ inlined]". `function` is
 * NULL for a native frame. The caller frees it. */
char *marks_name(const struct profile *profile, const char *name,
                 const struct profile_function *function, size_t metric);

/* Sentences on all that is not exact in these events, a mask, and on the functions' caveats. Of a
 * stack table, its own notes. They hold the program's text. */
struct marks_notes {
    char **items;
    size_t count;
};

struct marks_notes marks_notes(const struct scope *scope, uint32_t events);
void marks_notes_free(struct marks_notes *notes);

#define AUTO_NOTES __attribute__((cleanup(marks_notes_free)))

/* The mask of the event that was asked for; empty when that is "calls". */
static inline uint32_t marks_asked_event(const struct scope *scope)
{
    return scope->metric < scope->profile->event_count ? 1U << scope->metric : 0;
}
