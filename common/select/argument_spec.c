#include "common/select/argument_spec.h"

#include "common/select/selector.h"
#include "common/select/syntax.h"
#include "common/util/util.h"

#include <errno.h>
#include <libiberty/safe-ctype.h>
#include <string.h>

enum { POSITION_MAX = 64, OFFSET_MAX = 1 << 24 };

#define FORMS "write arg1, retval, a parameter's name or name->field, and then /i, /u, /x, /f or /s"

/* Go calls an unnamed result ~r0. */
static size_t name_length(const char *text)
{
    size_t length = *text == '~';
    while (ISIDNUM(text[length]) || (unsigned char)text[length] >= 0x80)
        length++;
    return ISDIGIT(*text) ? 0 : length;
}

/* Whether `name` is `word` and then digits, whose value is 1 if there are none. */
static bool is_numbered(const char *name, const char *word, bool needs_digits, unsigned *number)
{
    const char *digits = name + strlen(word);
    if (strncasecmp(name, word, strlen(word)) != 0 || digits[strspn(digits, "0123456789")] ||
        (needs_digits && !*digits))
        return false;
    *number = !*digits ? 1 : strlen(digits) > 4 ? UINT16_MAX : (unsigned)strtoul(digits, NULL, 10);
    return true;
}

static int parse_root(struct spec_path *path, const char **at, struct error *err)
{
    size_t length = name_length(*at);
    if (!length)
        return error_set(err, -EINVAL, FORMS);
    memcpy(path->name, *at, length);
    *at += length;
    path->position = 1;
    if (is_numbered(path->name, "arg", true, &path->position))
        path->root = SPEC_POSITION;
    else if (is_numbered(path->name, "fparg", true, &path->position))
        path->root = SPEC_FLOAT_POSITION;
    else if (is_numbered(path->name, "retval", false, &path->position) ||
             !strcmp(path->name, "return"))
        path->root = SPEC_RESULT;
    else
        path->root = SPEC_NAME;
    if (!path->position)
        return error_set(err, -EINVAL, "positions count from 1, so the first is %.*s1",
                         (int)strcspn(path->name, "0"), path->name);
    if (path->position > POSITION_MAX)
        return error_set(err, -EINVAL, "positions go up to %d", POSITION_MAX);
    return 0;
}

static int parse_number(const char **at, int32_t *number, struct error *err)
{
    char *end;
    const char *digits = *at + (**at == '+' || **at == '-');
    long value = strtol(*at, &end, strncasecmp(digits, "0x", 2) ? 10 : 16);
    if (end == *at)
        return error_set(err, -EINVAL,
                         "a field's name or an offset must follow ->, and a number must follow [");
    if (labs(value) > OFFSET_MAX)
        return error_set(err, -EINVAL, "an offset or an index may be at most %d", OFFSET_MAX);
    *number = (int32_t)value;
    *at = end;
    return 0;
}

static int add_step(struct spec_path *path, struct spec_step step, struct error *err)
{
    if (path->step_count == SPEC_STEPS)
        return error_set(err, -EINVAL, "it may follow at most %d fields", SPEC_STEPS);
    path->steps[path->step_count++] = step;
    return 0;
}

static int parse_step(struct spec_path *path, const char **at, struct error *err)
{
    struct spec_step step = {.kind = **at == '[' ? SPEC_INDEX : SPEC_FIELD};
    *at += **at == '-' ? 2 : 1;
    size_t length = step.kind == SPEC_FIELD ? name_length(*at) : 0;
    memcpy(step.field, *at, length);
    *at += length;
    if (!length && step.kind == SPEC_FIELD)
        step.kind = SPEC_OFFSET;
    if (!length && parse_number(at, &step.number, err) < 0)
        return err->code;
    if (step.kind == SPEC_INDEX && *(*at)++ != ']')
        return error_set(err, -EINVAL, "its closing ] is missing");
    return add_step(path, step, err);
}

static int parse_path(struct spec_path *path, const char **at, struct error *err)
{
    size_t stars = strspn(*at, "*");
    *at += stars;
    int result = parse_root(path, at, err);
    while (!result && (**at == '.' || **at == '[' || syntax_starts_with(*at, "->")))
        result = parse_step(path, at, err);
    for (; !result && stars; stars--)
        result = add_step(path, (struct spec_step){.kind = SPEC_INDEX}, err);
    return result;
}

static int check_size(const struct argument_spec *spec, struct error *err)
{
    unsigned size = spec->size;
    if (TOLOWER(spec->format) == 's' && (size < 1 || size > HWP_STRING_BYTES))
        return error_set(err, -EINVAL, "a string can be cut at 1 to %d bytes", HWP_STRING_BYTES);
    if (spec->format == 'f' && size != 32 && size != 64)
        return error_set(err, -EINVAL, "a float is /f32 or /f64");
    if (strchr("iux", spec->format) && size != 8 && size != 16 && size != 32 && size != 64)
        return error_set(err, -EINVAL, "an integer has 8, 16, 32 or 64 bits, as in /i32");
    return 0;
}

static int parse_format(struct argument_spec *spec, const char *at, struct error *err)
{
    spec->format = (char)(*at == 'd' ? 'i' : *at == 'p' ? 'x' : *at);
    if (!*at || !strchr("iuxfsS", spec->format) || ISALPHA(at[1]))
        return error_set(err, -EINVAL,
                         "'/%s' is no format; there are /i (signed), /u (unsigned), /x (hex), /f "
                         "(float) and /s (string)",
                         at);
    size_t digits = strspn(++at, "0123456789");
    spec->size = digits > 4 ? UINT16_MAX : digits ? (unsigned)strtoul(at, NULL, 10) : 0;
    if (digits && check_size(spec, err) < 0)
        return err->code;
    at += digits;
    if ((spec->has_length = spec->format == 's' && *at == '(')) {
        at++;
        if (parse_path(&spec->length, &at, err) < 0)
            return err->code;
        if (*at++ != ')')
            return error_set(err, -EINVAL, "its closing ) is missing");
    }
    return *at ? error_set(err, -EINVAL, "'%s' may not follow the format", at) : 0;
}

int argument_spec_parse(struct argument_spec *spec, const char *text, struct error *err)
{
    *spec = (struct argument_spec){0};
    size_t length = 0;
    for (; *text; text++) {
        if (length == sizeof spec->text - 1)
            return error_set(err, -EINVAL, "it is over the limit of %zu bytes", length);
        if (ISSPACE(*text) && length && ISIDNUM(spec->text[length - 1]) && ISIDNUM(text[1]))
            return error_set(err, -EINVAL, "separate two arguments by a comma");
        if (!ISSPACE(*text) && *text != '$') /* perf probe writes $retval */
            spec->text[length++] = *text;
    }
    const char *at = spec->text;
    if (parse_path(&spec->path, &at, err) < 0)
        return err->code;
    if (*at == '/')
        return parse_format(spec, at + 1, err);
    if (*at == '-')
        return error_set(err, -EINVAL,
                         "it ends at the - of ->; put it in quotes, or the shell takes the >");
    return *at ? error_set(err, -EINVAL, "'%s' is not understood; " FORMS, at) : 0;
}

/* ---- Lists ---- */

/* The colon between the selector and the spec, which has none. NULL if there is none. */
static char *find_separator(char *item)
{
    char *colon = strrchr(item, ':');
    return colon && (colon == item || colon[-1] != ':') ? colon : NULL;
}

static int write_selectors(FILE *out, const char *selectors, const struct argument_spec *spec,
                           struct error *err)
{
    for (const char *at = selectors; *(at += strspn(at, ", \t"));) {
        size_t length = selector_length(at);
        if (*at == '@' || *at == '!')
            return error_set(err, -EINVAL, "%s cannot have an argument; name the function",
                             *at == '@' ? "a file of selectors" : "an exclusion");
        fprintf(out, "%s%.*s" ARGUMENT_MARK "%s]", ftell(out) ? "," : "", (int)length, at,
                spec->text);
        at += length;
    }
    return 0;
}

static bool is_spec_before_comma(const char *text)
{
    struct argument_spec spec;
    struct error ignored;
    char first[2 * HWP_SPEC_BYTES];
    snprintf(first, sizeof first, "%.*s", (int)strcspn(text, ","), text);
    return argument_spec_parse(&spec, first, &ignored) == 0;
}

static int write_item(FILE *out, char *item, struct error *err)
{
    char *specs = find_separator(item);
    if (!specs || specs == item + strspn(item, ", \t"))
        return error_set(err, -EINVAL,
                         "write the function, one colon and the argument, as in put:arg1");
    *specs++ = '\0';
    struct argument_spec spec;
    const char *earlier = find_separator(item); /* perf probe writes arg1:string */
    if (earlier && is_spec_before_comma(earlier + 1))
        return error_set(err, -EINVAL,
                         "write a format after a slash, as in put:arg1/s, and a semicolon between "
                         "two functions");
    for (char *text; (text = strsep(&specs, ","));)
        if (argument_spec_parse(&spec, text, err) < 0 || write_selectors(out, item, &spec, err) < 0)
            return err->code;
    return 0;
}

/* As a line of an environment file leaves them. */
static char *unquote(char *list)
{
    size_t length = strlen(list);
    if (length < 2 || !strchr("'\"", *list) || strchr(list + 1, *list) != list + length - 1)
        return list;
    list[length - 1] = '\0';
    return list + 1;
}

char *argument_specs_join(const char *selectors, const char *list,
                          void (*warn)(void *context, const char *text), void *context)
{
    char *joined = NULL;
    size_t size;
    char *copy = strdup(list ?: "");
    FILE *out = copy ? open_memstream(&joined, &size) : NULL;
    if (!out) {
        free(copy);
        return NULL;
    }
    fputs(selectors ?: "", out);
    if (selectors && strchr(selectors, '#') && *copy)
        fputc('\n', out); /* ends a comment */
    for (char *rest = unquote(copy), *item; (item = strsep(&rest, ";\r\n"));) {
        struct error err;
        char typed[256];
        item += strspn(item, " \t");
        snprintf(typed, sizeof typed, "%s", item);
        if (*item && write_item(out, item, &err) < 0) {
            error_prefix(&err, "bad argument '%s'", typed);
            warn(context, err.text);
        }
    }
    free(copy);
    if (fclose(out) == 0)
        return joined;
    free(joined);
    return NULL;
}
