#include "analyzer/profile/succession.h"

#include "analyzer/profile/store.h"
#include "analyzer/recording/member_index.h"
#include "common/util/util.h"

#include <string.h>

struct entry {
    const struct input *input;
    size_t profile;
};

struct load {
    struct entry *entries; /* by id */
    size_t count;
    struct member_index members;
};

static int by_id(const void *left, const void *right)
{
    const struct input *a = ((const struct entry *)left)->input,
                       *b = ((const struct entry *)right)->input;
    return snapshot_id_order(snapshot_id(a->snapshot), snapshot_id(b->snapshot))
               ?: ORDER(a->snapshot->header.run_id, b->snapshot->header.run_id);
}

static struct load load_open(const struct profile *const *profiles, size_t count)
{
    struct load load = {0};
    AUTO_FREE struct snapshot **sums = NULL;
    size_t sum_count = 0;
    for (size_t i = 0; i < count; i++) {
        for (size_t p = 0; p < profiles[i]->process_count; p++) {
            const struct input *input = &profiles[i]->store->inputs[p];
            ARRAY_PUSH(load.entries, load.count, (struct entry){input, i});
            if (input->process->folded)
                ARRAY_PUSH(sums, sum_count, input->snapshot);
        }
    }
    ARRAY_SORT(load.entries, load.count, by_id);
    member_index_build(&load.members, sums, sum_count);
    return load;
}

/* Saves may hold several windows of one process. */
static struct successor find_itself(const struct load *load, const struct input *old)
{
    const struct entry key = {.input = old};
    size_t count;
    const struct entry *same =
        array_equal_range(&key, load->entries, load->count, sizeof key, by_id, &count);
    struct successor found = {0};
    for (; count--; same++) {
        const struct snapshot *now = same->input->snapshot;
        found.process = same->input->process;
        found.profile = same->profile;
        found.was_reset = snapshot_generation(now) != snapshot_generation(old->snapshot) ||
                          now->header.event_count != old->snapshot->header.event_count;
        if (!found.was_reset)
            break;
    }
    return found;
}

static struct successor find_sum(const struct load *load, const struct snapshot *old)
{
    size_t count;
    const struct indexed_member *entry = member_index_find(&load->members, old, &count);
    for (size_t i = 0; i < load->count && count; i++)
        if (load->entries[i].input->snapshot == entry->sum)
            return (struct successor){load->entries[i].input->process,
                                      entry->generation != snapshot_generation(old),
                                      load->entries[i].profile};
    return (struct successor){0};
}

/* So many processes may have ended since, that their sum no longer lists this one. After a reset,
 * a sum begins later than the process did. */
static struct successor find_forgetful_sum(const struct load *load, const struct input *old)
{
    const struct snapshot *was = old->snapshot;
    for (size_t i = 0; i < load->count; i++) {
        const struct snapshot *sum = load->entries[i].input->snapshot;
        if (sum->sum.forgotten && !was->save_id && sum->header.run_id == was->header.run_id &&
            sum->from_ticks <= was->from_ticks &&
            (was->state == PROCESS_LIVE || was->state == sum->state) &&
            strcmp(sum->program, was->program) == 0)
            return (struct successor){load->entries[i].input->process, false,
                                      load->entries[i].profile};
    }
    return (struct successor){0};
}

struct successor *succession_find(const struct profile *const *earlier, size_t earlier_count,
                                  const struct profile *const *later, size_t later_count)
{
    struct load load = load_open(later, later_count);
    struct successor *successors = NULL;
    size_t count = 0;
    for (size_t i = 0; i < earlier_count; i++) {
        for (size_t p = 0; p < earlier[i]->process_count; p++) {
            const struct input *old = &earlier[i]->store->inputs[p];
            struct successor found = find_itself(&load, old);
            found = found.process ? found : find_sum(&load, old->snapshot);
            found = found.process ? found : find_forgetful_sum(&load, old);
            ARRAY_PUSH(successors, count, found);
        }
    }
    member_index_free(&load.members);
    free(load.entries);
    return successors;
}

static bool are_apart(const struct snapshot *a, const struct snapshot *b)
{
    return (b->is_window && b->from_ticks >= a->to_ticks) ||
           (a->is_window && a->from_ticks >= b->to_ticks);
}

bool succession_overlaps(const struct profile *a, const struct profile *b)
{
    AUTO_FREE struct successor *successors = succession_find(&a, 1, &b, 1);
    for (size_t i = 0; i < a->process_count; i++)
        if (successors[i].process && !successors[i].was_reset &&
            a->store->inputs[i].snapshot->thread_count &&
            !are_apart(a->store->inputs[i].snapshot,
                       b->store->inputs[successors[i].process->index].snapshot))
            return true;
    return false;
}
