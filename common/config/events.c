#include "common/config/events.h"

#include "common/config/generic.h"
#include "common/config/kernel.h"
#include "common/config/model.h"

#include <libiberty/safe-ctype.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char separators[] = ",; \t\r\n{}\"'";

/* A name in lower case, with the modes that were written after it. */
struct typed_event {
    char name[EVENT_NAME_MAX - 2];
    bool user, kernel;
};

struct parser {
    void (*warn)(void *context, const char *text);
    void *context;
    int warnings;
};

__attribute__((format(printf, 2, 3))) static void report(struct parser *parser, const char *format,
                                                         ...)
{
    char text[768];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    parser->warn(parser->context, text);
    parser->warnings++;
}

/* perf's modifier p (precise sampling) has no effect on counting, and is ignored. */
static struct typed_event split_modifier(const char *text, size_t length)
{
    struct typed_event typed = {0};
    for (size_t i = 0; i < length && i < sizeof typed.name - 1; i++)
        typed.name[i] = (char)TOLOWER(text[i]);
    for (;;) {
        char *mark = strrchr(typed.name, ':') ?: strrchr(typed.name, '/');
        if (!mark || !mark[1] || mark[1 + strspn(mark + 1, "ukp")])
            break;
        typed.user |= strchr(mark, 'u') != NULL;
        typed.kernel |= strchr(mark, 'k') != NULL;
        mark[*mark == '/'] = '\0';
    }
    if (typed.user && typed.kernel)
        typed.user = typed.kernel = false;
    return typed;
}

static bool find_raw(const char *name, struct event_spec *spec)
{
    if (*name++ != 'r')
        return false;
    name += strncmp(name, "0x", 2) ? 0 : 2;
    size_t digits = strspn(name, "0123456789abcdef");
    if (!digits || digits > 16 || name[digits])
        return false;
    spec->type = PERF_TYPE_RAW;
    spec->config = strtoull(name, NULL, 16);
    return true;
}

static bool find_portable(const struct typed_event *typed, struct event_spec *spec)
{
    if (generic_find(typed->name, spec))
        return true;
    *spec = (struct event_spec){.source = HWP_SOURCE_PERF};
    snprintf(spec->name, sizeof spec->name, "%s", typed->name);
    return find_raw(typed->name, spec);
}

/* False when the event cannot be counted in one mode alone. */
static bool apply_modifier(const struct typed_event *typed, struct event_spec *spec)
{
    if (!typed->user && !typed->kernel)
        return true;
    if (spec->source == HWP_SOURCE_FAULTS) {
        spec->source = HWP_SOURCE_PERF;
        spec->detail = 0;
    }
    if (spec->source != HWP_SOURCE_PERF || (spec->kernel_only && typed->user))
        return false;
    spec->user_only = typed->user;
    spec->kernel_only = typed->kernel;
    size_t length = strlen(spec->name);
    snprintf(spec->name + length, sizeof spec->name - length, ":%c", typed->user ? 'u' : 'k');
    return true;
}

#define RAW_CODE_ADVICE                                                                            \
    "give the event's code, as in cpu/event=0xd1,umask=0x20/ (cpu_core/.../ on a hybrid CPU); "    \
    "`perf list --details` shows it"

static void explain_unknown(const char *name, struct event_spec *spec)
{
    char near[EVENT_NAME_MAX], bare[EVENT_NAME_MAX];
    struct event_spec known;
    snprintf(bare, sizeof bare, "%.*s", (int)strcspn(name, ":"), name);
    snprintf(spec->reason, sizeof spec->reason, "unknown event");
    const char *absence;
    if (generic_find(bare, &known))
        snprintf(spec->remedy, sizeof spec->remedy, "the modifiers of %s are :u and :k",
                 known.name);
    else if (generic_near_miss(bare, near) || model_near_miss(name, near))
        snprintf(spec->remedy, sizeof spec->remedy, "did you mean '%s'?", near);
    else if ((absence = model_why_absent()))
        snprintf(spec->remedy, sizeof spec->remedy,
                 "for the events of this CPU by name, install libpfm4 (%.150s)", absence);
    else if (!model_knows_cpu())
        snprintf(
            spec->remedy, sizeof spec->remedy,
            "`hwprof doctor` lists the events. libpfm4 does not know this CPU, so for an event "
            "of its own, " RAW_CODE_ADVICE);
    else
        snprintf(spec->remedy, sizeof spec->remedy, "`hwprof doctor` lists the events");
}

/* "sched:sched_switch" may be one, and "cycles:x" may not. */
static bool looks_like_tracepoint(const char *name)
{
    const char *colon = strchr(name, ':');
    return colon && colon > name && strlen(colon) > 4 && !strchr(colon + 1, ':') &&
           !strpbrk(name, ".=");
}

/* A name with a colon may be a tracepoint or a CPU's event with its unit mask. Only tracefs can
 * tell that it is a tracepoint. */
static void find_elsewhere(const char *name, struct event_spec *spec)
{
    struct event_spec tracepoint = *spec;
    bool may_be_tracepoint =
        looks_like_tracepoint(name) && kernel_find_tracepoint(name, &tracepoint);
    bool is_model_event = (!may_be_tracepoint || *tracepoint.reason) && model_is_event_name(name);
    if (is_model_event && !model_knows_cpu()) {
        snprintf(spec->reason, sizeof spec->reason,
                 "libpfm4 does not know this CPU, and so none of its events by name");
        snprintf(spec->remedy, sizeof spec->remedy, RAW_CODE_ADVICE);
    } else if (is_model_event || !may_be_tracepoint) {
        explain_unknown(name, spec);
    } else if (*tracepoint.reason && !model_knows_cpu()) {
        *spec = tracepoint;
        size_t used = strlen(spec->reason);
        snprintf(spec->reason + used, sizeof spec->reason - used,
                 "; or it is an event of this CPU, which libpfm4 does not know");
    } else {
        *spec = tracepoint;
    }
}

/* False when the name is the user's mistake, and not just unsupported on this machine. */
static bool find_event(const struct typed_event *typed, struct event_spec *spec)
{
    if (find_portable(typed, spec)) {
        if (spec->type == PERF_TYPE_TRACEPOINT &&
            !kernel_find_tracepoint("raw_syscalls:sys_enter", spec))
            snprintf(spec->reason, sizeof spec->reason,
                     "this kernel was built without CONFIG_FTRACE_SYSCALLS");
        return true;
    }
    if (strchr(typed->name, '/'))
        kernel_find_pmu_event(KERNEL_PMUS, typed->name, spec);
    else if (!model_find(typed->name, spec))
        find_elsewhere(typed->name, spec);
    return !*spec->reason;
}

static bool has_event(const struct event_list *list, const char *name)
{
    for (size_t i = 0; i < list->count; i++)
        if (!strcmp(list->specs[i].name, name))
            return true;
    return false;
}

/* The probe has one CPU clock. Further names for it are left to perf's software events. */
static void share_cpu_clock(struct event_list *list)
{
    bool taken = has_event(list, "cpu-time-ns");
    for (struct event_spec *spec = list->specs; spec < list->specs + list->count; spec++) {
        if (spec->source != HWP_SOURCE_CPU || spec->type != PERF_TYPE_SOFTWARE)
            continue;
        if (taken)
            spec->source = HWP_SOURCE_PERF;
        taken = true;
    }
}

/* Commas between the slashes of "cpu/event=1,umask=2/" separate nothing. */
static size_t name_length(const char *text)
{
    size_t length = strcspn(text, separators);
    const char *open = memchr(text, '/', length), *close = open ? strchr(open + 1, '/') : NULL;
    return close ? (size_t)(close - text) + strcspn(close, separators) : length;
}

/* The events that one name stands for, or NULL. */
static const char *find_group(const char *name)
{
    return strcmp(name, "go-states")
               ? NULL
               : "go-running-ns,go-runnable-ns,go-blocked-ns,go-syscall-ns,go-gc-assist-ns";
}

static bool has_source(const struct event_list *list, enum hwp_source source)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->specs[i].source == source)
            return true;
    return false;
}

/* The waits divide the time off the CPU among them, so they come together, and with CPU time. */
static void add_waits(struct parser *parser, struct event_list *list)
{
    static const char *const names[] = {"cpu-time-ns",  "lock-wait-ns", "disk-wait-ns",
                                        "net-wait-ns",  "sleep-ns",     "run-queue-ns",
                                        "other-wait-ns"};
    size_t first = has_source(list, HWP_SOURCE_CPU), needed = 1 + HWP_WAIT_KINDS - first;
    if (has_source(list, HWP_SOURCE_WAIT))
        return;
    if (list->count + needed > HWP_MAX_EVENTS) {
        report(parser,
               "at most %d events can be counted beside time-ns, and the waits need %zu of them, "
               "so they are left out; name %zu fewer, or name the waits first",
               HWP_MAX_EVENTS - 1, needed, list->count + needed - HWP_MAX_EVENTS);
        return;
    }
    for (size_t i = first; i <= HWP_WAIT_KINDS; i++)
        generic_find(names[i], &list->specs[list->count++]);
}

static bool names_waits(const char *name)
{
    struct event_spec spec;
    return !strcmp(name, "waits") || (generic_find(name, &spec) && spec.source == HWP_SOURCE_WAIT);
}

/* Returns false when the list is full. */
static bool add_events(struct parser *parser, struct event_list *list, const char *text)
{
    for (size_t length; *(text += strspn(text, separators)); text += length) {
        length = name_length(text);
        struct typed_event typed = split_modifier(text, length);
        if (names_waits(typed.name)) {
            add_waits(parser, list);
            continue;
        }
        const char *group = find_group(typed.name);
        if (group && !add_events(parser, list, group))
            return false;
        if (group)
            continue;
        struct event_spec spec;
        bool known = find_event(&typed, &spec), split = apply_modifier(&typed, &spec);
        if (has_event(list, spec.name))
            continue;
        if (list->count == HWP_MAX_EVENTS) {
            report(parser,
                   "at most %d events can be counted beside time-ns; '%s' and the rest "
                   "are left out",
                   HWP_MAX_EVENTS - 1, spec.name);
            return false;
        }
        if (!known)
            report(parser, "event '%s': %s%s%s", spec.name, spec.reason, *spec.remedy ? "; " : "",
                   spec.remedy);
        else if (!split)
            report(parser, "%s cannot be counted for one mode alone; leave out the :%c", spec.name,
                   typed.user ? 'u' : 'k');
        list->specs[list->count++] = spec;
    }
    return true;
}

int events_parse(struct event_list *list, const char *text,
                 void (*warn)(void *context, const char *text), void *context)
{
    struct parser parser = {warn, context, 0};
    if (!text || !text[strspn(text, separators)])
        text = EVENTS_DEFAULT;
    list->count = 1;
    generic_find("time-ns", &list->specs[0]);
    add_events(&parser, list, text);
    share_cpu_clock(list);
    return parser.warnings;
}

bool events_canonical_name(const char *typed_name, char name[EVENT_NAME_MAX])
{
    typed_name += strspn(typed_name, separators);
    struct typed_event typed = split_modifier(typed_name, name_length(typed_name));
    struct event_spec spec;
    bool known = find_portable(&typed, &spec);
    apply_modifier(&typed, &spec);
    memcpy(name, spec.name, EVENT_NAME_MAX);
    return known;
}
