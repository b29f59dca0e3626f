#include "analyzer/output/serve/routes.h"

#include "analyzer/output/export/scope.h"
#include "analyzer/target/live_samples.h"
#include "analyzer/util/clock.h"
#include "analyzer/util/memory.h"
#include "common/util/util.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#define HTML "text/html; charset=utf-8"
#define BINARY "application/octet-stream"

/* How often a request that samples looks whether the processes have ended. */
#define LOOK_NS (NS_PER_SECOND / 4)

/* One request. */
struct exchange {
    struct routes *routes;
    const struct http_request *request;
    struct http_reply *reply;
    struct error *err;
};

/* A reply that is an export of the whole recording, or of a window. */
struct page {
    int (*write)(FILE *out, const struct profile *profile, const struct export_options *options,
                 struct error *err);
    bool window_by_default;
    enum { COSTS, ALLOCATIONS, HEAP } subject;
};

static const char index_page[] =
    "<!DOCTYPE html>\n<html lang=\"en\"><meta charset=\"utf-8\"><title>hwprof</title>\n"
    "<meta name=\"color-scheme\" content=\"light dark\">\n<h1>hwprof</h1>\n<dl>\n"
    "<dt><a href=\"/debug/pprof/profile?seconds=5\">/debug/pprof/profile?seconds=N</a>\n"
    "<dd>Calls, time and counters of the next N seconds, for pprof. "
    "With 0, all since the start or the last reset. "
    "Of a process that is not measured, or with samples=1, stack samples.\n"
    "<dt><a href=\"/debug/pprof/allocs\">/debug/pprof/allocs</a>\n"
    "<dd>Allocations, for pprof. Needs HWPROF_HEAP=1 or HWPROF_EVENTS=allocs,alloc-bytes. Takes "
    "seconds=N.\n"
    "<dt><a href=\"/debug/pprof/heap\">/debug/pprof/heap</a>\n"
    "<dd>The heap in use, for pprof. Needs HWPROF_HEAP=1, or a Go program. With seconds=N, its "
    "growth.\n"
    "<dt><a href=\"/metrics\">/metrics</a>\n"
    "<dd>Counters and latency histograms, for Prometheus.\n"
    "<dt><a href=\"/\">/</a>\n<dd>The report. Takes seconds=N and samples=1.\n</dl>\n</html>\n";

static enum http_status serve_index(const struct exchange *exchange)
{
    fputs(index_page, exchange->reply->body);
    return HTTP_OK;
}

/* Each process is loaded alone, so that a reset or an end of one moves no other's counters. */
static enum http_status serve_metrics(const struct exchange *exchange)
{
    struct routes *routes = exchange->routes;
    pthread_mutex_lock(&routes->scraping);
    size_t count;
    struct profile **profiles = watch_load_each(routes->watch, &count);
    metrics_write(&routes->metrics, exchange->reply->body, profiles, count);
    pthread_mutex_unlock(&routes->scraping);
    return HTTP_OK;
}

/* Leaves *seconds alone when the request does not say. */
static int parse_seconds(const struct exchange *exchange, double *seconds)
{
    const char *text = http_argument(exchange->request, "seconds");
    if (!text)
        return 0;
    char *end;
    *seconds = strtod(text, &end);
    if (end == text || (*end && strcmp(end, "s") != 0) || !(*seconds >= 0))
        return error_set(exchange->err, -EINVAL, "seconds takes a number such as 5, not '%.100s'",
                         text);
    if (*seconds > (double)exchange->routes->max_seconds)
        return error_set(exchange->err, -ERANGE,
                         "a window lasts at most %" PRIu64 " seconds; --max-seconds raises that",
                         exchange->routes->max_seconds);
    return 0;
}

static bool wait_for(const struct exchange *exchange, uint64_t duration_ns)
{
    if (http_wait(exchange->request, duration_ns))
        return true;
    error_set(exchange->err, -ECANCELED, "the connection was closed before the window ended");
    return false;
}

/* A profile of costs has no use for the heaps of Go processes. */
static int load(const struct exchange *exchange, const struct page *page, struct profile **profile)
{
    const struct routes *routes = exchange->routes;
    int status = watch_load(routes->watch, (struct profile_options){.parts = RECORDING_ALL_PARTS},
                            profile, exchange->err);
    for (size_t i = 0; status == 0 && !page->window_by_default && i < routes->go_heaps_count; i++)
        go_heaps_add_to(routes->go_heaps[i], profile);
    return status;
}

/* Replaces *profile by what happens in the next `seconds`. */
static enum http_status take_window(const struct exchange *exchange, const struct page *page,
                                    double seconds, struct profile **profile)
{
    if (!wait_for(exchange, (uint64_t)(seconds * NS_PER_SECOND)))
        return HTTP_UNAVAILABLE;
    struct profile *earlier = *profile, *later;
    if (load(exchange, page, &later) < 0)
        return HTTP_INTERNAL_ERROR;
    *profile = profile_window(earlier, later);
    profile_free(earlier);
    profile_free(later);
    return HTTP_OK;
}

static bool counts(const struct profile *profile, const char *name)
{
    int event = profile_find_event(profile, name);
    return event >= 0 && profile->events[event].available;
}

/* Fills in the event that a profile of the heap or of allocations opens on. */
static enum http_status choose_event(const struct exchange *exchange, const struct page *page,
                                     const struct profile *profile, const char **event)
{
    const char *usual = NULL;
    if (page->subject == ALLOCATIONS &&
        (counts(profile, "allocs") || counts(profile, "alloc-bytes")))
        usual = counts(profile, "alloc-bytes") ? "alloc-bytes" : "allocs";
    else if (profile_has_heap(profile))
        usual = page->subject == HEAP ? "inuse_space" : "alloc_space";
    if (usual) {
        *event = *event ?: usual;
        return HTTP_OK;
    }
    error_set(exchange->err, -ENODATA, "%s",
              page->subject == HEAP
                  ? "no process samples its heap; run 'hwprof attach PID --heap', or start it with "
                    "HWPROF_HEAP=1"
                  : "no process counts its allocations; start it with HWPROF_HEAP=1, or with "
                    "HWPROF_EVENTS=allocs,alloc-bytes");
    return HTTP_NOT_FOUND;
}

/* Sets *is_of_samples to whether the options ask for the samples that the profile holds. */
static enum http_status check_options(const struct exchange *exchange,
                                      const struct profile *profile,
                                      const struct export_options *options, bool *is_of_samples)
{
    AUTO_SCOPE struct scope scope;
    if (scope_open(&scope, profile, options, exchange->err) < 0)
        return HTTP_BAD_REQUEST;
    *is_of_samples = profile->samples && scope.table == scope.tables;
    return HTTP_OK;
}

/* `seconds` is negative when the request does not say. A recording's samples have no windows. */
static enum http_status load_recordings(const struct exchange *exchange, const struct page *page,
                                        double seconds, struct export_options *options,
                                        struct profile **profile)
{
    struct routes *routes = exchange->routes;
    if (page->write == export_html && seconds > 0)
        watch_mark(routes->watch);
    if (load(exchange, page, profile) < 0)
        return HTTP_INTERNAL_ERROR;
    enum http_status status =
        page->subject == COSTS ? HTTP_OK : choose_event(exchange, page, *profile, &options->event);
    bool is_of_samples = false;
    if (status == HTTP_OK)
        status = check_options(exchange, *profile, options, &is_of_samples);
    if (seconds < 0 && page->window_by_default &&
        (watch_count_live(*profile) ||
         (!routes->watch->has_folder && watch_may_grow(routes->watch))))
        seconds = (double)MIN(ROUTES_DEFAULT_SECONDS, routes->max_seconds);
    options->is_window = seconds > 0 && !is_of_samples;
    return status == HTTP_OK && options->is_window ? take_window(exchange, page, seconds, profile)
                                                   : status;
}

/* It ends early when the processes have. */
static enum http_status sample_for(const struct exchange *exchange, uint64_t duration_ns,
                                   struct profile **profile)
{
    struct live_samples *live;
    if (live_samples_start(&live, exchange->routes->watch, exchange->err) < 0)
        return HTTP_UNAVAILABLE;
    uint64_t end_ns = clock_now_ns() + duration_ns;
    for (uint64_t now_ns; (now_ns = clock_now_ns()) < end_ns && live_samples_run(live);) {
        if (!wait_for(exchange, MIN(end_ns - now_ns, LOOK_NS))) {
            live_samples_free(live);
            return HTTP_UNAVAILABLE;
        }
    }
    *profile = live_samples_finish(live);
    return HTTP_OK;
}

static enum http_status sample_processes(const struct exchange *exchange, const struct page *page,
                                         double seconds, struct export_options *options,
                                         struct profile **profile)
{
    struct routes *routes = exchange->routes;
    if (seconds == 0) {
        error_set(exchange->err, -EINVAL,
                  "the process is sampled only while a request lasts, so seconds must be above 0");
        return HTTP_BAD_REQUEST;
    }
    if (options->event && !stack_table_is_of_samples(options->event)) {
        error_set(exchange->err, -EINVAL,
                  "samples have the events cpu, off-cpu and off-cpu-with-idle, not '%.100s'",
                  options->event);
        return HTTP_BAD_REQUEST;
    }
    if (seconds < 0)
        seconds =
            (double)MIN(page->window_by_default ? ROUTES_DEFAULT_SECONDS : ROUTES_PAGE_SECONDS,
                        routes->max_seconds);
    options->is_window = true;
    enum http_status status = HTTP_UNAVAILABLE;
    if (__atomic_add_fetch(&routes->samplings, 1, __ATOMIC_RELAXED) <= ROUTES_MAX_SAMPLINGS)
        status = sample_for(exchange, (uint64_t)(seconds * NS_PER_SECOND), profile);
    else
        error_set(
            exchange->err, -EBUSY,
            "%d requests are sampling already, and more would slow the process; try again later",
            ROUTES_MAX_SAMPLINGS);
    __atomic_sub_fetch(&routes->samplings, 1, __ATOMIC_RELAXED);
    return status;
}

static bool wants_samples(const struct exchange *exchange, const char *event)
{
    const char *asked = http_argument(exchange->request, "samples");
    if (event && stack_table_is_of_heap(event))
        return false;
    if (exchange->routes->watch->has_unmeasured_pid || (event && stack_table_is_of_samples(event)))
        return true;
    return asked ? strcmp(asked, "0") != 0 : exchange->routes->prefers_samples;
}

static enum http_status write_view(const struct exchange *exchange, const struct page *page,
                                   double seconds, struct profile **profile)
{
    struct routes *routes = exchange->routes;
    struct export_options options = {.event = http_argument(exchange->request, "event"),
                                     .hides_arguments = !exchange->routes->shows_arguments};
    options.samples = page->subject == COSTS && wants_samples(exchange, options.event);
    enum http_status status = options.samples && routes->watch->pid_count
                                  ? sample_processes(exchange, page, seconds, &options, profile)
                                  : load_recordings(exchange, page, seconds, &options, profile);
    if (status != HTTP_OK)
        return status;
    pthread_mutex_lock(&routes->exporting);
    int code = page->write(exchange->reply->body, *profile, &options, exchange->err);
    pthread_mutex_unlock(&routes->exporting);
    return code < 0 ? HTTP_INTERNAL_ERROR : HTTP_OK;
}

static enum http_status serve_page(const struct exchange *exchange, const struct page *page)
{
    double seconds = -1;
    if (parse_seconds(exchange, &seconds) < 0)
        return HTTP_BAD_REQUEST;
    unsigned *held = &exchange->routes->profiles_held;
    enum http_status status = HTTP_UNAVAILABLE;
    struct profile *profile = NULL;
    if (__atomic_add_fetch(held, 1, __ATOMIC_RELAXED) <= ROUTES_MAX_PROFILES)
        status = write_view(exchange, page, seconds, &profile);
    else
        error_set(exchange->err, -EBUSY, "%d profiles are being taken already; try again later",
                  ROUTES_MAX_PROFILES);
    profile_free(profile);
    __atomic_sub_fetch(held, 1, __ATOMIC_RELAXED);
    return status;
}

static enum http_status serve_report(const struct exchange *exchange)
{
    return serve_page(exchange, &(struct page){.write = export_html});
}

static enum http_status serve_profile(const struct exchange *exchange)
{
    return serve_page(exchange, &(struct page){.write = export_pprof, .window_by_default = true});
}

static enum http_status serve_allocs(const struct exchange *exchange)
{
    return serve_page(exchange, &(struct page){.write = export_pprof, .subject = ALLOCATIONS});
}

static enum http_status serve_heap(const struct exchange *exchange)
{
    return serve_page(exchange, &(struct page){.write = export_pprof, .subject = HEAP});
}

static const struct route {
    const char *path;
    enum http_status (*serve)(const struct exchange *exchange);
    const char *content_type, *file_name;
} table[] = {
    {"/", serve_report, HTML, NULL},
    {"/metrics", serve_metrics, "text/plain; version=0.0.4; charset=utf-8", NULL},
    {"/debug/pprof", serve_index, HTML, NULL},
    {"/debug/pprof/", serve_index, HTML, NULL},
    {"/debug/pprof/profile", serve_profile, BINARY, "profile.pb.gz"},
    {"/debug/pprof/allocs", serve_allocs, BINARY, "allocs.pb.gz"},
    {"/debug/pprof/heap", serve_heap, BINARY, "heap.pb.gz"},
};

enum http_status routes_answer(void *context, const struct http_request *request,
                               struct http_reply *reply, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        if (strcmp(request->path, table[i].path) == 0) {
            reply->content_type = table[i].content_type;
            reply->file_name = table[i].file_name;
            return table[i].serve(&(struct exchange){context, request, reply, err});
        }
    }
    error_set(
        err, -ENOENT,
        "nothing is served at '%.100s'; "
        "there are /, /metrics, /debug/pprof/profile, /debug/pprof/heap and /debug/pprof/allocs",
        request->path);
    return HTTP_NOT_FOUND;
}

void routes_init(struct routes *routes, const struct watch *watch, uint64_t max_seconds,
                 size_t max_series)
{
    *routes = (struct routes){.watch = watch,
                              .max_seconds = max_seconds,
                              .metrics = {.max_series = max_series},
                              .scraping = PTHREAD_MUTEX_INITIALIZER,
                              .exporting = PTHREAD_MUTEX_INITIALIZER};
}

int routes_check_sampling(const struct routes *routes, struct error *err)
{
    if (!routes->watch->has_unmeasured_pid && !routes->prefers_samples)
        return 0;
    struct live_samples *trial;
    int code = live_samples_start(&trial, routes->watch, err);
    live_samples_free(trial);
    return code;
}

void routes_free(struct routes *routes)
{
    metrics_free(&routes->metrics);
}
