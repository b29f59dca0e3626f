#include "analyzer/cmd/options.h"

#include "analyzer/util/memory.h"
#include "analyzer/util/text.h"
#include "common/util/near_miss.h"
#include "common/util/units.h"
#include "common/util/util.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>
#include <sys/param.h>

enum { FIRST_LONG_ONLY = 256, HELP_COLUMN = 28 };

static const struct cli_option help_option = {"help", 'h',  NULL, "Show this help",
                                              NULL,   NULL, NULL};
static const char *command_name;

__attribute__((format(printf, 2, 0))) static int complain(bool point_to_help, const char *format,
                                                          va_list args)
{
    AUTO_FREE char *text = memory_vasprintf(format, args);
    AUTO_FREE char *line = text_printable(text);
    fflush(stdout);
    if (point_to_help && command_name)
        fprintf(stderr, "hwprof: %s (see 'hwprof %s --help')\n", line, command_name);
    else
        fprintf(stderr, "hwprof: %s\n", line);
    return EXIT_BAD_INPUT;
}

void cli_warn(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    complain(false, format, args);
    va_end(args);
}

int cli_error(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int status = complain(false, format, args);
    va_end(args);
    return status;
}

int cli_usage_error(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int status = complain(true, format, args);
    va_end(args);
    return status;
}

int cli_fail(const struct error *err)
{
    return cli_error("%s", err->text);
}

static void print_option(const struct cli_option *option)
{
    int width = option->letter ? printf("  -%c, ", option->letter) : printf("      ");
    width += printf("--%s", option->name);
    if (option->value)
        width += printf(" %s", option->value);
    if (width > HELP_COLUMN - 2) {
        putchar('\n');
        width = 0;
    }
    for (const char *line = option->help; line; width = 0) {
        const char *end = strchrnul(line, '\n');
        printf("%*s%.*s\n", HELP_COLUMN - width, "", (int)(end - line), line);
        line = *end ? end + 1 : NULL;
    }
}

static void print_help(const struct cli_command *command, size_t count)
{
    size_t length = strlen(command->about);
    while (length && command->about[length - 1] == '\n')
        length--;
    printf("Usage: hwprof %s %s\n\n%.*s\n\nOptions:\n", command_name, command->usage, (int)length,
           command->about);
    for (size_t i = 0; i < count; i++)
        print_option(&command->options[i]);
    print_option(&help_option);
}

static int refuse_option(const struct cli_command *command, size_t count, const char *word)
{
    if (strncmp(word, "--", 2) != 0 || (optopt && optopt < FIRST_LONG_ONLY && !strchr(word, '=')))
        return cli_usage_error("unknown option '-%c'", optopt);
    AUTO_FREE char *name = memory_strdup(word + 2);
    *strchrnul(name, '=') = '\0';
    if (optopt)
        return cli_usage_error("--%s takes no value", name);
    AUTO_FREE const char **names = memory_calloc(count + 1, sizeof *names);
    for (size_t i = 0; i < count; i++)
        names[i] = command->options[i].name;
    names[count] = help_option.name;
    const char *near = near_miss_find(name, names, count + 1);
    if (near)
        return cli_usage_error("unknown option '--%s'; did you mean '--%s'?", name, near);
    return cli_usage_error("unknown option '--%s'", name);
}

static void store(const struct cli_option *option, const char *value)
{
    if (option->flag)
        *option->flag = true;
    else if (option->text)
        *option->text = value;
    else if (option->list)
        ARRAY_PUSH(option->list->items, option->list->count, value);
}

int cli_parse(const struct cli_command *command, int argc, char **argv)
{
    size_t count = 0;
    while (command->options && command->options[count].name)
        count++;
    AUTO_FREE struct option *longs = memory_calloc(count + 2, sizeof *longs);
    AUTO_FREE char *letters = memory_calloc(2 * count + sizeof "+:h", 1);
    char *end = stpcpy(letters, command->options_first ? "+:h" : ":h");
    for (size_t i = 0; i < count; i++) {
        const struct cli_option *option = &command->options[i];
        longs[i] =
            (struct option){option->name, option->value ? required_argument : no_argument, NULL,
                            option->letter ? option->letter : FIRST_LONG_ONLY + (int)i};
        if (option->letter)
            *end++ = option->letter;
        if (option->letter && option->value)
            *end++ = ':';
    }
    longs[count] = (struct option){help_option.name, no_argument, NULL, help_option.letter};

    command_name = argv[0];
    optind = 0;
    for (int key; (key = getopt_long(argc, argv, letters, longs, NULL)) != -1;) {
        if (key == '?')
            exit(refuse_option(command, count, argv[optind - 1]));
        if (key == ':')
            exit(cli_usage_error("%s needs a value", argv[optind - 1]));
        if (key == help_option.letter) {
            print_help(command, count);
            exit(0);
        }
        for (size_t i = 0; i < count; i++)
            if (longs[i].val == key)
                store(&command->options[i], optarg);
    }
    return optind;
}

char *cli_join(struct cli_list *list)
{
    char *all = NULL;
    for (size_t i = 0; i < list->count; i++) {
        AUTO_FREE char *before = all;
        all = before ? memory_asprintf("%s,%s", before, list->items[i])
                     : memory_strdup(list->items[i]);
    }
    free(list->items);
    *list = (struct cli_list){0};
    return all;
}

size_t cli_choice(const char *option, const char *text, const char *const *choices)
{
    char all[512] = "";
    size_t count = 0;
    for (; choices[count]; count++) {
        if (strcasecmp(text, choices[count]) == 0)
            return count;
        const char *joint = choices[count + 1] ? ", " : " or ";
        size_t length = strlen(all);
        snprintf(all + length, sizeof all - length, "%s%s", count ? joint : "", choices[count]);
    }
    const char *near = near_miss_find(text, choices, count);
    if (near)
        exit(cli_error("%s takes %s, not '%s'; did you mean '%s'?", option, all, text, near));
    exit(cli_error("%s takes %s, not '%s'", option, all, text));
}

uint64_t cli_number(const char *option, const char *text, uint64_t least, uint64_t most)
{
    char *end;
    errno = 0;
    uint64_t value = strtoull(text, &end, 10);
    if (errno || end == text || end[strspn(end, " ")] || strchr(text, '-') || value < least ||
        value > most)
        exit(cli_error("%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'", option,
                       least, most, text));
    return value;
}

double cli_fraction(const char *text, bool *is_percent)
{
    char *end;
    double value = strtod(text, &end);
    if (end == text || !isfinite(value))
        return NAN;
    end += strspn(end, " ");
    *is_percent = *end == '%';
    end += *is_percent;
    if (end[strspn(end, " ")])
        return NAN;
    return *is_percent ? value / 100 : value;
}

uint64_t cli_duration_ns(const char *option, const char *text)
{
    static const struct unit_suffix units[] = {
        DURATION_UNITS, {"", 1e9}, {"m", 6e10}, {"h", 3.6e12}};
    char *end;
    double value = strtod(text, &end);
    for (size_t i = 0; end != text && i < COUNT_OF(units); i++) {
        double ns = value * units[i].scale;
        if (strcasecmp(end + strspn(end, " "), units[i].name) == 0 && ns >= 0 && ns < 0x1p63)
            return (uint64_t)(ns + 0.5);
    }
    exit(cli_error("%s takes a duration such as 250ms or 1.5s, not '%s'", option, text));
}
