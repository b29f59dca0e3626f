/* configure: parses a host's HWPROF_ variables, so that the host needs none of the parsers. */
#include "common/config/events.h"
#include "common/config/settings.h"
#include "common/plan/planner.h"
#include "common/select/argument_spec.h"
#include "common/util/util.h"
#include "preload/monitor/monitor.h"
#include "preload/monitor/selection.h"

#include <errno.h>
#include <string.h>

enum { VARIABLES_MAX = 1024, WARNINGS_MAX = 32 };

struct configuration {
    const struct connection *connection;
    const char *folder; /* the host's working directory */
    const char *variables[VARIABLES_MAX];
    size_t variable_count;
    struct message warnings;
    size_t warning_count;
};

static const char *value_in(const char *variable, const char *name)
{
    size_t length = strlen(name);
    return !strncmp(variable, name, length) && variable[length] == '=' ? variable + length + 1
                                                                       : NULL;
}

static const char *value_of(const struct configuration *configuration, const char *name)
{
    const char *value = NULL;
    for (size_t i = 0; i < configuration->variable_count && !value; i++)
        value = value_in(configuration->variables[i], name);
    return value;
}

static void warn(void *context, const char *text)
{
    struct configuration *configuration = context;
    if (configuration->warning_count < WARNINGS_MAX) {
        configuration->warning_count++;
        message_put_text(&configuration->warnings, text);
    }
}

static void read_setting(struct configuration *configuration, const char *variable,
                         struct settings *settings)
{
    static const char *const others[] = {"HWPROF_FUNCS",    "HWPROF_EVENTS",     "HWPROF_OUTPUT",
                                         "HWPROF_RUN",      "HWPROF_DEBUG_PATH", "HWPROF_LIBRARY",
                                         "HWPROF_REPORTED", ARGUMENTS_VARIABLE};
    const char *value = strchr(variable, '=');
    if (strncmp(variable, "HWPROF_", strlen("HWPROF_")) || !value)
        return;
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (value_in(variable, others[i]))
            return;
    char name[64];
    struct error err;
    snprintf(name, sizeof name, "%.*s", (int)(value - variable), variable);
    if (settings_set(settings, name, value + 1, &err) < 0) {
        snprintf(err.text + strlen(err.text), sizeof err.text - strlen(err.text),
                 "; it is ignored");
        warn(configuration, err.text);
    }
}

/* Only the host knows what a path such as /dev/fd/63 leads to. */
static int open_in_host(void *context, const char *path)
{
    const struct configuration *configuration = context;
    struct message question = message_new(&message_libc, QUESTION_OPEN);
    message_put_text(&question, path);
    connection_ask(configuration->connection, &question);
    int error = (int)(message_get_number(&question) % 4096), fd = question.fd;
    question.fd = -1;
    message_free(&question);
    errno = error ? error : EIO;
    return fd;
}

/* With each relative folder made absolute. The caller frees it. */
static char *debug_folders(const struct configuration *configuration)
{
    AUTO_FREE char *absolute = NULL;
    size_t size;
    FILE *out = open_memstream(&absolute, &size);
    if (!out)
        return NULL;
    for (const char *at = value_of(configuration, DEBUG_PATH_VARIABLE); at && *at;) {
        size_t length = strcspn(at, ":");
        bool is_relative = length && *at != '/' && *at != '~';
        fprintf(out, "%s%s%.*s%s", is_relative ? configuration->folder : "", is_relative ? "/" : "",
                (int)length, at, at[length] ? ":" : "");
        at += length + (at[length] == ':');
    }
    return fclose(out) ? NULL
                       : debug_file_folders_of(absolute, value_of(configuration, "XDG_CACHE_HOME"),
                                               value_of(configuration, "HOME"));
}

static void put_selectors(struct configuration *configuration, struct message *reply)
{
    AUTO_FREE char *selectors =
        argument_specs_join(value_of(configuration, "HWPROF_FUNCS"),
                            value_of(configuration, ARGUMENTS_VARIABLE), warn, configuration);
    struct selectors_source source = {selectors, .warn = warn, .open_file = open_in_host,
                                      .context = configuration};
    AUTO_FREE char *folders = debug_folders(configuration);
    struct planner *planner = folders && selectors ? planner_open_from(&source, folders) : NULL;
    if (!planner) {
        reply->failed = true;
        return;
    }
    selection_put(reply, planner);
    planner_close(planner);
}

void serve_configure(const struct connection *connection, struct message *request,
                     struct message *reply)
{
    struct configuration configuration = {connection, message_get_text(request),
                                          .warnings = message_new(&message_libc, 0)};
    struct settings settings = SETTINGS_DEFAULT;
    for (size_t left = message_get_count(request);
         left && configuration.variable_count < VARIABLES_MAX; left--) {
        const char *variable = message_get_text(request);
        configuration.variables[configuration.variable_count++] = variable;
        read_setting(&configuration, variable, &settings);
    }
    struct event_list events = {0};
    monitor_lock(); /* libpfm4 is not thread-safe */
    events_parse(&events, value_of(&configuration, "HWPROF_EVENTS"), warn, &configuration);
    monitor_unlock();

    message_put(reply, &settings, sizeof settings);
    message_put(reply, &events, sizeof events);
    put_selectors(&configuration, reply);
    reply->failed |= configuration.warnings.failed;
    message_put_number(reply, configuration.warning_count);
    message_put(reply, configuration.warnings.bytes, configuration.warnings.size);
    message_free(&configuration.warnings);
}
