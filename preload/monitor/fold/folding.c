#include "preload/monitor/fold/folding.h"

#include "common/control/run_variable.h"
#include "preload/monitor/fold/choice.h"
#include "preload/monitor/fold/replace.h"
#include "preload/monitor/hosts.h"
#include "preload/monitor/monitor.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LEAST_REST_US = 100000, MOST_REST_US = 900000, REST_FACTOR = 4 };

static struct {
    pthread_mutex_t lock;
    struct settings_kept kept, ended; /* the latest limit, and all that this monitor has seen end */
    bool is_due, has_thread;
} folding = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Returns whether it folded anything. */
static bool make_pass(const struct output_place *place, struct settings_kept kept)
{
    struct listing listing;
    bool has_folded = false;
    if (listing_read(&listing, place) && choice_make(&listing, kept))
        has_folded = replace_chosen(&listing, place);
    listing_free(&listing);
    return has_folded;
}

/* The sums of a parent that the first pass has folded wait for the second. */
_Noreturn static void make_passes(struct settings_kept kept)
{
    struct output_place place;
    output_find(&place);
    place.fd = dup2(place.fd, STDERR_FILENO + 1);
    closefrom(STDERR_FILENO + 2);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    if (place.fd >= 0 && make_pass(&place, kept))
        make_pass(&place, kept);
    _exit(0);
}

/* An inherited seccomp filter may kill for any system call. Returns the CPU time in microseconds.
 */
static uint64_t fold_in_child(struct settings_kept kept)
{
    monitor_lock();
    pid_t child = fork();
    monitor_unlock();
    if (!child)
        make_passes(kept);
    struct rusage usage = {0};
    while (child > 0 && wait4(child, NULL, 0, &usage) < 0 && errno == EINTR)
        continue;
    return (uint64_t)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000 +
           (uint64_t)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec);
}

/* Children that end while it rests share the next pass. */
static void *keep_folding(void *unused)
{
    uint64_t spent_us = 0;
    for (bool goes_on = true; goes_on;) {
        usleep((useconds_t)MIN(MAX(REST_FACTOR * spent_us, LEAST_REST_US), MOST_REST_US));
        pthread_mutex_lock(&folding.lock);
        struct settings_kept kept = folding.kept;
        folding.is_due = false;
        pthread_mutex_unlock(&folding.lock);
        spent_us = fold_in_child(kept);
        pthread_mutex_lock(&folding.lock);
        goes_on = folding.has_thread = folding.is_due;
        pthread_mutex_unlock(&folding.lock);
    }
    hosts_release();
    return unused;
}

static bool start_thread(void)
{
    pthread_t thread;
    if (!hosts_hold())
        return false;
    if (!pthread_create(&thread, NULL, keep_folding, NULL))
        return !pthread_detach(thread);
    hosts_release();
    return false;
}

/* A child that finds no monitor starts one, which has not seen the run's earlier children end. */
static bool is_latecomer(void)
{
    struct run_variable run;
    struct process_id first;
    return run_variable_parse(&run, getenv(RUN_VARIABLE)) && lineage_next(&run.lineage, &first) &&
           *run.lineage == '/';
}

void folding_note_end(int fd, struct settings_kept kept)
{
    struct stat file = {0};
    fstat(fd, &file);
    pthread_mutex_lock(&folding.lock);
    folding.kept = kept;
    folding.ended.count++;
    folding.ended.bytes += listing_disk_bytes(&file);
    bool has_limit = kept.count != UINT64_MAX || kept.bytes != UINT64_MAX;
    folding.is_due |= folding.ended.count > kept.count || folding.ended.bytes > kept.bytes ||
                      (has_limit && is_latecomer());
    if (folding.is_due && !folding.has_thread)
        folding.has_thread = start_thread();
    pthread_mutex_unlock(&folding.lock);
}
