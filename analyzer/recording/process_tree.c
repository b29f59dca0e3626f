#include "analyzer/recording/process_tree.h"

#include "analyzer/recording/process_run.h"
#include "analyzer/recording/writer.h"
#include "analyzer/util/memory.h"
#include "common/util/util.h"

#include <errno.h>
#include <string.h>

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

void process_tree_add(struct process_tree *tree, struct process_id root,
                      const struct run_member *member, const char *folder)
{
    struct branch branch = {root, member->header.run_id, .depth = member_depth(member),
                            .file = member->file, .start_unix_ns = member->header.start_unix_ns};
    stat(folder, &branch.folder_status);
    for (const struct branch *old = tree->branches;
         old < END_OF(tree->branches, tree->branch_count); old++)
        if (old->run_id == branch.run_id && process_id_equals(old->root, root) &&
            is_same_file(&old->folder_status, &branch.folder_status))
            return;
    branch.folder = memory_strdup(folder);
    branch.lineage = memory_strdup(member->lineage);
    ARRAY_PUSH(tree->branches, tree->branch_count, branch);
}

static struct process_id id_of(const struct procfs_process *process)
{
    return (struct process_id){process->start, (uint32_t)procfs_inner_pid(process->pid)};
}

/* Whether a recording's lineage already leads to the root of a branch. */
static bool has_root_in(const struct process_tree *tree, const struct run_member *member)
{
    for (size_t i = 0; i < tree->branch_count; i++)
        if (tree->branches[i].run_id == member->header.run_id &&
            lineage_has(member->lineage, tree->branches[i].root))
            return true;
    return false;
}

/* A process that is still to be searched. */
struct visit {
    const struct procfs_process *process;
    uint64_t run_id; /* of its nearest ancestor in the tree that has a run */
};

static void search_process(struct process_tree *tree, struct process_id root, struct visit *visit)
{
    struct process_run run;
    if (!process_run_find(&run, visit->process))
        return;
    bool is_root = visit->process->pid == tree->pid;
    bool is_kept = is_root || !tree->filter.no_children;
    bool begins_run = visit->run_id != run.member.header.run_id;
    visit->run_id = run.member.header.run_id;
    tree->is_measured |= process_run_is_measured(&run);
    process_tree_add(tree, root, &run.member, run.folder);
    /* A child that was attached on its own may have a lineage that lacks the root. */
    if (is_kept && (begins_run || run.is_own) && !has_root_in(tree, &run.member))
        process_tree_add(tree, id_of(visit->process), &run.member, run.folder);
    if (is_kept && run.is_own &&
        member_belongs(&run.member, lineage_last(run.member.lineage), &tree->filter))
        ARRAY_PUSH(tree->live.items, tree->live.count, memory_strdup(run.recording));
    process_run_free(&run);
}

static void search_descendants(struct process_tree *tree, const struct procfs_process *processes,
                               size_t count)
{
    const struct procfs_process *root = NULL;
    for (size_t i = 0; i < count; i++)
        if (processes[i].pid == tree->pid && processes[i].start == tree->start)
            root = &processes[i];
    tree->runs = root;
    struct process_id root_id = root ? id_of(root) : (struct process_id){0};
    if (!root_id.pid)
        return;
    size_t found;
    AUTO_FREE struct procfs_process *descendants =
        procfs_descendants(processes, count, tree->pid, &found);
    AUTO_FREE struct visit *visits = memory_calloc(found + 1, sizeof *visits);
    visits[0].process = root;
    search_process(tree, root_id, &visits[0]);
    for (size_t i = 0, parent = 0; i < found; i++) {
        while (parent < i && visits[parent].process->pid != descendants[i].parent)
            parent++;
        visits[i + 1] = (struct visit){&descendants[i], visits[parent].run_id};
        search_process(tree, root_id, &visits[i + 1]);
    }
}

/* The process has ended, as a daemon's launcher does. Lineages still name it. */
static void search_orphans(struct process_tree *tree, const struct procfs_process *processes,
                           size_t count)
{
    for (const struct procfs_process *process = processes; count--; process++) {
        struct process_run run;
        if (process->start < tree->start || !process_run_find(&run, process))
            continue;
        const char *lineage = run.member.lineage;
        for (struct process_id id; lineage_next(&lineage, &id);) {
            if (!process_id_equals(id, (struct process_id){tree->start, (uint32_t)tree->pid}) ||
                procfs_inner_pid(process->pid) != process->pid)
                continue;
            process_tree_add(tree, id, &run.member, run.folder);
            tree->runs = true;
            tree->is_measured |= process_run_is_measured(&run);
        }
        process_run_free(&run);
    }
}

void process_tree_refresh(struct process_tree *tree)
{
    size_t count;
    AUTO_FREE struct procfs_process *processes = procfs_list(&count);
    paths_free(&tree->live);
    tree->is_measured = false;
    search_descendants(tree, processes, count);
    if (!tree->runs)
        search_orphans(tree, processes, count);
}

/* The tree has ended or is no longer measured, so its folder is unknown. The default is the current
 * one. */
static void search_here(struct process_tree *tree)
{
    struct paths files = {0};
    struct run_member member, newest = {0};
    const struct process_id root = {tree->start, (uint32_t)tree->pid};
    paths_add_below(&files, ".", 0);
    for (size_t i = 0; i < files.count; i++)
        if (member_read(&member, files.items[i]) && !member_depth(&member) &&
            lineage_has(member.lineage, root) &&
            member.header.start_unix_ns > newest.header.start_unix_ns)
            newest = member;
    if (newest.header.version)
        process_tree_add(tree, root, &newest, ".");
    paths_free(&files);
}

int process_tree_open(struct process_tree *tree, int pid, const struct target_filter *filter,
                      struct error *err)
{
    *tree = (struct process_tree){.pid = pid, .filter = *filter};
    int leader = procfs_thread_group(pid);
    if (leader && leader != pid)
        return error_set(err, -EINVAL, "%d is a thread of process %d; name the process", pid,
                         leader);
    if (!procfs_start_time(pid, &tree->start))
        tree->start = 0;
    if (pid)
        process_tree_refresh(tree);
    if (pid && !tree->branch_count) {
        tree->runs = false;
        search_here(tree);
    }
    /* It finds no more, but knows why. */
    return tree->branch_count ? 0 : paths_add_pid(&tree->live, pid, err);
}

void process_tree_close(struct process_tree *tree)
{
    for (size_t i = 0; i < tree->branch_count; i++) {
        free(tree->branches[i].folder);
        free(tree->branches[i].lineage);
    }
    free(tree->branches);
    paths_free(&tree->live);
}

/* The files that are listed so far. */
struct listing {
    struct paths *paths;
    struct arena arena;
    struct listed {
        struct file_key {
            uint64_t device, inode;
        } key;
        UT_hash_handle hh;
    } * seen;
};

static void list_once(struct listing *listing, const char *path, const struct stat *file)
{
    struct file_key key;
    memset(&key, 0, sizeof key); /* it is hashed as bytes */
    key.device = file->st_dev;
    key.inode = file->st_ino;
    struct listed *entry;
    HASH_FIND(hh, listing->seen, &key, sizeof key, entry);
    if (entry)
        return;
    entry = arena_alloc(&listing->arena, 1, sizeof *entry);
    entry->key = key;
    HASH_ADD(hh, listing->seen, key, sizeof key, entry);
    ARRAY_PUSH(listing->paths->items, listing->paths->count, memory_strdup(path));
}

static bool is_same_place(const struct branch *a, const struct branch *b)
{
    return a->run_id == b->run_id && is_same_file(&a->folder_status, &b->folder_status);
}

/* A file that was last written before the branch's recording began is not the branch's. */
static bool read_or_doubt(struct run_member *member, const char *path, const struct branch *branch,
                          struct error *doubt)
{
    struct error err;
    struct stat file;
    AUTO_CLOSE int fd = writer_open(path, &err);
    if (fd >= 0 && member_read_at(member, fd, path, &err) == 0)
        return true;
    if (stat(path, &file) == 0 && file.st_size &&
        (uint64_t)file.st_mtime + 1 >= branch->start_unix_ns / 1000000000) {
        *doubt = err;
        error_prefix(doubt, "a process may be left out");
    }
    return false;
}

static bool root_has_ended(const struct process_tree *tree)
{
    uint64_t start;
    return tree->pid && !(procfs_start_time(tree->pid, &start) && start == tree->start);
}

/* Whether it sums ended processes under an ancestor of the branch's root. */
static bool holds_sums_above(const struct run_member *member, const struct branch *branch)
{
    struct process_id anchor = {0};
    const char *lineage = member->lineage;
    for (struct process_id id; lineage_next(&lineage, &id) && id.pid;)
        anchor = id;
    return member->header.flags & HWP_HEADER_FOLDED && branch->root.pid &&
           !lineage_has(member->lineage, branch->root) && lineage_has(branch->lineage, anchor);
}

/* Lists what `first` and the later branches in the same place hold. */
static void list_folder(const struct process_tree *tree, const struct branch *first,
                        struct listing *listing)
{
    struct paths files = {0}, *paths = listing->paths;
    paths_add_below(&files, first->folder, first->depth);
    bool has_root = false, has_sums_above = false;
    for (size_t i = 0; i < files.count; i++) {
        struct run_member member;
        if (!read_or_doubt(&member, files.items[i], first, &paths->doubt) ||
            member.header.run_id != first->run_id)
            continue;
        has_root |= process_id_equals(lineage_last(member.lineage), first->root);
        has_sums_above |= holds_sums_above(&member, first);
        bool belongs = false, is_ancestor = false;
        for (const struct branch *b = first; b < tree->branches + tree->branch_count; b++) {
            belongs |= is_same_place(b, first) && member_belongs(&member, b->root, &tree->filter);
            is_ancestor |= lineage_has(b->lineage, lineage_last(member.lineage));
        }
        if (belongs)
            list_once(listing, files.items[i], &member.file);
        else if (is_ancestor)
            ARRAY_PUSH(paths->ancestors, paths->ancestor_count, memory_strdup(files.items[i]));
    }
    if (has_sums_above && !has_root && root_has_ended(tree))
        error_set(&paths->doubt, -ENODATA,
                  "calls may be left out: process %d has ended, and it or some of its descendants "
                  "may have been folded with other processes; name an ancestor, or their folder",
                  tree->pid);
    paths_free(&files);
}

void process_tree_list(const struct process_tree *tree, struct paths *paths)
{
    struct listing listing = {.paths = paths};
    for (size_t i = 0; i < tree->branch_count; i++) {
        size_t first = 0;
        while (!is_same_place(&tree->branches[first], &tree->branches[i]))
            first++;
        if (first == i)
            list_folder(tree, &tree->branches[i], &listing);
    }
    struct stat file;
    for (size_t i = 0; i < tree->live.count; i++)
        if (stat(tree->live.items[i], &file) == 0)
            list_once(&listing, tree->live.items[i], &file);
    HASH_CLEAR(hh, listing.seen);
    arena_free(&listing.arena);
}
