/* top: `hwprof top`. */
#include "analyzer/cmd/options.h"
#include "analyzer/output/top/screen.h"
#include "analyzer/sample/sampler.h"
#include "analyzer/util/clock.h"
#include "analyzer/util/terminal.h"
#include "common/util/util.h"

#include <poll.h>
#include <string.h>

#define SHORTEST_INTERVAL_NS (NS_PER_SECOND / 100)
#define LONGEST_INTERVAL_NS (NS_PER_SECOND * 3600)

struct arguments {
    const char *interval, *count, *sort, *filter, *threads;
    bool batch, samples;
    struct target_filter processes;
    struct display display;
};

static int parse_arguments(struct arguments *given, int argc, char **argv)
{
    struct display *display = &given->display;
    const struct cli_option options[] = {
        {"interval", 'd', "TIME", "Between frames (1s)", .text = &given->interval},
        {"count", 'n', "N", "Stop after N frames", .text = &given->count},
        {"batch", 'b', NULL, "Print plain frames, as when the output is no terminal",
         .flag = &given->batch},
        {"sort", 's', "COLUMN",
         "calls, time (the default), self, p50, p99, open,\nmean, max, name or an event; of "
         "samples, self (the\ndefault), total, off-cpu or name",
         .text = &given->sort},
        {"reverse", 'r', NULL, "Smallest first", .flag = &display->reverse},
        {"function", 'f', "FILTER", "Only names that hold this text or match these\nselectors",
         .text = &given->filter},
        {"thread", 't', "THREADS", "Only these threads: numbers, ids or name globs",
         .text = &given->threads},
        {"per-thread", 'H', NULL, "A row for each function and thread", .flag = &display->threads},
        {"per-call", 'a', NULL, "Events as averages of a call", .flag = &display->per_call},
        {"totals", 'c', NULL, "Totals since the start or the last reset", .flag = &display->totals},
        {"samples", 0, NULL, "Stack samples, also of a process that is measured",
         .flag = &given->samples},
        CLI_TARGET_OPTIONS(given->processes),
        {0},
    };
    const struct cli_command command = {
        .usage = "[OPTIONS] PID|PATH...",
        .about = "Shows calls a second, time, percentiles and events of each function over the\n"
                 "last interval. Given a pid or a folder, it follows processes as they come and\n"
                 "go. A process that is not measured is sampled instead, for as long as top runs:\n"
                 "any program, with no names given. Its keys:\n\n" SCREEN_KEYS,
        .options = options,
    };
    return cli_parse(&command, argc, argv);
}

/* The remark is the same at every refresh, so it is printed only once. */
static void print_refresh(const struct interval *interval, const struct display *display,
                          bool *remarked)
{
    struct sheet sheet;
    sheet_make(&sheet, interval, display, (struct extent){terminal_columns(stdout), 0, SIZE_MAX});
    puts(sheet.status);
    if (*sheet.notes)
        puts(sheet.notes);
    if (*sheet.remark && !*remarked) {
        puts(sheet.remark);
        *remarked = true;
    }
    puts(sheet.titles);
    for (size_t i = 0; i < sheet.line_count; i++)
        puts(sheet.lines[i]);
    sheet_free(&sheet);
}

static int run_batch(struct interval *interval, const struct display *display, uint64_t refreshes,
                     struct error *err)
{
    bool remarked = false;
    sampler_guard_suspension();
    for (uint64_t refresh = 0; refresh < refreshes; refresh++) {
        if (!interval_is_last(interval)) {
            for (int ms; (ms = clock_ms_until(interval->due_ns)) > 0;)
                poll(NULL, 0, ms);
            if (interval_advance(interval, err) < 0)
                return err->code;
        }
        if (refresh)
            putchar('\n');
        print_refresh(interval, display, &remarked);
        if (fflush(stdout) != 0 || interval_is_last(interval))
            break;
    }
    return 0;
}

static bool has_screen(void)
{
    const char *type = getenv("TERM");
    return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && type && *type &&
           strcmp(type, "dumb") != 0;
}

static int run_top(struct interval *interval, struct arguments *given, uint64_t refreshes,
                   struct error *err)
{
    if (interval_advance(interval, err) < 0 ||
        (given->sort && sheet_choose_sort(interval, &given->display, given->sort, err) < 0))
        return err->code;
    if (given->batch || !has_screen())
        return run_batch(interval, &given->display, refreshes, err);
    return screen_run(interval, &given->display, refreshes, err);
}

int cmd_top(int argc, char **argv)
{
    struct arguments given = {.interval = "1s", .filter = ""};
    int first = parse_arguments(&given, argc, argv);
    if (first == argc)
        return cli_usage_error("name a process, a recording or a folder to watch");
    uint64_t refreshes =
        given.count ? cli_number("--count", given.count, 1, UINT32_MAX) : UINT64_MAX;
    uint64_t length_ns = cli_duration_ns("--interval", given.interval);
    if (length_ns < SHORTEST_INTERVAL_NS || length_ns > LONGEST_INTERVAL_NS)
        return cli_usage_error("--interval takes 10ms to 3600s, not '%s'", given.interval);
    if (strlen(given.filter) >= sizeof given.display.filter)
        return cli_usage_error("--function takes under %zu bytes", sizeof given.display.filter);
    snprintf(given.display.filter, sizeof given.display.filter, "%s", given.filter);

    struct error err;
    struct watch watch;
    if (watch_open(&watch, argv + first, (size_t)(argc - first), &given.processes, &err) < 0)
        return cli_fail(&err);
    watch_note_detached(&watch);
    struct interval interval = {.watch = &watch,
                                .threads = given.threads,
                                .length_ns = length_ns,
                                .samples = given.samples,
                                .wants_totals = given.display.totals};
    int code = run_top(&interval, &given, refreshes, &err);
    interval_free(&interval);
    watch_close(&watch);
    return code < 0 ? cli_fail(&err) : 0;
}
