/* value: the value of an argument, from the form in which a recording holds it to text. */
#pragma once

enum value_kind {
    VALUE_NUMBER,
    VALUE_STRING,
    VALUE_CUT_STRING, /* its text ends with "..." */
    VALUE_UNREADABLE, /* its text says why, in angle brackets */
    VALUE_OTHERS,     /* stands for the values that have no row of their own */
    VALUE_KIND_COUNT,
};

/* `text` is valid UTF-8: NUL, and a byte that is not UTF-8, are spelled as in \xff. It is the
 * profiled program's text, and may hold control characters. */
struct value {
    enum value_kind kind;
    const char *text;
};

#define VALUE_OF_OTHERS ((struct value){VALUE_OTHERS, "<other values>"})

struct arena;

/* `stored` is as format_calls.h has it. */
struct value value_decode(struct arena *arena, const char *stored);

/* For JSON and CSV. */
static inline const char *value_kind_name(enum value_kind kind)
{
    return (const char *const[VALUE_KIND_COUNT]){"number", "string", "cut-string", "unreadable",
                                                 "others"}[kind];
}
