#include "analyzer/recording/member_index.h"

#include <stdlib.h>

static int by_id(const void *a, const void *b)
{
    return snapshot_id_order(((const struct indexed_member *)a)->id,
                             ((const struct indexed_member *)b)->id);
}

void member_index_build(struct member_index *index, struct snapshot *const *snapshots, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct snapshot_sum *sum = &snapshots[i]->sum;
        for (size_t m = 0; m < sum->member_count && !snapshots[i]->is_for_notes; m++)
            ARRAY_PUSH(index->members, index->count,
                       (struct indexed_member){sum->members[m].id, sum->members[m].generation,
                                               snapshots[i]});
    }
    ARRAY_SORT(index->members, index->count, by_id);
}

const struct indexed_member *member_index_find(const struct member_index *index,
                                               const struct snapshot *snapshot, size_t *count)
{
    const struct indexed_member key = {.id = snapshot_id(snapshot)};
    return array_equal_range(&key, index->members, index->count, sizeof key, by_id, count);
}

void member_index_free(struct member_index *index)
{
    free(index->members);
    *index = (struct member_index){0};
}
