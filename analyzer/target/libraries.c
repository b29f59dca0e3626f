#include "analyzer/target/libraries.h"

#include "analyzer/util/memory.h"
#include "analyzer/util/procfs.h"
#include "analyzer/util/text.h"
#include "common/elf/arch.h"
#include "common/util/util.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum { LOADER_TIMEOUT_S = 10 };

/* Runs hwprof's own loader, as ldd does, and never the interpreter that the file names. */
static _Noreturn void become_loader(const char *path, int output)
{
    Dl_info loader;
    if (!dladdr((void *)getauxval(AT_BASE), &loader))
        _exit(1);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    static const char *const would_run_code[] = {"LD_AUDIT", "LD_WARN", "LD_BIND_NOW"};
    for (size_t i = 0; i < COUNT_OF(would_run_code); i++)
        unsetenv(would_run_code[i]);
    setenv("LD_TRACE_LOADED_OBJECTS", "1", 1);
    alarm(LOADER_TIMEOUT_S);
    execl(loader.dli_fname, loader.dli_fname, path, NULL);
    _exit(1);
}

/* "\tNAME => PATH (0x...)", "\tPATH (0x...)" or "\tNAME => not found". */
static void read_line(struct libraries *libraries, char *line, libraries_warn *warn)
{
    char *arrow = strstr(line, " => "), *address = strrchr(line, '(');
    if (*line++ != '\t')
        return;
    char *path = arrow ? arrow + strlen(" => ") : line;
    if (arrow && !strcmp(path, "not found\n")) {
        *arrow = '\0';
        warn("the library %s is not found, so its functions are left out", line);
    } else if (address && address > path && strchr(path, '/')) {
        address[-1] = '\0';
        ARRAY_PUSH(libraries->paths, libraries->count, memory_strdup(path));
    }
}

static bool ask_loader(struct libraries *libraries, const char *path, libraries_warn *warn)
{
    AUTO_FREE char *real_path = realpath(path, NULL); /* for $ORIGIN */
    int ends[2], status = -1;
    if (!real_path || pipe2(ends, O_CLOEXEC) < 0)
        return false;
    pid_t child = fork();
    if (!child)
        become_loader(real_path, ends[1]);
    close(ends[1]);
    AUTO_FCLOSE FILE *answer = fdopen(ends[0], "r");
    AUTO_FREE char *line = NULL;
    for (size_t size = 0; answer && getline(&line, &size, answer) > 0;)
        read_line(libraries, line, warn);
    return child > 0 && waitpid(child, &status, 0) == child && !status;
}

/* The path of musl's loader, which is also its C library, if the file names that; or NULL. */
static const char *find_musl(const struct elf_file *file)
{
    const Elf64_Phdr *segment = elf_file_segment(file, PT_INTERP);
    struct bytes bytes = segment ? elf_file_loaded(file, segment->p_vaddr) : (struct bytes){0};
    const char *path = (const char *)bytes.data;
    return bytes.size && memchr(path, 0, bytes.size) && strstr(path, "ld-musl") ? path : NULL;
}

struct libraries libraries_find(const struct elf_file *file, const char *path, libraries_warn *warn)
{
    struct libraries libraries = {0};
    if (!elf_file_dynamic(file, DT_NEEDED))
        return libraries;
    const char *musl = find_musl(file);
    if (musl) /* glibc's loader cannot find its others */
        ARRAY_PUSH(libraries.paths, libraries.count, memory_strdup(musl));
    else if (elf_file_dynamic(file, DT_AUDIT) || elf_file_dynamic(file, DT_DEPAUDIT))
        warn("the libraries of '%s' are left out: finding them would run its audit module", path);
    else if (!ask_loader(&libraries, path, warn))
        warn("the loader cannot find all libraries of '%s'; `ldd` says why", path);
    return libraries;
}

struct process_code {
    struct libraries *libraries;
    int pid;
    const char *program;
    libraries_warn *warn;
    uint64_t last_inode;
};

static bool add_mapped(const struct procfs_map *map, void *context)
{
    struct process_code *code = context;
    if (*map->path != '/' || map->inode == code->last_inode || !strcmp(map->path, code->program) ||
        !strncmp(map->path, "/memfd:", strlen("/memfd:")) ||
        !strncmp(text_basename(map->path), "libhwprof", strlen("libhwprof")))
        return false;
    code->last_inode = map->inode;
    if (strstr(map->path, " (deleted)"))
        code->warn("%s: the file is gone, so its functions are left out", map->path);
    else
        ARRAY_PUSH(code->libraries->paths, code->libraries->count,
                   procfs_reach(code->pid, map->path));
    return false;
}

int libraries_of_process(struct libraries *libraries, char **program, int pid, libraries_warn *warn,
                         struct error *err)
{
    AUTO_FREE char *link = memory_asprintf("/proc/%d/exe", pid);
    char path[PATH_MAX] = "";
    struct process_code code = {libraries, pid, path, warn, 0};
    int status = readlink(link, path, sizeof path - 1) < 0
                     ? -errno
                     : procfs_find_code(pid, add_mapped, &code);
    if (status == -EACCES || status == -EPERM)
        return error_set(err, status,
                         "process %d belongs to another user, or hides its mappings; name its "
                         "program instead, or run hwprof as root",
                         pid);
    if (status < 0)
        return error_set(err, status, "no program is running as process %d", pid);
    *program = strstr(path, " (deleted)") ? memory_strdup(link) : procfs_reach(pid, path);
    return 0;
}

void libraries_free(struct libraries *libraries)
{
    for (size_t i = 0; i < libraries->count; i++)
        free(libraries->paths[i]);
    free(libraries->paths);
}

bool libraries_are_static(const struct elf_file *file)
{
    return !elf_file_segment(file, PT_INTERP) &&
           (file->header->e_type == ET_EXEC || elf_file_dynamic(file, DT_FLAGS_1) & DF_1_PIE);
}

bool libraries_are_musl(const struct elf_file *file)
{
    return find_musl(file);
}

static const struct link_map *find_loaded(const char *path)
{
    struct stat wanted, status;
    if (stat(path, &wanted) < 0)
        return NULL;
    for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next)
        if (!stat(map->l_name, &status) && status.st_dev == wanted.st_dev &&
            status.st_ino == wanted.st_ino)
            return map;
    return NULL;
}

uint64_t libraries_resolve_ifunc(void *path, uint64_t resolver_file_vaddr)
{
    const struct link_map *map = find_loaded(path);
    if (!map)
        return 0;
    void *picked = arch_call_ifunc_resolver(map->l_addr + resolver_file_vaddr), *owner;
    Dl_info ignored;
    if (!dladdr1(picked, &ignored, &owner, RTLD_DL_LINKMAP) || owner != map)
        return 0;
    return (uintptr_t)picked - map->l_addr;
}
