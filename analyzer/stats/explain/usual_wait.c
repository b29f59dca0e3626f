#include "analyzer/stats/explain/usual_wait.h"

#include "common/util/util.h"

static bool belongs_to(const struct profile_wait *wait, const struct gap_leaf *leaf)
{
    static const enum hwp_wait_kind kinds[] = {
        [CAUSE_LOCK_WAIT] = HWP_WAIT_LOCK,   [CAUSE_DISK_WAIT] = HWP_WAIT_DISK,
        [CAUSE_NET_WAIT] = HWP_WAIT_NET,     [CAUSE_SLEEP] = HWP_WAIT_SLEEP,
        [CAUSE_OTHER_WAIT] = HWP_WAIT_OTHER,
    };
    return wait->kind == kinds[leaf->cause->kind] && gap_node_covers(leaf->node, wait->node);
}

static bool is_for_same(const struct profile_wait *a, const struct profile_wait *b)
{
    return a->lock_address == b->lock_address && a->system_call == b->system_call &&
           !strcmp(a->file, b->file);
}

static const struct profile_wait *find_in(const struct profile_function *function,
                                          const struct gap_leaf *leaf)
{
    AUTO_FREE const struct profile_wait **waits = NULL;
    size_t count = 0;
    for (const struct profile_call *call = function->slowest;
         call < END_OF(function->slowest, function->kept_count); call++)
        for (size_t i = 0; i < call->wait_count; i++)
            if (call->start_ns >= leaf->node->from_ns && belongs_to(&call->waits[i], leaf))
                ARRAY_PUSH(waits, count, &call->waits[i]);
    const struct profile_wait *best = NULL;
    double best_ns = 0;
    for (size_t i = 0; i < count; i++) {
        double ns = 0;
        for (size_t j = 0; j < count; j++)
            ns += is_for_same(waits[i], waits[j]) ? (double)waits[j]->ns : 0;
        if (!best || ns > best_ns || (is_for_same(waits[i], best) && waits[i]->ns > best->ns)) {
            best = waits[i];
            best_ns = ns;
        }
    }
    return best;
}

const struct profile_wait *usual_wait_find(const struct gap_leaf *leaf)
{
    const struct profile_wait *wait = NULL;
    for (const struct gap_node *node = leaf->node;
         node && !wait && cause_is_kind_of_wait(leaf->cause->kind); node = node->parent)
        wait = find_in(node->function, leaf);
    return wait;
}
