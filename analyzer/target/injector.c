#include "analyzer/target/injector.h"

#include "analyzer/target/destination.h"
#include "analyzer/target/launch.h"
#include "analyzer/util/agents.h"
#include "analyzer/util/memory.h"
#include "analyzer/util/text.h"
#include "common/control/agent.h"
#include "common/util/util.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define PREFIX "hwprof: "

enum { MOST_WORDS = 9 };

static char *find_program(struct error *err)
{
    AUTO_FREE char *library = NULL;
    if (launch_find_library(&library, err) < 0)
        return NULL;
    char *path =
        memory_asprintf("%.*s" INJECTOR_FILE, (int)(text_basename(library) - library), library);
    if (access(path, X_OK) == 0)
        return path;
    error_set(err, -errno, "cannot run '%s': %s; it has to lie beside the library", path,
              strerror(errno));
    free(path);
    return NULL;
}

static void set_environment(const struct injector_request *request)
{
    for (const char *const *setting = request->environment; setting && *setting; setting++)
        putenv((char *)*setting);
    setenv("HWPROF_FUNCS", request->selectors ?: "", 1);
    AUTO_FREE char *run =
        request->pattern ? destination_run_text(request->run_id, request->pattern) : NULL;
    if (run)
        setenv("HWPROF_RUN", run, 1);
}

static void pass_agents_file(const char **words)
{
    int fd = fcntl(agents_file(), F_DUPFD, STDERR_FILENO + 1);
    while (*words)
        words++;
    *words = fd < 0 ? NULL : memory_asprintf("--agents-fd=%d", fd);
}

/* Its output goes to `records`, and its errors to `messages`. */
_Noreturn static void become_injector(const char **words, const struct injector_request *request,
                                      int records, int messages)
{
    if (request)
        set_environment(request);
    unsetenv("LD_PRELOAD");
    unsetenv("POSIXLY_CORRECT"); /* its options follow its operands */
    pass_agents_file(words);
    records = fcntl(records, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    dup2(fcntl(messages, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), STDERR_FILENO);
    dup2(records, STDOUT_FILENO);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execv(words[0], (char **)words);
    dprintf(STDERR_FILENO, PREFIX "cannot run " INJECTOR_FILE ": %s\n", strerror(errno));
    _exit(1);
}

/* The caller frees the text, which has a NUL after its `size` bytes. */
static char *read_whole(int fd, size_t *size)
{
    struct stat file = {0};
    fstat(fd, &file);
    char *text = memory_calloc((size_t)file.st_size + 1, 1);
    ssize_t got = pread(fd, text, (size_t)file.st_size, 0);
    *size = got > 0 ? (size_t)got : 0;
    return text;
}

/* What follows a word and a space at the start of a record, or NULL. */
static char *after(char *record, const char *word)
{
    size_t length = strlen(word);
    return strncmp(record, word, length) == 0 && record[length] == ' ' ? record + length + 1 : NULL;
}

/* Each process may tell the same ones. */
static void add_selector(struct injector_result *result, const char *selector)
{
    AUTO_FREE char *before = result->added;
    AUTO_FREE char *list = memory_asprintf(",%s,", before ?: "");
    AUTO_FREE char *item = memory_asprintf(",%s,", selector);
    result->added = !before              ? memory_strdup(selector)
                    : strstr(list, item) ? memory_strdup(before)
                                         : memory_asprintf("%s,%s", before, selector);
}

static void take_record(struct injector_result *result, char *record)
{
    static const char *const changes[] = {
        [INJECTOR_ATTACHED] = "attached",
        [INJECTOR_CHANGED] = "changed",
        [INJECTOR_DETACHED] = "detached",
    };
    char *rest;
    for (enum injector_change change = 0; change < COUNT_OF(changes); change++) {
        if (!(rest = after(record, changes[change])))
            continue;
        struct injector_process process = {change, .pid = (int)strtol(rest, &rest, 10)};
        process.added = strtoull(rest, &rest, 10);
        process.removed = strtoull(rest, &rest, 10);
        process.path = memory_strdup(rest + (*rest == ' '));
        ARRAY_PUSH(result->processes, result->count, process);
    }
    if ((rest = after(record, "added")))
        add_selector(result, rest);
}

static bool fail(struct injector_result *result, const struct error *err)
{
    AUTO_FREE char *before = result->messages;
    AUTO_FREE char *line = text_printable(err->text);
    result->messages = memory_asprintf("%s" PREFIX "%s\n", before ?: "", line);
    return false;
}

/* Fills in words[0], and needs room for one more word. Its output goes into files, since what it
 * leaves running would keep a pipe open. */
static bool run(const char **words, const struct injector_request *request,
                struct injector_result *result)
{
    *result = (struct injector_result){0};
    struct error err;
    AUTO_FREE char *program = find_program(&err);
    if (!program)
        return fail(result, &err);
    words[0] = program;
    AUTO_CLOSE int records = memfd_create("records", MFD_CLOEXEC);
    AUTO_CLOSE int messages = memfd_create("messages", MFD_CLOEXEC);
    struct sigaction on_child;
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &on_child);
    pid_t pid = records < 0 || messages < 0 ? -1 : fork();
    if (pid == 0)
        become_injector(words, request, records, messages);
    int status = 0;
    int code = pid < 0 || waitpid(pid, &status, 0) < 0
                   ? error_set_errno(&err, "cannot run " INJECTOR_FILE)
                   : 0;
    sigaction(SIGCHLD, &on_child, NULL);
    if (code < 0)
        return fail(result, &err);

    size_t size;
    result->messages = read_whole(messages, &size);
    AUTO_FREE char *text = read_whole(records, &size);
    for (char *record = text; record < text + size; record += strlen(record) + 1)
        take_record(result, record);
    if (WIFSIGNALED(status))
        error_set(&err, -EIO, INJECTOR_FILE " was ended by signal %d", WTERMSIG(status));
    else if (status && !*result->messages)
        error_set(&err, -EIO, INJECTOR_FILE " failed with status %d", WEXITSTATUS(status));
    else
        return status == 0;
    return fail(result, &err);
}

bool injector_run(const struct injector_request *request, struct injector_result *result)
{
    AUTO_FREE char *pid = memory_asprintf("%d", request->pid);
    const char *words[MOST_WORDS] = {NULL, request->verb == INJECTOR_ATTACH ? "attach" : "detach"};
    const char **next = words + 2;
    if (request->verb == INJECTOR_TAKE_BACK)
        *next++ = "--take-back";
    if (request->filter.no_children)
        *next++ = "--no-children";
    if (request->filter.program) {
        *next++ = "--program";
        *next++ = text_basename(request->filter.program);
    }
    *next = pid;
    return run(words, request, result);
}

void injector_free(struct injector_result *result)
{
    for (size_t i = 0; i < result->count; i++)
        free(result->processes[i].path);
    free(result->processes);
    free(result->added);
    free(result->messages);
}

const struct injector_process *injector_find(const struct injector_result *result, int pid)
{
    for (size_t i = 0; i < result->count; i++)
        if (result->processes[i].pid == pid)
            return &result->processes[i];
    return NULL;
}

size_t injector_count(const struct injector_result *result, enum injector_change change)
{
    size_t count = 0;
    for (size_t i = 0; i < result->count; i++)
        count += result->processes[i].change == change;
    return count;
}

char *injector_reason(const struct injector_result *result)
{
    const char *line = result->messages;
    line += strncmp(line, PREFIX, strlen(PREFIX)) == 0 ? strlen(PREFIX) : 0;
    return memory_asprintf("%.*s", (int)strcspn(line, "\n"), line);
}

int injector_await_exec(pid_t child, struct error *err)
{
    AUTO_FREE char *pid = memory_asprintf("%d", child);
    struct injector_result result;
    bool is_waiting = run((const char *[MOST_WORDS]){NULL, "at-exec", pid, pid}, NULL, &result);
    AUTO_FREE char *reason = injector_reason(&result);
    injector_free(&result);
    return is_waiting ? 0 : error_set(err, -EPERM, "%s", reason);
}
