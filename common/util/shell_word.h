/* shell_word: quotes text for a command that the user is to copy. It needs no libc. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

/* Room for the word of a text of that length. */
#define SHELL_WORD_BYTES(length) (4 * (length) + sizeof "''")

static inline bool shell_word_is_plain(char c)
{
    /* From + to : are the digits and the comma, hyphen, full stop and slash. */
    return (c >= 'a' && c <= 'z') || (c >= '@' && c <= 'Z') || (c >= '+' && c <= ':') || c == '%' ||
           c == '_';
}

/* Writes the first `length` bytes of `text` as one word of a shell: in single quotes, unless they
 * need none. Returns `word`. */
static inline char *shell_word(char *word, const char *text, size_t length)
{
    bool is_quoted = !length;
    for (size_t i = 0; i < length; i++)
        is_quoted |= !shell_word_is_plain(text[i]);
    char *end = word;
    if (is_quoted)
        *end++ = '\'';
    for (size_t i = 0; i < length; i++) {
        *end++ = text[i];
        for (const char *rest = text[i] == '\'' ? "\\''" : ""; *rest; rest++)
            *end++ = *rest;
    }
    if (is_quoted)
        *end++ = '\'';
    *end = '\0';
    return word;
}
