#include "analyzer/target/destination.h"

#include "analyzer/util/memory.h"
#include "analyzer/util/text.h"
#include "common/control/file_name.h"
#include "common/control/run_variable.h"
#include "common/util/util.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#define DEFAULT_NAME "hwprof.%p.hwp"

/* Escapes the text, so that it has no placeholders as a pattern. */
static char *quote(const char *text)
{
    char *pattern = memory_calloc(strlen(text) + 1, 2), *end = pattern;
    for (; *text; text++) {
        *end++ = *text;
        if (*text == '%')
            *end++ = '%';
    }
    return pattern;
}

static bool is_placeholder(const char *text)
{
    return text[0] == '%' && text[1] && strchr("peh", text[1]);
}

/* The first `length` bytes of a pattern as a glob. `globs` has one for each of %p, %e and %h. */
static char *as_glob(const char *pattern, size_t length, const char *const globs[3])
{
    char *glob = memory_strdup("");
    for (const char *c = pattern; c < pattern + length; c++) {
        AUTO_FREE char *before = glob;
        if (is_placeholder(c))
            glob = memory_asprintf("%s%s", before, globs[strcspn("peh", (char[]){c[1], '\0'})]);
        else
            glob = memory_asprintf("%s%s%c", before, strchr("*?[\\", *c) ? "\\" : "", *c);
        c += is_placeholder(c) || (c[0] == '%' && c[1] == '%');
    }
    return glob;
}

static const char *const any_process[] = {"[0-9]*", "*", "*"};

/* The folder of a pattern, or NULL if it has a placeholder. */
static char *folder_of(const char *pattern)
{
    char *folder = memory_calloc(strlen(pattern) + 1, 1), *end = folder;
    for (const char *c = pattern, *name = text_basename(pattern); c < name; c++) {
        if (is_placeholder(c)) {
            free(folder);
            return NULL;
        }
        *end++ = *c;
        c += c[0] == '%' && c[1] == '%';
    }
    return folder;
}

int destination_resolve(char **pattern, const char *output, struct error *err)
{
    output = output && *output ? output : DEFAULT_NAME;
    AUTO_FREE char *here = output[0] == '/' ? memory_strdup("") : getcwd(NULL, 0);
    if (!here)
        return error_set_errno(err, "cannot record in the current folder");
    AUTO_FREE char *base = quote(here);
    struct stat file;
    bool is_folder = stat(output, &file) == 0 && S_ISDIR(file.st_mode);
    AUTO_FREE char *given = is_folder ? quote(output) : memory_strdup(output);
    const char *rest = !*text_basename(output) ? DEFAULT_NAME : is_folder ? "/" DEFAULT_NAME : "";
    *pattern =
        memory_asprintf("%s%s%s%s", base, *base && strcmp(base, "/") ? "/" : "", given, rest);
    return 0;
}

static char *output_for_runs(const char *output)
{
    if (!output || !*output)
        return memory_asprintf(PATHS_RUNS_FOLDER("%d") "/", getpid());
    const char *name = text_basename(output), *dot = strrchr(name, '.');
    if (!*name || strstr(output, "%p"))
        return memory_strdup(output);
    if (dot && strcmp(dot, ".hwp") == 0)
        return memory_asprintf("%.*s.%%p.hwp", (int)(dot - output), output);
    return memory_asprintf("%s/", output);
}

/* `folder` is absolute and ends with a slash. */
static int make_folder(char *folder, struct error *err)
{
    for (char *slash = folder; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        bool exists = access(folder, F_OK) == 0 || mkdir(folder, 0777) == 0 || errno == EEXIST;
        *slash = '/';
        if (!exists)
            break;
        if (!slash[1] && access(folder, W_OK | X_OK) == 0)
            return 0;
    }
    if (!folder[1] && access(folder, W_OK) == 0)
        return 0;
    return error_set(err, -errno, "cannot write to the folder '%s': %s; choose another with -o",
                     folder, strerror(errno));
}

int destination_prepare(char **pattern, const char *output, uint64_t runs, struct error *err)
{
    AUTO_FREE char *for_runs = runs > 1 ? output_for_runs(output) : NULL;
    if (destination_resolve(pattern, for_runs ? for_runs : output, err) < 0)
        return err->code;
    AUTO_FREE char *folder = folder_of(*pattern);
    return folder ? make_folder(folder, err) : 0;
}

int destination_draw_run(uint64_t *run_id, struct error *err)
{
    if (getrandom(run_id, sizeof *run_id, 0) < 0)
        return error_set_errno(err, "cannot draw a number for the run");
    *run_id |= 1; /* 0 means any run */
    return 0;
}

char *destination_run_text(uint64_t run_id, const char *pattern)
{
    char setting[RUN_SETTING_BYTES];
    return memory_strdup(run_variable_format(
        setting, &(struct run_variable){.is_first = true, .id = run_id, .pattern = pattern}));
}

int destination_create(char **path, const char *pattern, int pid, const char *program,
                       struct error *err)
{
    struct utsname machine = {0};
    uname(&machine);
    const struct file_name_parts parts = {pid, program, machine.nodename};
    for (unsigned attempt = 1;; attempt++) {
        char name[PATH_MAX] = "";
        if (!file_name_expand(name, pattern, &parts) || !file_name_number(name, attempt, 0))
            return error_set(err, -ENAMETOOLONG, "the name '%s' is too long", pattern);
        AUTO_FREE char *folder = memory_asprintf("%.*s", (int)(text_basename(name) - name), name);
        if (attempt == 1 && make_folder(folder, err) < 0)
            return err->code;
        int fd = open(name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (fd >= 0) {
            *path = memory_strdup(name);
            return fd;
        }
        if (errno != EEXIST)
            return error_set_errno(err, "cannot write '%s'", name);
    }
}

void destination_collect(struct paths *paths, const char *pattern, const uint64_t *run_ids,
                         size_t run_count)
{
    AUTO_FREE char *folders =
        as_glob(pattern, (size_t)(text_basename(pattern) - pattern), any_process);
    paths_add_runs(paths, folders, run_ids, run_count);
}

static char *glob_for_text(const char *text)
{
    AUTO_FREE char *pattern = quote(text);
    return as_glob(pattern, strlen(pattern), any_process);
}

bool destination_names(const char *pattern, const char *program, const struct stat *file)
{
    struct utsname machine = {0};
    uname(&machine);
    AUTO_FREE char *name = glob_for_text(text_basename(program));
    AUTO_FREE char *host = glob_for_text(machine.nodename);
    AUTO_FREE char *names =
        as_glob(pattern, strlen(pattern), (const char *[]){any_process[0], name, host});
    glob_t found = {0};
    glob(names, GLOB_NOSORT, NULL, &found);
    bool is_named = false;
    for (size_t i = 0; i < found.gl_pathc && !is_named; i++) {
        struct stat other;
        is_named = stat(found.gl_pathv[i], &other) == 0 && other.st_dev == file->st_dev &&
                   other.st_ino == file->st_ino;
    }
    globfree(&found);
    return is_named;
}
