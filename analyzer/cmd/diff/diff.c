#include "analyzer/cmd/diff/diff.h"
#include "analyzer/output/diff/print.h"
#include "analyzer/util/terminal.h"

#include <stdlib.h>

static int diff_sides(const struct side sides[SIDES], const struct diff_request *request)
{
    struct error err;
    struct comparison comparison = {0};
    int status;
    if (comparison_make(&comparison, sides, request, &err) < 0) {
        status = cli_fail(&err);
    } else {
        (request->json ? comparison_print_json : comparison_print_text)(&comparison);
        status = comparison.failures ? EXIT_REGRESSION : 0;
    }
    comparison_free(&comparison);
    return status;
}

int diff_paths(char *const paths[SIDES], char *const labels[SIDES],
               const struct diff_request *request)
{
    const struct profile_options options = {
        .threads = request->threads, .filter = request->processes, .progress = terminal_progress};
    struct side sides[SIDES] = {{.label = labels[BASE]}, {.label = labels[NEW]}};
    struct error err;
    int status = 0;
    for (int side = BASE; side < SIDES && !status; side++) {
        struct side *loaded = &sides[side];
        if (profile_load_runs(&loaded->runs, &loaded->run_count, &paths[side], 1, &options, &err) <
            0) {
            *loaded = (struct side){0};
            status = cli_fail(&err);
        }
    }
    if (!status)
        status = diff_sides(sides, request);
    for (int side = BASE; side < SIDES; side++) {
        for (size_t i = 0; i < sides[side].run_count; i++)
            profile_free(sides[side].runs[i]);
        free(sides[side].runs);
    }
    return status;
}

int cmd_diff(int argc, char **argv)
{
    static const struct cli_command command = {
        .usage = "[OPTIONS] BASE NEW",
        .about =
            "Shows how each function and event changed between two sets of runs, with a\n"
            "confidence interval and a verdict. BASE and NEW are each a recording, a pid or a\n"
            "directory of runs, as 'hwprof record -r 10 -o DIR' makes. Each file of\n"
            "'hwprof save' is a run too. Functions are matched by name. A verdict needs three\n"
            "runs a side, and ten are better. Runs that were only sampled have the events cpu,\n"
            "cpu-self and off-cpu.\n\n"
            "  hwprof diff --fail-above time-ns=10% base/ new/",
    };
    struct diff_request request = {0};
    int first = request_parse(&request, &command, argc, argv);
    int status = argc - first == SIDES
                     ? diff_paths(argv + first, argv + first, &request)
                     : cli_usage_error("diff takes two paths, BASE and NEW, not %d; for several "
                                       "runs, name the directory that holds them",
                                       argc - first);
    request_free(&request);
    return status;
}
