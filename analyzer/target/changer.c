#include "analyzer/target/changer.h"

#include "analyzer/target/undo.h"
#include "analyzer/util/memory.h"
#include "analyzer/util/text.h"
#include "common/select/selectors.h"
#include "common/util/util.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

struct message {
    enum injector_verb verb;
    int pid;
    uint64_t run_id;
    char selectors[60000];
};

struct addition {
    struct undo undo;
    struct injector_result result;
};

struct history {
    struct addition *additions;
    size_t count;
};

/* Moves the selectors of *list that `wanted` has to the end of *moved. Either may be NULL. */
static void move_selectors(char **list, const struct selectors *wanted, char **moved)
{
    struct selectors parsed;
    selectors_parse(&parsed, *list ?: "", text_ignore, NULL);
    free(*list);
    *list = NULL;
    for (size_t i = 0; i < parsed.count; i++) {
        char **to = list;
        for (size_t w = 0; w < wanted->count; w++)
            to = strcmp(wanted->items[w].text, parsed.items[i].text) ? to : moved;
        memory_append(to, ",", parsed.items[i].text);
    }
    selectors_free(&parsed);
}

static struct error attempt(struct history *history, const struct injector_request *request)
{
    struct error err = {0};
    struct addition addition = {.undo = undo_begin(request->pid, request->run_id)};
    if (!injector_run(request, &addition.result)) {
        AUTO_FREE char *reason = injector_reason(&addition.result);
        error_set(&err, -EIO, "%s", reason);
    }
    if (request->verb == INJECTOR_ATTACH)
        ARRAY_PUSH(history->additions, history->count, addition);
    else
        injector_free(&addition.result);
    return err;
}

static struct error carry_out(struct history *history, struct injector_request request,
                              bool tries_twice)
{
    AUTO_FREE char *ours = NULL;
    if (request.verb != INJECTOR_ATTACH) {
        struct selectors wanted;
        selectors_parse(&wanted, request.selectors, text_ignore, NULL);
        for (size_t i = 0; i < history->count; i++)
            move_selectors(&history->additions[i].result.added, &wanted, &ours);
        selectors_free(&wanted);
        if (!(request.selectors = ours))
            return (struct error){0};
    }
    struct error err = attempt(history, &request);
    return err.code && tries_twice ? attempt(history, &request) : err;
}

_Noreturn static void serve(int socket, struct injector_request request,
                            struct changer_options options)
{
    setsid();
    prctl(PR_SET_NAME, "hwprof-changer");
    signal(SIGPIPE, SIG_IGN);
    static struct message message;
    static struct history history;
    while (TEMP_FAILURE_RETRY(read(socket, &message, sizeof message)) > 0) {
        request.verb = message.verb;
        request.pid = message.pid;
        request.run_id = message.run_id;
        request.selectors = message.selectors;
        struct error err = carry_out(&history, request, options.tries_twice);
        send(socket, &err, sizeof err, 0);
    }
    bool is_restored = true;
    for (size_t i = history.count; options.takes_back && i--;)
        is_restored &=
            undo_attach(&history.additions[i].undo, &history.additions[i].result, stderr);
    _exit(!is_restored);
}

int changer_start(struct changer *changer, const struct injector_request *settings,
                  struct changer_options options, struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return error_set_errno(err, "cannot make a socket");
    fflush(NULL);
    *changer = (struct changer){fork(), .socket = ends[0]};
    if (changer->pid == 0) {
        close(ends[0]);
        serve(ends[1], *settings, options);
    }
    int code = changer->pid < 0 ? error_set_errno(err, "cannot start a process") : 0;
    close(ends[1]);
    if (code < 0)
        close(ends[0]);
    return code;
}

static int ask(struct changer *changer, struct message *message, const char *selectors,
               struct error *err)
{
    size_t size = strlen(selectors) + 1;
    if (size > sizeof message->selectors)
        return error_set(err, -E2BIG, "the selectors take more than %zu bytes",
                         sizeof message->selectors);
    memcpy(message->selectors, selectors, size);
    if (send(changer->socket, message, offsetof(struct message, selectors) + size, MSG_NOSIGNAL) <
            0 ||
        TEMP_FAILURE_RETRY(read(changer->socket, err, sizeof *err)) != sizeof *err)
        return error_set(err, -EPIPE, "the process that changes the selection has ended");
    return err->code;
}

int changer_add(struct changer *changer, int pid, uint64_t run_id, const char *selectors,
                struct error *err)
{
    return ask(changer, &(struct message){INJECTOR_ATTACH, pid, .run_id = run_id}, selectors, err);
}

int changer_drop(struct changer *changer, int pid, const char *selectors, struct error *err)
{
    return ask(changer, &(struct message){INJECTOR_TAKE_BACK, .pid = pid}, selectors, err);
}

bool changer_finish(struct changer *changer)
{
    shutdown(changer->socket, SHUT_WR);
    close(changer->socket);
    int status = 0;
    waitpid(changer->pid, &status, 0);
    return !status;
}
