/* There are up to millions of events, and few different strings. So Jansson quotes each string
 * once, and the events are put together from those and from numbers. */
#include "analyzer/output/export/calls.h"
#include "analyzer/output/export/marks.h"
#include "analyzer/util/memory.h"
#include "analyzer/util/terminal.h"
#include "analyzer/util/text.h"
#include "common/util/util.h"

#include <inttypes.h>
#include <jansson.h>
#include <string.h>

enum { PROGRESS_STEP = 16384, NS_PER_US = 1000, PID_LIMIT = 1 << 22 };

struct writer {
    FILE *out;
    const struct profile *profile;
    const char **names;                     /* quoted, by function index */
    const char *events[PROFILE_MAX_EVENTS]; /* escaped, without the quotes */
    uint32_t incomplete;                    /* mask of events */
    uint64_t *pids;                         /* by process index */
    const char *separator;                  /* before the next event */
    char ids[64];                           /* the present thread's "pid" and "tid" members */
    uint64_t async_calls;
    struct arena arena;
};

static char *quote(struct writer *writer, const char *text)
{
    json_t *string = json_string(text);
    AUTO_FREE char *quoted = json_dumps(string, JSON_ENCODE_ANY);
    json_decref(string);
    if (!quoted)
        memory_exhausted();
    return arena_strdup(&writer->arena, quoted);
}

/* The Firefox Profiler takes an event with one of these names for Chrome's own, and fails. */
static const char *quote_name(struct writer *writer, const char *name)
{
    static const char *const reserved[] = {"Profile", "ProfileChunk", "CpuProfile", "Screenshot"};
    for (size_t i = 0; i < COUNT_OF(reserved); i++) {
        if (strcmp(name, reserved[i]) == 0) {
            AUTO_FREE char *changed = memory_asprintf("%s()", name);
            return quote(writer, changed);
        }
    }
    return quote(writer, name);
}

static void put(const struct writer *writer, const char *text)
{
    fputs_unlocked(text, writer->out);
}

/* printf would take most of the export's time. */
static void put_number(const struct writer *writer, uint64_t number, ptrdiff_t least_digits)
{
    char digits[20], *end = digits + sizeof digits, *first = end;
    for (; number || end - first < least_digits; number /= 10)
        *--first = (char)('0' + number % 10);
    fwrite_unlocked(first, 1, (size_t)(end - first), writer->out);
}

static void put_microseconds(const struct writer *writer, const char *key, uint64_t ns)
{
    put(writer, key);
    put_number(writer, ns / NS_PER_US, 1);
    put(writer, ".");
    put_number(writer, ns % NS_PER_US, 3);
}

static void begin_event(struct writer *writer, const char *phase, const char *quoted_name)
{
    put(writer, writer->separator);
    writer->separator = ",\n";
    put(writer, "{\"ph\":\"");
    put(writer, phase);
    put(writer, "\",\"cat\":\"call\",\"name\":");
    put(writer, quoted_name);
    put(writer, writer->ids);
}

static void write_name(struct writer *writer, const char *quoted_kind, const char *name)
{
    begin_event(writer, "M", quoted_kind);
    fprintf(writer->out, ",\"ts\":0,\"args\":{\"name\":%s}}", quote(writer, name));
}

/* Processes of different containers or runs can have one pid, as do those before and after an
 * exec. The later ones are moved past every real pid, since a viewer would merge them. */
static uint64_t distinct_pid(const struct profile *profile, const struct profile_process *process)
{
    for (size_t i = 0; i < process->index; i++)
        if (profile->processes[i]->pid == process->pid)
            return PID_LIMIT + process->index;
    return process->pid ?: PID_LIMIT + process->index;
}

/* A goroutine's track gets an id past every real thread's. */
static void begin_track(struct writer *writer, const struct profile_thread *thread,
                        uint64_t goroutine)
{
    const struct profile_process *process = thread->process;
    uint64_t *pid = &writer->pids[process->index];
    bool is_first = *pid == 0;
    if (is_first)
        *pid = distinct_pid(writer->profile, process);
    snprintf(writer->ids, sizeof writer->ids, ",\"pid\":%" PRIu64 ",\"tid\":%" PRIu64, *pid,
             goroutine ? PID_LIMIT + goroutine : thread->tid);
    if (is_first) {
        AUTO_FREE char *program = text_utf8(text_basename(process->program));
        AUTO_FREE char *name = profile_name_process(process);
        AUTO_FREE char *moved = text_utf8(name);
        write_name(writer, "\"process_name\"", *pid == process->pid ? program : moved);
    }
    AUTO_FREE char *of_goroutine =
        goroutine ? memory_asprintf("goroutine %" PRIu64, goroutine) : NULL;
    write_name(writer, "\"thread_name\"", of_goroutine ?: thread->name);
}

static enum bound bound_in(const struct writer *writer, const struct kept_call *call, int event)
{
    uint32_t lacking = writer->incomplete | (call->open ? call->node->lower_bound : 0);
    return bound_of(lacking >> event & 1, false) |
           bound_of_beginning(call->node->function, call->values[event]);
}

/* Perfetto shows and queries each member. The Firefox Profiler shows only "detail". */
static void write_arguments(const struct writer *writer, const struct kept_call *call)
{
    put(writer, ",\"args\":{");
    for (uint32_t left = call->counted; left; left &= left - 1) {
        put(writer, "\"");
        put(writer, writer->events[__builtin_ctz(left)]);
        put(writer, "\":");
        put_number(writer, call->values[__builtin_ctz(left)], 1);
        put(writer, ",");
    }
    if (call->unwound || call->open)
        put(writer, call->open ? "\"open\":true," : "\"unwound\":true,");
    if (call->cut)
        put(writer, "\"cut\":true,");
    for (uint32_t left = call->counted; left; left &= left - 1) {
        enum bound bound = bound_in(writer, call, __builtin_ctz(left));
        if (!bound)
            continue;
        put(writer, "\"");
        put(writer, writer->events[__builtin_ctz(left)]);
        put(writer, ".bound\":\"");
        put(writer, bound_name(bound));
        put(writer, "\",");
    }
    put(writer, "\"detail\":\"");
    for (uint32_t left = call->counted & ~(1U << PROFILE_TIME); left; left &= left - 1) {
        put(writer, writer->events[__builtin_ctz(left)]);
        put(writer, bound_mark(bound_in(writer, call, __builtin_ctz(left))));
        put(writer, "=");
        put_number(writer, call->values[__builtin_ctz(left)], 1);
        put(writer, left & (left - 1) ? " " : "");
    }
    put(writer, "\"}}");
}

/* Calls of an async function overlap, so each is a pair of async events with an id of its own. */
static void write_async_call(struct writer *writer, const struct kept_call *call)
{
    writer->async_calls++;
    for (int is_end = 0; is_end <= 1; is_end++) {
        begin_event(writer, is_end ? "e" : "b", writer->names[call->node->function->index]);
        put_microseconds(writer, ",\"ts\":", is_end ? call->end_ns : call->start_ns);
        put(writer, ",\"id\":");
        put_number(writer, writer->async_calls, 1);
        if (is_end)
            put(writer, "}");
        else
            write_arguments(writer, call);
    }
}

static void write_call(struct writer *writer, const struct kept_call *call)
{
    if (call->node->function->is_async) {
        write_async_call(writer, call);
        return;
    }
    begin_event(writer, call->open ? "B" : "X", writer->names[call->node->function->index]);
    put_microseconds(writer, ",\"ts\":", call->start_ns);
    if (!call->open)
        put_microseconds(writer, ",\"dur\":", call->end_ns - call->start_ns);
    write_arguments(writer, call);
}

static void write_calls(struct writer *writer, const struct calls *calls)
{
    struct progress progress = {.label = "writing the trace"};
    for (size_t i = 0; i < calls->count && !ferror_unlocked(writer->out); i++) {
        if (i == 0 || !calls_share_track(calls->items[i], calls->items[i - 1]))
            begin_track(writer, calls->items[i]->thread, calls->items[i]->goroutine);
        write_call(writer, calls->items[i]);
        if (i % PROGRESS_STEP == 0)
            progress_update(&progress, i, calls->count);
    }
    progress_end(&progress);
}

static void prepare(struct writer *writer, const struct scope *scope)
{
    const struct profile *profile = scope->profile;
    writer->pids = arena_alloc(&writer->arena, profile->process_count, sizeof *writer->pids);
    writer->names = arena_alloc(&writer->arena, profile->function_count, sizeof *writer->names);
    for (size_t i = 0; i < profile->function_count; i++) {
        /* A slice is one call, so its name is marked as the number of calls is. */
        AUTO_FREE char *name =
            marks_name(profile, scope->names[i], profile->functions[i], profile->event_count);
        writer->names[i] = quote_name(writer, name);
    }
    for (size_t i = 0; i < profile->event_count; i++) {
        writer->incomplete |= (uint32_t)profile->events[i].incomplete << i;
        char *quoted = quote(writer, profile->events[i].name);
        quoted[strlen(quoted) - 1] = '\0';
        writer->events[i] = quoted + 1;
    }
}

int export_trace(FILE *out, const struct profile *profile, const struct export_options *options,
                 struct error *err)
{
    AUTO_SCOPE struct scope scope;
    struct calls calls;
    if (scope_open(&scope, profile, options, err) < 0)
        return err->code;
    if (scope.table) {
        if (options->warn)
            options->warn("samples hold no single calls, so this is a call tree for the Firefox "
                          "Profiler, as with --format firefox");
        return export_firefox(out, profile, options, err);
    }
    if (calls_collect(&calls, &scope, EXPORT_TRACE_CALLS, err) < 0)
        return err->code;
    AUTO_FREE char *missing = calls_missing(&calls, &scope);
    if (missing && options->warn)
        options->warn("%s", missing);

    struct writer writer = {.out = out, .profile = profile, .separator = "\n"};
    prepare(&writer, &scope);
    put(&writer, "{\"traceEvents\":[");
    write_calls(&writer, &calls);
    fprintf(out,
            "\n],\"displayTimeUnit\":\"ns\",\"otherData\":{\"version\":\"hwprof " HWPROF_VERSION
            "\",\"calls\":%zu,\"left_out\":%" PRIu64 ",\"note\":%s,\"caveats\":[",
            calls.count, calls.found - calls.count, quote(&writer, missing ? missing : ""));
    AUTO_NOTES struct marks_notes notes = marks_notes(&scope, UINT32_MAX);
    for (size_t i = 0; i < notes.count; i++) {
        AUTO_FREE char *text = text_utf8(notes.items[i]);
        fprintf(out, "%s%s", i ? "," : "", quote(&writer, text));
    }
    put(&writer, "]}}\n");
    arena_free(&writer.arena);
    calls_free(&calls);
    return export_flush(out, err);
}
