#include "preload/injector/run.h"

#include "common/control/socket_name.h"
#include "common/select/selector_file.h"
#include "common/util/proc_stat.h"
#include "preload/injector/core.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>

enum { BACKLOG = 4096, OVERFLOW_UID = 65534, VARIABLES_MAX = 8 };

int run_parse(struct run *run, const char *setting, struct error *err)
{
    struct run_variable variable;
    if (!run_variable_parse(&variable, setting))
        return error_set(err, -EINVAL, RUN_VARIABLE " does not name a run");
    *run = (struct run){variable.id, variable.is_first, .monitor = variable.monitor,
                        .log = variable.log};
    snprintf(run->lineage, sizeof run->lineage, "%.*s", (int)strcspn(variable.lineage, ":"),
             variable.lineage);
    snprintf(run->pattern, sizeof run->pattern, "%s", variable.pattern);
    return 0;
}

void run_set_ancestor(struct run *run, pid_t pid)
{
    enum { START_TIME_FIELD = 22 };
    AUTO_FREE char *stat = proc_read(pid, "stat", NULL);
    snprintf(run->lineage, sizeof run->lineage, "/%d.%" PRIu64, proc_inner_id(pid),
             proc_stat_number(stat ?: "", START_TIME_FIELD));
}

/* A user namespace has its own numbers. Each line of its map is INNER OUTER COUNT. */
static unsigned long uid_as_seen_by(const struct process *process, uid_t uid)
{
    AUTO_FREE char *map = proc_read(process->live_tid, "uid_map", NULL);
    AUTO_FREE char *own = proc_read(getpid(), "uid_map", NULL);
    if (!map || !own || !strcmp(map, own))
        return uid;
    for (char *at = map; strchr(at, '\n'); at++) {
        unsigned long inner = strtoul(at, &at, 10), outer = strtoul(at, &at, 10);
        if (uid - outer < strtoul(at, &at, 10))
            return inner + (uid - outer);
    }
    return OVERFLOW_UID;
}

char *run_setting(const struct run *run, const struct process *process)
{
    struct run_variable variable = {.is_first = run->is_first,
                                    .id = run->id,
                                    .monitor = run->monitor,
                                    .log = run->log,
                                    .lineage = run->lineage,
                                    .pattern = run->pattern};
    if (run->network)
        variable.monitor.uid = (uint32_t)uid_as_seen_by(process, run->monitor.uid);
    char setting[RUN_SETTING_BYTES];
    run_variable_format(setting, &variable);
    return strdup(setting);
}

static int open_network(pid_t id, ino_t *identity)
{
    char path[64];
    struct stat found = {.st_ino = 1};
    snprintf(path, sizeof path, "/proc/%d/ns/net", id);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    fstat(fd, &found);
    *identity = found.st_ino;
    return fd;
}

static int spawn_monitor(const struct run *run, int listener)
{
    char token[sizeof MONITOR_TOKEN_VARIABLE + sizeof run->monitor.token],
        setting[RUN_SETTING_BYTES];
    snprintf(token, sizeof token, MONITOR_TOKEN_VARIABLE "=%s", run->monitor.token);
    run_variable_format(setting, &(struct run_variable){.id = run->id, .pattern = run->pattern});
    char *variables[VARIABLES_MAX + 1] = {token, setting};
    size_t count = 2;
    for (char **variable = environ; *variable && count < VARIABLES_MAX; variable++)
        if (monitor_inherits_variable(*variable))
            variables[count++] = *variable;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, listener, STDIN_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    pid_t pid;
    int error = posix_spawn(&pid, core_neighbour(MONITOR_FILE), &actions, &attributes,
                            (char *[]){MONITOR_FILE, NULL}, variables);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return error;
}

/* Returns a socket on which the monitor has been greeted, or -1. */
static int connect_to_monitor(const struct run *run)
{
    struct sockaddr_un address;
    socklen_t size = monitor_address(run->monitor.name, &address);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct message hello = message_new(&message_libc, REQUEST_HELLO);
    message_put_text(&hello, run->monitor.token);
    message_put_text(&hello, PROTOCOL_VERSION);
    bool is_greeted = !connect(fd, (struct sockaddr *)&address, size) && !message_send(fd, &hello);
    message_free(&hello);
    if (!is_greeted)
        auto_close(&fd);
    return is_greeted ? fd : -1;
}

/* The only question that it may ask is for a file of selectors. */
static int ask(const struct run *run, struct message *message, struct error *err)
{
    AUTO_CLOSE int fd = connect_to_monitor(run);
    while (fd >= 0 && !message_send(fd, message) &&
           !message_receive(fd, message, MESSAGE_BYTES_MAX)) {
        if (message->type == REPLY_DONE)
            return 0;
        if (message->type == REPLY_FAILED)
            return error_set(err, -EINVAL, "%s", message_get_text(message));
        int file = selector_file_open(message_get_text(message)), error = file < 0 ? errno : 0;
        message_reset(message, REPLY_DONE);
        message_put_number(message, (uint64_t)error);
        message->fd = file;
    }
    return error_set(err, -ECONNRESET, MONITOR_FILE " does not answer");
}

/* An abstract socket is known only in its network namespace, so the injector goes there. */
int run_provide_monitor(struct run *run, const struct process *process, struct error *err)
{
    ino_t network;
    AUTO_CLOSE int wanted = open_network(process->live_tid, &network);
    if (*run->monitor.token && (!run->network || run->network == network))
        return 0;
    if (!proc_shares_namespace(process->live_tid, "net") && setns(wanted, CLONE_NEWNET))
        return error_set(err, -errno, "it is in a container's network; run hwprof with sudo");
    uint64_t random[3];
    if (getrandom(random, sizeof random, 0) < 0)
        return error_set_errno(err, "cannot draw a name for the monitor");
    run->monitor.name = random[0];
    run->monitor.uid = geteuid();
    run->network = network;
    snprintf(run->monitor.token, sizeof run->monitor.token, "%016" PRIx64 "%016" PRIx64, random[1],
             random[2]);
    struct sockaddr_un address;
    socklen_t size = monitor_address(run->monitor.name, &address);
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (!bind(listener, (struct sockaddr *)&address, size) && !listen(listener, BACKLOG))
        errno = spawn_monitor(run, listener);
    int cause = errno;
    auto_close(&listener);
    if (cause)
        return error_set(err, -cause, "cannot start '%.400s': %s", core_neighbour(MONITOR_FILE),
                         strerror(cause));
    struct message join = message_new(&message_libc, REQUEST_JOIN);
    int error = ask(run, &join, err);
    message_free(&join);
    return error;
}

int run_configure(const struct run *run, char *const *environment, struct message *reply,
                  struct error *err)
{
    char folder[PATH_MAX];
    message_reset(reply, REQUEST_CONFIGURE);
    message_put_text(reply, getcwd(folder, sizeof folder));
    size_t count = 0;
    for (char *const *variable = environment; *variable; variable++)
        count += monitor_wants_variable(*variable);
    message_put_number(reply, count);
    for (char *const *variable = environment; *variable; variable++)
        if (monitor_wants_variable(*variable))
            message_put_text(reply, *variable);
    return ask(run, reply, err);
}
