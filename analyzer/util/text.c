#include "analyzer/util/text.h"

#include "analyzer/util/memory.h"
#include "common/util/shell_word.h"
#include "common/util/util.h"

#include <locale.h>
#include <pthread.h>
#include <string.h>
#include <wchar.h>

#define REPLACEMENT "\xef\xbf\xbd"
#define ELLIPSIS "..."

enum { LAST_CODE_POINT = 0x10ffff, LONGEST_ESCAPE = sizeof "\\x00" - 1 };

struct character {
    wchar_t code; /* 0 for a byte that is not UTF-8 */
    size_t bytes, columns;
};

static locale_t utf8_locale;

static void open_locale(void)
{
    utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

static struct character decode(const char *text)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if ((unsigned char)*text < 0x80)
        return (struct character){*text, 1, 1};
    pthread_once(&once, open_locale);
    locale_t before = uselocale(utf8_locale);
    struct character found = {0, 1, 1};
    wchar_t code;
    size_t available = strnlen(text, 4);
    size_t bytes = mbrtowc(&code, text, available, &(mbstate_t){0});
    if (bytes <= available && code <= LAST_CODE_POINT) {
        int columns = wcwidth(code);
        found = (struct character){code, bytes, columns < 0 ? 1 : (size_t)columns};
    }
    uselocale(before);
    return found;
}

static bool acts_on_terminal(wchar_t code)
{
    bool is_control = code < 0x20 || (code >= 0x7f && code < 0xa0);
    bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return is_control || reorders;
}

static char *convert(const char *bytes, bool escape)
{
    char *text = memory_calloc(strlen(bytes) + 1, LONGEST_ESCAPE), *end = text;
    while (*bytes) {
        struct character next = decode(bytes);
        if (!next.code)
            end = stpcpy(end, REPLACEMENT);
        else if (escape && acts_on_terminal(next.code))
            end += sprintf(end, next.code < 0x100 ? "\\x%02x" : "\\u%04x", (unsigned)next.code);
        else
            end = mempcpy(end, bytes, next.bytes);
        bytes += next.bytes;
    }
    return memory_reallocarray(text, (size_t)(end - text) + 1, 1);
}

char *text_utf8(const char *bytes)
{
    return convert(bytes, false);
}

char *text_spelled(const char *bytes, bool is_cut)
{
    enum { FIRST_LEAD = 0xc2 };
    char *text = memory_calloc(strlen(bytes) + 1, LONGEST_ESCAPE), *end = text;
    while (*bytes) {
        struct character next = decode(bytes);
        if (!next.code && is_cut && (unsigned char)*bytes >= FIRST_LEAD && strnlen(bytes, 4) < 4)
            break;
        if (next.code)
            end = mempcpy(end, bytes, next.bytes);
        else
            end += sprintf(end, "\\x%02x", (unsigned char)*bytes);
        bytes += next.bytes;
    }
    return text;
}

const char *text_utf8_in(struct arena *arena, const char *bytes)
{
    const char *end = bytes;
    while (*end && (unsigned char)*end < 0x80)
        end++;
    if (!*end)
        return bytes;
    AUTO_FREE char *text = text_utf8(bytes);
    return arena_strdup(arena, text);
}

char *text_printable(const char *bytes)
{
    return convert(bytes, true);
}

void text_print(FILE *out, const char *bytes)
{
    AUTO_FREE char *text = text_printable(bytes);
    fputs(text, out);
}

size_t text_width(const char *printable)
{
    size_t columns = 0;
    while (*printable) {
        struct character next = decode(printable);
        columns += next.columns;
        printable += next.bytes;
    }
    return columns;
}

size_t text_line_length(const char *printable, size_t columns)
{
    size_t length = 0, last_space = 0;
    for (size_t width = 0; printable[length];) {
        struct character next = decode(printable + length);
        if (next.code == ' ')
            last_space = length;
        width += next.columns;
        if (width > columns && length)
            return last_space ? last_space : length;
        length += next.bytes;
    }
    return length;
}

/* The length of a token at the start of `text` whose brackets must not be paired up, such as an
 * operator's name. */
static size_t literal_length(const char *text)
{
    static const char *const literals[] = {
        "operator<=>", "operator<<=", "operator>>=", "operator<<", "operator>>",
        "operator<=",  "operator>=",  "operator<",   "operator>",  "->",
    };
    for (size_t i = 0; (*text == 'o' || *text == '-') && i < COUNT_OF(literals); i++)
        if (strncmp(text, literals[i], strlen(literals[i])) == 0)
            return strlen(literals[i]);
    return 0;
}

/* Replaces what is more than `levels` deep in `brackets` by an ellipsis, where that is shorter.
 * Rust's leading <Type as Trait> is the name itself and does not count as a level. */
static void collapse(char *name, const char brackets[2], size_t levels)
{
    char *out = name, *hidden = NULL;
    size_t depth = 0;
    for (const char *in = name; *in;) {
        size_t length = literal_length(in);
        if (!length && *in == brackets[1] && depth && --depth == levels && hidden &&
            out - hidden > (ptrdiff_t)strlen(ELLIPSIS))
            out = mempcpy(hidden, ELLIPSIS, strlen(ELLIPSIS));
        if (!length && *in == brackets[0] && in != name && depth++ == levels)
            hidden = out + 1;
        for (length += !length; length; length--)
            *out++ = *in++;
    }
    *out = '\0';
}

/* Keeps more of the end, where the function's own name is. */
static void cut_middle(char *name, size_t columns)
{
    size_t dots = columns < strlen(ELLIPSIS) ? columns : strlen(ELLIPSIS);
    size_t left = text_width(name), kept = 0;
    char *head = name;
    for (struct character next; kept + (next = decode(head)).columns <= (columns - dots) / 3;) {
        kept += next.columns;
        head += next.bytes;
    }
    const char *tail = head;
    while (*tail && left + dots > columns) {
        struct character next = decode(tail);
        left -= next.columns;
        tail += next.bytes;
    }
    memmove(head + dots, tail, strlen(tail) + 1);
    memset(head, '.', dots);
}

char *text_shorten(const char *name, size_t columns)
{
    static const struct {
        const char *brackets;
        size_t levels;
    } steps[] = {{"<>", 2}, {"<>", 1}, {"<>", 0}, {"()", 0}};
    char *text = text_printable(name);
    for (size_t i = 0; i < COUNT_OF(steps) && text_width(text) > columns; i++)
        collapse(text, steps[i].brackets, steps[i].levels);
    if (text_width(text) > columns)
        cut_middle(text, columns);
    return text;
}

const char *text_basename(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *text_shell_word(const char *bytes)
{
    AUTO_FREE char *printable = text_printable(bytes);
    size_t length = strlen(printable);
    return shell_word(memory_calloc(SHELL_WORD_BYTES(length), 1), printable, length);
}

void text_ignore(void *context, const char *text)
{
    (void)context, (void)text;
}
