/* serve: `hwprof serve`. */
#include "analyzer/cmd/options.h"
#include "analyzer/output/serve/address.h"
#include "analyzer/output/serve/routes.h"
#include "analyzer/sample/sampler.h"
#include "analyzer/util/memory.h"
#include "common/util/util.h"

enum { MOST_SECONDS = 24 * 3600, MOST_SERIES = 1000000 };

struct arguments {
    const char *listen, *max_seconds, *max_series;
    bool samples, shows_arguments;
    struct cli_list hosts;
    struct target_filter processes;
};

static int parse_arguments(struct arguments *given, int argc, char **argv)
{
    const struct cli_option options[] = {
        {"listen", 'l', "ADDRESS", "Where to listen (127.0.0.1:6060); port 0 takes a\nfree one",
         .text = &given->listen},
        {"allow-host", 0, "NAME",
         "Answer to this Host header too, as behind a proxy;\nmay be repeated",
         .list = &given->hosts},
        {"max-seconds", 0, "N", "The longest window that a request may ask for (300)",
         .text = &given->max_seconds},
        {"max-series", 0, "N", "The most series in /metrics (10000)", .text = &given->max_series},
        {"show-args", 0, NULL,
         "Show the slowest calls' arguments on the page. They\nare the data of the program's users",
         .flag = &given->shows_arguments},
        {"samples", 0, NULL, "Serve stack samples, also of a process that is\nmeasured",
         .flag = &given->samples},
        CLI_TARGET_OPTIONS(given->processes),
        {0},
    };
    const struct cli_command command = {
        .usage = "[OPTIONS] PID|PATH...",
        .about =
            "Serves recordings over HTTP until it is interrupted. Given a pid or a folder, it\n"
            "follows processes as they come and go. A process that is not measured is sampled,\n"
            "only while a request lasts. There is no authentication.\n\n"
            "  /                                the HTML report\n"
            "  /debug/pprof/profile?seconds=N   the next N seconds, for pprof\n"
            "  /debug/pprof/heap                the heap in use, for pprof\n"
            "  /debug/pprof/allocs              allocations, for pprof\n"
            "  /metrics                         counters and latencies, for Prometheus",
        .options = options,
    };
    return cli_parse(&command, argc, argv);
}

static int run_server(struct routes *routes, struct arguments *given, struct error *err)
{
    struct address address;
    if (address_parse(&address, given->listen, err) < 0)
        return error_prefix(err, "--listen");
    int listener = address_listen(&address, err);
    if (listener < 0)
        return listener;

    bool check_host = address_is_loopback(&address) || given->hosts.count;
    ARRAY_PUSH(given->hosts.items, given->hosts.count, address.host);
    AUTO_FREE char *where = address_text(&address);
    cli_warn("serving on http://%s/", where);
    if (!address_is_loopback(&address))
        cli_warn("anyone who can reach that address can read function names, command lines%s and "
                 "figures",
                 routes->shows_arguments ? ", arguments" : "");
    struct http_service service = {routes_answer, routes, check_host, given->hosts.items,
                                   given->hosts.count};
    return http_serve(&service, listener, err);
}

static int serve(struct arguments *given, char *const *targets, size_t count)
{
    if (!count)
        return cli_usage_error("name a process, a recording or a folder to serve");
    uint64_t max_seconds = ROUTES_DEFAULT_MAX_SECONDS, max_series = METRICS_DEFAULT_SERIES;
    if (given->max_seconds)
        max_seconds = cli_number("--max-seconds", given->max_seconds, 1, MOST_SECONDS);
    if (given->max_series)
        max_series =
            cli_number("--max-series", given->max_series, METRICS_LEAST_SERIES, MOST_SERIES);

    struct error err;
    struct watch watch;
    if (watch_open(&watch, targets, count, &given->processes, &err) < 0)
        return cli_fail(&err);
    watch_note_detached(&watch);
    watch_expect_attach(&watch);
    struct routes routes;
    routes_init(&routes, &watch, max_seconds, max_series);
    routes.prefers_samples = given->samples;
    routes.shows_arguments = given->shows_arguments;
    const struct go_heaps_options of_go = {given->processes, .warn = cli_warn};
    for (size_t i = 0; i < count; i++) {
        struct go_heaps *heaps = go_heaps_of_target(targets[i], &of_go);
        if (heaps)
            ARRAY_PUSH(routes.go_heaps, routes.go_heaps_count, heaps);
    }
    sampler_guard_suspension();
    int code = routes_check_sampling(&routes, &err) ?: run_server(&routes, given, &err);
    for (size_t i = 0; i < routes.go_heaps_count; i++)
        go_heaps_stop(routes.go_heaps[i]);
    free(routes.go_heaps);
    routes_free(&routes);
    watch_close(&watch);
    return code < 0 ? cli_fail(&err) : 0;
}

int cmd_serve(int argc, char **argv)
{
    struct arguments given = {.listen = ""};
    int first = parse_arguments(&given, argc, argv);
    int status = serve(&given, argv + first, (size_t)(argc - first));
    free(given.hosts.items);
    return status;
}
