/* routes: what `hwprof serve` answers at each path.
 *
 * The server runs for a long time beside the measured process, and must neither disturb it nor be
 * held up by a client. http.c accepts connections on the socket from address.c, and clients.c gives
 * each a deadline. For each request, routes.c loads the watched recordings afresh, and hands the
 * profile to output/export (the page and pprof) or to metrics.c (Prometheus). For a window it loads
 * twice and subtracts.
 *
 * A request for the samples of running processes starts a sampler of its own, and ends it. So the
 * processes pay nothing between requests.
 *
 * The server writes to no recording. It limits the number of profiles that are in memory at once,
 * and the number of series. A counter never falls between scrapes unless its process was reset. */
#pragma once
#include "analyzer/output/serve/http.h"
#include "analyzer/output/serve/metrics.h"
#include "analyzer/target/go_heaps.h"
#include "analyzer/target/watch.h"

#include <pthread.h>

enum {
    ROUTES_DEFAULT_SECONDS = 30, /* of a profile, as in Go */
    ROUTES_PAGE_SECONDS = 5,     /* of the samples on a page, which a person waits for */
    ROUTES_MAX_SAMPLINGS = 4,    /* requests that sample at once, as each slows the processes */
    ROUTES_DEFAULT_MAX_SECONDS = 300,
    ROUTES_MAX_PROFILES = 64, /* requests that hold a profile in memory at once */
};

struct routes {
    const struct watch *watch;
    uint64_t max_seconds;
    bool prefers_samples; /* also where functions are measured */
    bool shows_arguments;
    struct go_heaps **go_heaps; /* of the pids that have Go processes */
    size_t go_heaps_count;
    struct metrics metrics;
    /* Private from here. One scrape and one export run at a time, which bounds what they take of
     * the memory and the CPUs that the measured process needs. */
    pthread_mutex_t scraping, exporting;
    unsigned profiles_held, samplings;
};

void routes_init(struct routes *routes, const struct watch *watch, uint64_t max_seconds,
                 size_t max_series);

/* Fails if requests would have to sample the processes, and could not. */
int routes_check_sampling(const struct routes *routes, struct error *err);

/* An http_service's `answer`, whose context is a struct routes. */
enum http_status routes_answer(void *context, const struct http_request *request,
                               struct http_reply *reply, struct error *err);

void routes_free(struct routes *routes);
