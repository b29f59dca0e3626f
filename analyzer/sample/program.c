#include "analyzer/sample/program.h"

#include "analyzer/sample/task_files.h"
#include "analyzer/util/memory.h"
#include "analyzer/util/text.h"
#include "common/util/util.h"

#include <limits.h>
#include <string.h>

enum { COMMAND_BYTES = 1024 };

char *program_file(pid_t pid)
{
    char path[PATH_MAX];
    AUTO_FREE char *link = memory_asprintf("/proc/%d/exe", pid);
    ssize_t length = readlink(link, path, sizeof path - 1);
    if (length <= 0)
        return NULL;
    path[length] = '\0';
    *(strstr(path, " (deleted)") ?: path + length) = '\0';
    return memory_strdup(path);
}

static char *read_command(pid_t pid)
{
    char text[COMMAND_BYTES];
    ssize_t length = task_read((struct task_id){pid, pid}, "cmdline", text, sizeof text);
    while (length > 0 && !text[length - 1])
        length--;
    for (ssize_t i = 0; i < length; i++)
        if (!text[i])
            text[i] = ' ';
    return length > 0 ? memory_strdup(text) : NULL;
}

static bool leads_to(const char *path, const char *file)
{
    AUTO_FREE char *real = *path == '/' ? realpath(path, NULL) : NULL;
    return real && !strcmp(real, file);
}

/* Debian's redis-server, say, is a link to redis-check-rdb. */
static char *find_path(const char *file, const char *command, const char *name)
{
    AUTO_FREE char *word = memory_asprintf("%.*s", (int)strcspn(command, " "), command);
    int folder_length = (int)(text_basename(file) - file);
    AUTO_FREE char *by_word = memory_asprintf("%.*s%s", folder_length, file, text_basename(word));
    AUTO_FREE char *by_name = memory_asprintf("%.*s%s", folder_length, file, name);
    return memory_strdup(leads_to(by_name, file)   ? by_name
                         : leads_to(by_word, file) ? by_word
                         : leads_to(word, file)    ? word
                                                   : file);
}

/* By the time that perf's record is read, the process may have ended or executed again. */
struct program program_describe(pid_t pid, const char *file, const char *name)
{
    AUTO_FREE char *present = program_file(pid);
    bool is_present = !file || (present && !strcmp(present, file));
    struct program program = {memory_strdup(file ?: present ?: name),
                              .command = is_present ? read_command(pid) : NULL};
    program.path = find_path(program.file, program.command ?: "", name);
    program.command = program.command ?: memory_strdup(text_basename(program.path));
    return program;
}

struct program program_copy(const struct program *program)
{
    return (struct program){memory_strdup(program->file), memory_strdup(program->path),
                            memory_strdup(program->command)};
}

void program_free(struct program *program)
{
    free(program->file);
    free(program->path);
    free(program->command);
    *program = (struct program){0};
}
