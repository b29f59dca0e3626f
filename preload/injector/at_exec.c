/* at_exec: puts the core into a program before its first instruction.
 *
 * Under `hwprof record`, the program's own environment has the settings. A program that an attached
 * process executes has none, and inherits those of the core in the image that it replaces.
 *
 * The process itself asks for this, and the monitor that starts us may be root. So we become the
 * process's user as soon as we trace it, and leave a program alone that has got privileges. */
#include "preload/injector/injector.h"

#include "common/config/events.h"
#include "common/config/settings.h"
#include "preload/injector/agent.h"
#include "preload/injector/selection.h"
#include "preload/injector/start.h"

#include <errno.h>
#include <grp.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <sys/xattr.h>

enum { TEXT_BYTES = PATH_MAX + LINEAGE_BYTES + 256 };

struct inheritance {
    struct message configuration; /* empty if there is none */
    char run[TEXT_BYTES], selectors[TEXT_BYTES];
    struct filters filters;
};

static void put_copy(struct message *message, const struct process *process, uint64_t address,
                     size_t size)
{
    AUTO_FREE void *copy = process_copy(process, address, size);
    message->failed |= !copy;
    if (copy)
        message_put(message, copy, size);
}

static void inherit(struct inheritance *inheritance, const struct core *core)
{
    const struct process *process = core->process;
    size_t name_length = (size_t)sprintf(inheritance->selectors, "HWPROF_FUNCS=");
    process_read_some(process, core->status.selector_text, inheritance->selectors + name_length,
                      TEXT_BYTES - name_length - 1);
    process_read_some(process, core->status.run_setting, inheritance->run, TEXT_BYTES - 1);
    put_copy(&inheritance->configuration, process, core->status.settings, sizeof(struct settings));
    put_copy(&inheritance->configuration, process, core->status.events, sizeof(struct event_list));
    selection_put_present(core, &inheritance->configuration);
    message_put_number(&inheritance->configuration, 0);
}

/* A program that is traced does not get its privileges. */
static int check_program(const char *path, struct error *err)
{
    struct stat file;
    enum agent_libc libc;
    if (!stat(path, &file) &&
        (file.st_mode & (S_ISUID | S_ISGID) || getxattr(path, "security.capability", NULL, 0) > 0))
        return error_set(err, -EPERM, "it is setuid or setgid, or has file capabilities");
    return start_check_program(path, &libc, err);
}

/* A search of PATH tries one exec after another. Any other system call after one that has failed
 * means that there will be none. A thread that executes a program takes its process's id. */
static bool await_exec(struct tracee *thread)
{
    ptrace(PTRACE_SETOPTIONS, thread->tid, 0, TRACEE_OPTIONS | PTRACE_O_TRACEEXEC);
    bool has_tried = false;
    for (int status, signal = 0;; signal = tracee_signal_of(status)) {
        tracee_resume(thread, PTRACE_SYSCALL, signal);
        thread->tid = waitpid(-1, &status, __WALL);
        if (thread->tid < 0 || !WIFSTOPPED(status))
            return false;
        thread->state = TRACEE_STOPPED;
        if (status >> 16 == PTRACE_EVENT_EXEC)
            return true;
        struct __ptrace_syscall_info info = {0};
        ptrace(PTRACE_GET_SYSCALL_INFO, thread->tid, sizeof info, &info);
        if (info.op != PTRACE_SYSCALL_INFO_ENTRY)
            continue;
        bool is_exec = info.entry.nr == SYS_execve || info.entry.nr == SYS_execveat;
        if (has_tried && !is_exec)
            return false;
        has_tried |= is_exec;
    }
}

/* The initial stack has the count of the arguments, their addresses and a NULL before this. */
static uint64_t environment_address(const struct tracee *thread)
{
    uint64_t sp = cpu_sp(&thread->registers), count = 0;
    process_read(thread->process, sp, &count, sizeof count);
    return sp + (count + 2) * sizeof sp;
}

/* musl's loader would fail on the library. */
static void hide_library(const struct tracee *thread, char *const *environment)
{
    size_t index = 0;
    while (environment[index] &&
           strncmp(environment[index], "LD_PRELOAD=", strlen("LD_PRELOAD=")) != 0)
        index++;
    char *variable = environment[index], *name = variable ? strstr(variable, "libhwprof.so") : NULL;
    uint64_t address;
    if (!name ||
        !process_read(thread->process, environment_address(thread) + index * sizeof address,
                      &address, sizeof address))
        return;
    size_t size = strlen(variable);
    char *start = name, *end = name + strcspn(name, ": ");
    while (start > variable + strlen("LD_PRELOAD=") && !strchr(": ", start[-1]))
        start--;
    memset(start, ' ', (size_t)(end - start));
    process_write(thread->process, address, variable, size);
}

static int start_program(struct process *process, struct tracee *thread,
                         struct inheritance *inheritance, bool is_users_own, struct error *err)
{
    char path[64];
    enum agent_libc libc;
    snprintf(path, sizeof path, "/proc/%d/exe", process->pid);
    AUTO_FREE char **own = start_read_strings(process->pid, "environ");
    if (!own || start_check_program(path, &libc, err) < 0)
        return own ? err->code : error_set(err, -ENOMEM, "out of memory");
    const char *setting = start_find_variable(own, RUN_VARIABLE);
    bool will_preload = strstr(start_find_variable(own, "LD_PRELOAD") ?: "", "libhwprof.so");
    bool inherits = inheritance->configuration.size;
    if (libc == AGENT_MUSL)
        hide_library(thread, own);
    if ((!inherits && !setting) || (will_preload && agent_libc_preloads(libc)))
        return 0;

    struct run run;
    struct core core = {.process = process};
    struct start start = {{libc, .is_at_exec = true, .is_attached = inherits},
                          &run,
                          &inheritance->filters,
                          inherits ? (char *[]){inheritance->selectors, NULL} : own,
                          &inheritance->configuration,
                          thread};
    start.how.environment = inherits ? 0 : environment_address(thread);
    snprintf(path, sizeof path, "/proc/%d/cwd", process->pid); /* for a file of selectors */
    if (run_parse(&run, inherits ? inheritance->run + strlen("HWPROF_RUN=") : setting, err) < 0)
        return err->code;
    if (inherits)
        return start_session(&core, &start, err);
    if (!is_users_own && (!*run.monitor.token || !proc_shares_namespace(process->pid, "mnt")))
        return error_set(err, -EPERM, "it has left the run");
    if (chdir(path))
        return error_set_errno(err, "cannot enter its folder");
    return run_provide_monitor(&run, process, err)
               ?: run_configure(&run, own, &inheritance->configuration, err)
                      ?: start_session(&core, &start, err);
}

static int become_user_of(pid_t tid, struct error *err)
{
    AUTO_FREE char *status = proc_read(tid, "status", NULL);
    char *uids = (char *)proc_field(status, "Uid"), *gids = (char *)proc_field(status, "Gid");
    strtoul(uids, &uids, 10); /* the effective ones come second */
    strtoul(gids, &gids, 10);
    uid_t uid = (uid_t)strtoul(uids, NULL, 10);
    gid_t gid = (gid_t)strtoul(gids, NULL, 10);
    if (!status)
        return error_set(err, -ESRCH, "it has ended");
    if (uid != geteuid() &&
        (setgroups(0, NULL) || setresgid(gid, gid, gid) || setresuid(uid, uid, uid)))
        return error_set_errno(err, "cannot become its user");
    return 0;
}

/* What needs our own rights, before the exec. */
static int prepare(struct process *process, struct tracee *thread, struct inheritance *inheritance,
                   struct error *err)
{
    struct core core;
    if (!tracee_stop(thread))
        return error_set(err, -ESRCH, "it has ended");
    if (core_find(&core, process, err) == 0 && core_has_session(&core) && core.status.settings)
        inherit(inheritance, &core);
    return core_file(err) ? filters_check(&inheritance->filters, process, thread, err) : err->code;
}

static int follow(struct process *process, struct tracee *thread, const char *program,
                  void (*on_waiting)(void), struct error *err)
{
    static struct inheritance inheritance;
    inheritance.configuration = message_new(&message_libc, 0);
    int error = prepare(process, thread, &inheritance, err);
    if (!error && program)
        error = become_user_of(thread->tid, err) ?: check_program(program, err);
    if (error)
        return error;
    on_waiting();
    if (!await_exec(thread) || !tracee_stop(thread))
        return 0;
    error = process_reopen(process, err);
    if (!error && process_auxiliary(process, AT_SECURE))
        error = error_set(err, -EPERM, "it has got privileges");
    error = error ?: start_program(process, thread, &inheritance, !program, err);
    return error ? error_prefix(err, "nothing is measured in %s", process->name) : 0;
}

int at_exec(pid_t pid, pid_t tid, const char *program, void (*on_waiting)(void), struct error *err)
{
    struct process process;
    struct tracee thread = {0};
    int error = process_open(&process, pid, NS_PER_SECOND, err)
                    ?: tracee_seize(&thread, &process, process_find_thread(&process, tid), err)
                           ?: follow(&process, &thread, program, on_waiting, err);
    tracee_release(&thread);
    process_close(&process);
    return error;
}
