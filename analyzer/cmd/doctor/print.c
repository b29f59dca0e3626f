#include "analyzer/cmd/doctor/print.h"

#include "analyzer/util/json_values.h"
#include "analyzer/util/memory.h"
#include "analyzer/util/number.h"
#include "analyzer/util/text.h"
#include "common/util/util.h"

#include <jansson.h>
#include <string.h>
#include <sys/param.h>

static const struct {
    const char *key, *text;
} reaches[] = {
    [ATTACH_TO_NONE] = {"none", "does not work"},
    [ATTACH_TO_OWN] = {"own", "works, to this user's processes"},
    [ATTACH_TO_ANY] = {"any", "works, to any process"},
};

static enum attach_reach reach_of(const struct findings *findings)
{
    return findings->attach.code
               ? ATTACH_TO_NONE
               : MAX(system_info_attach_reach(&findings->system_info), ATTACH_TO_OWN);
}

static const char *modes_of(const struct profile_event *event)
{
    if (event->user && event->kernel)
        return "user and kernel";
    if (event->user || event->kernel)
        return event->user ? "user only" : "kernel only";
    return "";
}

/* A run in which only the clock worked says nothing about the overhead of its events. */
static bool has_cost(const struct bench_run *bench_run)
{
    bool any = bench_run->profile->event_count == 1;
    for (size_t e = PROFILE_TIME + 1; e < bench_run->profile->event_count; e++)
        any |= bench_run->profile->events[e].available;
    return any;
}

static const struct {
    const char *key, *text;
} samplings[] = {
    [SAMPLING_NONE] = {"none", "none, as neither perf events nor ptrace are permitted"},
    [SAMPLING_PTRACE] =
        {"ptrace",
         "by ptrace, as perf events are denied; that costs more, and shows no kernel frames"},
    [SAMPLING_PERF_USER] =
        {"perf-user",
         "by perf events, in user mode; time in the kernel is one sum for each thread"},
    [SAMPLING_PERF] = {"perf", "by perf events, with kernel frames"},
};

static void print_system_info(const struct findings *findings)
{
    const struct system_info *system_info = &findings->system_info;
    AUTO_FREE char *line =
        memory_asprintf("%s%s%s%s%s", system_info->system, *system_info->cpu ? ", " : "",
                        system_info->cpu, system_info->is_virtual ? ", virtual machine" : "",
                        system_info->in_container ? ", container" : "");
    fputs("Machine  ", stdout);
    text_print(stdout, line);
    printf("\nUser     uid %u", geteuid());
    if (system_info->paranoid != SYSTEM_INFO_UNKNOWN)
        printf(", perf_event_paranoid %d", system_info->paranoid);
    printf("%s\nAttach   %s", system_info->has_filter ? ", under a seccomp profile" : "",
           reaches[reach_of(findings)].text);
    if (findings->attach.code) {
        fputs(": ", stdout);
        text_print(stdout, findings->attach.text);
    }
    printf("\nSamples  %s", samplings[findings->system_info.sampling].text);
    fputs("\nLibrary  ", stdout);
    text_print(stdout, findings->library);
    putchar('\n');
}

static void print_working(const struct findings *findings)
{
    int name_width = (int)strlen("Events that work") - 2;
    for (size_t i = 0; i < findings->event_count; i++)
        if (findings->events[i]->available)
            name_width = MAX(name_width, (int)strlen(findings->events[i]->name));
    printf("\n%-*s  %-15s  Read by\n", name_width + 2, "Events that work", "Modes");
    for (size_t i = 0; i < findings->event_count; i++) {
        const struct profile_event *event = findings->events[i];
        if (!event->available)
            continue;
        printf("  %-*s  %-15s  %s\n", name_width, event->name, modes_of(event), event->method);
        if (*event->reason)
            printf("    counted in part: %s\n", event->reason);
    }
}

static bool fail_alike(const struct profile_event *a, const struct profile_event *b)
{
    return !a->available && !b->available && strcmp(a->reason, b->reason) == 0;
}

/* Events that are missing for one reason share an entry. */
static void print_missing(const struct findings *findings)
{
    const char *heading = "\nEvents that are not supported\n";
    for (size_t i = 0; i < findings->event_count; i++) {
        const struct profile_event *event = findings->events[i];
        bool is_new = !event->available;
        for (size_t before = 0; before < i; before++)
            is_new &= !fail_alike(event, findings->events[before]);
        if (!is_new)
            continue;
        fputs(heading, stdout);
        heading = "";
        for (size_t other = i; other < findings->event_count; other++) {
            if (fail_alike(event, findings->events[other])) {
                fputs(other == i ? "  " : ", ", stdout);
                text_print(stdout, findings->events[other]->name);
            }
        }
        fputs("\n    Cause:  ", stdout);
        text_print(stdout, event->reason);
        fputs(*event->remedy ? "\n    Remedy: " : "", stdout);
        text_print(stdout, event->remedy);
        putchar('\n');
    }
}

static void print_costs(const struct findings *findings)
{
    puts("\nWhat a measured call costs");
    for (size_t i = 0; i < findings->bench_run_count; i++) {
        const struct bench_run *bench_run = &findings->bench_runs[i];
        if (has_cost(bench_run))
            printf("  %9s ns  %s\n", number_decimal(bench_run->call_ns, 0).text, bench_run->label);
    }
}

void print_text(const struct findings *findings)
{
    print_system_info(findings);
    print_working(findings);
    print_missing(findings);
    print_costs(findings);
    if (findings->advice_count)
        fputs("\nTo get the rest", stdout);
    for (size_t i = 0; i < findings->advice_count; i++) {
        const struct advice *advice = &findings->advice[i];
        printf("\n  %s\n", advice->problem);
        for (size_t s = 0; s < advice->step_count; s++)
            printf("    %-13s %s\n", advice->steps[s].where, advice->steps[s].command);
    }
}

/* NULL for "", which leaves the member out. */
static json_t *optional_text(const char *bytes)
{
    return *bytes ? json_bytes(bytes) : NULL;
}

static json_t *system_info_json(const struct findings *findings)
{
    const struct system_info *system_info = &findings->system_info;
    json_t *paranoid =
        system_info->paranoid == SYSTEM_INFO_UNKNOWN ? NULL : json_integer(system_info->paranoid);
    json_t *scope = system_info->ptrace_scope == SYSTEM_INFO_UNKNOWN
                        ? NULL
                        : json_integer(system_info->ptrace_scope);
    return json_pack(
        "{so* so* sb sb sb sb so* so* ss ss so*}", "system", optional_text(system_info->system),
        "cpu", optional_text(system_info->cpu), "virtual", system_info->is_virtual, "container",
        system_info->in_container, "pmu", system_info->has_pmu, "seccomp", system_info->has_filter,
        "perf_event_paranoid", paranoid, "ptrace_scope", scope, "sampling",
        samplings[system_info->sampling].key, "attach", reaches[reach_of(findings)].key,
        "attach_reason", optional_text(findings->attach.code ? findings->attach.text : ""));
}

static json_t *event_json(const struct profile_event *event)
{
    json_t *object = json_pack(
        "{ss ss so* so*}", "name", event->name, "status", event->available ? "ok" : "unavailable",
        "reason", optional_text(event->reason), "remedy", optional_text(event->remedy));
    if (event->available)
        json_object_update_new(object, json_pack("{ss sb sb}", "method", event->method, "user",
                                                 event->user, "kernel", event->kernel));
    return object;
}

static json_t *cost_json(const struct bench_run *bench_run)
{
    json_t *counted = json_array();
    for (size_t e = 0; e < bench_run->profile->event_count; e++)
        if (bench_run->profile->events[e].available)
            json_array_append_new(counted, json_string(bench_run->profile->events[e].name));
    return json_pack("{ss so sf}", "label", bench_run->label, "events", counted, "ns",
                     bench_run->call_ns);
}

static json_t *advice_json(const struct advice *advice)
{
    json_t *steps = json_array();
    for (size_t i = 0; i < advice->step_count; i++)
        json_array_append_new(steps, json_pack("{ss ss}", "where", advice->steps[i].where,
                                               "command", advice->steps[i].command));
    return json_pack("{ss so}", "problem", advice->problem, "steps", steps);
}

void print_json(const struct findings *findings)
{
    json_t *events = json_array(), *costs = json_array(), *advice = json_array();
    for (size_t i = 0; i < findings->event_count; i++)
        json_array_append_new(events, event_json(findings->events[i]));
    for (size_t i = 0; i < findings->bench_run_count; i++)
        if (has_cost(&findings->bench_runs[i]))
            json_array_append_new(costs, cost_json(&findings->bench_runs[i]));
    for (size_t i = 0; i < findings->advice_count; i++)
        json_array_append_new(advice, advice_json(&findings->advice[i]));
    json_t *root = json_pack(
        "{si so so so so so}", "schema", 1, "library", optional_text(findings->library), "machine",
        system_info_json(findings), "events", events, "costs", costs, "advice", advice);
    json_print(root);
}
