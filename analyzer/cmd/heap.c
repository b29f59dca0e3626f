/* heap: `hwprof heap`. */
#include "analyzer/output/heap.h"
#include "analyzer/cmd/options.h"
#include "analyzer/recording/process_tree.h"
#include "analyzer/target/child.h"
#include "analyzer/target/go_heaps.h"
#include "analyzer/util/clock.h"
#include "analyzer/util/json_values.h"
#include "analyzer/util/number.h"
#include "analyzer/util/terminal.h"
#include "common/util/util.h"

#include <errno.h>

enum { TEXT_SITES = 10, TEXT_DEPTH = 12, GO_SECONDS = 5 };

/* Until the time is up, or Ctrl-C. */
static void pause_for(uint64_t duration_ns)
{
    struct child_signals signals;
    child_signals_block(&signals);
    for (uint64_t end_ns = clock_now_ns() + duration_ns, now_ns;
         !signals.interrupted && (now_ns = clock_now_ns()) < end_ns;)
        child_signals_wait(&signals, 0, end_ns - now_ns);
    child_signals_restore(&signals);
}

/* NULL unless the target is the pid of a tree that has Go processes. */
static struct go_heaps *follow_go(const char *target, struct target_filter filter,
                                  const char *duration)
{
    uint64_t duration_ns = duration ? cli_duration_ns("-d", duration) : 0;
    struct go_heaps *heaps =
        go_heaps_of_target(target, &(struct go_heaps_options){filter, .warn = cli_warn});
    if (!heaps)
        return NULL;
    if (!duration && go_heaps_were_off(heaps)) {
        duration_ns = GO_SECONDS * (uint64_t)NS_PER_SECOND;
        cli_warn("this Go program does not sample its heap, so hwprof has it do so for %s; -d sets "
                 "another time",
                 number_duration((double)duration_ns).text);
    }
    pause_for(duration_ns);
    return heaps;
}

static void list_nothing(const void *context, struct paths *files)
{
    (void)context, (void)files;
}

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
    const char *at = NULL, *format = NULL, *limit = NULL, *depth = NULL, *duration = NULL;
    bool allocated = false;
    const struct cli_option options[] = {
        {"at", 0, "WHEN", "now (the default), or peak", .text = &at},
        {"allocated", 0, NULL, "Rank by all bytes allocated, freed ones too", .flag = &allocated},
        {"format", 0, "FORMAT", "text or json", .text = &format},
        {"limit", 'n', "N", "Only the first N stacks; 10 in text, and 0 is all", .text = &limit},
        {"depth", 0, "N", "Only each stack's innermost N frames; 12 in text,\nand 0 is all",
         .text = &depth},
        {"duration", 'd', "TIME", "For the pid of a Go program: watch it this long first",
         .text = &duration},
        CLI_TARGET_OPTIONS(loading.filter),
        {0},
    };
    const struct cli_command command = {
        .usage = "[OPTIONS] [PID|PATH...]",
        .about = "Shows the heap that is in use, now or at its peak, by the stacks that allocated\n"
                 "it. Of a program that has ended, it shows what was never freed. The heap must\n"
                 "have been sampled, by 'hwprof record --heap', 'hwprof attach --heap' or\n"
                 "HWPROF_HEAP=1. A running Go program needs none of those. With no target, it\n"
                 "shows the newest run in this folder.",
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
    struct go_heaps *go = follow_go(argc == first + 1 ? argv[first] : "", loading.filter, duration);
    if (duration && !go)
        return cli_usage_error("-d is for the pid of a Go program; for any other, use 'hwprof "
                               "record --heap -p PID -d %s'",
                               duration);
    struct process_tree tree = {0};
    if (go &&
        process_tree_open(&tree, (int)strtol(argv[first], NULL, 10), &loading.filter, &err) < 0)
        loading = (struct profile_options){.lenient = true, .list = list_nothing};
    process_tree_close(&tree);
    int status = profile_load(&profile, argv + first, (size_t)(argc - first), &loading, &err);
    if (status == 0)
        go_heaps_add_to(go, &profile);
    go_heaps_stop(go);
    status = status ?: show(profile, &request, as_json, &err);
    profile_free(profile);
    return status < 0 ? cli_fail(&err) : 0;
}
