/* say: the library's lines on standard error. Nothing is written once descriptor 2 is another file
 * than at the start, for it may then be the host's data. */
#pragma once
#include <stdbool.h>

enum { SAY_MAX = 1024 };

void say_start(bool quiet);

/* Safe in the probe. Control characters come out as '?'. */
void say_text(const char *text);

/* Only aside. */
__attribute__((format(printf, 1, 2))) void say(const char *format, ...);
