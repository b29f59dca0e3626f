/* catalog: gives one entry to each event, module and function, however many processes have it. */
#include "analyzer/profile/bound.h"
#include "analyzer/profile/by_value.h"
#include "analyzer/source/binary.h"
#include "analyzer/source/source.h"
#include "common/select/name.h"
#include "common/util/util.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

struct catalog_entry {
    void *object;
    UT_hash_handle hh;
};

/* The slot for `key`, which holds NULL when it is new. */
static void **slot_for(struct profile_store *store, struct catalog_entry **table, const char *key)
{
    struct catalog_entry *entry;
    size_t length = strlen(key);
    HASH_FIND(hh, *table, key, length, entry);
    if (!entry) {
        entry = arena_alloc(&store->scratch, 1, sizeof *entry);
        const char *kept = arena_strdup(&store->scratch, key);
        HASH_ADD_KEYPTR(hh, *table, kept, length, entry);
    }
    return &entry->object;
}

static enum profile_unit unit_of(const struct hwp_event *event, const char *name)
{
    bool is_perf_clock =
        event->source == HWP_SOURCE_PERF &&
        (strncmp(name, "task-clock", 10) == 0 || strncmp(name, "cpu-clock", 9) == 0);
    if (event->flags & HWP_EVENT_TICKS || event->source == HWP_SOURCE_CPU || is_perf_clock)
        return PROFILE_UNIT_NS;
    bool in_bytes = event->detail == HWP_COUNTER_ALLOC_BYTES ||
                    event->detail == HWP_COUNTER_READ_BYTES ||
                    event->detail == HWP_COUNTER_WRITE_BYTES;
    return event->source == HWP_SOURCE_SOFTWARE_COUNTER && in_bytes ? PROFILE_UNIT_BYTES
                                                                    : PROFILE_UNIT_COUNT;
}

/* profile->event_count when it is not there. */
static size_t find_event(const struct profile *profile, const char *name)
{
    size_t e = 0;
    while (e < profile->event_count && strcmp(profile->events[e].name, name) != 0)
        e++;
    return e;
}

/* PROFILE_MAX_EVENTS when there is no room for it. */
static size_t place_event(struct profile *profile, const struct hwp_event *event, const char *name)
{
    size_t e = find_event(profile, name);
    if (e == PROFILE_MAX_EVENTS) {
        AUTO_FREE char *warning = memory_asprintf(
            "%s is left out: these recordings have more than %d different events", name, (int)e);
        notes_warn(profile, warning);
    } else if (e == profile->event_count) {
        profile->events[profile->event_count++] = (struct profile_event){
            .name = name,
            .reason = "",
            .remedy = "",
            .method = "",
            .unit = unit_of(event, name),
            .source = event->source,
        };
    }
    return e;
}

static void count_event(struct profile *profile, const struct input *input,
                        const struct input_event *place)
{
    struct profile_event *event = &profile->events[place->profile];
    const struct hwp_event *file = &input->snapshot->header.events[place->file];
    bool is_first = !(profile->store->counted_events >> place->profile & 1);
    profile->store->counted_events |= 1U << place->profile;
    bool kernel = file->flags & HWP_EVENT_KERNEL;
    if (!is_first && event->kernel != kernel && !*event->reason) {
        event->reason = "some processes had no right to count kernel mode";
        event->remedy = "select it with :u";
    }
    event->user |= (file->flags & HWP_EVENT_USER) != 0;
    event->kernel |= kernel;
    event->available = true;
    if (!*event->method)
        event->method = input->snapshot->events[place->file].method;
    event->probe_inner = MAX(event->probe_inner, input_value(input, place, file->probe_inner));
    event->probe_noise = MAX(event->probe_noise, input_value(input, place, file->probe_noise));
}

static void describe_event(struct profile *profile, const struct input *input,
                           const struct input_event *place)
{
    const struct snapshot *snapshot = input->snapshot;
    struct profile_event *event = &profile->events[place->profile];
    if (!*event->reason) {
        event->reason = snapshot->events[place->file].reason;
        event->remedy = snapshot->events[place->file].remedy;
    }
    if (input->process->events >> place->profile & 1)
        count_event(profile, input, place);
}

static struct input_event event_at(const struct input *input, size_t file, size_t profile)
{
    bool in_ticks = !file || input->snapshot->header.events[file].flags & HWP_EVENT_TICKS;
    return (struct input_event){file, profile, in_ticks};
}

/* A process opens its counters at its first measured call. One that made none, such as a shell
 * around the program, does not know whether they work. */
void catalog_events(struct profile *profile, struct input *input)
{
    const struct snapshot *snapshot = input->snapshot;
    for (size_t i = 0; i < snapshot->header.event_count; i++) {
        const struct hwp_event *file = &snapshot->header.events[i];
        size_t e = i ? place_event(profile, file, snapshot->events[i].name) : PROFILE_TIME;
        if (e == PROFILE_MAX_EVENTS || input->process->events >> e & 1)
            continue;
        struct input_event place = event_at(input, i, e);
        if (!i || !(file->flags & HWP_EVENT_UNAVAILABLE)) {
            input->events[input->event_count++] = place;
            input->process->events |= 1U << e;
        }
        if (snapshot->thread_count) {
            profile->store->tried_events |= 1U << e;
            describe_event(profile, input, &place);
        }
    }
}

/* If no process has tried to open an event, use what the processes without a measured call recorded
 * about it. */
static void describe_untried_events(struct profile *profile, struct input *input)
{
    const struct snapshot *snapshot = input->snapshot;
    for (size_t i = 0; i < snapshot->header.event_count; i++) {
        size_t e = i ? find_event(profile, snapshot->events[i].name) : PROFILE_TIME;
        struct input_event place = event_at(input, i, e);
        if (e < profile->event_count && !(profile->store->tried_events >> e & 1))
            describe_event(profile, input, &place);
    }
}

void catalog_modules(struct profile *profile, struct input *input)
{
    struct profile_store *store = profile->store;
    const struct snapshot *snapshot = input->snapshot;
    input->modules = arena_alloc(&store->arena, snapshot->module_count, sizeof(void *));
    input->functions = arena_alloc(&store->scratch, snapshot->function_count, sizeof(void *));
    for (size_t i = 0; i < snapshot->module_count; i++) {
        const struct snapshot_module *from = snapshot->modules[i];
        AUTO_FREE char *key = memory_asprintf("%s %s", from->build_id, from->path);
        void **slot = slot_for(store, &store->modules, key);
        if (!*slot) {
            struct profile_module *module = *slot = arena_alloc(&store->arena, 1, sizeof *module);
            *module = (struct profile_module){profile->module_count, from->path,  from->build_id,
                                              from->load_bias,       from->start, .end = from->end};
            AUTO_FREE char *real_path = realpath(from->path, NULL);
            module->real_path = real_path ? arena_strdup(&store->arena, real_path) : NULL;
            ARRAY_PUSH(profile->modules, profile->module_count, module);
        }
        input->modules[i] = *slot;
    }
}

static const struct profile_module *module_of(const struct input *input,
                                              const struct snapshot_function *from)
{
    return from->module ? input->modules[from->module->index] : NULL;
}

/* Its place in the catalog, which holds NULL while it has no entry. */
static void **slot_of(struct profile_store *store, const struct input *input,
                      const struct snapshot_function *from)
{
    const struct profile_module *module = module_of(input, from);
    /* rustc copies a future's body into each codegen unit that boxes it. */
    bool has_copies = from->flags & HWP_FUNCTION_ASYNC && symbol_is_rust(from->symbol);
    size_t length = has_copies ? name_measure(from->symbol).stem : strlen(from->symbol);
    AUTO_FREE char *key =
        module ? memory_asprintf("%zx %" PRIx64 " %.*s", module->index,
                                 has_copies ? 0 : from->file_vaddr, (int)length, from->symbol)
               : memory_asprintf(" %s", from->name);
    struct profile_argument by = {from->spec, by_value_of(store->split, from)};
    AUTO_FREE char *value_key =
        by.spec ? memory_asprintf("%s\n%d %s", key, by.value.kind, by.value.text) : NULL;
    return slot_for(store, &store->functions, value_key ?: key);
}

static struct profile_function *find_function(struct profile *profile, const struct input *input,
                                              const struct snapshot_function *from)
{
    struct profile_store *store = profile->store;
    void **slot = slot_of(store, input, from);
    if (*slot)
        return *slot;
    struct profile_function *function = *slot = arena_alloc(&store->arena, 1, sizeof *function);
    *function = (struct profile_function){
        .index = profile->function_count,
        .name = snapshot_function_name(from),
        .symbol = *from->symbol ? from->symbol : from->name,
        .module = module_of(input, from),
        .file_vaddr = from->file_vaddr,
        .size = from->size,
        .reason = "",
        .by = {from->spec, by_value_of(store->split, from)},
    };
    ARRAY_PUSH(profile->functions, profile->function_count, function);
    return function;
}

struct profile_function *catalog_function(struct profile *profile, struct input *input,
                                          const struct snapshot_function *from)
{
    if (input->functions[from->index])
        return input->functions[from->index];
    struct profile_function *function = find_function(profile, input, from);
    function->entry_only |= from->flags & HWP_FUNCTION_ENTRY_ONLY;
    function->is_async |= (from->flags & HWP_FUNCTION_ASYNC) != 0;
    function->shows_polls |= (from->flags & HWP_FUNCTION_POLLS) != 0;
    if (from->flags & HWP_FUNCTION_SPLIT)
        function->caveats[PROFILE_INLINED] = SOURCE_SPLIT_CAVEAT;
    if (from->flags & HWP_FUNCTION_MAY_END_IN_RAMP)
        function->caveats[PROFILE_INLINED] = PROFILE_MAY_END_IN_RAMP;
    if (from->flags & HWP_FUNCTION_MAY_BEGIN_EARLY)
        function->caveats[PROFILE_EARLY] =
            "its calls begin when the coroutine's frame is made; if it starts suspended, they "
            "include the wait for its first resumption, and one poll too many";
    if (!*function->reason)
        function->reason = from->reason;
    return input->functions[from->index] = function;
}

/* A function may have its row from one process, and have lost its probe in another. */
static void mark_taken_off(struct profile *profile, const struct input *input)
{
    for (size_t f = 0; f < input->snapshot->function_count; f++) {
        const struct snapshot_function *from = input->snapshot->functions[f];
        struct profile_function *function =
            from->flags & HWP_FUNCTION_TAKEN_OFF ? *slot_of(profile->store, input, from) : NULL;
        if (function)
            function->caveats[PROFILE_BUDGET] =
                "its probe was taken off to hold the budget, so its later calls are not counted";
    }
}

static void mark_deferred_children(struct profile *profile)
{
    uint32_t flags = 0;
    for (size_t p = 0; p < profile->process_count; p++)
        flags |= profile->store->inputs[p].snapshot->header.flags;
    for (size_t f = 0; flags & HWP_HEADER_CHILDREN_DEFERRED && f < profile->function_count; f++)
        profile->functions[f]->caveats[PROFILE_BUDGET] =
            "to hold the budget, calls in some short-lived child processes are not counted";
}

void catalog_finish(struct profile *profile)
{
    mark_deferred_children(profile);
    for (size_t p = 0; p < profile->process_count; p++) {
        describe_untried_events(profile, &profile->store->inputs[p]);
        mark_taken_off(profile, &profile->store->inputs[p]);
    }
    if (!profile->store->split) /* its rows get the marks of their functions */
        optimised_mark(profile);
    HASH_CLEAR(hh, profile->store->modules);
    HASH_CLEAR(hh, profile->store->functions);
}
