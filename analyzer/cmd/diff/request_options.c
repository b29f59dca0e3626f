#include "analyzer/cmd/diff/request_options.h"

#include "analyzer/util/memory.h"
#include "common/util/util.h"

#include <math.h>
#include <string.h>

/* The values that need parsing, as the user typed them. */
struct typed_options {
    const char *format, *statistic, *significance;
    struct cli_list events, gates;
};

static char *trimmed(const char *text, size_t length)
{
    for (; length && *text == ' '; length--)
        text++;
    while (length && text[length - 1] == ' ')
        length--;
    return memory_asprintf("%.*s", (int)length, text);
}

static void add_gate(struct diff_request *request, const char *item)
{
    const char *equals = strrchr(item, '=');
    bool is_percent = false;
    double fraction = cli_fraction(equals ? equals + 1 : item, &is_percent);
    /* A bare 0.1 could mean 10% or 0.1%. */
    if (!(fraction >= 0) || (!is_percent && fraction != 0))
        exit(cli_error("--fail-above takes EVENT=PCT%%, such as time-ns=10%% or "
                       "instructions=2.5%%, not '%s'",
                       item));
    char *event = equals ? trimmed(item, (size_t)(equals - item)) : memory_strdup("time-ns");
    ARRAY_PUSH(request->gates, request->gate_count, (struct gate){event, fraction, !equals});
}

static void add_event(struct diff_request *request, const char *item)
{
    ARRAY_PUSH(request->events, request->event_count, memory_strdup(item));
}

/* Returns how many items there were. */
static size_t add_each(struct diff_request *request, const struct cli_list *lists,
                       void (*add)(struct diff_request *, const char *))
{
    size_t count = 0;
    for (size_t i = 0; i < lists->count; i++) {
        for (const char *at = lists->items[i]; *at; at += *at == ',') {
            size_t length = strcspn(at, ",");
            AUTO_FREE char *item = trimmed(at, length);
            if (*item) {
                add(request, item);
                count++;
            }
            at += length;
        }
    }
    return count;
}

static void interpret(struct diff_request *request, const struct typed_options *typed)
{
    static const char *const formats[] = {"text", "json", NULL};
    bool is_percent;
    request->json = cli_choice("--format", typed->format, formats) == 1;
    request->statistic =
        (enum statistic)cli_choice("--statistic", typed->statistic, statistic_names);
    request->significance = cli_fraction(typed->significance, &is_percent);
    if (!(request->significance >= 1e-6 && request->significance <= 0.5))
        exit(cli_error("--significance takes the chance of a false alarm, from 0.000001 to 0.5, "
                       "such as 0.01 or 5%%, not '%s'",
                       typed->significance));
    add_each(request, &typed->events, add_event);
    /* An unset variable in a CI script must not switch the gate off. */
    if (add_each(request, &typed->gates, add_gate) < typed->gates.count)
        exit(cli_error("--fail-above is empty; it takes EVENT=PCT%%, such as time-ns=10%%"));
}

int request_parse(struct diff_request *request, const struct cli_command *command, int argc,
                  char **argv)
{
    struct typed_options typed = {.format = "text", .statistic = "auto", .significance = "0.01"};
    const struct cli_option shared[] = {
        {"fail-above", 0, "EVENT=PCT%",
         "Exit with 1 if EVENT (or 'calls') rose significantly\n"
         "and by more than PCT%, or cannot be checked in a\nfunction that was asked for; may be "
         "repeated",
         .list = &typed.gates},
        {"significance", 0, "P", "The chance of a false alarm (default 0.01)",
         .text = &typed.significance},
        {"statistic", 0, "NAME",
         "What stands for a run: mean (of a call), self, total,\nmedian, p99, or auto (the "
         "default: the mean, or the\nmedian of a time whose mean is too noisy)",
         .text = &typed.statistic},
        {"function", 0, "SELECTORS", "Compare only these functions", .text = &request->functions},
        {"event", 0, "EVENTS", "Compare only these events", .list = &typed.events},
        {"thread", 0, "THREADS", "Count only these threads, by name or number",
         .text = &request->threads},
        {"samples", 0, NULL, "Compare the stack samples, also where functions were\nmeasured",
         .flag = &request->samples},
        {"all", 'a', NULL, "Show every function, however many there are",
         .flag = &request->show_all},
        {"format", 0, "FORMAT", "text (the default) or json", .text = &typed.format},
        CLI_TARGET_OPTIONS(request->processes),
        {0},
    };
    AUTO_FREE struct cli_option *options = NULL;
    size_t count = 0;
    for (const struct cli_option *own = command->options; own && own->name; own++)
        ARRAY_PUSH(options, count, *own);
    for (size_t i = 0; i < COUNT_OF(shared); i++)
        ARRAY_PUSH(options, count, shared[i]);

    struct cli_command whole = *command;
    whole.options = options;
    int first = cli_parse(&whole, argc, argv);
    interpret(request, &typed);
    free(typed.events.items);
    free(typed.gates.items);
    return first;
}

void request_free(struct diff_request *request)
{
    for (size_t i = 0; i < request->event_count; i++)
        free(request->events[i]);
    for (size_t i = 0; i < request->gate_count; i++)
        free(request->gates[i].event);
    free(request->events);
    free(request->gates);
}
