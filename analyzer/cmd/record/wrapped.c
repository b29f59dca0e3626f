#include "analyzer/cmd/record/wrapped.h"

#include "analyzer/cmd/record/inlined_names.h"
#include "analyzer/sample/program.h"
#include "analyzer/sample/task_files.h"
#include "analyzer/util/background.h"
#include "analyzer/util/clock.h"
#include "analyzer/util/memory.h"
#include "common/util/util.h"

#include <dirent.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

enum {
    /* The rest between looks grows with the time since a program was new, and with their cost. */
    SHORTEST_REST_NS = 2000000,
    LONGEST_REST_NS = 25000000,
    QUIET_FACTOR = 20,
    COST_FACTOR = 50,
    MOST_PROGRAMS = 4096,
};

struct file_id {
    uint64_t device, inode, changed_s, changed_ns;
};

struct wrapped {
    const char *selectors;
    int root;
    void (*found)(void *context, const char *program, uint64_t late_ns);
    void *context;
    struct background watcher;
    struct file_id *seen;
    size_t seen_count;
};

static bool runs_new_program(struct wrapped *wrapped, pid_t pid)
{
    AUTO_FREE char *link = memory_asprintf("/proc/%d/exe", pid);
    struct stat file;
    if (stat(link, &file) < 0)
        return false;
    const struct file_id id = {file.st_dev, file.st_ino, (uint64_t)file.st_mtim.tv_sec,
                               (uint64_t)file.st_mtim.tv_nsec};
    for (size_t i = 0; i < wrapped->seen_count; i++)
        if (!memcmp(&wrapped->seen[i], &id, sizeof id))
            return false;
    ARRAY_PUSH(wrapped->seen, wrapped->seen_count, id);
    return true;
}

/* The path of a program that has not been seen, in this process or below; or NULL. */
static char *find_new_program(struct wrapped *wrapped, pid_t pid)
{
    char *program = runs_new_program(wrapped, pid) ? program_file(pid) : NULL;
    AUTO_FREE char *path = memory_asprintf("/proc/%d/task", pid);
    DIR *threads = opendir(path);
    for (const struct dirent *entry; threads && !program && (entry = readdir(threads));) {
        char list[4096], *at = list;
        task_read((struct task_id){pid, (pid_t)strtol(entry->d_name, NULL, 10)}, "children", list,
                  sizeof list);
        for (pid_t child; !program && (child = (pid_t)strtol(at, &at, 10)) > 0 && *at == ' ';)
            program = find_new_program(wrapped, child);
    }
    if (threads)
        closedir(threads);
    return program;
}

static void *watch(void *context)
{
    struct wrapped *wrapped = context;
    uint64_t news_ns = clock_now_ns(), looked_ns = news_ns;
    for (uint64_t rest_ns = 0;
         wrapped->seen_count < MOST_PROGRAMS && background_rests(&wrapped->watcher, rest_ns);) {
        uint64_t now_ns = clock_now_ns(), used_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
        AUTO_FREE char *program = find_new_program(wrapped, wrapped->root);
        used_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - used_ns;
        if (program && inlined_names_are_in(wrapped->selectors, program)) {
            wrapped->found(wrapped->context, program, clock_now_ns() - looked_ns);
            break;
        }
        *(program ? &news_ns : &looked_ns) = now_ns;
        rest_ns = MIN(SHORTEST_REST_NS + (now_ns - news_ns) / QUIET_FACTOR, LONGEST_REST_NS);
        rest_ns = program ? 0 : MAX(rest_ns, COST_FACTOR * used_ns);
    }
    return NULL;
}

struct wrapped *wrapped_watch(const char *selectors, int root,
                              void (*found)(void *context, const char *program, uint64_t late_ns),
                              void *context)
{
    struct wrapped *wrapped = memory_calloc(1, sizeof *wrapped);
    *wrapped = (struct wrapped){selectors, root, found, .context = context};
    struct error ignored;
    if (background_start(&wrapped->watcher, watch, wrapped, &ignored) == 0)
        return wrapped;
    free(wrapped);
    return NULL;
}

void wrapped_end(struct wrapped *wrapped)
{
    if (!wrapped)
        return;
    background_end(&wrapped->watcher);
    free(wrapped->seen);
    free(wrapped);
}
