#include "analyzer/recording/gather.h"

#include "analyzer/recording/sample_file.h"
#include "analyzer/recording/sum.h"
#include "analyzer/util/text.h"
#include "common/control/file_name.h"
#include "common/util/util.h"

#include <errno.h>
#include <glob.h>
#include <string.h>

enum { ATTEMPTS = 20 };

void gather_warn(void *context, const char *text)
{
    struct gather *gather = context;
    ARRAY_PUSH(gather->warnings, gather->warning_count, memory_strdup(text));
}

void gather_free(struct gather *gather)
{
    snapshots_free(&gather->snapshots);
    for (size_t i = 0; i < gather->warning_count; i++)
        free(gather->warnings[i]);
    free(gather->warnings);
    gather->warnings = NULL;
    gather->warning_count = 0;
}

static int tolerate(struct gather *gather, int status, const struct error *err)
{
    if (status >= 0 || !gather->lenient)
        return status;
    if (status != -ENODATA) /* a folder with nothing in it yet, or a file just being made */
        gather_warn(gather, err->text);
    return 0;
}

static bool holds_sums(const char *path)
{
    return strncmp(text_basename(path), FILE_NAME_FOLDED, strlen(FILE_NAME_FOLDED)) == 0;
}

static bool has_path(const struct paths *paths, const char *path)
{
    for (size_t i = 0; i < paths->count; i++)
        if (strcmp(paths->items[i], path) == 0)
            return true;
    return false;
}

static bool has_all_sums_of(const struct paths *paths, const struct paths *other)
{
    for (size_t i = 0; i < other->count; i++)
        if (holds_sums(other->items[i]) && !has_path(paths, other->items[i]))
            return false;
    return true;
}

static bool was_folded_into(const struct snapshots *list, const char *path)
{
    uint32_t hash = sum_name_hash(path);
    for (size_t i = 0; i < list->count; i++)
        for (size_t m = 0; m < list->items[i]->sum.member_count && !list->items[i]->save_id; m++)
            if (list->items[i]->sum.members[m].name_hash == hash)
                return true;
    return false;
}

static int refuse_missing(const char *path, struct error *err)
{
    AUTO_FREE char *pattern =
        memory_asprintf("%.*s" FILE_NAME_FOLDED "*", (int)(text_basename(path) - path), path);
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    error_set(err, -ENOENT, "cannot open '%s': %s", path, strerror(ENOENT));
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct snapshots sums = {0};
        struct error ignored;
        snapshots_read(&sums, found.gl_pathv[i], 0, &ignored);
        if (was_folded_into(&sums, path))
            error_set(err, -ENOENT,
                      "'%s' was folded into '%s', with other children that had ended; "
                      "HWPROF_KEEP_ENDED=all keeps a file for each",
                      path, found.gl_pathv[i]);
        snapshots_free(&sums);
    }
    globfree(&found);
    return -ENOENT;
}

/* The process that all the others of a save descend from. */
static bool is_root(const struct snapshot *snapshot, struct snapshot *const *saved, size_t count)
{
    struct process_id id = lineage_last(snapshot->lineage);
    for (size_t i = 0; i < count; i++)
        if (!saved[i]->is_for_notes && !saved[i]->sampled && saved[i] != snapshot &&
            !lineage_has(saved[i]->lineage, id))
            return false;
    return !snapshot->sum.processes;
}

/* Returns whether it keeps any. */
static bool filter_save(const struct target_filter *filter, struct snapshot **saved, size_t count)
{
    AUTO_FREE bool *is_kept = memory_calloc(count, sizeof *is_kept);
    for (size_t i = 0; i < count; i++)
        is_kept[i] = saved[i]->sampled
                         ? sample_file_narrow(saved[i], filter)
                         : (!filter->no_children || is_root(saved[i], saved, count)) &&
                               (!filter->program || !strcmp(text_basename(filter->program),
                                                            text_basename(saved[i]->program)));
    bool keeps_any = false;
    for (size_t i = 0; i < count; i++) {
        saved[i]->is_for_notes |= !is_kept[i];
        keeps_any |= is_kept[i];
    }
    return keeps_any;
}

static int read_file(struct gather *gather, const char *path, struct error *err)
{
    struct snapshots *list = &gather->snapshots;
    size_t first = list->count;
    int status = snapshots_read(list, path, gather->parts, err);
    if (status < 0 || (!list->items[first]->save_id && !list->items[first]->sampled) ||
        filter_save(&gather->filter, list->items + first, list->count - first))
        return status;
    if (gather->filter.no_children)
        return error_set(err, -ENODATA, "'%s' has no such first process; leave out --no-children",
                         path);
    return error_set(err, -ENODATA, "'%s' has no process of a program named '%s'", path,
                     gather->filter.program);
}

static int read_files(struct gather *gather, const struct paths *files, struct paths *missing,
                      struct error *err)
{
    int status = 0;
    for (size_t step = 0, done = 0; step < 2 * files->count && status == 0; step++) {
        const char *path = files->items[step < files->count ? step : step - files->count];
        if (holds_sums(path) != (step >= files->count))
            continue;
        status = read_file(gather, path, err);
        if (status == -ENOENT)
            ARRAY_PUSH(missing->items, missing->count, memory_strdup(path));
        status = status == -ENOENT ? 0 : tolerate(gather, status, err);
        if (gather->progress)
            gather->progress("reading recordings", done++, files->count);
    }
    if (gather->progress)
        gather->progress(NULL, 0, 0);
    return status;
}

static void read_ancestors(struct gather *gather, const struct paths *files)
{
    struct snapshots *list = &gather->snapshots;
    size_t first = list->count;
    struct error ignored;
    for (size_t i = 0; i < files->ancestor_count; i++)
        snapshots_read(list, files->ancestors[i], 0, &ignored);
    for (size_t i = first; i < list->count; i++)
        list->items[i]->is_for_notes = true;
}

/* A file that is still listed, though it is not there, is one that the user named. */
static int check_missing(struct gather *gather, const struct paths *missing,
                         const struct paths *listed, struct error *err)
{
    int status = 0;
    for (size_t i = 0; i < missing->count && status == 0; i++) {
        const char *path = missing->items[i];
        if (has_path(listed, path) && access(path, F_OK) != 0 &&
            !was_folded_into(&gather->snapshots, path))
            status = tolerate(gather, refuse_missing(path, err), err);
    }
    return status;
}

/* A reader that was held up may have read a file that was then folded, and so many after it that
 * the sums no longer list it. */
static bool may_have_unlisted_member(const struct snapshots *list)
{
    bool has_forgotten = false;
    for (size_t i = 0; i < list->count; i++)
        has_forgotten |= list->items[i]->sum.forgotten && !list->items[i]->save_id;
    for (size_t i = 0; i < list->count && has_forgotten; i++)
        if (!list->items[i]->is_compact && access(list->items[i]->path, F_OK) != 0 &&
            !was_folded_into(list, list->items[i]->path))
            return true;
    return false;
}

/* Returns 1 when the files of sums were not the same throughout. */
static int attempt(struct gather *gather, struct error *err)
{
    struct paths files = {0}, missing = {0}, again = {0};
    int status = tolerate(gather, gather->list(gather->context, &files, err), err);
    if (status == 0)
        status = read_files(gather, &files, &missing, err);
    if (status == 0) {
        struct error ignored;
        bool is_steady = !may_have_unlisted_member(&gather->snapshots);
        read_ancestors(gather, &files);
        if (files.doubt.code)
            gather_warn(gather, files.doubt.text);
        gather->list(gather->context, &again, &ignored);
        is_steady &= has_all_sums_of(&files, &again);
        for (size_t i = 0; i < missing.count; i++)
            is_steady &= !holds_sums(missing.items[i]) || (has_path(&again, missing.items[i]) &&
                                                           access(missing.items[i], F_OK) != 0);
        status = is_steady ? check_missing(gather, &missing, &again, err) : 1;
    }
    paths_free(&files);
    paths_free(&missing);
    paths_free(&again);
    return status;
}

int gather_read(struct gather *gather, struct error *err)
{
    int status = attempt(gather, err);
    for (int attempts = 1; status > 0 && attempts < ATTEMPTS; attempts++) {
        gather_free(gather);
        status = attempt(gather, err);
    }
    if (status > 0)
        gather_warn(gather, "ended children were being folded all the while that the recordings "
                            "were read, so some may be left out");
    return status < 0 ? status : 0;
}
