/* options: a command's arguments, its --help and its complaints, all from one table. */
#pragma once
#include "analyzer/cmd/commands.h"
#include "common/util/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The values of an option that may be repeated. They point into argv; free() `items`. */
struct cli_list {
    const char **items;
    size_t count;
};

/* Exactly one of `flag`, `text` and `list` is set. What is not given keeps its value. */
struct cli_option {
    const char *name;  /* without the dashes */
    char letter;       /* or 0 */
    const char *value; /* what --help calls the value; NULL for a flag */
    const char *help;
    bool *flag;
    const char **text;
    struct cli_list *list;
};

/* The entries for a command that takes a PID. They fill in a struct target_filter. */
#define CLI_TARGET_OPTIONS(filter)                                                                 \
    {"no-children", 0, NULL, "Leave out the descendants of a pid", .flag = &(filter).no_children}, \
    {                                                                                              \
        "program", 0, "NAME", "Only the processes of this program", .text = &(filter).program      \
    }

struct cli_command {
    const char *usage;                /* what follows "hwprof NAME " */
    const char *about;                /* paragraphs for --help, already broken into lines */
    const struct cli_option *options; /* up to one with no name; may be NULL */
    bool options_first;               /* the first operand ends the options, as it starts a CMD */
};

/* Stores the options, moves the operands to the end of argv and returns the index of the first.
 * Exits after --help, and with status 2 on an option that is unknown or lacks its value. */
int cli_parse(const struct cli_command *command, int argc, char **argv);

/* Empties a list into one text with commas between, or NULL if it had none. The caller frees it. */
char *cli_join(struct cli_list *list);

/* These parse the value of `option` (such as "--format"), or exit with status 2 saying what would
 * do. `choices` ends with NULL, and the result is an index into it. */
size_t cli_choice(const char *option, const char *text, const char *const *choices);
uint64_t cli_number(const char *option, const char *text, uint64_t least, uint64_t most);
uint64_t cli_duration_ns(const char *option, const char *text); /* "250ms", "1.5s"; bare: seconds */

/* A number, which a % divides by 100. NaN when `text` is anything else. */
double cli_fraction(const char *text, bool *is_percent);

/* Each prints "hwprof: " and one terminal-safe line on standard error. Those with a result return
 * EXIT_BAD_INPUT; cli_usage_error also points to the command's --help. */
__attribute__((format(printf, 1, 2))) void cli_warn(const char *format, ...);
__attribute__((format(printf, 1, 2))) int cli_error(const char *format, ...);
__attribute__((format(printf, 1, 2))) int cli_usage_error(const char *format, ...);
int cli_fail(const struct error *err);
