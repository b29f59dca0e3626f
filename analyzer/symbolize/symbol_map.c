#include "analyzer/symbolize/symbol_map.h"

#include "analyzer/util/clock.h"
#include "analyzer/util/memory.h"
#include "analyzer/util/procfs.h"
#include "common/patch/image.h"
#include "common/util/util.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>

enum { LINE_BYTES_MAX = 4096, ENTRIES_MAX = 1 << 22, KERNEL_FUNCTION_BYTES_MAX = 1 << 18 };

struct entry {
    uint64_t start, end;
    uint64_t reach; /* the highest `end` up to here */
    size_t order;   /* in the file */
    const char *name;
};

struct symbol_map {
    bool is_kernel;
    char *path;
    int folder; /* a container's /tmp, which is out of reach once it has ended; or -1 */
    uid_t owner;
    time_t start_unix;
    off_t bytes_read;
    struct entry *entries; /* by start */
    size_t count;
    struct arena names;
};

struct symbol_map *symbol_map_of_kernel(void)
{
    struct symbol_map *map = memory_calloc(1, sizeof *map);
    *map = (struct symbol_map){true, memory_strdup("/proc/kallsyms"), .folder = -1};
    return map;
}

struct symbol_map *symbol_map_of_process(pid_t pid, uint64_t start_ticks)
{
    struct symbol_map *map = memory_calloc(1, sizeof *map);
    AUTO_FREE char *folder = procfs_reach(pid, "/tmp");
    AUTO_FREE char *process = memory_asprintf("/proc/%d", pid);
    map->folder = strcmp(folder, "/tmp") ? open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    map->path = memory_asprintf("%sperf-%d.map", map->folder < 0 ? "/tmp/" : "",
                                procfs_inner_pid(pid) ?: pid);
    struct stat status;
    map->owner = stat(process, &status) == 0 ? status.st_uid : geteuid();
    uint64_t boot_ns = clock_read_ns(CLOCK_REALTIME) - clock_read_ns(CLOCK_BOOTTIME);
    map->start_unix =
        (time_t)(boot_ns / NS_PER_SECOND + start_ticks / (uint64_t)sysconf(_SC_CLK_TCK));
    return map;
}

void symbol_map_close(struct symbol_map *map)
{
    if (!map)
        return;
    if (map->folder >= 0)
        close(map->folder);
    arena_free(&map->names);
    free(map->entries);
    free(map->path);
    free(map);
}

/* The kernel's lines are "ADDRESS TYPE NAME\t[MODULE]", and a runtime's "ADDRESS SIZE NAME". Those
 * who may not see the kernel's addresses get zeros. */
static void add_line(struct symbol_map *map, char *line)
{
    char *rest;
    uint64_t start = strtoull(line, &rest, 16), size = KERNEL_FUNCTION_BYTES_MAX;
    if (!start || *rest != ' ' || !rest[1])
        return;
    if (!map->is_kernel)
        size = strtoull(rest, &rest, 16);
    else if (strchr("tTwW", rest[1]))
        rest += 2;
    else
        return;
    rest += strspn(rest, " ");
    rest[strcspn(rest, map->is_kernel ? "\t\n" : "\r\n")] = '\0';
    const struct entry entry = {start, start + MIN(size, UINT64_MAX - start), .order = map->count};
    if (!*rest || map->count == ENTRIES_MAX)
        return;
    ARRAY_PUSH(map->entries, map->count, entry);
    map->entries[map->count - 1].name = arena_strdup(&map->names, rest);
}

static bool is_trusted(const struct symbol_map *map, const struct stat *status)
{
    return S_ISREG(status->st_mode) && (status->st_uid == map->owner || status->st_uid == 0) &&
           status->st_mtime >= map->start_unix - 1;
}

/* A line that is still being written is left for the next time, and a long one is cut. */
static void read_lines(struct symbol_map *map, FILE *file)
{
    char line[LINE_BYTES_MAX];
    while (fgets(line, sizeof line, file)) {
        int last = strchr(line, '\n') ? '\n' : 0;
        while (last != '\n' && last != EOF)
            last = getc(file);
        if (last == EOF)
            return;
        add_line(map, line);
        map->bytes_read = map->is_kernel ? 1 : ftello(file);
    }
}

static int by_start(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return ORDER(a->start, b->start) ?: ORDER(a->order, b->order);
}

void symbol_map_update(struct symbol_map *map)
{
    if (map->is_kernel && map->bytes_read)
        return;
    int fd = openat(map->folder, map->path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    AUTO_FCLOSE FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    struct stat status;
    if (!file || fstat(fd, &status) != 0 || (!map->is_kernel && !is_trusted(map, &status)))
        return;
    if (status.st_size >= map->bytes_read) /* or else it has been written anew */
        fseeko(file, map->bytes_read, SEEK_SET);
    size_t known = map->count;
    read_lines(map, file);
    if (map->count == known)
        return;
    ARRAY_SORT(map->entries, map->count, by_start);
    for (size_t i = 0; i < map->count; i++)
        map->entries[i].reach = MAX(map->entries[i].end, i ? map->entries[i - 1].reach : 0);
}

const char *symbol_map_find(const struct symbol_map *map, uint64_t address, uint64_t *start)
{
    const struct entry *found = NULL;
    size_t below = sorted_below(map->entries, map->count, sizeof *map->entries, address + 1);
    for (; below && map->entries[below - 1].reach > address && !(found && map->is_kernel);
         below--) {
        const struct entry *entry = &map->entries[below - 1];
        if (address < entry->end && (!found || entry->order > found->order))
            found = entry;
    }
    if (found)
        *start = found->start;
    return found ? found->name : NULL;
}
