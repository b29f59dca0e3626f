#include "analyzer/record/destination.h"

#include "analyzer/cli/memory.h"
#include "analyzer/cli/text.h"
#include "common/base/util.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#define DEFAULT_NAME "hwprof.%p.hwp"

/* As a pattern that stands for just this text. */
static char *quote(const char *text)
{
    char *pattern = xcalloc(strlen(text) + 1, 2), *end = pattern;
    for (; *text; text++) {
        *end++ = *text;
        if (*text == '%')
            *end++ = '%';
    }
    return pattern;
}

/* The folder of a pattern: as a glob, or else as a path, which is NULL if it has a placeholder. */
static char *folder_of(const char *pattern, bool as_glob)
{
    char *folder = xcalloc(strlen(pattern) + 1, 2), *end = folder;
    for (const char *c = pattern, *name = text_basename(pattern); c < name; c++) {
        bool is_placeholder = c[0] == '%' && strchr("peh", c[1]);
        if (is_placeholder && !as_glob) {
            free(folder);
            return NULL;
        }
        if (as_glob && strchr("*?[\\", *c))
            *end++ = '\\';
        *end++ = (char)(is_placeholder ? '*' : *c);
        c += is_placeholder || (c[0] == '%' && c[1] == '%');
    }
    return folder;
}

int destination_resolve(char **pattern, const char *output, struct error *err)
{
    output = output && *output ? output : DEFAULT_NAME;
    AUTO_FREE char *here = output[0] == '/' ? xstrdup("") : getcwd(NULL, 0);
    if (!here)
        return error_set_errno(err, "cannot record in the current folder");
    AUTO_FREE char *base = quote(here);
    struct stat file;
    bool is_folder = stat(output, &file) == 0 && S_ISDIR(file.st_mode);
    AUTO_FREE char *given = is_folder ? quote(output) : xstrdup(output);
    const char *rest = !*text_basename(output) ? DEFAULT_NAME : is_folder ? "/" DEFAULT_NAME : "";
    *pattern = xasprintf("%s%s%s%s", base, *base && strcmp(base, "/") ? "/" : "", given, rest);
    return 0;
}

static char *output_for_runs(const char *output)
{
    if (!output || !*output)
        return xasprintf(PATHS_RUNS_FOLDER("%d") "/", getpid());
    const char *name = text_basename(output), *dot = strrchr(name, '.');
    if (!*name || strstr(output, "%p"))
        return xstrdup(output);
    if (dot && strcmp(dot, ".hwp") == 0)
        return xasprintf("%.*s.%%p.hwp", (int)(dot - output), output);
    return xasprintf("%s/", output);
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
    AUTO_FREE char *folder = folder_of(*pattern, false);
    return folder ? make_folder(folder, err) : 0;
}

void destination_collect(struct paths *paths, const char *pattern, const uint64_t *run_ids,
                         size_t run_count)
{
    AUTO_FREE char *folders = folder_of(pattern, true);
    paths_add_runs(paths, folders, run_ids, run_count);
}
