#include "analyzer/recording/targets.h"

#include "analyzer/recording/process_tree.h"
#include "analyzer/util/memory.h"
#include "analyzer/util/text.h"
#include "common/util/util.h"

#include <errno.h>
#include <string.h>

int targets_parse_pid(const char *target, int *pid, struct error *err)
{
    if (!*target || target[strspn(target, "0123456789")] || access(target, F_OK) == 0)
        return 0;
    unsigned long long number = strtoull(target, NULL, 10);
    if (number > INT_MAX)
        return error_set(err, -ESRCH, "%s is neither a pid nor a file", target);
    *pid = (int)number;
    return 1;
}

static int add_tree(struct paths *paths, int pid, const struct target_filter *filter,
                    struct error *err)
{
    struct process_tree tree;
    int status = process_tree_open(&tree, pid, filter, err);
    if (status == 0)
        process_tree_list(&tree, paths);
    process_tree_close(&tree);
    return status;
}

/* A file that cannot be read is kept, so that loading it says why. */
static int add_files(struct paths *paths, const char *path, struct target_filter filter,
                     struct error *err)
{
    size_t kept = paths->count;
    int status = path ? paths_add(paths, path, err) : paths_add_newest_run(paths, ".", err);
    if (status < 0 || (!filter.no_children && !filter.program))
        return status;
    if (path && paths->count == kept + 1 && strcmp(paths->items[kept], path) == 0)
        filter.no_children = false; /* a file is one process, or a save */
    for (size_t i = kept; i < paths->count; i++) {
        struct run_member member;
        if (!member_read(&member, paths->items[i]) || member_is_save(&member) ||
            member.header.flags & HWP_HEADER_SAMPLED ||
            member_belongs(&member, (struct process_id){0}, &filter))
            paths->items[kept++] = paths->items[i];
        else
            free(paths->items[i]);
    }
    paths->count = kept;
    return 0;
}

static int add(struct paths *paths, const char *target, const struct target_filter *filter,
               struct error *err)
{
    int pid, is_pid = target ? targets_parse_pid(target, &pid, err) : 0;
    if (is_pid < 0)
        return is_pid;
    return is_pid ? add_tree(paths, pid, filter, err) : add_files(paths, target, *filter, err);
}

static int refuse_filter(const char *target, const struct target_filter *filter, struct error *err)
{
    struct paths all = {0};
    add(&all, target, &(struct target_filter){0}, err);
    char programs[300] = "";
    bool has_program = !filter->program;
    for (size_t i = 0; i < all.count; i++) {
        struct run_member member;
        if (!member_read(&member, all.items[i]))
            continue;
        has_program = has_program || member_belongs(&member, (struct process_id){0},
                                                    &(struct target_filter){0, filter->program});
        AUTO_FREE char *item = memory_asprintf(" %s,", text_basename(member.program));
        if (!strstr(programs, item) && strlen(programs) + strlen(item) < sizeof programs)
            stpcpy(programs + strlen(programs), item);
    }
    paths_free(&all);
    const char *name = target ? target : ".";
    if (has_program)
        return error_set(
            err, -ENODATA, "'%s' has no recording of its first process%s; leave out --no-children",
            name, filter->program ? " with that program" : ", which made no measured call");
    if (*programs)
        programs[strlen(programs) - 1] = '\0';
    return error_set(err, -ENODATA, "'%s' has no recording of a program named '%s'%s%s", name,
                     filter->program, *programs ? "; it has" : "", programs);
}

int targets_add(struct paths *paths, const char *target, const struct target_filter *filter,
                struct error *err)
{
    size_t before = paths->count;
    int status = add(paths, target, filter, err);
    if (status == 0 && paths->count == before && (filter->no_children || filter->program))
        return refuse_filter(target, filter, err);
    return status;
}
