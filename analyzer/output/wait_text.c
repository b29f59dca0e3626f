#include "analyzer/output/wait_text.h"

#include "analyzer/output/stack_text.h"
#include "analyzer/sample/system_calls.h"
#include "analyzer/util/json_values.h"
#include "analyzer/util/memory.h"
#include "analyzer/util/number.h"
#include "analyzer/util/text.h"
#include "common/util/util.h"

#include <inttypes.h>
#include <string.h>

const char *wait_kind_name(enum hwp_wait_kind kind)
{
    static const char *const names[HWP_WAIT_KINDS] = {"lock-wait", "disk-wait", "net-wait",
                                                      "sleep",     "run-queue", "other-wait"};
    return names[kind];
}

const char *wait_kind_short_name(enum hwp_wait_kind kind)
{
    static const char *const names[HWP_WAIT_KINDS] = {"lock",  "disk",  "net",
                                                      "sleep", "queue", "other"};
    return names[kind];
}

enum hwp_wait_kind wait_kind_of_event(const char *name)
{
    for (enum hwp_wait_kind kind = 0; kind < HWP_WAIT_KINDS; kind++) {
        size_t length = strlen(wait_kind_name(kind));
        if (!strncmp(name, wait_kind_name(kind), length) && !strcmp(name + length, "-ns"))
            return kind;
    }
    return HWP_WAIT_KINDS;
}

/* The variable that holds the lock, as in "table+8", or NULL. */
static char *lock_symbol(struct symbolizer *symbolizer, const struct profile_wait *wait)
{
    const struct profile_module *module = wait->lock.module;
    return module ? symbolize_variable(symbolizer, module->path, module->build_id,
                                       wait->lock.file_vaddr)
                  : NULL;
}

static char *describe_lock(struct symbolizer *symbolizer, const struct profile_wait *wait)
{
    AUTO_FREE char *symbol = lock_symbol(symbolizer, wait);
    if (symbol)
        return memory_asprintf("for the lock %s", symbol);
    if (wait->lock_address)
        return memory_asprintf("for the lock at 0x%" PRIx64, wait->lock_address);
    return memory_strdup(wait->flags & HWP_WAIT_CHANNEL ? "for a channel" : "for a lock");
}

static const char *call_name(const struct profile_wait *wait)
{
    const char *name = system_call_name(wait->system_call);
    return *name ? name : NULL;
}

char *wait_describe(struct symbolizer *symbolizer, const struct profile_wait *wait)
{
    static const char *const phrases[HWP_WAIT_KINDS] = {
        [HWP_WAIT_DISK] = "for the disk",
        [HWP_WAIT_NET] = "for the network",
        [HWP_WAIT_SLEEP] = "in a sleep",
        [HWP_WAIT_RUN_QUEUE] = "for a CPU",
        [HWP_WAIT_OTHER] = "for something other than a lock, the disk or the network"};
    AUTO_FREE char *what = wait->kind == HWP_WAIT_LOCK ? describe_lock(symbolizer, wait)
                                                       : memory_strdup(phrases[wait->kind]);
    const char *call = wait->flags & HWP_WAIT_PAGE_FAULTS                   ? "page faults"
                       : wait->lock_address || wait->kind == HWP_WAIT_SLEEP ? NULL
                                                                            : call_name(wait);
    AUTO_FREE char *text = memory_asprintf("%s%s%s%s%s", what, call ? ", in " : "", call ?: "",
                                           *wait->file ? " on " : "", wait->file);
    return text_printable(text);
}

void wait_print(FILE *out, struct symbolizer *symbolizer, const struct profile_wait *wait,
                int indent)
{
    AUTO_FREE char *what = wait_describe(symbolizer, wait);
    fprintf(out, "%*swaited %s %s", indent, "", number_duration((double)wait->ns).text, what);
    if (wait->count > 1)
        fprintf(out, " (%s waits)", number_count(wait->count).text);
    fputc('\n', out);
    stack_print(out, symbolizer,
                &(struct profile_stack){.frames = wait->frames, .depth = wait->depth}, indent + 4);
}

json_t *wait_json(struct symbolizer *symbolizer, const struct profile_wait *wait)
{
    json_t *object = json_pack("{s:s, s:I, s:I}", "kind", wait_kind_name(wait->kind), "ns",
                               (json_int_t)wait->ns, "count", (json_int_t)wait->count);
    AUTO_FREE char *symbol = lock_symbol(symbolizer, wait);
    if (wait->node)
        json_object_set_new(object, "function", json_bytes(wait->node->function->name));
    if (call_name(wait))
        json_object_set_new(object, "system_call", json_string(call_name(wait)));
    if (symbol)
        json_object_set_new(object, "lock", json_bytes(symbol));
    if (wait->lock_address)
        json_object_set_new(object, "address", json_sprintf("0x%" PRIx64, wait->lock_address));
    if (*wait->file)
        json_object_set_new(object, "file", json_bytes(wait->file));
    if (wait->flags & HWP_WAIT_PAGE_FAULTS)
        json_object_set_new(object, "page_faults", json_true());
    if (wait->flags & HWP_WAIT_CHANNEL)
        json_object_set_new(object, "channel", json_true());
    json_t *stack = json_array();
    for (size_t i = 0; i < wait->depth; i++) {
        struct source_frames source = stack_frame_source(symbolizer, &wait->frames[i]);
        for (size_t j = 0; j < source.count; j++)
            json_array_append_new(stack, json_bytes(source.frames[j].name));
    }
    json_object_set_new(object, "stack", stack);
    return object;
}

json_t *waits_json(struct symbolizer *symbolizer, const struct profile_call *call)
{
    json_t *array = json_array();
    for (size_t i = 0; i < call->wait_count; i++)
        json_array_append_new(array, wait_json(symbolizer, &call->waits[i]));
    return array;
}
