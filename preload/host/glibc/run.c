#include "preload/host/glibc/run.h"

#include "common/control/file_name.h"
#include "preload/host/glibc/ancestors.h"
#include "preload/os/log.h"
#include "preload/os/memory.h"
#include "preload/os/seccomp.h"
#include "preload/os/syscall.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

struct run run;
static char program_path[PATH_MAX], program_name[PATH_MAX];
static struct utsname machine;
static struct stat first_root;
static char exported[RUN_SETTING_BYTES];

static uint64_t fresh_id(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    uint64_t mixed = ((uint64_t)now.tv_sec << 30 ^ (uint64_t)now.tv_nsec) * 0x9e3779b97f4a7c15ULL;
    return (mixed ^ (uint64_t)sys(getpid, 0)) | 1;
}

/* A daemon changes its directory, so the pattern is made absolute now. */
static void set_pattern(const char *output)
{
    char base[PATH_MAX] = "", escaped[2 * PATH_MAX + 1] = "";
    const char *home = getenv("HOME");
    if (!strncmp(output, "~/", 2) && home) {
        snprintf(base, sizeof base, "%s", home);
        output += 2;
    } else if (*output != '/' && sys(getcwd, (long)base, sizeof base) < 0) {
        snprintf(base, sizeof base, ".");
    }
    size_t length = 0;
    for (const char *at = base; *at; at++) {
        if (*at == '%')
            escaped[length++] = '%';
        escaped[length++] = *at;
    }
    if (length && escaped[length - 1] != '/')
        escaped[length] = '/';
    if (snprintf(run.pattern, sizeof run.pattern, "%s%s", escaped, output) >= PATH_MAX)
        run.pattern[0] = '\0';
}

/* AT_EXECFN is not the program's own name for a script, or when it is a path in /proc or /dev. */
static void find_program(void)
{
    const char *started = (const char *)getauxval(AT_EXECFN);
    char target[PATH_MAX];
    if (!sys_read_link("/proc/self/exe", program_path))
        snprintf(program_path, sizeof program_path, "%s", started);
    bool is_link = *started == '/' && strncmp(started, "/proc/", 6) &&
                   strncmp(started, "/dev/", 5) && sys_real_path(started, target) &&
                   !strcmp(target, program_path);
    snprintf(program_name, sizeof program_name, "%s", is_link ? started : program_path);
    /* The path keeps the kernel's mark, since another file may have that name by now. */
    char *mark = strstr(program_name, " (deleted)");
    if (mark)
        *mark = '\0';
}

void run_heed_filters(const char *inherited)
{
    struct run_variable variable;
    run_variable_parse(&variable, inherited);
    if (variable.forbids_trials)
        seccomp_forbid_trials();
}

void run_pass_on_filters(void)
{
    if (*run.monitor.token && !seccomp_allows_trials())
        exported[sizeof RUN_VARIABLE + RUN_NO_TRIALS_AT] = RUN_NO_TRIALS;
}

static void format_setting(void)
{
    run_variable_format(exported, &(struct run_variable){.id = run.id,
                                                         .monitor = run.monitor,
                                                         .log = run.log,
                                                         .lineage = ancestors_lineage(),
                                                         .pattern = run.pattern});
    run_pass_on_filters();
}

void run_set_monitor(const struct run_monitor *monitor)
{
    run.monitor = *monitor;
    format_setting();
}

void run_add_process(void)
{
    if (ancestors_add_self())
        format_setting();
}

const char *run_setting(void)
{
    return exported;
}

void run_join(const char *inherited, const char *output)
{
    sys(uname, (long)&machine);
    sys(newfstatat, AT_FDCWD, (long)"/", (long)&first_root);
    find_program();

    struct run_variable variable;
    bool joins = run_variable_parse(&variable, inherited);
    run.is_first = !joins || variable.is_first;
    run.id = joins ? variable.id : fresh_id();
    run.monitor = variable.monitor;
    ancestors_inherit(variable.lineage);
    if (joins && !(output && *output == '/'))
        snprintf(run.pattern, sizeof run.pattern, "%s", variable.pattern);
    else
        set_pattern(output ? output : "");
    ancestors_add_self();
    bool is_descendant = *ancestors_lineage() && strchr(ancestors_lineage() + 1, '/');
    run.log = is_descendant && variable.log ? variable.log : log_identity();
}

/* The initial stack has no room for one more variable, so the auxiliary vector, which follows the
 * environment, gives up AT_FLAGS, which Linux leaves at 0. That makes room for two:
 *
 *     before   e1 .. eN-1  eN   NULL  t0  v0    t1 v1 ..  AT_FLAGS 0  ..
 *     after    e1 .. eN-1  new  new   eN  NULL  t1 v1 ..  t0       v0 ..
 *
 * The loader's pointer to the vector now finds (eN, NULL) first: an entry of no known type, which
 * getauxval passes over. The last variable stays last, since some setproctitle functions take its
 * end for that of the strings. */
static bool insert_in_place(char **variables, size_t count, char *setting)
{
    Elf64_auxv_t *vector = (Elf64_auxv_t *)&variables[count + 1], *spare = vector;
    while (spare->a_type != AT_NULL && (spare->a_type != AT_FLAGS || spare->a_un.a_val))
        spare++;
    if (spare->a_type == AT_NULL)
        return false;
    *spare = *vector;
    size_t place = count ? count - 1 : 0;
    variables[count + 1] = count ? variables[place] : setting;
    variables[count + 2] = NULL;
    variables[place] = variables[place + 1] = setting;
    return true;
}

void run_export(char **initial_environment)
{
    char *setting = exported;
    format_setting();
    size_t count = 0;
    bool replaced = false;
    for (; environ[count]; count++)
        if (!strncmp(environ[count], RUN_VARIABLE "=", sizeof RUN_VARIABLE)) {
            environ[count] = setting;
            replaced = true;
        }
    if (replaced || (environ == initial_environment && insert_in_place(environ, count, setting)))
        return;
    /* setenv would call the host's allocator. */
    char **longer = memory_keep((count + 2) * sizeof *longer);
    if (!longer)
        return;
    memcpy(longer, environ, count * sizeof *longer);
    longer[count] = setting;
    environ = longer;
}

bool run_file_name(char name[PATH_MAX], unsigned attempt)
{
    const struct file_name_parts parts = {sys(getpid, 0), program_name, machine.nodename};
    *name = '\0';
    if (!file_name_expand(name, run.pattern, &parts))
        return false;
    struct stat found = {0};
    sys(newfstatat, AT_FDCWD, (long)name, (long)&found);
    bool has_slash = name[strlen(name) - 1] == '/';
    if ((has_slash || S_ISDIR(found.st_mode)) &&
        !file_name_expand(name, &("/" FILE_NAME_IN_FOLDER)[has_slash], &parts))
        return false;
    return file_name_number(name, attempt, parts.pid);
}

bool run_has_new_root(void)
{
    struct stat root = {0};
    return !sys(newfstatat, AT_FDCWD, (long)"/", (long)&root) &&
           (root.st_dev != first_root.st_dev || root.st_ino != first_root.st_ino);
}

const char *run_program_path(void)
{
    return program_path;
}

const char *run_program_name(void)
{
    return program_name;
}

const char *run_host_name(void)
{
    return machine.nodename;
}
