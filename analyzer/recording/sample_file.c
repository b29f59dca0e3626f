#include "analyzer/recording/sample_file.h"

#include "analyzer/recording/compact.h"
#include "analyzer/recording/packing.h"
#include "analyzer/util/text.h"
#include "common/util/util.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

static const struct sample_process no_process = {.program = "", .command = ""};

/* The last program that the root executed: the server, and not the script that started it. */
static const struct sample_process *root_of(const struct sample_set *set)
{
    const struct sample_process *root = set->process_count ? set->processes : &no_process;
    for (size_t i = 1; i < set->process_count; i++)
        if (set->processes[i].pid == root->pid && set->processes[i].start == root->start)
            root = &set->processes[i];
    return root;
}

static void name_process(struct snapshot *snapshot, const struct sample_process *process)
{
    snapshot->header.pid = process->pid;
    snapshot->header.parent_pid = process->parent_pid;
    snapshot->header.process_start = process->start;
    snapshot->program = process->program;
    snapshot->command = process->command;
}

struct snapshot *sample_file_snapshot(struct sample_set *set, const struct sample_label *label)
{
    const struct sample_process *root = root_of(set);
    AUTO_FREE char *lineage = memory_asprintf("/%" PRIu32 ".%" PRIu64, root->pid, root->start);
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host);
    struct snapshot original = {
        .header = {.version = HWP_VERSION,
                   .control = HWP_CONTROL_VALID,
                   .ticks_per_second = 1000000000,
                   .start_unix_ns = set->start_unix_ns,
                   .run_id = label->run_id,
                   .clock = HWP_CLOCK_MONOTONIC,
                   .event_count = 1,
                   .flags = HWP_HEADER_SAMPLED | (label->attached ? HWP_HEADER_ATTACHED : 0) |
                            label->folder_depth << HWP_HEADER_DEPTH_SHIFT,
                   .events = {{.name = 1, .flags = HWP_EVENT_TICKS}}},
        .host = host,
        .lineage = lineage,
        .state = label->state,
        .events = {{.name = "time-ns"}},
        .to_ticks = set->duration_ns,
        .active_ticks = set->duration_ns,
        .sampled = set,
    };
    name_process(&original, root);
    size_t size;
    AUTO_FREE uint8_t *bytes = packing_write(&(struct snapshot *){&original}, 1, &size);
    struct snapshots copies = {0};
    if (!packing_read(&copies, bytes, size))
        abort(); /* the set has an index that is out of range */
    struct snapshot *copy = snapshot_hold(copies.items[0]);
    snapshots_free(&copies);
    return copy;
}

int sample_file_write(const char *path, struct snapshot *samples, struct error *err)
{
    const struct hwp_header *header = &samples->header;
    const struct compact_label label = {header->run_id, header->start_unix_ns, header->flags,
                                        samples->program, samples->lineage};
    return compact_replace(path, &label, &(struct snapshots){&samples, 1}, err);
}

int sample_file_add(const char *path, struct snapshot *samples, struct error *err)
{
    struct run_member old;
    if (!member_read(&old, path))
        return error_set(err, -EBADMSG, "'%s' is not a recording that can be read", path);
    bool is_save = member_is_save(&old);
    const struct compact_label label = {old.header.run_id, old.header.start_unix_ns,
                                        old.header.flags | (is_save ? 0 : HWP_HEADER_SAMPLED),
                                        old.program, is_save ? "" : old.lineage};
    struct snapshots list = {0};
    ARRAY_PUSH(list.items, list.count, snapshot_hold(samples));
    int status = snapshots_read(&list, path, RECORDING_ALL_PARTS, err);
    if (status == 0 && list.items[1]->state == PROCESS_LIVE && !is_save)
        status = error_set(err, -EBUSY, "a process still writes '%s'", path);
    if (status == 0)
        status = compact_replace(path, &label, &list, err);
    snapshots_free(&list);
    return status;
}

bool sample_file_keep(struct snapshot *samples, const bool *is_kept)
{
    struct sample_set *set = samples->sampled;
    size_t kept = 0;
    for (const struct sample_count *count = set->counts;
         count < END_OF(set->counts, set->count_count); count++)
        if (is_kept[set->threads[count->key.thread].process])
            set->counts[kept++] = *count;
    set->count_count = kept;
    if (!set->process_count || is_kept[root_of(set) - set->processes])
        return true;
    for (size_t i = 0; i < set->process_count; i++)
        if (is_kept[i]) {
            name_process(samples, &set->processes[i]);
            return true;
        }
    return false;
}

bool sample_file_narrow(struct snapshot *samples, const struct target_filter *filter)
{
    const struct sample_set *set = samples->sampled;
    AUTO_FREE bool *is_kept = memory_calloc(set->process_count, sizeof *is_kept);
    for (size_t i = 0; i < set->process_count; i++)
        is_kept[i] = (!filter->no_children || set->processes[i].pid == set->processes[0].pid) &&
                     (!filter->program || !strcmp(text_basename(filter->program),
                                                  text_basename(set->processes[i].program)));
    return sample_file_keep(samples, is_kept);
}
