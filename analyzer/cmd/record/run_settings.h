/* run_settings: the options of `record` and `attach` that stand for the library's variables. */
#pragma once
#include "analyzer/cmd/options.h"
#include "analyzer/util/memory.h"

enum run_setting {
    RUN_EVENTS,
    RUN_RING,
    RUN_STACKS,
    RUN_BUDGET,
    RUN_READ,
    RUN_KEEP_ENDED,
    RUN_HEAP,
    RUN_PAUSED,
    RUN_QUIET,
    RUN_SETTING_COUNT,
};

/* Starts as {0}. What is NULL is left to the environment. */
struct run_settings {
    const char *selectors, *output;
    const char *values[RUN_SETTING_COUNT];
    const char *environment[RUN_SETTING_COUNT + 2]; /* "NAME=value" for each, up to a NULL */

    /* As they are parsed. */
    struct cli_list selector_list, event_list, argument_list;
    bool heap, paused, quiet;
    struct arena arena;
};

#define RUN_SETTINGS_OPTIONS(run)                                                                  \
    {"funcs", 'f', "SELECTORS", "The functions to measure (HWPROF_FUNCS)",                         \
     .list = &(run).selector_list},                                                                \
        {"arg", 0, "SELECTOR:SPEC",                                                                \
         "Keep a value with each call, such as put:arg1,\nput:key->size or put:retval/x. The "     \
         "recording then\nholds the program's data (HWPROF_ARGS)",                                 \
         .list = &(run).argument_list},                                                            \
        {"events", 'e', "EVENTS", "What to count beside time (HWPROF_EVENTS)",                     \
         .list = &(run).event_list},                                                               \
        {"output", 'o', "PATH",                                                                    \
         "A file or a folder for the recording; %p is the pid,\n%e the program, %h the host "      \
         "(HWPROF_OUTPUT)",                                                                        \
         .text = &(run).output},                                                                   \
        {"ring", 0, "SIZE",                                                                        \
         "The most that per-call records take; 0 keeps totals\nonly (HWPROF_RING)",                \
         .text = &(run).values[RUN_RING]},                                                         \
        {"stacks", 0, "WHICH",                                                                     \
         "Native stacks for all calls, one in N, or those\nslower than a duration "                \
         "(HWPROF_STACKS)",                                                                        \
         .text = &(run).values[RUN_STACKS]},                                                       \
        {"budget", 0, "PERCENT",                                                                   \
         "Sample hot functions to keep the overhead under this\n(HWPROF_BUDGET)",                  \
         .text = &(run).values[RUN_BUDGET]},                                                       \
        {"read", 0, "METHOD", "Read hardware counters by auto, rdpmc or read\n(HWPROF_READ)",      \
         .text = &(run).values[RUN_READ]},                                                         \
        {"keep-ended", 0, "LIMIT",                                                                 \
         "Fold ended children into one recording past this\nsize or number; 64 of them and 512M "  \
         "by default, or\nall to fold none (HWPROF_KEEP_ENDED)",                                   \
         .text = &(run).values[RUN_KEEP_ENDED]},                                                   \
        {"heap", 0, NULL, "Sample the live heap, for 'hwprof heap' (HWPROF_HEAP)",                 \
         .flag = &(run).heap},                                                                     \
        {"paused", 0, NULL, "Wait for 'hwprof start' (HWPROF_PAUSED)", .flag = &(run).paused},     \
    {                                                                                              \
        "quiet", 'q', NULL, "The library prints nothing (HWPROF_QUIET)", .flag = &(run).quiet      \
    }

/* After cli_parse. `selectors` then has HWPROF_FUNCS if no option gave any, and the arguments as
 * selectors. Exits on a bad argument. */
void run_settings_gather(struct run_settings *run);

/* There is room for one, which must outlive the settings. */
void run_settings_add_variable(struct run_settings *run, const char *setting);

/* The library only warns of a bad setting and runs on. This says what is wrong beforehand. */
bool run_settings_are_valid(const struct run_settings *run);

/* By the option or by the variable. */
bool run_settings_wants_heap(const struct run_settings *run);

/* Whether a list of selectors has none, as with -f ''. */
bool run_settings_select_nothing(const struct run_settings *run);

/* The first option that means nothing unless calls are measured, or NULL. */
const char *run_settings_for_calls(const struct run_settings *run);

/* Tells the user of the options that a process which is measured already cannot take. */
void run_settings_warn_unused(const struct run_settings *run, bool with_output);

void run_settings_free(struct run_settings *run);
