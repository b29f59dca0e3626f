/* notes: what was skipped, folded or lost, each said once. */
#include "analyzer/profile/store.h"
#include "analyzer/profile/uncalled.h"
#include "analyzer/recording/find_recordings.h"
#include "analyzer/util/number.h"
#include "analyzer/util/text.h"
#include "common/plan/advice.h"
#include "common/util/util.h"

#include <inttypes.h>
#include <string.h>

struct seen {
    size_t skip; /* for a selector: its index in `skipped`, and the rank of the reason there */
    int rank;
    UT_hash_handle hh;
};

struct notes {
    struct profile *profile;
    struct seen *seen;
};

static struct seen *find(const struct notes *notes, const char *key)
{
    struct seen *entry;
    HASH_FIND(hh, notes->seen, key, strlen(key), entry);
    return entry;
}

/* Returns whether the key is new. */
static bool add(struct notes *notes, const char *key)
{
    if (find(notes, key))
        return false;
    struct arena *scratch = &notes->profile->store->scratch;
    struct seen *entry = arena_alloc(scratch, 1, sizeof *entry);
    const char *kept = arena_strdup(scratch, key);
    HASH_ADD_KEYPTR(hh, notes->seen, kept, strlen(kept), entry);
    return true;
}

void notes_warn(struct profile *profile, const char *sentence)
{
    ARRAY_PUSH(
        profile->warnings, profile->warning_count,
        text_utf8_in(&profile->store->arena, arena_strdup(&profile->store->arena, sentence)));
}

static char *match_key(const struct snapshot *snapshot, const struct snapshot_note *note)
{
    return memory_asprintf("matched %" PRIx64 " %s", snapshot->header.run_id, note->subject);
}

static void add_matches(struct notes *notes, const struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->note_count; i++) {
        if (snapshot->notes[i].kind != HWP_NOTE_MATCHED)
            continue;
        AUTO_FREE char *key = match_key(snapshot, &snapshot->notes[i]);
        add(notes, key);
    }
}

/* Several processes may explain why one selector matched nothing. Keep the highest-ranked reason,
 * which comes from the program that the user most likely meant. */
static void add_miss(struct notes *notes, const char *key, const struct snapshot_note *note,
                     int rank)
{
    struct profile *profile = notes->profile;
    bool is_new = add(notes, key);
    struct seen *seen = find(notes, key);
    if (is_new) {
        seen->skip = profile->skipped_count;
        ARRAY_PUSH(profile->skipped, profile->skipped_count,
                   (struct profile_skip){
                       .name = note->subject, .reason = note->text, .is_selector = true});
    }
    if (is_new || rank > seen->rank) {
        seen->rank = rank;
        profile->skipped[seen->skip].reason = note->text;
    }
}

static void add_note(struct notes *notes, const struct snapshot *snapshot,
                     const struct snapshot_note *note)
{
    struct profile *profile = notes->profile;
    bool is_selector = note->kind == HWP_NOTE_UNMATCHED;
    AUTO_FREE char *match = is_selector ? match_key(snapshot, note) : NULL;
    if (note->kind == HWP_NOTE_MATCHED || note->kind > HWP_NOTE_ANSWER ||
        (note->kind == HWP_NOTE_WARNING && !*note->text) || (match && find(notes, match)))
        return;
    AUTO_FREE char *key =
        memory_asprintf("%d %s\n%s", note->kind, note->subject, is_selector ? "" : note->text);
    if (is_selector)
        add_miss(notes, key, note, advice_rank(snapshot->program, note->text));
    else if (!add(notes, key))
        return;
    else if (note->kind == HWP_NOTE_WARNING)
        notes_warn(profile, note->text);
    else if (note->kind == HWP_NOTE_ANSWER)
        ARRAY_PUSH(profile->answers, profile->answer_count,
                   (struct profile_answer){note->subject, note->text});
    else
        ARRAY_PUSH(profile->skipped, profile->skipped_count,
                   (struct profile_skip){
                       .name = note->subject, .reason = note->text, .is_selector = false});
}

static void warn_of_folding(struct profile *profile)
{
    uint64_t calls = 0, lives = 0, shared = 0;
    for (size_t i = 0; i < profile->node_count; i++)
        if (profile->nodes[i]->folded)
            amount_add(&calls, profile->nodes[i]->calls);
    for (size_t i = 0; i < profile->thread_count; i++) {
        const struct profile_thread *thread = profile->threads[i];
        bool is_shared = thread->lives > 1 && !thread->process->folded;
        lives += is_shared ? thread->lives : 0;
        shared += is_shared;
    }
    AUTO_FREE char *paths = memory_asprintf(
        "the call tree has no full path for %s call%s, past its limits; the totals include them",
        number_count(calls).text, number_plural(calls));
    AUTO_FREE char *threads = memory_asprintf(
        "%s threads are shown as %s, past the limit on threads that are kept apart; the "
        "totals include them all",
        number_count(lives).text, number_count(shared).text);
    if (calls)
        notes_warn(profile, paths);
    if (lives)
        notes_warn(profile, threads);
}

static bool has_open_call(const struct snapshot *snapshot)
{
    for (size_t t = 0; t < snapshot->thread_count; t++)
        for (size_t n = 0; n < snapshot->threads[t].node_count; n++)
            if (snapshot->threads[t].nodes[n].open)
                return true;
    return false;
}

static void warn_of_lost_monitor(struct notes *notes, const struct snapshot *snapshot)
{
    const struct hwp_header *header = &snapshot->header;
    if (header->version < 2 || snapshot->state != PROCESS_KILLED ||
        header->monitor_state == HWP_MONITOR_FINISHED || !has_open_call(snapshot))
        return;
    const char *text =
        header->monitor_state == HWP_MONITOR_NEVER_STARTED
            ? "a process that was killed had not reached hwprof-monitor, so its open calls count "
              "only up to their thread's last measured call"
            : "hwprof-monitor took no reading at a killed process's end (it was killed or "
              "suspended itself, or the file is a copy), so open calls count only up to an earlier "
              "reading";
    if (add(notes, text))
        notes_warn(notes->profile, text);
}

static const struct snapshot *noted(const struct profile *profile, size_t index)
{
    const struct profile_store *store = profile->store;
    return index < store->for_notes_count ? store->for_notes[index]
                                          : store->inputs[index - store->for_notes_count].snapshot;
}

void notes_merge(struct profile *profile)
{
    struct notes notes = {.profile = profile};
    const struct input *inputs = profile->store->inputs;
    size_t count = profile->store->for_notes_count + profile->process_count;
    for (size_t p = 0; p < count; p++)
        add_matches(&notes, noted(profile, p));
    for (size_t p = 0; p < count; p++)
        for (size_t i = 0; i < noted(profile, p)->note_count; i++)
            add_note(&notes, noted(profile, p), &noted(profile, p)->notes[i]);
    for (size_t p = 0; p < profile->process_count; p++)
        warn_of_lost_monitor(&notes, inputs[p].snapshot);
    HASH_CLEAR(hh, notes.seen);
    warn_of_folding(profile);
    uncalled_find(profile);
}

/* Returns how many reasons it has changed. */
static size_t explain_matches(struct profile *profile, const struct snapshot *other,
                              const char *reason)
{
    size_t changed = 0;
    for (size_t s = 0; s < profile->skipped_count; s++) {
        struct profile_skip *skip = &profile->skipped[s];
        for (size_t i = 0; i < other->note_count && skip->is_selector && skip->reason != reason;
             i++) {
            if (other->notes[i].kind != HWP_NOTE_MATCHED ||
                strcmp(other->notes[i].subject, skip->name) != 0)
                continue;
            skip->reason = reason;
            changed++;
        }
    }
    return changed;
}

void notes_consult_rest_of_run(struct profile *profile, char *const *files, size_t count)
{
    size_t misses = 0;
    for (size_t i = 0; i < profile->skipped_count; i++)
        misses += profile->skipped[i].is_selector;
    struct paths rest = {0};
    AUTO_FREE char *folder = misses ? paths_add_rest_of_run(&rest, files, count) : NULL;
    if (!folder)
        return;
    AUTO_FREE char *word = text_shell_word(folder);
    AUTO_FREE char *text = memory_asprintf(
        "it matches only in another process of the run; name all of the run's recordings, or "
        "their folder: %s",
        word);
    struct arena *arena = &profile->store->arena;
    const char *reason = text_utf8_in(arena, arena_strdup(arena, text));
    for (size_t f = 0; f < rest.count && misses; f++) {
        struct snapshots others = {0};
        struct error ignored;
        snapshots_read(&others, rest.items[f], 0, &ignored);
        for (size_t i = 0; i < others.count; i++)
            misses -= explain_matches(profile, others.items[i], reason);
        snapshots_free(&others);
    }
    paths_free(&rest);
}
