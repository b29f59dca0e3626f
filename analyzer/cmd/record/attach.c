/* attach: `hwprof attach` and `hwprof detach`. */
#include "analyzer/cmd/record/named_process.h"
#include "analyzer/cmd/record/run_settings.h"
#include "analyzer/target/destination.h"
#include "analyzer/util/text.h"
#include "common/util/util.h"

#include <stdarg.h>

/* Pids come first, and all further operands are selectors. Returns 0 after saying what is wrong. */
static int take_operands(char **operands, const char *option, struct cli_list *selectors,
                         const char *example)
{
    struct cli_list pids = {0};
    if (option)
        ARRAY_PUSH(pids.items, pids.count, option);
    for (; *operands && (!pids.count || named_process_is_pids(*operands)); operands++)
        ARRAY_PUSH(pids.items, pids.count, *operands);
    for (; *operands; operands++)
        ARRAY_PUSH(selectors->items, selectors->count, *operands);
    AUTO_FREE char *text = cli_join(&pids);
    if (!text)
        return !cli_usage_error("name a running process by its pid, as in: %s", example);
    return named_process_find(text);
}

__attribute__((format(printf, 1, 2))) static void say(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = memory_vasprintf(format, args);
    va_end(args);
    text_print(stdout, text);
}

static bool is_paused(const struct injector_result *result)
{
    struct run_member member;
    for (size_t i = 0; i < result->count; i++)
        if (member_read(&member, result->processes[i].path))
            return member.header.control & HWP_CONTROL_PAUSED;
    return false;
}

static void announce_attach(const struct injector_result *result, int pid, bool with_heap)
{
    AUTO_FREE char *label = named_process_label_all(result, pid);
    AUTO_FREE char *functions = named_process_functions(result);
    AUTO_FREE char *recording = named_process_recording(result);
    bool is_new = injector_count(result, INJECTOR_ATTACHED);
    if (functions)
        say("%s: %s %s%s", label, is_new ? "measuring" : "added", functions,
            is_new && with_heap ? " and the heap" : "");
    else if (is_new && with_heap)
        say("%s: sampling the heap", label);
    else
        say("%s: no function was added, as all that match are measured already", label);
    if (is_new && recording)
        say(", into %s%s", recording, result->count > 1 ? " and a file for each child" : "");
    if (is_paused(result))
        say("; paused until 'hwprof start %d'", pid);
    putchar('\n');
}

/* A process that is measured already needs no new file. */
static int choose_pattern(char **pattern, int pid, const char *output, struct error *err)
{
    struct paths own = {0};
    bool is_measured = paths_add_pid(&own, pid, err) == 0;
    paths_free(&own);
    return is_measured && !output ? destination_resolve(pattern, output, err)
                                  : destination_prepare(pattern, output, 1, err);
}

static int attach(int pid, const struct run_settings *run, struct target_filter filter)
{
    if (run_settings_select_nothing(run) && !run_settings_wants_heap(run))
        return cli_usage_error(
            "name the functions to measure with -f; 'hwprof list %d' shows what there is", pid);
    if (!run_settings_are_valid(run))
        return EXIT_BAD_INPUT;
    struct error err;
    AUTO_FREE char *pattern = NULL;
    struct injector_request request = {INJECTOR_ATTACH, pid, filter, run->selectors ?: "",
                                       .environment = run->environment};
    const char *output = run->output ?: getenv("HWPROF_OUTPUT");
    if (choose_pattern(&pattern, pid, output, &err) < 0 ||
        destination_draw_run(&request.run_id, &err) < 0)
        return cli_fail(&err);
    request.pattern = pattern;
    struct injector_result result;
    bool is_done = injector_run(&request, &result);
    fputs(result.messages, stderr);
    if (is_done && (!result.count || injector_count(&result, INJECTOR_CHANGED)))
        run_settings_warn_unused(run, true);
    if (is_done)
        announce_attach(&result, pid, run_settings_wants_heap(run));
    injector_free(&result);
    return is_done ? 0 : EXIT_BAD_INPUT;
}

int cmd_attach(int argc, char **argv)
{
    struct run_settings run = {0};
    struct target_filter filter = {0};
    const char *pid_text = NULL;
    const struct cli_option options[] = {
        RUN_SETTINGS_OPTIONS(run),
        {"pid", 'p', "PID", "The process, in place of the operand", .text = &pid_text},
        CLI_TARGET_OPTIONS(filter),
        {0},
    };
    const struct cli_command command = {
        .usage = "PID -f SELECTORS [OPTIONS]",
        .about = "Measures functions of a process that is already running, and of its present and\n"
                 "future descendants. It returns once they are measured, and they stay so until\n"
                 "'hwprof detach'. A call that is open counts as one call, from now on.\n\n"
                 "In a process that is measured already, preloaded or attached, it adds to the\n"
                 "selection, and the other settings stay as they are. It needs the right to trace\n"
                 "the process, which 'hwprof doctor' checks.\n\n"
                 "  hwprof attach PID -f 'Store::*'; hwprof top PID; hwprof detach PID",
        .options = options,
    };
    int first = cli_parse(&command, argc, argv);
    int pid =
        take_operands(argv + first, pid_text, &run.selector_list, "hwprof attach PID -f FUNCTION");
    run_settings_gather(&run);
    int status = pid ? attach(pid, &run, filter) : EXIT_BAD_INPUT;
    run_settings_free(&run);
    return status;
}

static void announce_detach(const struct injector_result *result, int pid)
{
    AUTO_FREE char *label = named_process_label_all(result, pid);
    AUTO_FREE char *functions = named_process_functions(result);
    AUTO_FREE char *recording = named_process_recording(result);
    if (injector_count(result, INJECTOR_DETACHED))
        say("%s: detached", label);
    else if (functions)
        say("%s: restored %s", label, functions);
    else
        say("%s: no function was restored, as none was measured", label);
    if (recording && injector_count(result, INJECTOR_DETACHED))
        say("; the figures are in %s%s", recording, result->count > 1 ? " and beside it" : "");
    putchar('\n');
}

static int detach(int pid, const struct run_settings *run, struct target_filter filter)
{
    if (run->selectors && run_settings_select_nothing(run))
        return cli_usage_error("the list of selectors is empty; leave it out to restore all");
    if (!run_settings_are_valid(run))
        return EXIT_BAD_INPUT;
    struct injector_result result;
    bool is_done = injector_run(
        &(struct injector_request){INJECTOR_DETACH, pid, filter, .selectors = run->selectors},
        &result);
    fputs(result.messages, stderr);
    if (is_done)
        announce_detach(&result, pid);
    injector_free(&result);
    return is_done ? 0 : EXIT_BAD_INPUT;
}

int cmd_detach(int argc, char **argv)
{
    struct cli_list selector_list = {0};
    struct target_filter filter = {0};
    const char *pid_text = NULL;
    const struct cli_option options[] = {
        {"funcs", 'f', "SELECTORS", "The functions to restore, in place of the operand",
         .list = &selector_list},
        {"pid", 'p', "PID", "The process, in place of the operand", .text = &pid_text},
        CLI_TARGET_OPTIONS(filter),
        {0},
    };
    const struct cli_command command = {
        .usage = "PID [SELECTORS] [OPTIONS]",
        .about = "Restores the code of those functions in a running process and its descendants,\n"
                 "or without SELECTORS, of all. Their figures stay in the recording.\n\n"
                 "Restoring all finishes the recording of a process that hwprof attached to. One\n"
                 "that was started under the library keeps its recording, with nothing selected.",
        .options = options,
    };
    int first = cli_parse(&command, argc, argv);
    int pid = take_operands(argv + first, pid_text, &selector_list, "hwprof detach PID");
    AUTO_FREE char *selectors = cli_join(&selector_list);
    return pid ? detach(pid, &(struct run_settings){.selectors = selectors}, filter)
               : EXIT_BAD_INPUT;
}
