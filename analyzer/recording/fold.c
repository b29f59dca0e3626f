#include "analyzer/recording/fold.h"

#include "analyzer/recording/compact.h"
#include "analyzer/recording/repeats.h"
#include "analyzer/recording/sum.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

/* A sum has no samples, so a file with any stays as it is. */
static int add_file(struct snapshots *pending, const struct fold_input *input)
{
    struct error ignored;
    struct snapshots found = {0};
    int status = snapshots_read_ended(&found, input->fd, input->name, &ignored);
    for (size_t i = 0; i < found.count; i++)
        if (found.items[i]->sample_count || found.items[i]->save_id || found.items[i]->sampled)
            status = -ENOTSUP;
    for (size_t i = 0; i < found.count && status == 0; i++)
        ARRAY_PUSH(pending->items, pending->count, snapshot_hold(found.items[i]));
    snapshots_free(&found);
    return status;
}

/* Appends the snapshots that come from inputs with this role. */
static void pick(struct snapshots *picked, const struct snapshots *found,
                 const struct fold_input *inputs, size_t count, enum fold_role role)
{
    for (const struct fold_input *input = inputs; input < inputs + count; input++)
        for (size_t i = 0; i < found->count && input->role == role; i++)
            if (strcmp(found->items[i]->path, input->name) == 0)
                ARRAY_PUSH(picked->items, picked->count, snapshot_hold(found->items[i]));
}

static int write_sums(int output, const struct snapshots *list, size_t earlier_count,
                      const char *lineage)
{
    const struct snapshot *first = list->items[0];
    struct compact_label label = {
        .run_id = first->header.run_id,
        .start_unix_ns = UINT64_MAX,
        .flags = HWP_HEADER_FOLDED | first->header.flags >> HWP_HEADER_DEPTH_SHIFT
                                                                << HWP_HEADER_DEPTH_SHIFT,
        .program = first->program,
        .lineage = lineage,
    };
    struct snapshots sums = sum_all(list->items, list->count, earlier_count);
    for (size_t i = 0; i < sums.count; i++) {
        sums.items[i]->lineage = lineage;
        label.start_unix_ns = MIN(label.start_unix_ns, sums.items[i]->header.start_unix_ns);
    }
    struct error ignored;
    int status = compact_write(output, "", &label, &sums, false, &ignored);
    snapshots_free(&sums);
    return status;
}

int fold_files(int output, struct fold_input *inputs, size_t count, const char *lineage)
{
    struct snapshots found = {0}, picked = {0};
    int status = -ENODATA;
    for (size_t i = 0; i < count; i++) {
        inputs[i].status = add_file(&found, &inputs[i]);
        if (inputs[i].role == FOLD_MEMBER && inputs[i].status == 0)
            status = 0;
    }
    repeats_drop(&found);
    pick(&picked, &found, inputs, count, FOLD_EARLIER);
    size_t earlier_count = picked.count;
    pick(&picked, &found, inputs, count, FOLD_MEMBER);
    if (picked.count > earlier_count)
        status = write_sums(output, &picked, earlier_count, lineage);
    snapshots_free(&picked);
    snapshots_free(&found);
    return status;
}
