/* explain: the command. */
#include "analyzer/cmd/operands.h"
#include "analyzer/cmd/options.h"
#include "analyzer/output/explain/explanation.h"
#include "analyzer/output/prose.h"
#include "analyzer/util/json_values.h"
#include "analyzer/util/memory.h"
#include "analyzer/util/number.h"
#include "analyzer/util/terminal.h"
#include "common/util/util.h"

enum { MOST_FUNCTIONS = 10 };

static struct explanation explain(const struct profile *profile, const struct tail *tail,
                                  struct symbolizer *symbolizer)
{
    struct explanation explanation = {.profile = profile, .symbolizer = symbolizer, .tail = tail};
    if (tail->slow.count) {
        explanation.split = causes_split(profile, tail);
        explanation.origin = origin_find(profile, tail, &explanation.split, symbolizer);
        gap_tree_build(&explanation.tree, profile, tail, &explanation.split);
    }
    return explanation;
}

static void print_all(const struct profile *profile, const struct tail *tails, size_t count,
                      bool json)
{
    struct symbolizer *symbolizer = symbolizer_open();
    json_t *functions = json ? json_array() : NULL;
    for (size_t i = 0; i < count; i++) {
        struct explanation explanation = explain(profile, &tails[i], symbolizer);
        if (json) {
            json_array_append_new(functions, explanation_json(&explanation));
        } else {
            fputs(i ? "\n\n" : "", stdout);
            explanation_print(&explanation);
        }
        gap_tree_free(&explanation.tree);
    }
    if (json) {
        json_print(
            json_pack("{s:i, s:o, s:o*}", "schema", 1, "functions", functions, "inlining_unknown",
                      profile->inlining_unknown ? json_bytes(profile->inlining_unknown) : NULL));
    } else if (profile->inlining_unknown) {
        putchar('\n');
        prose("Note: %s", profile->inlining_unknown);
    }
    symbolizer_close(symbolizer);
}

static int explain_selected(const struct profile *profile, const char *selectors, bool json)
{
    struct error err;
    AUTO_FREE const struct profile_function **functions = NULL;
    size_t matched;
    if (profile_select(profile, selectors, &functions, &matched, &err) < 0)
        return cli_fail(&err);
    struct tail tails[MOST_FUNCTIONS] = {0};
    size_t count = 0;
    for (; count < matched && count < MOST_FUNCTIONS; count++)
        tails[count].function = functions[count];

    int status = tails_collect(profile, tails, count, &err) < 0 ? cli_fail(&err) : 0;
    if (!status)
        print_all(profile, tails, count, json);
    if (!status && matched > count)
        cli_warn("%s functions match; these are the %zu that took the most time",
                 number_count(matched).text, count);
    for (size_t i = 0; i < count; i++)
        tail_free(&tails[i]);
    return status;
}

int cmd_explain(int argc, char **argv)
{
    static const char *const formats[] = {"text", "json", NULL};
    const char *format = "text";
    struct profile_options loading = {.parts = RECORDING_ALL_PARTS, .progress = terminal_progress};
    const struct cli_option options[] = {
        {"thread", 0, "THREADS", "Only the calls of these threads, by number, id or name",
         .text = &loading.threads},
        {"format", 0, "FORMAT", "text (the default) or json", .text = &format},
        CLI_TARGET_OPTIONS(loading.filter),
        {0},
    };
    const struct cli_command command = {
        .usage = "[OPTIONS] FUNCTION [PID|PATH...]",
        .about = "Compares a function's slowest 1% of calls with its typical ones, and splits the\n"
                 "gap: by waits, page faults, instructions, cache or branch misses, and among\n"
                 "the measured callees, down to the leaves. FUNCTION is a selector. With no PATH,\n"
                 "it reads the newest run here. 'hwprof why' finds the callees by itself.\n\n"
                 "  hwprof explain Store::put hwprof.1234.hwp",
        .options = options,
    };
    int first = cli_parse(&command, argc, argv);
    bool json = cli_choice("--format", format, formats) == 1;
    if (first == argc)
        return cli_usage_error("name the function to explain");

    struct profile *profile = NULL;
    int status = operands_load(&profile, "explain", argv + first, (size_t)(argc - first), &loading);
    if (status)
        return status;
    status = explain_selected(profile, argv[first], json);
    if (status)
        operands_point_to_rest(argv + first + 1, (size_t)(argc - first - 1));
    profile_free(profile);
    return status;
}
