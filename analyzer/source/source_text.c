#include "analyzer/source/source_text.h"

#include "analyzer/util/memory.h"
#include "common/select/syntax.h"
#include "common/util/util.h"

#include <ctype.h>
#include <fcntl.h>
#include <sys/stat.h>

enum { FILE_SIZE_MAX = 32 << 20 };

struct source_file {
    UT_hash_handle hh;
    char *path;
    char *text; /* NULL when it cannot be used */
    const char **lines;
    size_t line_count;
};

/* The caller frees the text. */
static char *read_text(const char *path, time_t built)
{
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size > FILE_SIZE_MAX ||
        status.st_mtime > built)
        return NULL;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    char *text = memory_reallocarray(NULL, (size_t)status.st_size + 1, 1);
    ssize_t size = fd < 0 ? -1 : read(fd, text, (size_t)status.st_size);
    text[size < 0 ? 0 : size] = '\0';
    return text;
}

static const struct source_file *file_at(struct source_files *files, const char *path)
{
    struct source_file *file;
    HASH_FIND_STR(files->known, path, file);
    if (file)
        return file;
    file = memory_calloc(1, sizeof *file);
    file->path = memory_strdup(path);
    file->text = read_text(path, files->built);
    for (const char *line = file->text; line && *line;) {
        ARRAY_PUSH(file->lines, file->line_count, line);
        line = strchrnul(line, '\n');
        line += *line != '\0';
    }
    HASH_ADD_KEYPTR(hh, files->known, file->path, strlen(path), file);
    return file;
}

void source_files_clear(struct source_files *files)
{
    struct source_file *file = files->known;
    HASH_CLEAR(hh, files->known);
    while (file) {
        struct source_file *next = file->hh.next;
        free(file->path);
        free(file->text);
        free(file->lines);
        free(file);
        file = next;
    }
}

static const char *skip_blanks(const char *at)
{
    for (;;) {
        const char *end = syntax_starts_with(at, "/*") ? strstr(at + 2, "*/") : NULL;
        if (end)
            at = end + 2;
        else if (syntax_starts_with(at, "//"))
            at = strchrnul(at, '\n');
        else if (isspace((unsigned char)*at))
            at++;
        else
            return at;
    }
}

struct token token_after(struct token previous)
{
    if (!previous.text)
        return previous;
    const char *at = skip_blanks(previous.text + previous.length);
    size_t length = syntax_word_length(at);
    /* A lone apostrophe starts a lifetime in Rust, or separates digits in C++. */
    if (*at == '"' || (*at == '\'' && at[1] && (at[1] == '\\' || at[2] == '\''))) {
        for (length = 1; at[length] && at[length] != *at; length++)
            length += at[length] == '\\' && at[length + 1];
        length += at[length] != '\0';
    } else if (syntax_starts_with(at, "::") || syntax_starts_with(at, "->")) {
        length = 2;
    } else if (!length) {
        length = *at != '\0';
    }
    return (struct token){at, length};
}

const char *source_file_line(struct source_files *files, const char *path, uint32_t line)
{
    const struct source_file *file = file_at(files, path);
    return line && line <= file->line_count ? file->lines[line - 1] : NULL;
}

struct token token_at(struct source_files *files, const char *path, uint32_t line, uint32_t column)
{
    const char *text = source_file_line(files, path, line);
    if (!text || !column || column > strcspn(text, "\n") + 1)
        return (struct token){0};
    return token_after((struct token){text + column - 1, 0});
}

bool token_is(struct token token, const char *text)
{
    return token.length && token.length == strlen(text) && !memcmp(token.text, text, token.length);
}

int token_nesting(struct token token)
{
    return token.length == 1 ? !!strchr("([{", *token.text) - !!strchr(")]}", *token.text) : 0;
}

bool source_file_declares(struct source_files *files, const char *path, const char *keyword,
                          struct token name)
{
    AUTO_FREE char *wanted = memory_asprintf("%s %.*s", keyword, (int)name.length, name.text);
    const char *text = file_at(files, path)->text;
    for (const char *at = text; at && (at = strstr(at, wanted)); at++)
        if ((at == text || !syntax_is_word(at[-1])) && !syntax_is_word(at[strlen(wanted)]))
            return true;
    return false;
}
