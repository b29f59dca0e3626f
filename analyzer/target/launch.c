#include "analyzer/target/launch.h"

#include "analyzer/recording/writer.h"
#include "analyzer/target/child.h"
#include "analyzer/target/destination.h"
#include "analyzer/target/injector.h"
#include "analyzer/util/exit_status.h"
#include "analyzer/util/memory.h"
#include "analyzer/util/text.h"
#include "common/util/util.h"

#include <errno.h>
#include <string.h>

struct environment {
    const struct launch *launch;
    const char *library, *run;
    uint64_t run_id;
    bool needs_injection;
};

static void set_if_given(const char *name, const char *value)
{
    if (value && setenv(name, value, 1) != 0)
        memory_exhausted();
}

static void add_to_list(const char *name, const char *item)
{
    const char *list = getenv(name);
    AUTO_FREE char *longer =
        list && *list ? memory_asprintf("%s:%s", list, item) : memory_strdup(item);
    set_if_given(name, longer);
}

static void set_environment(const void *context)
{
    const struct environment *environment = context;
    const struct launch *launch = environment->launch;
    const char *library = environment->library;
    /* LD_PRELOAD is split at spaces, and LD_LIBRARY_PATH is not. */
    const char *name = text_basename(library);
    AUTO_FREE char *folder = memory_asprintf("%.*s", (int)(name - library), library);
    if (strchr(folder, ' '))
        add_to_list("LD_LIBRARY_PATH", folder);
    add_to_list("LD_PRELOAD", strchr(folder, ' ') ? name : library);
    set_if_given("HWPROF_FUNCS", launch->selectors);
    set_if_given("HWPROF_EVENTS", launch->events);
    set_if_given("HWPROF_OUTPUT", launch->output);
    set_if_given("HWPROF_RUN", environment->run);
    set_if_given("HWPROF_FOLLOW_EXEC", "1");
    for (const char *const *setting = launch->environment; setting && *setting; setting++)
        putenv((char *)*setting);
}

static int before_exec(const void *context, pid_t child, struct error *err)
{
    const struct environment *environment = context;
    const struct launch *launch = environment->launch;
    if (launch->before_exec &&
        launch->before_exec(launch->context, child, environment->run_id, err) < 0)
        return err->code;
    return environment->needs_injection ? injector_await_exec(child, err) : 0;
}

/* Until a killed process is reaped, /proc has its counters for the monitor's last reading. */
static void await_last_readings(const char *pattern, uint64_t run_id, pid_t child)
{
    struct paths paths = {0};
    destination_collect(&paths, pattern, &run_id, 1);
    for (size_t i = 0; i < paths.count; i++) {
        struct error ignored;
        struct hwp_header header;
        AUTO_CLOSE int fd = writer_open(paths.items[i], &ignored);
        if (fd >= 0 && writer_read_header(fd, paths.items[i], &header, &ignored) >= 0 &&
            header.pid == (uint32_t)child)
            writer_await_last_reading(fd);
    }
    paths_free(&paths);
}

static int run_and_wait(const struct launch *launch, const char *library, const char *pattern,
                        struct launch_result *result, struct error *err)
{
    AUTO_FREE char *run = destination_run_text(result->run_id, pattern);
    bool needs_injection = library && launch_needs_injection(launch->argv[0]);
    struct child child = {
        .argv = launch->argv,
        .discard_output = launch->discard_output,
        .prepare = library ? set_environment : NULL,
        .before_exec = needs_injection || launch->before_exec ? before_exec : NULL,
        .context = &(struct environment){launch, library, run, result->run_id, needs_injection},
    };
    struct child_signals signals;
    child_signals_block(&signals);
    int code = child_start(&child, &signals, err);
    if (code == 0) {
        bool was_killed;
        while (!child_has_ended(&child, &was_killed))
            child_signals_wait(&signals, child.pid, UINT64_MAX);
        if (launch->at_end)
            launch->at_end(launch->context);
        if (was_killed && library)
            await_last_readings(pattern, result->run_id, child.pid);
        child_reap(&child);
    }
    child_signals_restore(&signals);
    *result =
        (struct launch_result){child.status, child.signal, signals.interrupted, result->run_id};
    return code;
}

int launch_run(const struct launch *launch, struct launch_result *result, struct error *err)
{
    *result = (struct launch_result){.status = EXIT_BAD_INPUT};
    AUTO_FREE char *library = NULL;
    AUTO_FREE char *pattern = NULL;
    const char *output = launch->output ? launch->output : getenv("HWPROF_OUTPUT");
    if (launch->library)
        library = memory_strdup(launch->library);
    if ((!library && !launch->without_library && launch_find_library(&library, err) < 0) ||
        destination_resolve(&pattern, output, err) < 0)
        return err->code;
    if (library && strchr(library, ':'))
        return error_set(err, -EINVAL,
                         "the loader cannot preload '%s', as its path has a colon; move it",
                         library);
    if (destination_draw_run(&result->run_id, err) < 0)
        return err->code;
    return run_and_wait(launch, library, pattern, result, err);
}
