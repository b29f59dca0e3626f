/* complaints: collects what a parser has to say, a line each. */
#pragma once
#include "tests/unit/patch/check.h"

#include <stdio.h>
#include <string.h>

struct complaints {
    char text[8192];
};

static inline void collect(void *context, const char *text)
{
    struct complaints *complaints = context;
    size_t used = strlen(complaints->text);
    snprintf(complaints->text + used, sizeof complaints->text - used, "%s\n", text);
}

static inline void assert_says(const char *text, const char *words)
{
    if (!strstr(text, words))
        fail_msg("'%s' is not in '%s'", words, text);
}
