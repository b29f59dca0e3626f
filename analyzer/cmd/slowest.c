/* slowest: `hwprof slowest`. */
#include "analyzer/cmd/operands.h"
#include "analyzer/cmd/options.h"
#include "analyzer/output/slow_calls.h"
#include "analyzer/util/json_values.h"
#include "analyzer/util/terminal.h"
#include "common/util/util.h"

#include <sys/param.h>

enum { USUAL_CALLS = 10 };

static int slowest_first(const void *left, const void *right)
{
    const struct profile_call *a = *(void *const *)left, *b = *(void *const *)right;
    return ORDER(b->values[PROFILE_TIME], a->values[PROFILE_TIME]) ?: ORDER(a->end_ns, b->end_ns);
}

static int list_calls(const struct profile *profile, const char *selectors, size_t most, bool json)
{
    struct error err;
    AUTO_FREE const struct profile_function **functions = NULL;
    AUTO_FREE const struct profile_call **calls = NULL;
    size_t function_count, call_count = 0;
    if (profile_select(profile, selectors, &functions, &function_count, &err) < 0)
        return cli_fail(&err);
    for (size_t f = 0; f < function_count; f++)
        for (size_t i = 0; i < functions[f]->kept_count; i++)
            ARRAY_PUSH(calls, call_count, &functions[f]->slowest[i]);
    ARRAY_SORT(calls, call_count, slowest_first);
    const struct slow_listing listing = {profile, functions, calls, function_count,
                                         MIN(call_count, most)};
    if (json)
        json_print(slow_calls_json(&listing));
    else
        slow_calls_print(&listing);
    return 0;
}

int cmd_slowest(int argc, char **argv)
{
    static const char *const formats[] = {"text", "json", NULL};
    const char *format = "text", *limit = NULL;
    struct profile_options loading = {.parts = RECORDING_STACKS | RECORDING_SLOWEST,
                                      .progress = terminal_progress};
    const struct cli_option options[] = {
        {"limit", 'n', "N", "How many calls; 10 by default, and at most 20", .text = &limit},
        {"thread", 0, "THREADS", "Only the calls of these threads, by number, id or name",
         .text = &loading.threads},
        {"format", 0, "FORMAT", "text (the default) or json", .text = &format},
        CLI_TARGET_OPTIONS(loading.filter),
        {0},
    };
    const struct cli_command command = {
        .usage = "[OPTIONS] FUNCTION [PID|PATH...]",
        .about =
            "Lists a function's slowest calls: when each began, its process and thread, the\n"
            "arguments that --arg has kept, its counters, its measured callees and its waits.\n"
            "FUNCTION is a selector. With no PATH, it reads the newest run here.\n\n"
            "  hwprof record -p 1234 -d 10s --arg 'run_query:sql'\n"
            "  hwprof slowest run_query",
        .options = options,
    };
    int first = cli_parse(&command, argc, argv);
    bool json = cli_choice("--format", format, formats) == 1;
    size_t most = limit ? cli_number("--limit", limit, 1, HWP_KEPT_CALLS) : USUAL_CALLS;
    if (first == argc)
        return cli_usage_error("name the function whose calls to list, or '*' for all");

    struct profile *profile = NULL;
    int status = operands_load(&profile, "slowest", argv + first, (size_t)(argc - first), &loading);
    if (status)
        return status;
    status = list_calls(profile, argv[first], most, json);
    if (status)
        operands_point_to_rest(argv + first + 1, (size_t)(argc - first - 1));
    profile_free(profile);
    return status;
}
