/* libFuzzer target: takes any bytes for a recording, and does with it all that reports do.
 * Beyond not crashing, a file that is refused gets one line, and one that is not gives a profile
 * whose figures agree with one another. Seed it with tests/fixtures. */
#include "analyzer/output/report/report.h"
#include "analyzer/output/slow_calls.h"
#include "analyzer/profile/by_value.h"
#include "analyzer/profile/records.h"
#include "analyzer/recording/packing.h"
#include "analyzer/recording/snapshot_heap.h"
#include "analyzer/recording/sum.h"
#include "common/control/length.h"
#include "common/util/util.h"

#include <string.h>
#include <sys/mman.h>

#define REQUIRE(condition) ((condition) ? (void)0 : abort())

static void check_row(const struct profile *profile, const struct profile_row *row)
{
    REQUIRE(row->measured <= row->calls);
    for (size_t e = 0; e < profile->event_count; e++) {
        const struct profile_metric *metric = &row->metrics[e];
        REQUIRE(profile->events[e].available || !metric->counted);
        if (!metric->ended.calls)
            continue;
        uint64_t median = distribution_percentile(&metric->ended, 50);
        uint64_t tail = distribution_percentile(&metric->ended, 99);
        REQUIRE(metric->ended.min <= median && median <= tail && tail <= metric->ended.max);
    }
}

static void use(const struct profile *profile, FILE *out, size_t variant)
{
    for (size_t f = 0; f < profile->function_count; f++)
        check_row(profile, &profile->functions[f]->row);
    for (size_t n = 0; n < profile->node_count; n++)
        REQUIRE(!profile->nodes[n]->parent || profile->nodes[n]->parent->index < n);

    struct error err;
    /* Stacks would send the symbolizer to whichever files the input names. */
    struct profile without_stacks = *profile;
    without_stacks.stack_count = 0;
    const struct report_request request = {
        .format = variant % REPORT_AUTOMATIC, .per_thread = variant & 1, .histogram = variant & 2};
    REQUIRE(report_write(out, &without_stacks, &request, &err) == 0);

    struct records *records = records_open(profile, 0, UINT64_MAX);
    for (struct profile_call call; records_next(records, &call, &err) > 0;)
        REQUIRE(call.node && call.thread && call.start_ns <= call.end_ns);
    records_close(records);
}

static void use_values(const struct profile *profile, const char *spec, FILE *out, size_t variant)
{
    struct error err;
    struct profile *by;
    if (profile_by(profile, spec, 1 + variant % 3, &by, &err) < 0)
        return;
    by->stack_count = 0;
    const struct report_request request = {.format = variant & 1 ? REPORT_CSV : REPORT_TABLE};
    REQUIRE(report_write(out, by, &request, &err) == 0);
    profile_free(by);
}

static void use_slowest(const struct profile *profile, FILE *out, size_t variant)
{
    const char *spec = NULL;
    for (size_t f = 0; f < profile->function_count; f++) {
        const struct profile_function *function = profile->functions[f];
        for (size_t i = 0; i < function->kept_count; i++) {
            const struct profile_call *call = &function->slowest[i];
            json_decref(slow_calls_arguments_json(call));
            spec = call->details->argument_count ? call->details->arguments[0].spec : spec;
        }
    }
    if (spec)
        use_values(profile, spec, out, variant);
}

static void check_spans(const struct snapshot_span *span)
{
    for (; span; span = span->next)
        REQUIRE(span->start <= span->end);
}

/* What a snapshot holds and no report shows. */
static void check_snapshot(const struct snapshot *snapshot)
{
    for (size_t i = 1; snapshot->heap && i < snapshot->heap->site_count; i++)
        REQUIRE(snapshot->heap->sites[i - 1].ref < snapshot->heap->sites[i].ref);
    for (size_t s = 0; s < snapshot->sample_count; s++)
        REQUIRE(snapshot->samples[s].kind < HWP_STACK_KIND_COUNT);
    for (size_t f = 0; f < snapshot->function_count; f++) {
        check_spans(snapshot->functions[f]->intervals);
        check_spans(snapshot->functions[f]->ranges);
    }
}

/* The monitor sums and packs whatever can be read. */
static void check_snapshots(const char *path)
{
    struct error err;
    struct snapshots list = {0}, again = {0};
    REQUIRE(snapshots_read(&list, path, RECORDING_ALL_PARTS, &err) == 0);
    for (size_t i = 0; i < list.count; i++)
        check_snapshot(list.items[i]);
    struct snapshots sums = sum_all(list.items, list.count, 0);
    size_t size;
    AUTO_FREE uint8_t *packed = packing_write(sums.items, sums.count, &size);
    if (packing_read(&again, packed, size))
        REQUIRE(again.count == sums.count);
    snapshots_free(&again);
    snapshots_free(&sums);
    snapshots_free(&list);
}

/* The monitor never shortens a file, and keeps within its own bound. */
static void check_extension(int fd, size_t size)
{
    enum { MOST_BYTES = 512 << 10 };
    length_extend(fd, MOST_BYTES);
    size_t length = (size_t)lseek(fd, 0, SEEK_END);
    REQUIRE(length == size || (length > size && length <= MOST_BYTES));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_CLOSE int fd = memfd_create("recording", 0);
    AUTO_FCLOSE FILE *out = fopen("/dev/null", "w");
    REQUIRE(out && write(fd, data, size) == (ssize_t)size);
    AUTO_FREE char *path = memory_asprintf("/proc/self/fd/%d", fd);
    size_t variant = 0;
    for (size_t i = 0; i < size; i++)
        variant += data[i];
    setenv("COLUMNS", variant & 4 ? "50" : "0", 1);

    struct error err;
    struct profile *profile;
    if (profile_load(&profile, &path, 1, NULL, &err) < 0) {
        REQUIRE(strstr(err.text, path) && !strchr(err.text, '\n'));
        check_extension(fd, size);
        return 0;
    }
    use(profile, out, variant);
    use_slowest(profile, out, variant);
    struct profile *window = profile_window(profile, profile);
    profile_free(profile);
    use(window, out, variant);
    profile_free(window);
    check_snapshots(path);
    check_extension(fd, size);
    return 0;
}
