/* doctor: `hwprof doctor`, which shows the events that work here and how to get the rest.
 *
 * It predicts nothing: an event works when the library has counted it. bench_run.c runs hwprof
 * itself under the library (bench_child.c) with a list of events, and reads the recording.
 * attach_trial.c attaches to a child in the same spirit.
 * system_info.c collects the kernel's settings, advice.c turns those and the missing events into
 * commands for the user, and print.c writes the result. */
#include "analyzer/cmd/doctor/attach_trial.h"
#include "analyzer/cmd/doctor/bench_child.h"
#include "analyzer/cmd/doctor/print.h"
#include "analyzer/cmd/options.h"
#include "analyzer/target/launch.h"
#include "analyzer/util/memory.h"
#include "analyzer/util/text.h"
#include "common/config/events.h"
#include "common/util/util.h"

#include <linux/perf_event.h>
#include <string.h>

enum format { FORMAT_TEXT, FORMAT_JSON };

static const char *const formats[] = {[FORMAT_TEXT] = "text", [FORMAT_JSON] = "json", NULL};

/* No list has more hardware events than the default one, which any PMU holds at once. */
static const struct bench_run usual_bench_runs[] = {
    {.label = "time alone", .events = "time-ns"},
    {.label = "with context switches and CPU time", .events = "context-switches,cpu-time-ns"},
    {.label = "with the default events that work", .events = EVENTS_DEFAULT},
    {.label = "with branch and cache events",
     .events = "branches,cache-references,L1-dcache-load-misses,dTLB-load-misses"},
    {.label = "with page faults", .events = "page-faults,minor-faults,major-faults"},
    {.label = "with CPU migrations", .events = "cpu-migrations"},
    {.label = "with heap and I/O counters",
     .events = "allocs,alloc-bytes,frees,read-bytes,write-bytes,io-calls,fsyncs"},
    {.label = "with system calls", .events = "syscalls"},
};

static void note_symptoms(struct symptoms *symptoms, const struct profile_event *event)
{
    AUTO_FREE struct event_list *list = memory_calloc(1, sizeof *list);
    events_parse(list, event->name, text_ignore, NULL);
    const struct event_spec *spec = &list->specs[list->count - 1];
    if (spec->source != HWP_SOURCE_PERF || *spec->reason)
        return;
    bool hardware = spec->type != PERF_TYPE_SOFTWARE && spec->type != PERF_TYPE_TRACEPOINT;
    symptoms->perf_missing |= !event->available;
    symptoms->hardware_missing |= hardware && !event->available;
    symptoms->hardware_works |= hardware && event->available;
}

static void conclude(struct findings *findings)
{
    struct symptoms symptoms = {0};
    for (size_t t = 0; t < findings->bench_run_count; t++) {
        const struct profile *profile = findings->bench_runs[t].profile;
        for (size_t e = 0; e < profile->event_count; e++) {
            bool is_new = true;
            for (size_t i = 0; i < findings->event_count; i++)
                is_new &= strcmp(findings->events[i]->name, profile->events[e].name) != 0;
            if (!is_new)
                continue;
            ARRAY_PUSH(findings->events, findings->event_count, &profile->events[e]);
            note_symptoms(&symptoms, &profile->events[e]);
        }
    }
    system_info_read(&findings->system_info);
    findings->advice_count = advice_give(&findings->system_info, symptoms, findings->advice);
}

static int examine(struct bench_run *bench_runs, size_t count, enum format format,
                   struct error *err)
{
    AUTO_FREE char *library = NULL;
    if (launch_find_library(&library, err) < 0)
        return err->code;
    for (size_t i = 0; i < count; i++)
        if (bench_run_measure(&bench_runs[i], err) < 0)
            return err->code;
    struct findings findings = {
        .library = library, .bench_runs = bench_runs, .bench_run_count = count};
    findings.attach.code = attach_trial_run(&findings.attach);
    conclude(&findings);
    (format == FORMAT_JSON ? print_json : print_text)(&findings);
    free(findings.events);
    return 0;
}

static void pass_complaint(void *context, const char *text)
{
    (void)context;
    cli_warn("%s", text);
}

int cmd_doctor(int argc, char **argv)
{
    if (argc == 3 && strcmp(argv[1], BENCH_CHILD_OPTION) == 0)
        return bench_child_main(argv[2]);
    const char *events = NULL, *format = formats[FORMAT_TEXT];
    const struct cli_option options[] = {
        {"events", 'e', "EVENTS", "Try these events together, and no others", .text = &events},
        {"format", 0, "FORMAT", "text (the default) or json", .text = &format},
        {0},
    };
    const struct cli_command command = {
        .usage = "[OPTIONS]",
        .about = "Runs a small program under the library, and shows which events work here, how\n"
                 "they are read, what a call costs, and the commands that would enable the rest.\n"
                 "It also tries whether attaching to a running process works.\n"
                 "Run it as the user, and in the container, of the program to be measured.",
        .options = options,
    };
    int first = cli_parse(&command, argc, argv);
    if (first < argc)
        return cli_usage_error("'%s' is not an option; name events with --events", argv[first]);
    enum format chosen = (enum format)cli_choice("--format", format, formats);

    struct bench_run bench_runs[COUNT_OF(usual_bench_runs)];
    memcpy(bench_runs, usual_bench_runs, sizeof bench_runs);
    size_t count = COUNT_OF(bench_runs);
    if (events) {
        AUTO_FREE struct event_list *list = memory_calloc(1, sizeof *list);
        if (events_parse(list, events, pass_complaint, NULL))
            return EXIT_BAD_INPUT;
        bench_runs[1] = (struct bench_run){.label = "with these events", .events = events};
        count = 2;
    }
    struct error err;
    int code = examine(bench_runs, count, chosen, &err);
    for (size_t i = 0; i < count; i++)
        profile_free(bench_runs[i].profile);
    return code < 0 ? cli_fail(&err) : 0;
}
