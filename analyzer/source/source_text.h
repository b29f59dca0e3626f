/* source_text: the program's source files as tokens, for what DWARF does not record. It knows just
 * enough of C, C++ and Rust to pass over comments and literals. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

/* The files that have been read. It starts as {0}. */
struct source_files {
    struct source_file *known;
    time_t built; /* a file that was written later is not the one that was compiled */
};

void source_files_clear(struct source_files *files);

/* Lasts until its files are cleared. */
struct token {
    const char *text; /* NULL when there is no such place */
    size_t length;    /* 0 then, and at the end of the file */
};

/* The first token at or after a place. Lines and columns count from 1. */
struct token token_at(struct source_files *files, const char *path, uint32_t line, uint32_t column);
struct token token_after(struct token previous);
bool token_is(struct token token, const char *text);

/* A line of a file, up to a newline or the end of the text. NULL when there is no such line. */
const char *source_file_line(struct source_files *files, const char *path, uint32_t line);

/* 1 for an opening bracket, -1 for a closing one, else 0. Angle brackets are not among them. */
int token_nesting(struct token token);

/* Whether a file has `name` after `keyword`, as in "fn parse". */
bool source_file_declares(struct source_files *files, const char *path, const char *keyword,
                          struct token name);
