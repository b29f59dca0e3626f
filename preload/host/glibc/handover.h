/* handover: the preloaded library's way to measure a Go program that has no cgo.
 *
 * Such a program points the thread pointer at Go's own data, and starts threads without libc. From
 * then on neither libc nor the library's thread-local variables can be used. The injected core
 * needs neither, so the library maps that as the injector would, starts it, and does nothing more.
 * It takes no right to trace. Once, on the side stack. */
#pragma once
#include "common/util/error.h"

#include <stdbool.h>

bool handover_is_needed(void);

/* After run_export and monitor_find. */
int handover(char **arguments, struct error *err);
