/* text: the profiled program's bytes, made fit to show. The locale plays no part.
 * Any thread may call these, and the caller frees each string. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

/* Valid UTF-8: U+FFFD stands for each byte that was not. Control characters stay. */
char *text_utf8(const char *bytes);

/* The same, but such a byte is spelled out, as in \xff, so that different bytes stay different. If
 * the text `is_cut`, a last character that the cut has broken is left out. */
char *text_spelled(const char *bytes, bool is_cut);

/* As text_utf8 in an arena, or `bytes` itself when that is ASCII. Not to be freed. */
struct arena;
const char *text_utf8_in(struct arena *arena, const char *bytes);

/* As text_utf8, with control characters and those that reorder text spelled out, as in \x1b. */
char *text_printable(const char *bytes);

/* Writes text_printable(bytes). */
void text_print(FILE *out, const char *bytes);

/* A callback for complaints or warnings that are of no interest. */
void text_ignore(void *context, const char *text);

/* Printable, and one word of a shell: in single quotes, unless it needs none. */
char *text_shell_word(const char *bytes);

/* The columns that printable text takes on a terminal. */
size_t text_width(const char *printable);

/* The bytes of printable text that go on a line of `columns`: up to a space, if one is in reach. */
size_t text_line_length(const char *printable, size_t columns);

/* A function's name, printable and within `columns`. Template arguments go first, from the inside
 * out, then parameters, then the middle. */
char *text_shorten(const char *name, size_t columns);

/* What follows the last slash. Not to be freed. */
const char *text_basename(const char *path);
