/* argument_spec: what --arg and HWPROF_ARGS take. docs/arguments.md has the forms.
 *
 * "put:key/s" travels as the selector "put [arg key/s]". So it selects its function, and is added
 * to a running process, taken back and inherited as any selector is. */
#pragma once
#include "common/util/error.h"
#include "hwprof/format_calls.h"

#include <stdbool.h>
#include <stddef.h>

#define ARGUMENTS_VARIABLE "HWPROF_ARGS"
#define ARGUMENT_MARK " [arg "

enum { SPEC_STEPS = 8 };

enum spec_root { SPEC_POSITION, SPEC_FLOAT_POSITION, SPEC_RESULT, SPEC_NAME };

/*     c->argv[1]->8 */
struct spec_path {
    enum spec_root root;
    unsigned position; /* from 1 */
    char name[HWP_SPEC_BYTES];
    struct spec_step {
        enum { SPEC_FIELD, SPEC_INDEX, SPEC_OFFSET } kind;
        char field[HWP_SPEC_BYTES];
        int32_t number;
    } steps[SPEC_STEPS];
    size_t step_count;
};

struct argument_spec {
    char text[HWP_SPEC_BYTES]; /* without blanks */
    struct spec_path path;
    char format;   /* one of "iuxfsS", or 0 for that of its type */
    unsigned size; /* bits of a number, or the most bytes of a string; 0 if not given */
    bool has_length;
    struct spec_path length; /* as in key/s(key_length) */
};

int argument_spec_parse(struct argument_spec *spec, const char *text, struct error *err);

/* Turns a list as in HWPROF_ARGS into selectors, and appends those to `selectors`. Either may be
 * NULL. A bad item is reported through `warn` and left out. The caller frees the result, which is
 * NULL when out of memory. */
char *argument_specs_join(const char *selectors, const char *list,
                          void (*warn)(void *context, const char *text), void *context);
