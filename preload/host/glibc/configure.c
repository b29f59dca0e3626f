#include "preload/host/glibc/configure.h"

#include "common/select/selector_file.h"
#include "preload/host/glibc/modules/selectors.h"
#include "preload/host/glibc/monitor/connection.h"
#include "preload/host/glibc/process.h"
#include "preload/os/syscall.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void put_environment(struct message *request)
{
    char folder[PATH_MAX];
    message_put_text(request, sys(getcwd, (long)folder, sizeof folder) > 0 ? folder : NULL);
    size_t count = 0;
    for (char **variable = environ; *variable; variable++)
        count += monitor_wants_variable(*variable);
    message_put_number(request, count);
    for (char **variable = environ; *variable; variable++)
        if (monitor_wants_variable(*variable))
            message_put_text(request, *variable);
}

static void open_selector_file(void *unused, struct message *question)
{
    (void)unused;
    int fd = selector_file_open(message_get_text(question)), error = fd < 0 ? errno : 0;
    message_reset(question, REPLY_DONE);
    message_put_number(question, (uint64_t)error);
    question->fd = fd;
}

int configure_take_reply(struct message *reply, void (*warn)(const char *text), struct error *err)
{
    const struct settings *settings = message_get(reply, sizeof *settings);
    const struct event_list *events = message_get(reply, sizeof *events);
    if (!events || !selectors_get(reply))
        return error_set(err, -ENOMEM, "out of memory");
    current_recording()->settings = *settings;
    current_events()->list = *events;
    for (size_t left = message_get_count(reply); left; left--)
        warn(message_get_text(reply));
    return 0;
}

static int ask(void (*warn)(const char *text), struct error *err)
{
    struct monitor_connection connection;
    int error = monitor_connect(&connection, err);
    if (!error) {
        put_environment(monitor_begin(&connection, REQUEST_CONFIGURE));
        connection.answer = open_selector_file;
        error =
            monitor_ask(&connection, err) ?: configure_take_reply(&connection.message, warn, err);
    }
    monitor_disconnect(&connection);
    return error;
}

void configure_defaults(void)
{
    const char *quiet = getenv("HWPROF_QUIET");
    current_recording()->settings = SETTINGS_DEFAULT;
    current_recording()->settings.quiet = quiet && !strcmp(quiet, "1");
    current_events()->list = (struct event_list){.count = 1, .specs[0].name = "time-ns"};
}

int configure(void (*warn)(const char *text), struct error *err)
{
    configure_defaults();
    int error = ask(warn, err);
    return monitor_has_ended(error) ? ask(warn, err) : error;
}
