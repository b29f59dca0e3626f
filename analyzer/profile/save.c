#include "analyzer/profile/save.h"

#include "analyzer/profile/heap_names.h"
#include "analyzer/profile/store.h"
#include "analyzer/recording/compact.h"
#include "analyzer/recording/sum.h"
#include "common/util/util.h"

#include <sys/param.h>

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
    return hash ^ hash >> 29;
}

/* From what it covers, so that two saves of the same finished recordings are one run. */
static uint64_t id_of(const struct snapshots *list)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < list->count; i++) {
        const struct snapshot *snapshot = list->items[i];
        hash = mix(mix(hash, snapshot->header.run_id), snapshot->header.pid);
        hash = mix(mix(hash, snapshot->from_ticks), snapshot->to_ticks);
    }
    return hash | 1;
}

/* A window holds the processes that had ended before it too, which count only for their notes. */
static bool had_ended(const struct snapshot *snapshot)
{
    return snapshot->is_window && snapshot->from_ticks == snapshot->to_ticks;
}

int save_write(int fd, const char *path, const struct profile *profile, bool with_rings,
               struct error *err)
{
    const struct profile_store *store = profile->store;
    struct snapshots list = sum_all(store->for_notes, store->for_notes_count, 0);
    bool is_window = false;
    for (size_t i = 0; i < profile->process_count; i++) {
        struct snapshot *snapshot = store->inputs[i].snapshot;
        is_window |= snapshot->is_window;
        snapshot->is_for_notes |= had_ended(snapshot);
        if (!snapshot->sampled)
            ARRAY_PUSH(list.items, list.count, snapshot_hold(snapshot));
    }
    for (size_t i = 0; i < store->sampled.count; i++)
        ARRAY_PUSH(list.items, list.count, snapshot_hold(store->sampled.items[i]));
    /* Just before its run, which stays the newest in a folder that holds both. A window is the
     * outcome of a `record`, and so a new run. */
    struct compact_label label = {id_of(&list), UINT64_MAX, .program = "", .lineage = ""};
    for (size_t i = 0; i < list.count; i++)
        label.start_unix_ns =
            MIN(label.start_unix_ns, amount_less(list.items[i]->header.start_unix_ns, 1));
    if (is_window)
        label.start_unix_ns = amount_sum(profile->start_unix_ns, profile->start_ns);
    heap_names_keep(&list);
    int status = compact_write(fd, path, &label, &list, with_rings, err);
    snapshots_free(&list);
    return status;
}

void save_add_answer(const struct profile *profile, struct profile_answer answer)
{
    struct snapshot *snapshot = profile->store->inputs[0].snapshot;
    struct arena *arena = &snapshot->arena;
    struct snapshot_note *notes = arena_alloc(arena, snapshot->note_count + 1, sizeof *notes);
    for (size_t i = 0; i < snapshot->note_count; i++)
        notes[i] = snapshot->notes[i];
    notes[snapshot->note_count++] = (struct snapshot_note){
        HWP_NOTE_ANSWER, arena_strdup(arena, answer.function), arena_strdup(arena, answer.json)};
    snapshot->notes = notes;
}
