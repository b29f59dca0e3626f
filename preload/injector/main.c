/* main: the injector's arguments and output; see injector.h. */
#include "common/control/agent.h"
#include "preload/injector/injector.h"
#include "preload/injector/tracee.h"

#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <search.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <time.h>

enum { STATUS_FAILED = 2 };

static int verdict_fd = -1, agents_fd = -1;

void say(const char *format, ...)
{
    static void *said;
    char *line;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&line, format, arguments);
    va_end(arguments);
    if (length < 0)
        return;
    for (char *at = line; *at; at++) /* names come from the process */
        if ((unsigned char)*at < ' ' || *at == '\x7f')
            *at = '?';
    char **kept = tsearch(line, &said, (int (*)(const void *, const void *))strcmp);
    if (kept && *kept != line)
        free(line);
    else
        fprintf(stderr, "hwprof: %s\n", line);
}

void tell(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    putchar('\0');
}

void tell_of_agent(pid_t tid)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    const struct agent_note note = {tid, (uint32_t)now.tv_sec};
    if (agents_fd >= 0 && pwrite(agents_fd, &note, sizeof note, agent_note_offset(tid)) < 0)
        agents_fd = -1;
}

static void give_verdict(char status)
{
    fflush(stdout);
    if (verdict_fd >= 0 && write(verdict_fd, &status, 1))
        close(verdict_fd);
    verdict_fd = -1;
}

static void give_success(void)
{
    give_verdict(0);
}

/* Returns in a worker that no terminal and no signal to a process group reaches. The first process
 * exits with the worker's verdict. */
static void become_worker(void)
{
    int ends[2];
    pid_t worker = pipe2(ends, O_CLOEXEC) ? -1 : fork();
    if (worker < 0) {
        say("cannot start " INJECTOR_FILE ": %m");
        exit(STATUS_FAILED);
    }
    close(ends[worker != 0]);
    if (!worker) {
        setsid();
        verdict_fd = ends[1];
        return;
    }
    char status = STATUS_FAILED;
    if (read(ends[0], &status, 1) != 1)
        say(INJECTOR_FILE " has ended before it was done; the process runs on, so try again");
    exit(status);
}

static void set_signals(void)
{
    static const int ignored[] = {SIGINT,  SIGQUIT, SIGHUP,  SIGTERM,
                                  SIGPIPE, SIGTTOU, SIGTSTP, SIGXFSZ};
    for (size_t i = 0; i < COUNT_OF(ignored); i++)
        signal(ignored[i], SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGALRM, SIG_DFL);
}

static int run_command(const char *command, const struct targets *targets, bool takes_back,
                       char **rest, struct error *err)
{
    if (!strcmp(command, "at-exec") && rest[0])
        return at_exec(targets->pid, (pid_t)strtol(rest[0], NULL, 10), rest[1], give_success, err);
    if (!strcmp(command, "attach"))
        return attach(targets, err);
    if (!strcmp(command, "detach"))
        return detach(targets, takes_back, err);
    return error_set(err, -EINVAL, "no command '%s'", command);
}

int main(int argc, char **argv)
{
    static const struct option options[] = {{"no-children", no_argument, NULL, 'n'},
                                            {"program", required_argument, NULL, 'p'},
                                            {"take-back", no_argument, NULL, 't'},
                                            {"agents-fd", required_argument, NULL, 'a'},
                                            {0}};
    struct targets targets = {.has_children = true};
    bool takes_back = false;
    int option;
    while ((option = getopt_long(argc, argv, "", options, NULL)) > 0 && option != '?') {
        agents_fd = option == 'a' ? (int)strtol(optarg, NULL, 10) : agents_fd;
        takes_back |= option == 't';
        targets.has_children &= option != 'n';
        targets.program = option == 'p' ? optarg : targets.program;
    }
    if (option > 0 || argc < optind + 2 ||
        (targets.pid = (pid_t)strtol(argv[optind + 1], NULL, 10)) <= 0) {
        fputs(INJECTOR_FILE ": hwprof starts this program by itself; see hwprof attach --help\n",
              stderr);
        return STATUS_FAILED;
    }
    set_signals();
    become_worker();
    tracees_start();
    struct error err;
    int result = run_command(argv[optind], &targets, takes_back, argv + optind + 2, &err);
    if (result < 0)
        say("%s", err.text);
    give_verdict(result < 0 ? STATUS_FAILED : 0);
    return 0;
}
