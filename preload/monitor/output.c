#include "preload/monitor/output.h"

#include "common/control/command_log.h"
#include "common/control/file_name.h"
#include "common/control/run_variable.h"
#include "common/util/util.h"
#include "preload/monitor/monitor.h"
#include "preload/monitor/tasks.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/utsname.h>

static struct {
    int fd;
    uint64_t run_id;
    char path[PATH_MAX]; /* of that folder; it ends in a slash */
    char rest[PATH_MAX]; /* the pattern below it */
    struct utsname machine;
} output = {.fd = -1};

static void open_folder(void)
{
    struct run_variable run;
    if (!run_variable_parse(&run, getenv(RUN_VARIABLE)) || *run.pattern != '/')
        return;
    const char *pattern = run.pattern;
    if (strstr(pattern, "%h")) /* an inherited seccomp filter may kill for it */
        uname(&output.machine);
    size_t length = file_name_fixed_length(pattern);
    output.run_id = run.id;
    char fixed[PATH_MAX];
    snprintf(fixed, sizeof fixed, "%.*s", (int)length, pattern);
    snprintf(output.rest, sizeof output.rest, "%s", pattern + length);
    const struct file_name_parts parts = {.program = "", .host = output.machine.nodename};
    if (file_name_expand(output.path, fixed, &parts))
        output.fd = open(output.path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

void output_pin_folder(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_folder);
}

/* The file's path below the run's folder. */
static bool relative_name(char name[PATH_MAX], pid_t pid)
{
    struct tasks tasks;
    tasks_open(&tasks, pid);
    char link[64], program[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/%d/exe", tasks.proc_pid);
    tasks_close(&tasks);
    bool is_known = readlink(link, program, sizeof program - 1) > 0;
    const struct file_name_parts parts = {pid, is_known ? program : "unknown",
                                          output.machine.nodename};
    *name = '\0';
    if (*output.rest && !file_name_expand(name, output.rest, &parts))
        return false;
    struct stat found;
    bool has_slash = !*name || name[strlen(name) - 1] == '/';
    bool is_folder = has_slash || (!fstatat(output.fd, name, &found, 0) && S_ISDIR(found.st_mode));
    return !is_folder || file_name_expand(name, &("/" FILE_NAME_IN_FOLDER)[has_slash], &parts);
}

void output_find(struct output_place *place)
{
    *place = (struct output_place){-1, output.run_id, .host = output.machine.nodename};
    const char *rest = output.rest;
    size_t length = strlen(rest);
    char name[PATH_MAX] = "";
    const struct file_name_parts parts = {.program = "", .host = place->host};
    if (!strstr(rest, "%p") && !strstr(rest, "%e") && file_name_expand(name, rest, &parts))
        place->fd = openat(output.fd, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (place->fd >= 0)
        length = 0;
    else
        place->fd = fcntl(output.fd, F_DUPFD_CLOEXEC, 0);
    snprintf(place->pattern, sizeof place->pattern, "%.*s%s", (int)length, rest,
             !length || rest[length - 1] == '/' ? FILE_NAME_IN_FOLDER : "");
}

int output_open_parent(int base, const char *name, bool makes_folders)
{
    char copy[PATH_MAX], *rest = copy;
    snprintf(copy, sizeof copy, "%s", name);
    int folder = fcntl(base, F_DUPFD_CLOEXEC, 0);
    for (const char *part; folder >= 0 && (part = strsep(&rest, "/")) && rest;) {
        if (!*part)
            continue;
        AUTO_CLOSE int outer = folder;
        if (makes_folders)
            mkdirat(outer, part, 0777);
        folder = openat(outer, part, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    }
    return folder;
}

/* Returns 0 or an errno. */
static int have_header_written(const struct connection *connection, int fd)
{
    struct message question = message_new(&message_libc, QUESTION_FILL);
    question.fd = fd;
    connection_ask(connection, &question);
    int error = (int)(message_get_number(&question) % 4096);
    error = question.failed ? EPIPE : error;
    message_free(&question);
    return error;
}

/* Not every file system can refuse to replace a name; those that cannot have hard links. */
static int take_free_name(int folder, const char *draft, char name[PATH_MAX], pid_t pid)
{
    char plain[PATH_MAX];
    memcpy(plain, name, sizeof plain);
    int error = EEXIST;
    for (unsigned attempt = 1; error == EEXIST && attempt <= FILE_NAME_ATTEMPTS; attempt++) {
        if (!file_name_number(memcpy(name, plain, sizeof plain), attempt, pid))
            return ENAMETOOLONG;
        bool is_taken = !renameat2(folder, draft, folder, basename(name), RENAME_NOREPLACE) ||
                        (errno != EEXIST && !linkat(folder, draft, folder, basename(name), 0));
        error = is_taken ? 0 : errno;
    }
    return error;
}

/* As in a host, the file gets its name only once it has a header. */
static int create(const struct connection *connection, char name[PATH_MAX])
{
    if (output.fd < 0)
        return ENOENT;
    if (!relative_name(name, connection->peer.pid))
        return ENAMETOOLONG;
    AUTO_CLOSE int folder = output_open_parent(output.fd, name, true);
    if (folder < 0)
        return errno;
    char draft[64];
    uint64_t random = 0;
    if (getrandom(&random, sizeof random, GRND_INSECURE) < 0)
        return errno;
    snprintf(draft, sizeof draft, ".hwprof-%d-%" PRIx64, connection->peer.pid, random);
    int fd = openat(folder, draft, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return errno;
    int error = have_header_written(connection, fd)
                    ?: take_free_name(folder, draft, name, connection->peer.pid);
    unlinkat(folder, draft, 0);
    return error;
}

/* The host may have no right to the folder. It gets only a file whose mode lets anyone read it. */
static int open_command_log(const char *recording)
{
    char name[PATH_MAX];
    struct stat found;
    if (!command_log_path(name, recording, file_name_depth(output.rest), output.run_id))
        return -1;
    AUTO_CLOSE int fd = openat(output.fd, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    bool is_public =
        fd >= 0 && !fstat(fd, &found) && S_ISREG(found.st_mode) && found.st_mode & S_IROTH;
    return is_public ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;
}

void serve_create(const struct connection *connection, struct message *request,
                  struct message *reply)
{
    (void)request;
    char name[PATH_MAX], path[2 * PATH_MAX];
    output_pin_folder();
    errno = create(connection, name);
    if (errno) {
        reply_failure(reply, MONITOR_FILE " cannot write in '%.400s': %m", output.path);
        return;
    }
    snprintf(path, sizeof path, "%s%s", output.path, name);
    message_put_text(reply, path);
    reply->fd = open_command_log(name);
}
