/* log: the library's messages on standard error. Nothing is written once descriptor 2 refers to a
 * different file than at start-up, since that file may hold the host's data. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { LOG_LINE_MAX = 1024 };

/* A hash of the file that descriptor 2 refers to now. It is never 0. */
uint32_t log_identity(void);

/* `expected` is the log_identity of the run's first process. Another file is written to only if it
 * is open for appending, as a server's log is: a parent may take anything else for data. */
void log_start(bool quiet, uint32_t expected);

/* Safe in the probe. Control characters come out as '?'. */
void log_text(const char *text);

/* Whether log_text would write now, and the bytes that it would write, which have no NUL. */
bool log_is_open(void);
size_t log_format(char line[LOG_LINE_MAX], const char *text);

/* The calling thread's lines go to `write` from now on. */
typedef void log_writer(const char *line, size_t length);
void log_divert(log_writer *write);
bool log_is_diverted(void);
