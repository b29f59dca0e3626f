/* program: tells ahead of a run whether and how a program can be measured. See launch.h. */
#include "analyzer/target/launch.h"
#include "analyzer/target/libraries.h"
#include "analyzer/util/memory.h"
#include "common/util/util.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

/* The kernel's limits on a #! line, and on scripts that are run by scripts. */
enum { FIRST_LINE_BYTES = 256, MOST_SCRIPTS = 4 };

static bool is_executable(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 && S_ISREG(file.st_mode) && access(path, X_OK) == 0;
}

char *launch_find_program(const char *word)
{
    if (strchr(word, '/'))
        return is_executable(word) ? memory_strdup(word) : NULL;
    const char *setting = getenv("PATH");
    AUTO_FREE char *folders = memory_strdup(setting ? setting : "/bin:/usr/bin");
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
        char *path = memory_asprintf("%s/%s", *folder ? folder : ".", word);
        if (is_executable(path))
            return path;
        free(path);
    }
    return NULL;
}

/* How running the file would raise privileges, or NULL. The loader then ignores LD_PRELOAD. */
static const char *privilege_of(const char *path)
{
    struct stat file;
    struct statvfs mount;
    if (stat(path, &file) != 0 || (statvfs(path, &mount) == 0 && mount.f_flag & ST_NOSUID))
        return NULL;
    bool changes_ids = prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) != 1;
    if (changes_ids && file.st_mode & S_ISUID && file.st_uid != getuid())
        return "is setuid";
    if (changes_ids && file.st_mode & S_ISGID && file.st_mode & S_IXGRP && file.st_gid != getgid())
        return "is setgid";
    if (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0)
        return "has file capabilities";
    return NULL;
}

static int check_linking(const char *path, bool *needs_injection, struct error *err)
{
    struct elf_file file = {0};
    if (elf_file_open(&file, path, err) < 0)
        return error_prefix(err, "cannot profile '%s'", path);
    *needs_injection = libraries_are_static(&file) || libraries_are_musl(&file);
    elf_file_close(&file);
    return 0;
}

static int check_file(const char *path, int scripts, bool *needs_injection, struct error *err)
{
    char head[FIRST_LINE_BYTES + 1] = "";
    AUTO_CLOSE int fd = is_executable(path) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    bool readable = fd >= 0 && read(fd, head, FIRST_LINE_BYTES) > 0;
    if (readable && strncmp(head, "#!", 2) == 0) {
        char *interpreter = head + 2 + strspn(head + 2, " \t");
        interpreter[strcspn(interpreter, " \t\n")] = '\0';
        if (scripts < MOST_SCRIPTS &&
            check_file(interpreter, scripts + 1, needs_injection, err) < 0)
            return error_prefix(err, "the interpreter of '%s'", path);
        return 0;
    }
    const char *privilege = privilege_of(path);
    if (privilege)
        return error_set(err, -EPERM,
                         "'%s' %s, so the loader ignores LD_PRELOAD for it; profile a plain copy "
                         "of it, or run hwprof as the user that it would become",
                         path, privilege);
    return readable && strncmp(head, ELFMAG, SELFMAG) == 0
               ? check_linking(path, needs_injection, err)
               : 0;
}

int launch_check_program(const char *program, struct error *err)
{
    AUTO_FREE char *path = launch_find_program(program);
    return path ? check_file(path, 0, &(bool){false}, err) : 0;
}

bool launch_needs_injection(const char *program)
{
    AUTO_FREE char *path = launch_find_program(program);
    bool needs_injection = false;
    struct error ignored;
    return path && check_file(path, 0, &needs_injection, &ignored) == 0 && needs_injection;
}
