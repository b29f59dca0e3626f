/* record: `hwprof record`. */
#include "analyzer/cmd/record/daemons.h"
#include "analyzer/cmd/record/guard.h"
#include "analyzer/cmd/record/heap_run.h"
#include "analyzer/cmd/record/inlined_names.h"
#include "analyzer/cmd/record/named_process.h"
#include "analyzer/cmd/record/other_user.h"
#include "analyzer/cmd/record/report_file.h"
#include "analyzer/cmd/record/running.h"
#include "analyzer/cmd/report.h"
#include "analyzer/target/destination.h"
#include "analyzer/target/launch.h"
#include "analyzer/target/log_writer.h"
#include "analyzer/util/agents.h"
#include "analyzer/util/memory.h"
#include "analyzer/util/terminal.h"
#include "analyzer/util/text.h"
#include "common/util/util.h"

#include <signal.h>
#include <string.h>

enum { MOST_RUNS = 100000, MOST_FUNCTIONS_SHOWN = 50 };

struct record_job {
    char *const *argv;
    struct run_settings settings;
    const char *pid_text, *report_path;
    struct running running; /* with -p */
    struct sampling sampling;
    bool forbids_sampling, is_automatic;
    char *pattern, *program;
    uint64_t runs;
    bool no_report, waits;
    char *library_copy; /* or NULL */
    struct run_set done;
    struct paths windows; /* one for each run on a process that was measured already */
    struct report_request request;
    FILE *report;
    struct paths recordings;
};

static void choose_automatically(struct record_job *job)
{
    if (job->runs > 1)
        exit(cli_usage_error("--auto could choose differently in each run; use it once, and give "
                             "-r the selectors that it prints"));
    if (job->forbids_sampling || job->sampling.options.event)
        exit(cli_usage_error("--auto chooses by samples of time, so it does not go with %s",
                             job->forbids_sampling ? "--sample off" : "--sample-event"));
    if (job->request.format == REPORT_AUTOMATIC)
        job->request.format = REPORT_TABLE;
    job->settings.selectors = job->settings.selectors ?: "";
    job->sampling.options.hz = job->sampling.options.hz ?: SAMPLER_DEFAULT_HZ;
    job->sampling.automatic = automatic_open(&job->settings, &job->running.filter);
}

static void parse(struct record_job *job, int argc, char **argv)
{
    const char *runs = NULL, *format = NULL, *duration = NULL, *rate = NULL;
    const struct cli_option options[] = {
        RUN_SETTINGS_OPTIONS(job->settings),
        {"auto", 0, NULL,
         "Sample, choose the functions that carry the time,\nand measure their calls",
         .flag = &job->is_automatic},
        {"sample", 0, "HZ", "Sample stacks at this rate, beside -f too; 999\nwithout -f, or off",
         .text = &rate},
        {"sample-event", 0, "EVENT",
         "Sample by this event, such as cycles, and not by\ntime; without -f, -e does the same",
         .text = &job->sampling.options.event},
        {"runs", 'r', "RUNS", "Run CMD, or measure the pid, this often, into one\nfolder",
         .text = &runs},
        {"wait", 0, NULL, "Wait for what CMD leaves running, such as a daemon",
         .flag = &job->waits},
        {"pid", 'p', "PID", "Measure this running process and its descendants",
         .text = &job->pid_text},
        {"duration", 'd', "TIME", "With -p, for this long, such as 10s", .text = &duration},
        CLI_TARGET_OPTIONS(job->running.filter),
        {"format", 0, "FORMAT", "Of the report: stat, table, tree, json or csv", .text = &format},
        {"report", 0, "FILE", "Write the report there; - is standard output",
         .text = &job->report_path},
        {"no-report", 0, NULL, "Only record", .flag = &job->no_report},
        {0},
    };
    const struct cli_command command = {
        .usage = "[-f SELECTORS] [OPTIONS] -- CMD [ARG...]\n"
                 "       hwprof record -p PID [-f SELECTORS] [-d TIME] [OPTIONS] [-- CMD [ARG...]]",
        .about =
            "Without -f, it samples the stacks of CMD and its descendants, on and off the CPU.\n"
            "With -f, it measures each call of those functions, under libhwprof.so.\n\n"
            "It then reports on standard error, so that CMD's own output stays as it is, and\n"
            "exits as CMD did. Signals are passed on to CMD, so Ctrl-C stops a server and\n"
            "still gives its report. A daemon that CMD leaves behind runs on, and its\n"
            "functions are still measured.\n\n"
            "With -p, it attaches to a running process and measures that, and not CMD: for\n"
            "TIME, or until CMD ends, or until Ctrl-C or the process's end. It then restores\n"
            "the code, even if hwprof is killed, and reports. Of a process that is measured\n"
            "already it saves a window, and afterwards takes away only what it has added.",
        .options = options,
        .options_first = true,
    };
    job->argv = argv + cli_parse(&command, argc, argv);
    job->runs = runs ? cli_number("--runs", runs, 1, MOST_RUNS) : 1;
    job->request.format = report_parse_format(format);
    job->request.limit = format || job->report_path ? 0 : MOST_FUNCTIONS_SHOWN;
    job->running.duration_ns = duration ? cli_duration_ns("-d", duration) : 0;
    if (duration && !job->running.duration_ns)
        exit(cli_error("-d takes a duration above 0; leave it out to measure until Ctrl-C"));
    job->forbids_sampling = rate && (!strcmp(rate, "off") || !strcmp(rate, "0"));
    if (rate && !job->forbids_sampling)
        job->sampling.options.hz = (uint32_t)cli_number("--sample", rate, 1, SAMPLER_MAX_HZ);
    run_settings_gather(&job->settings);
    if (job->is_automatic)
        choose_automatically(job);
}

static bool uses_library(const struct record_job *job)
{
    return job->settings.selectors || run_settings_wants_heap(&job->settings);
}

static int check_for_command(const struct record_job *job)
{
    const struct running *running = &job->running;
    if (running->duration_ns)
        return cli_usage_error("-d needs -p; to end a command in time, put 'timeout' before it");
    if ((running->filter.no_children || running->filter.program) && uses_library(job))
        return cli_usage_error("%s needs -p; 'hwprof report' takes it for any recording",
                               running->filter.program ? "--program" : "--no-children");
    if (!job->argv[0])
        return cli_usage_error("name a command to run, as in: hwprof record -- ./app");
    return 0;
}

static int check_for_pid(struct record_job *job)
{
    struct running *running = &job->running;
    running->argv = job->argv[0] ? job->argv : NULL;
    running->settings = &job->settings;
    if (running->argv && named_process_is_pids(job->argv[0]))
        return cli_usage_error("'%s' is no command; put several pids in quotes, or give a "
                               "duration with -d",
                               job->argv[0]);
    if (job->waits)
        return cli_usage_error("--wait is for a command's daemons; -p waits for its own process");
    if (job->runs > 1 && !running->argv && !running->duration_ns)
        return cli_usage_error("-r needs -d or a command, to end each run");
    running->pid = named_process_find(job->pid_text);
    return running->pid ? 0 : EXIT_BAD_INPUT;
}

/* Samples are taken when they are asked for, when nothing else is, or for an inlined function. */
static int choose_sampling(struct record_job *job)
{
    struct run_settings *settings = &job->settings;
    struct sampling *sampling = &job->sampling;
    int pid = job->running.pid;
    sampling->is_alone = !uses_library(job) && !(pid && guard_finds_measured(&job->running));
    sampling->options.filter = job->running.filter;
    sampling->options.awaits_exec = !pid;
    job->running.sampling = sampling;
    if (sampling->is_alone) {
        const char *option =
            job->forbids_sampling ? "--sample off" : run_settings_for_calls(settings);
        AUTO_FREE char *target = option ? text_shell_word(job->pid_text ?: job->argv[0]) : NULL;
        if (option)
            return cli_usage_error("%s needs functions to measure: name them with -f; 'hwprof list "
                                   "%s' shows what there is, and -f '' is for regions alone",
                                   option, target);
        sampling->options.event = sampling->options.event ?: settings->values[RUN_EVENTS];
    }
    if (job->forbids_sampling)
        return 0;
    bool is_wanted = sampling->options.hz || sampling->is_alone || sampling->options.event;
    bool may_be_elsewhere = false;
    if (settings->selectors && (pid || !is_wanted))
        sampling->inlined =
            inlined_names_find(settings->selectors, pid, job->argv[0], &may_be_elsewhere);
    sampling->awaited = may_be_elsewhere && !pid ? settings->selectors : NULL;
    sampling->is_optional = !is_wanted && (sampling->inlined || sampling->awaited);
    if (!sampling->options.hz && (is_wanted || sampling->inlined))
        sampling->options.hz = SAMPLER_DEFAULT_HZ;
    return 0;
}

static bool launches_library(const struct record_job *job)
{
    return !job->running.pid && !job->sampling.is_alone;
}

static int prepare(struct record_job *job, struct error *err)
{
    const char *output = job->settings.output ?: getenv("HWPROF_OUTPUT");
    const char *program = job->sampling.program = job->program =
        job->running.pid ? named_process_program(job->running.pid) : memory_strdup(job->argv[0]);
    if ((launches_library(job) && launch_check_program(program, err) < 0) ||
        destination_prepare(&job->pattern, output, job->runs, err) < 0)
        return err->code;
    job->running.pattern = job->sampling.pattern = job->pattern;
    return report_file_open(&job->report, job->report_path, job->pattern, program, err);
}

/* The list changes while the monitor folds ended children. The filter leaves out those that were
 * forked after an attach, which are measured whatever it says. */
static void list_recordings(const void *context, struct paths *files)
{
    const struct record_job *job = context;
    const struct target_filter *filter = &job->running.filter;
    struct paths all = {0};
    if (job->done.count)
        destination_collect(&all, job->pattern, job->done.ids, job->done.count);
    struct run_member member;
    for (size_t i = 0; i < all.count; i++)
        if ((!filter->no_children && !filter->program) || !member_read(&member, all.items[i]) ||
            member.header.flags & HWP_HEADER_SAMPLED ||
            member_belongs(&member, (struct process_id){0}, filter))
            ARRAY_PUSH(files->items, files->count, memory_strdup(all.items[i]));
    for (size_t i = 0; i < job->windows.count; i++)
        ARRAY_PUSH(files->items, files->count, memory_strdup(job->windows.items[i]));
    paths_free(&all);
}

/* Returns false after saying why nothing was measured. */
static bool run_once(struct record_job *job, struct launch_result *result)
{
    if (job->running.pid)
        return running_record(&job->running, result, &job->windows);
    struct launch launch = {
        job->argv,
        job->settings.selectors,
        .output = job->pattern,
        .environment = job->settings.environment,
        .library = job->library_copy,
        .without_library = job->sampling.is_alone,
    };
    sampling_follow(&job->sampling, &launch);
    struct error err;
    *result = (struct launch_result){.status = EXIT_BAD_INPUT};
    return (automatic_prepare(job->sampling.automatic, job->pattern, false, &err) == 0 &&
            launch_run(&launch, result, &err) == 0) ||
           !cli_fail(&err);
}

static void finish_heap(struct record_job *job, struct go_heaps *heaps, uint64_t run_id)
{
    struct paths recordings = {0};
    if (run_id)
        destination_collect(&recordings, job->pattern, &run_id, 1);
    heap_run_end(heaps, &recordings, job->pattern, run_id, &job->windows);
    paths_free(&recordings);
}

/* Returns the status of the first run that failed, or 0. */
static int run_all(struct record_job *job)
{
    int status = 0;
    bool goes_on = true;
    for (uint64_t run = 0; goes_on && run < job->runs; run++) {
        struct launch_result result;
        struct go_heaps *heaps = run_settings_wants_heap(&job->settings)
                                     ? heap_run_begin(job->running.pid, job->running.filter)
                                     : NULL;
        goes_on = run_once(job, &result);
        if (goes_on && result.run_id)
            ARRAY_PUSH(job->done.ids, job->done.count, result.run_id);
        if (result.signal && !result.interrupted && result.signal != SIGPIPE)
            cli_warn("'%s' was ended by signal %d (%s)", job->argv[0], result.signal,
                     strsignal(result.signal));
        status = status ? status : result.status;
        goes_on = goes_on && !result.interrupted && !result.signal;
        struct sampler *sole_sampler = job->sampling.is_alone ? job->sampling.sampler : NULL;
        if (goes_on && job->waits)
            goes_on = daemons_wait(result.run_id, sole_sampler);
        else if (goes_on && sole_sampler && !job->settings.quiet)
            daemons_announce_unsampled(sole_sampler);
        if (!sampling_finish(&job->sampling, NULL))
            status = status ?: EXIT_BAD_INPUT;
        if (heaps)
            finish_heap(job, heaps, result.run_id);
    }
    list_recordings(job, &job->recordings);
    if (job->sampling.is_alone)
        return status;
    if (job->done.count && !job->recordings.count && job->running.pid)
        cli_warn("no process of %d has made a measured call", job->running.pid);
    else if (job->done.count && !job->recordings.count)
        cli_warn("'%s' left no recording; unless the library said why, it was never loaded, which "
                 "'hwprof doctor' checks",
                 job->argv[0]);
    return status;
}

static int write_report(const struct record_job *job, struct error *err)
{
    struct profile *profile;
    struct profile_options options = report_load_options(job->request.format);
    options.progress = terminal_progress;
    options.list = list_recordings;
    options.list_context = job;
    if (profile_load(&profile, NULL, 0, &options, err) < 0)
        return err->code;
    if (!job->report_path && report_is_for_people(job->request.format))
        fputc('\n', job->report);
    int status = report_write(job->report, profile, &job->request, err);
    if (status == 0 && fflush(job->report) != 0)
        status = error_set_errno(err, "cannot write the report");
    profile_free(profile);
    return status;
}

static int record(struct record_job *job)
{
    struct error err;
    if ((job->pid_text ? check_for_pid(job) : check_for_command(job)) != 0 ||
        !run_settings_are_valid(&job->settings) || choose_sampling(job) != 0)
        return EXIT_BAD_INPUT;
    if (!job->running.pid && job->sampling.options.hz)
        sampler_prepare_command();
    if (prepare(job, &err) < 0)
        return cli_fail(&err);
    if (launches_library(job)) {
        other_user_check(job->argv);
        job->library_copy = other_user_copy_library();
        /* The report explains the misses, so the library need not. --auto alone can have none. */
        if (!job->no_report || (job->is_automatic && !*job->settings.selectors))
            run_settings_add_variable(&job->settings, "HWPROF_REPORTED=1");
    }
    int status = run_all(job);
    if (job->recordings.count && !job->no_report && write_report(job, &err) < 0)
        cli_fail(&err);
    if (job->recordings.count)
        automatic_conclude(job->sampling.automatic);
    fclose(job->report);
    if (launches_library(job) && !daemons_announce(job->done, job->waits)) {
        log_writer_remove(&job->recordings);
        if (job->library_copy)
            other_user_remove_copy(job->library_copy);
    }
    free(job->library_copy);
    free(job->done.ids);
    return status;
}

int cmd_record(int argc, char **argv)
{
    struct record_job job = {0};
    parse(&job, argc, argv);
    agents_open();
    int status = record(&job);
    paths_free(&job.recordings);
    paths_free(&job.windows);
    automatic_close(job.sampling.automatic);
    run_settings_free(&job.settings);
    free(job.sampling.inlined);
    free(job.pattern);
    free(job.program);
    return status;
}
