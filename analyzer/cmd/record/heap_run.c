#include "analyzer/cmd/record/heap_run.h"

#include "analyzer/cmd/options.h"
#include "analyzer/profile/heap_names.h"
#include "analyzer/recording/compact.h"
#include "analyzer/target/destination.h"
#include "common/util/util.h"

struct go_heaps *heap_run_begin(int pid, struct target_filter filter)
{
    const struct go_heaps_options options = {filter, .begins_now = true, .keeps_ended = true,
                                             .warn = cli_warn};
    return go_heaps_start(pid ?: getpid(), &options);
}

static int write_alone(struct snapshot *snapshot, const char *pattern, struct paths *more,
                       struct error *err)
{
    const struct hwp_header *header = &snapshot->header;
    const struct snapshots list = {&snapshot, 1};
    const struct compact_label label = {header->run_id, header->start_unix_ns, HWP_HEADER_FINISHED,
                                        snapshot->program, snapshot->lineage};
    char *path;
    AUTO_CLOSE int fd = destination_create(&path, pattern, (int)header->pid, label.program, err);
    if (fd < 0)
        return fd;
    ARRAY_PUSH(more->items, more->count, path);
    return compact_write(fd, path, &label, &list, false, err);
}

void heap_run_end(struct go_heaps *heaps, const struct paths *recordings, const char *pattern,
                  uint64_t run_id, struct paths *more)
{
    struct snapshots of_go = {0};
    struct error err;
    go_heaps_read(heaps, PROCESS_DETACHED, &of_go);
    go_heaps_stop(heaps);
    for (size_t i = 0; i < of_go.count; i++)
        of_go.items[i]->header.run_id = run_id;
    int status = heap_names_store(recordings, &of_go, &err);
    for (size_t i = 0; i < of_go.count && status == 0; i++)
        status = write_alone(of_go.items[i], pattern, more, &err);
    if (status < 0)
        cli_fail(&err);
    snapshots_free(&of_go);
}
