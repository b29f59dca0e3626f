/* why: the command. */
#include "analyzer/cmd/record/named_process.h"
#include "analyzer/cmd/record/other_user.h"
#include "analyzer/cmd/record/run_settings.h"
#include "analyzer/cmd/why/search.h"
#include "analyzer/profile/save.h"
#include "analyzer/target/child.h"
#include "analyzer/target/destination.h"
#include "analyzer/target/launch.h"
#include "analyzer/util/clock.h"
#include "analyzer/util/number.h"
#include "analyzer/util/text.h"
#include "common/util/util.h"

#include <errno.h>
#include <fcntl.h>

#define DEFAULT_EVENTS "cpu-time-ns,context-switches,page-faults,waits,go-gc-assist-ns"

enum { DEFAULT_LIMIT_S = 25, DEFAULT_PATIENCE_S = 8, POLL_NS = 50000000 };

struct why_job {
    struct run_settings settings;
    struct subject subject;
    struct search search;
    char *const *argv; /* the command, or with -p the load; its first word may be NULL */
    const char *pid_text;
    bool is_json, lets_finish, has_searched;
    char *pattern, *rounds_pattern, *program;
    int status; /* of a command that could not be run */
};

static double parse_budget(const char *text)
{
    bool is_percent;
    double budget = cli_fraction(text, &is_percent);
    budget = is_percent ? budget : budget / 100;
    if (!(budget > 0 && budget <= 1))
        exit(cli_usage_error("--budget takes a percentage above 0 and up to 100%%, such as 2%%, "
                             "not '%s'",
                             text));
    return budget;
}

/* The options may stand on either side of FUNCTION, and end where the command begins. */
static void parse(struct why_job *job, int argc, char **argv)
{
    static const char *const formats[] = {"text", "json", NULL};
    const char *format = "text", *duration = NULL, *budget = "5%";
    const struct cli_option options[] = {
        {"pid", 'p', "PID", "Examine this running process and its descendants",
         .text = &job->pid_text},
        {"duration", 'd', "TIME", "Search for at most this long; 25s by default",
         .text = &duration},
        {"budget", 0, "PERCENT", "Of one CPU, that the probes may take; 5% by default",
         .text = &budget},
        {"events", 'e', "EVENTS",
         "What to count, in the place of CPU time, switches,\npage faults and waits",
         .list = &job->settings.event_list},
        {"arg", 0, "SELECTOR:SPEC",
         "Keep a value with each call, as for record. The\nrecording then holds the program's data",
         .list = &job->settings.argument_list},
        {"output", 'o', "PATH", "A file or a folder for the recording",
         .text = &job->settings.output},
        {"format", 0, "FORMAT", "text (the default) or json", .text = &format},
        {"let-finish", 0, NULL, "Wait for CMD or LOAD to end by itself", .flag = &job->lets_finish},
        {"quiet", 'q', NULL, "Show no progress", .flag = &job->search.is_quiet},
        CLI_TARGET_OPTIONS(job->subject.filter),
        {0},
    };
    const struct cli_command command = {
        .usage = "FUNCTION [OPTIONS] -p PID [-- LOAD [ARG...]]\n"
                 "       hwprof why FUNCTION [OPTIONS] -- CMD [ARG...]",
        .about =
            "Finds why some calls of FUNCTION are slow. It measures FUNCTION, then the callees\n"
            "in which the slow calls lose their time, and so on down, until a wait or a\n"
            "function's own code explains it. FUNCTION is a selector.\n\n"
            "It then restores the code, even if hwprof is killed, and leaves a recording.\n"
            "CMD or LOAD writes to standard error, and gets SIGTERM once the answer is known.\n"
            "Ctrl-C gives the answer so far.\n\n"
            "  hwprof why PortalRun -p 812",
        .options = options,
        .options_first = true,
    };
    int first = cli_parse(&command, argc, argv);
    if (first == argc || !strcmp(argv[first - 1], "--"))
        exit(cli_usage_error("name the function first, as in: hwprof why commit -p 812"));
    job->search.selector = argv[first];
    argv[first] = argv[0];
    job->argv = argv + first + cli_parse(&command, argc - first, argv + first);
    job->is_json = cli_choice("--format", format, formats) == 1;
    job->search.budget = parse_budget(budget);
    job->search.limit_ns =
        duration ? cli_duration_ns("-d", duration) : DEFAULT_LIMIT_S * NS_PER_SECOND;
    job->search.patience_ns = duration ? job->search.limit_ns : DEFAULT_PATIENCE_S * NS_PER_SECOND;
    if (!job->search.limit_ns)
        exit(cli_usage_error("-d takes a duration above 0"));
}

/* Every call has to be measured and recorded, whatever the environment says. */
static int check(struct why_job *job)
{
    struct run_settings *settings = &job->settings;
    const struct target_filter *filter = &job->subject.filter;
    ARRAY_PUSH(settings->selector_list.items, settings->selector_list.count, job->search.selector);
    if (!settings->event_list.count)
        ARRAY_PUSH(settings->event_list.items, settings->event_list.count, DEFAULT_EVENTS);
    unsetenv("HWPROF_BUDGET");
    unsetenv("HWPROF_PAUSED");
    setenv("HWPROF_RING", "64M", 1); /* the callees of slow calls come from it */
    settings->quiet = true;
    run_settings_gather(settings);
    if (!run_settings_are_valid(settings))
        return EXIT_BAD_INPUT;
    if (run_settings_select_nothing(settings))
        return cli_usage_error("the function's name is empty");
    if (job->argv[0] && named_process_is_pids(job->argv[0]))
        return cli_usage_error("'%s' is no command; give a pid with -p", job->argv[0]);
    if (job->pid_text)
        return (job->subject.pid = named_process_find(job->pid_text)) ? 0 : EXIT_BAD_INPUT;
    if (filter->no_children || filter->program)
        return cli_usage_error("%s needs -p", filter->program ? "--program" : "--no-children");
    return job->argv[0] ? 0
                        : cli_usage_error("give a running process with -p PID, or a command after "
                                          "--; 'hwprof explain' reads a recording");
}

static int prepare(struct why_job *job, struct error *err)
{
    struct subject *subject = &job->subject;
    job->program = subject->pid ? named_process_program(subject->pid)
                                : memory_strdup(text_basename(job->argv[0]));
    if ((!subject->pid && launch_check_program(job->argv[0], err) < 0) ||
        destination_prepare(&job->pattern, job->settings.output ?: getenv("HWPROF_OUTPUT"), 1,
                            err) < 0)
        return err->code;
    int folder = (int)(text_basename(job->pattern) - job->pattern);
    job->rounds_pattern = memory_asprintf("%.*shwprof.%%p.rounds.hwp", folder, job->pattern);
    subject->pattern = job->rounds_pattern;
    subject->environment = job->settings.environment;
    job->search.subject = subject;
    job->search.first_selection = job->settings.selectors;
    return subject_open(subject, err);
}

static int begin_search(struct why_job *job, bool awaits_exec, struct error *err)
{
    subject_start_sampling(&job->subject, awaits_exec);
    if (!job->search.is_quiet)
        cli_warn("%s (pid %d): measuring %s, for at most %s", job->program, job->subject.pid,
                 job->search.selector, number_duration((double)job->search.limit_ns).text);
    job->has_searched = search_start(&job->search, err) == 0;
    return job->has_searched ? 0 : err->code;
}

/* ---- A command ---- */

static int on_command_start(void *context, int pid, uint64_t run_id, struct error *err)
{
    struct why_job *job = context;
    job->subject.pid = pid;
    job->subject.run_id = run_id;
    job->search.starts_with_subject = true;
    job->search.ends_subject = !job->lets_finish;
    return begin_search(job, true, err);
}

static void on_command_end(void *context)
{
    search_end(&((struct why_job *)context)->search);
}

static int examine_command(struct why_job *job, struct error *err)
{
    other_user_check(job->argv);
    AUTO_FREE char *library = other_user_copy_library();
    const struct launch launch = {job->argv,
                                  job->settings.selectors,
                                  .output = job->rounds_pattern,
                                  .environment = job->settings.environment,
                                  .library = library,
                                  .before_exec = on_command_start,
                                  .at_end = on_command_end,
                                  .context = job};
    struct launch_result result;
    int code = launch_run(&launch, &result, err);
    if (code < 0 && job->has_searched)
        search_end(&job->search);
    job->status = code < 0 ? result.status : 0;
    if (code == 0 && result.status && !result.interrupted &&
        job->search.answer.ending == WHY_INTERRUPTED)
        cli_warn("'%s' ended with status %d", job->argv[0], result.status);
    if (library)
        other_user_remove_copy(library);
    return code;
}

/* ---- A running process ---- */

static int await_answer(struct why_job *job, struct child_signals *signals, struct error *err)
{
    struct child load = {.argv = job->argv};
    int code = job->argv[0] ? child_start(&load, signals, err) : 0;
    bool has_load = job->argv[0] && code == 0;
    job->status = code < 0 ? load.status : 0;
    while (code == 0 && !job->search.is_done && !signals->interrupted &&
           !(has_load && child_has_ended(&load, NULL)))
        child_signals_wait(signals, has_load ? load.pid : 0, POLL_NS);
    search_end(&job->search);
    if (!has_load)
        return code;
    bool ended_first = child_has_ended(&load, NULL) && !signals->interrupted;
    if (!job->lets_finish)
        child_end_tree(load.pid);
    while (!child_has_ended(&load, NULL))
        child_signals_wait(signals, load.pid, UINT64_MAX);
    child_reap(&load);
    if (ended_first && load.status)
        cli_warn("'%s' ended with status %d", job->argv[0], load.status);
    return 0;
}

static int examine_process(struct why_job *job, struct error *err)
{
    struct subject *subject = &job->subject;
    if (destination_draw_run(&subject->run_id, err) < 0)
        return err->code;
    struct child_signals signals;
    child_signals_block(&signals);
    int code = subject_change(subject, NULL, job->settings.selectors, err);
    code = code ?: begin_search(job, false, err);
    code = code ?: await_answer(job, &signals, err);
    subject_restore(subject);
    child_signals_restore(&signals);
    return code;
}

/* ---- The answer ---- */

/* Standard output is for the answer alone. */
static int examine(struct why_job *job, struct error *err)
{
    AUTO_CLOSE int output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    job->search.began_ns = clock_now_ns();
    int code = job->subject.pid ? examine_process(job, err) : examine_command(job, err);
    dup2(output, STDOUT_FILENO);
    if (code == 0 && job->search.failure.code)
        *err = job->search.failure;
    return code ?: job->search.failure.code;
}

/* Fails for a function that could not be measured, as against one that was not called. */
static int check_selected(const struct why_job *job, struct error *err)
{
    const struct finding *finding = &job->search.answer.finding;
    const struct profile *profile = finding->profile;
    if (finding->tail.function && finding->tail.function->entry_only)
        return error_set(err, -EINVAL, "the calls of %s can be counted but not timed: %s",
                         finding->tail.function->name, finding->tail.function->reason);
    if (finding->tail.function || job->pid_text || !profile || !profile->skipped_count)
        return 0;
    return error_set(err, -ENOENT, "'%s' cannot be measured: %s", profile->skipped[0].name,
                     profile->skipped[0].reason);
}

/* Returns the path, or NULL if there is none. */
static char *save_round(const struct why_job *job)
{
    const struct finding *finding = &job->search.answer.finding;
    if (!finding->tail.function)
        return NULL;
    AUTO_FREE char *note = why_answer_note(&job->search.answer);
    save_add_answer(finding->profile, (struct profile_answer){finding->tail.function->name, note});
    struct error err;
    char *path = NULL;
    AUTO_CLOSE int fd =
        destination_create(&path, job->pattern, job->subject.pid, job->program, &err);
    if (fd >= 0 && save_write(fd, path, finding->profile, true, &err) == 0)
        return path;
    cli_fail(&err);
    if (fd >= 0) {
        unlink(path);
        free(path);
    }
    return NULL;
}

static int run(struct why_job *job)
{
    struct error err;
    struct why_answer *answer = &job->search.answer;
    if (prepare(job, &err) < 0)
        return cli_fail(&err);
    if (examine(job, &err) < 0 || check_selected(job, &err) < 0) {
        subject_close(&job->subject, false);
        cli_fail(&err);
        return job->status ?: EXIT_BAD_INPUT;
    }
    why_answer_complete(answer, job->search.selector);
    AUTO_FREE char *recording = save_round(job);
    answer->recording = recording ? named_process_short_path(recording) : NULL;
    (job->is_json ? why_answer_print_json : why_answer_print)(answer);
    fflush(stdout);
    bool is_lost = answer->finding.tail.function && !recording;
    subject_close(&job->subject, is_lost);
    if (!job->subject.is_restored)
        return cli_error("process %d may still be measured; 'hwprof detach %d' restores it",
                         job->subject.pid, job->subject.pid);
    return is_lost ? EXIT_BAD_INPUT : 0;
}

int cmd_why(int argc, char **argv)
{
    struct why_job job = {0};
    parse(&job, argc, argv);
    int status = check(&job) ?: run(&job);
    why_answer_free(&job.search.answer);
    run_settings_free(&job.settings);
    free(job.pattern);
    free(job.rounds_pattern);
    free(job.program);
    return status;
}
