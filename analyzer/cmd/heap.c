/* heap: `hwprof heap`. */
#include "analyzer/output/heap.h"
#include "analyzer/cmd/options.h"
#include "analyzer/util/json_values.h"
#include "analyzer/util/terminal.h"
#include "common/util/util.h"

#include <errno.h>

enum { TEXT_SITES = 10, TEXT_DEPTH = 12 };

static int show(const struct profile *profile, const struct heap_request *request, bool as_json,
                struct error *err)
{
    const struct heap *heap = profile_heap(profile);
    if (!heap)
        return error_set(err, -ENODATA,
                         "the heap was not sampled; use 'hwprof record --heap', or HWPROF_HEAP=1");
    if (as_json)
        json_print(heap_json(heap, request));
    else
        heap_print(stdout, heap, request);
    if (profile->unread)
        cli_warn("%s", profile->unread);
    return 0;
}

int cmd_heap(int argc, char **argv)
{
    struct profile_options loading = {.progress = terminal_progress};
    const char *at = NULL, *format = NULL, *limit = NULL, *depth = NULL;
    bool allocated = false;
    const struct cli_option options[] = {
        {"at", 0, "WHEN", "now (the default), or peak", .text = &at},
        {"allocated", 0, NULL, "Rank by all bytes allocated, freed ones too", .flag = &allocated},
        {"format", 0, "FORMAT", "text or json", .text = &format},
        {"limit", 'n', "N", "Only the first N stacks; 10 in text, and 0 is all", .text = &limit},
        {"depth", 0, "N", "Only each stack's innermost N frames; 12 in text,\nand 0 is all",
         .text = &depth},
        CLI_TARGET_OPTIONS(loading.filter),
        {0},
    };
    const struct cli_command command = {
        .usage = "[OPTIONS] [PID|PATH...]",
        .about = "Shows the heap that is in use, now or at its peak, by the stacks that allocated\n"
                 "it. Of a program that has ended, it shows what was never freed. The heap must\n"
                 "have been sampled, by 'hwprof record --heap', 'hwprof attach --heap' or\n"
                 "HWPROF_HEAP=1. With no target, it shows the newest run in this folder.",
        .options = options,
    };
    int first = cli_parse(&command, argc, argv);
    bool as_json = format && cli_choice("--format", format, (const char *[]){"text", "json", NULL});
    bool at_peak = at && cli_choice("--at", at, (const char *[]){"now", "peak", "end", NULL}) == 1;
    if (at_peak && allocated)
        return cli_usage_error(
            "--allocated covers the whole run, so it does not go with --at peak");
    struct heap_request request = {at_peak ? HEAP_PEAK : HEAP_LIVE, as_json ? 0 : TEXT_SITES,
                                   as_json ? 0 : TEXT_DEPTH};
    request.measure = allocated ? HEAP_ALLOCATED : request.measure;
    request.limit = limit ? cli_number("--limit", limit, 0, UINT32_MAX) : request.limit;
    request.depth = depth ? cli_number("--depth", depth, 0, UINT32_MAX) : request.depth;

    struct error err;
    struct profile *profile = NULL;
    int status = profile_load(&profile, argv + first, (size_t)(argc - first), &loading, &err)
                     ?: show(profile, &request, as_json, &err);
    profile_free(profile);
    return status < 0 ? cli_fail(&err) : 0;
}
