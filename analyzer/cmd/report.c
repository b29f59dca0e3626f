/* report: `hwprof report`. */
#include "analyzer/cmd/report.h"
#include "analyzer/cmd/operands.h"
#include "analyzer/cmd/options.h"
#include "analyzer/profile/by_value.h"
#include "analyzer/util/terminal.h"
#include "common/util/util.h"

#include <errno.h>

enum { USUAL_VALUES = 50 };

enum report_format report_parse_format(const char *text)
{
    static const char *const names[] = {"stat", "table", "tree", "json", "csv", NULL};
    return text ? (enum report_format)cli_choice("--format", text, names) : REPORT_AUTOMATIC;
}

static double parse_share(const char *text)
{
    bool is_percent = false;
    double share = cli_fraction(text, &is_percent);
    share /= is_percent ? 1 : 100;
    if (!(share >= 0 && share <= 1))
        exit(cli_error("--min-share takes a percentage from 0 to 100, such as 0.5%%, not '%s'",
                       text));
    return share;
}

/* The limit is then on each function's values, and the rest are folded and not cut. */
static int write_by(const struct profile *whole, const char *spec, struct report_request request,
                    struct error *err)
{
    struct profile *by;
    size_t most = request.has_limit ? request.limit ?: SIZE_MAX : USUAL_VALUES;
    request.limit = 0;
    request.format = request.format == REPORT_AUTOMATIC ? REPORT_TABLE : request.format;
    if (profile_by(whole, spec, most, &by, err) < 0)
        return err->code;
    int status = report_write(stdout, by, &request, err);
    profile_free(by);
    return status;
}

static int report_on(char **targets, size_t count, const char *threads, struct target_filter filter,
                     const char *by, const struct report_request *request, struct error *err)
{
    struct profile *profile = NULL;
    struct profile_options options = report_load_options(request->format);
    options.threads = threads;
    options.filter = filter;
    options.progress = terminal_progress;
    int status = profile_load(&profile, targets, count, &options, err);
    if (status == 0)
        status =
            by ? write_by(profile, by, *request, err) : report_write(stdout, profile, request, err);
    if (status == 0 && !profile->function_count && profile->uncalled_count) {
        fflush(stdout);
        operands_point_to_rest(targets, count);
    }
    profile_free(profile);
    return status;
}

int cmd_report(int argc, char **argv)
{
    struct report_request request = {0};
    struct cli_list function_list = {0}, thread_list = {0}, event_list = {0};
    struct target_filter filter = {0};
    const char *format = NULL, *limit = NULL, *depth = NULL, *least_share = NULL, *by = NULL;
    const struct cli_option options[] = {
        {"format", 0, "FORMAT",
         "stat, table, tree, json or csv. The default is stat\nfor up to ten blocks, then table",
         .text = &format},
        {"function", 'f', "SELECTORS",
         "Only these functions; one alone gets a histogram,\nand its native stacks if any were "
         "taken",
         .list = &function_list},
        {"thread", 't', "THREADS",
         "Only these threads: numbers as reports give them,\ntids, or "
         "names, which may be globs",
         .list = &thread_list},
        {"event", 'e', "EVENTS",
         "Only these events. Percentiles in a table, and\nhistograms, are of the first",
         .list = &event_list},
        {"by", 0, "SPEC",
         "A row for each value of an argument that --arg has\nkept: the 50 with the most time, or "
         "-n, and the rest",
         .text = &by},
        {"sort", 's', "KEY",
         "total (the default), self, calls, name, mean, min,\nmedian, p90, p95, p99, max, ipc, an "
         "event, or both\nas in cycles.p99",
         .text = &request.sort},
        {"limit", 'n', "N", "Only the first N functions; 0 is all", .text = &limit},
        {"depth", 0, "N", "In a tree, only the first N levels", .text = &depth},
        {"min-share", 0, "PERCENT",
         "In a tree, only the paths with this share or more. The\ndefault keeps it to a few "
         "screens; 0 shows all",
         .text = &least_share},
        {"samples", 0, NULL,
         "Show the samples of a recording that has measured\ncalls too. Their events are cpu, "
         "off-cpu and\noff-cpu-with-idle",
         .flag = &request.samples},
        {"per-thread", 0, NULL, "In table and csv, a row for each function and thread",
         .flag = &request.per_thread},
        {"histogram", 0, NULL, "Add a histogram for each function", .flag = &request.histogram},
        CLI_TARGET_OPTIONS(filter),
        {0},
    };
    const struct cli_command command = {
        .usage = "[OPTIONS] [PID|PATH...]",
        .about =
            "Shows what the measured functions cost, or where the samples fell. Each PATH is a\n"
            "recording, finished or live, or a folder of them. A PID is that process and its\n"
            "descendants, also those that have ended. Several are merged. With none, it shows\n"
            "the newest run in this folder.",
        .options = options,
    };
    int first = cli_parse(&command, argc, argv);
    AUTO_FREE char *functions = cli_join(&function_list);
    AUTO_FREE char *threads = cli_join(&thread_list);
    AUTO_FREE char *events = cli_join(&event_list);
    request.functions = functions;
    request.events = events;
    request.format = report_parse_format(format);
    request.limit = limit ? cli_number("--limit", limit, 0, UINT32_MAX) : 0;
    request.has_limit = limit;
    request.depth = depth ? cli_number("--depth", depth, 0, UINT32_MAX) : 0;
    request.has_least_share = least_share;
    request.least_share = least_share ? parse_share(least_share) : 0;
    if ((depth || least_share) && request.format == REPORT_AUTOMATIC)
        request.format = REPORT_TREE;
    if ((depth || least_share) && request.format != REPORT_TREE)
        return cli_usage_error("%s is for --format tree", depth ? "--depth" : "--min-share");
    if (by && request.samples)
        return cli_usage_error("--by splits measured calls, so it does not go with --samples");
    struct error err;
    size_t count = (size_t)(argc - first);
    if (report_on(argv + first, count, threads, filter, by, &request, &err) >= 0)
        return 0;
    int status = cli_fail(&err);
    if (functions && err.code == -ENOENT)
        operands_point_to_rest(argv + first, count);
    return status;
}
