/* sample_merge: builds a profile's samples from the sets in its snapshots. See samples.h. */
#include "analyzer/profile/sample_merge.h"

#include "analyzer/util/text.h"
#include "common/util/util.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

struct known {
    void *object;
    UT_hash_handle hh;
};

struct builder {
    struct profile *profile;
    struct samples *samples;
    struct arena *arena;
    struct known *modules, *functions, *frames;
    const struct sampled_frame *unknown, *unknown_callers; /* made when they are needed */
};

struct frame_list {
    const struct sampled_frame **frames;
    size_t depth;
};

/* How one set's indexes translate. Each element is filled in when a count first needs it. */
struct translation {
    const struct sample_set *set;
    struct sampled_thread **threads;
    const struct sampled_frame **locations; /* the innermost frame of each */
    struct frame_list *nodes;               /* with room for one more frame */
    bool *has_samples;                      /* by process */
};

double sampled_margin(struct sampled_amount amount)
{
    return (double)amount.value * fmin(1, 1.96 / sqrt((double)amount.samples));
}

void sampled_add(struct sampled_amount *to, const struct sampled_amount *more)
{
    for (size_t m = 0; m < SAMPLED_MEASURE_COUNT; m++) {
        amount_add(&to[m].value, more[m].value);
        amount_add(&to[m].samples, more[m].samples);
    }
}

/* The slot for a key, which holds NULL when it is new. */
__attribute__((format(printf, 3, 4))) static void **
slot_for(struct builder *builder, struct known **table, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *key = memory_vasprintf(format, args);
    va_end(args);
    struct known *known;
    HASH_FIND_STR(*table, key, known);
    if (!known) {
        struct arena *scratch = &builder->profile->store->scratch;
        known = arena_alloc(scratch, 1, sizeof *known);
        const char *kept = arena_strdup(scratch, key);
        HASH_ADD_KEYPTR(hh, *table, kept, strlen(kept), known);
    }
    return &known->object;
}

static const struct sampled_module *module_of(struct builder *builder,
                                              const struct sample_module *from)
{
    struct samples *samples = builder->samples;
    void **slot =
        slot_for(builder, &builder->modules, "%d %s %s", from->kind, from->build_id, from->path);
    if (!*slot) {
        struct sampled_module *module = *slot = arena_alloc(builder->arena, 1, sizeof *module);
        *module =
            (struct sampled_module){samples->module_count, from->kind, from->path, from->build_id};
        ARRAY_PUSH(samples->modules, samples->module_count, module);
    }
    return *slot;
}

/* The line of its declaration tells static functions of one name apart. */
static struct sampled_function *function_of(struct builder *builder,
                                            const struct sampled_module *module,
                                            const struct sample_source *source)
{
    struct samples *samples = builder->samples;
    void **slot = slot_for(builder, &builder->functions, "%zu %" PRIu32 " %s", module->index,
                           source->start_line, source->name);
    if (!*slot) {
        struct sampled_function *function = *slot =
            arena_alloc(builder->arena, 1, sizeof *function);
        *function = (struct sampled_function){
            .index = samples->function_count,
            .name = source->name,
            .symbol = source->symbol,
            .file = source->file,
            .start_line = source->start_line,
            .module = module,
            .inlined = true,
        };
        ARRAY_PUSH(samples->functions, samples->function_count, function);
    }
    return *slot;
}

/* Returns the innermost. */
static const struct sampled_frame *add_frames(struct builder *builder,
                                              const struct sampled_module *module,
                                              const struct sample_location *location)
{
    struct samples *samples = builder->samples;
    const struct sampled_frame *outer = NULL;
    for (size_t i = location->source_count; i--;) {
        const struct sample_source *source = &location->sources[i];
        struct sampled_function *function = function_of(builder, module, source);
        function->partly_inlined |= outer != NULL;
        if (!outer && (function->inlined || (location->measurable && !function->measurable))) {
            function->inlined = false;
            function->symbol = source->symbol;
            function->file_vaddr = location->function_vaddr;
            function->measurable = location->measurable;
        }
        struct sampled_frame *frame = arena_alloc(builder->arena, 1, sizeof *frame);
        *frame = (struct sampled_frame){samples->frame_count, function,     outer,
                                        location->file_vaddr, source->file, source->line};
        ARRAY_PUSH(samples->frames, samples->frame_count, frame);
        outer = frame;
    }
    return outer;
}

static const struct sampled_frame *add_frame_named(struct builder *builder,
                                                   const struct sampled_module *module,
                                                   uint64_t file_vaddr, const char *name)
{
    const struct sample_source source = {.name = name, .symbol = "", .file = ""};
    return add_frames(
        builder, module,
        &(struct sample_location){.file_vaddr = file_vaddr, .sources = &source, .source_count = 1});
}

static const struct sampled_frame *placeholder(struct builder *builder,
                                               const struct sampled_frame **frame, const char *name)
{
    static const struct sample_module none = {SAMPLE_MODULE_GENERATED, "", "", SAMPLE_NONE};
    if (!*frame)
        *frame = add_frame_named(builder, module_of(builder, &none), 0, name);
    return *frame;
}

/* A location has no names if the sampler was killed before it looked them up. */
static const struct sampled_frame *frame_of(struct builder *builder, struct translation *from,
                                            uint32_t index)
{
    if (from->locations[index])
        return from->locations[index];
    const struct sample_location *location = &from->set->locations[index];
    const struct sampled_module *module = module_of(builder, &from->set->modules[location->module]);
    void **slot =
        slot_for(builder, &builder->frames, "%zu %" PRIx64 " %s", module->index,
                 location->file_vaddr, location->source_count ? location->sources[0].name : "");
    if (!*slot && location->source_count) {
        *slot = (void *)add_frames(builder, module, location);
    } else if (!*slot) {
        AUTO_FREE char *file = text_utf8(text_basename(module->path));
        AUTO_FREE char *name = memory_asprintf("%s+0x%" PRIx64, file, location->file_vaddr);
        *slot = (void *)add_frame_named(builder, module, location->file_vaddr,
                                        arena_strdup(builder->arena, name));
    }
    return from->locations[index] = *slot;
}

static struct frame_list frames_of(struct builder *builder, struct translation *from,
                                   struct sample_key key)
{
    const struct sample_node *nodes = from->set->nodes;
    if (key.node == SAMPLE_NONE) {
        placeholder(builder, &builder->unknown, "[unknown]");
        struct frame_list list = {arena_alloc(builder->arena, 1, sizeof(void *)), 1};
        list.frames[0] = builder->unknown;
        return list;
    }
    struct frame_list *list = &from->nodes[key.node];
    for (int pass = list->frames ? 2 : 0; pass < 2; pass++) {
        if (pass)
            *list = (struct frame_list){
                arena_alloc(builder->arena, list->depth + 1, sizeof(void *)), 0};
        for (uint32_t node = key.node; node != SAMPLE_NONE; node = nodes[node].parent)
            for (const struct sampled_frame *frame = frame_of(builder, from, nodes[node].location);
                 frame; frame = frame->inlined_into, list->depth++)
                if (pass)
                    list->frames[list->depth] = frame;
    }
    if (key.cut_short)
        list->frames[list->depth] =
            placeholder(builder, &builder->unknown_callers, SAMPLED_UNKNOWN_CALLERS);
    return (struct frame_list){list->frames, list->depth + key.cut_short};
}

/* NULL for one that the user did not ask for. */
static const struct sampled_thread *thread_of(struct builder *builder, struct translation *from,
                                              uint32_t index)
{
    struct samples *samples = builder->samples;
    struct profile_store *store = builder->profile->store;
    const struct sample_thread *source = &from->set->threads[index];
    const struct sample_process *process = &from->set->processes[source->process];
    if (from->threads[index])
        return from->threads[index];
    const struct profile_thread unnumbered = {.tid = source->tid, .name = source->name};
    if (!merge_thread_is_wanted(store->threads, &unnumbered, 0))
        return NULL;
    store->thread_matched = true;
    samples->process_count += !from->has_samples[source->process];
    from->has_samples[source->process] = true;
    struct sampled_thread *thread = arena_alloc(builder->arena, 1, sizeof *thread);
    *thread = (struct sampled_thread){samples->thread_count, process->pid, source->tid,
                                      process->program, .name = source->name};
    ARRAY_PUSH(samples->threads, samples->thread_count, thread);
    return from->threads[index] = thread;
}

static const char *wait_of(const struct sample_count *count)
{
    if (count->key.state == SAMPLE_ON_CPU)
        return "";
    if (count->key.state == SAMPLE_RUNNABLE)
        return "run queue";
    if (*count->system_call_name)
        return count->system_call_name;
    return count->key.system_call < 0 ? "no system call" : "unknown system call";
}

static void add_count(struct builder *builder, struct translation *from,
                      const struct sample_count *count)
{
    struct samples *samples = builder->samples;
    const struct sampled_thread *thread = thread_of(builder, from, count->key.thread);
    if (!thread)
        return;
    struct frame_list list = frames_of(builder, from, count->key);
    struct sampled_stack stack = {
        .thread = thread,
        .frames = list.frames,
        .depth = list.depth,
        .state = count->key.state,
        .wait = wait_of(count),
        .cut_short = count->key.cut_short || count->key.node == SAMPLE_NONE,
    };
    const struct sampled_amount time = {count->ns, count->samples};
    if (stack.state != SAMPLE_ON_CPU)
        stack.amounts[SAMPLED_OFF_CPU] = stack.amounts[SAMPLED_WAITING] = time;
    else if (count->ns)
        stack.amounts[SAMPLED_CPU] = time;
    if (count->events)
        stack.amounts[SAMPLED_EVENTS] = (struct sampled_amount){count->events, count->samples};
    if (stack.state == SAMPLE_ON_CPU && stack.cut_short)
        amount_add(&samples->cut_short, count->samples);
    ARRAY_PUSH(samples->stacks, samples->stack_count, stack);
}

static void add_set(struct builder *builder, const struct sample_set *set)
{
    struct samples *samples = builder->samples;
    struct arena *scratch = &builder->profile->store->scratch;
    struct translation from = {
        .set = set,
        .threads = arena_alloc(scratch, set->thread_count, sizeof(void *)),
        .locations = arena_alloc(scratch, set->location_count, sizeof(void *)),
        .nodes = arena_alloc(scratch, set->node_count, sizeof *from.nodes),
        .has_samples = arena_alloc(scratch, set->process_count, sizeof *from.has_samples),
    };
    samples->has_kernel_frames |= set->has_kernel_frames;
    amount_add(&samples->duration_ns, set->duration_ns);
    amount_add(&samples->lost, set->lost);
    for (size_t i = 0; i < set->count_count; i++)
        add_count(builder, &from, &set->counts[i]);
    for (size_t i = 0; i < set->warning_count; i++)
        notes_warn(builder->profile, set->warnings[i]);
}

static bool counts_events(const struct sample_set *set)
{
    bool has_events = false;
    for (const struct sample_count *count = set->counts; count < set->counts + set->count_count;
         count++) {
        if (count->key.state == SAMPLE_ON_CPU && count->ns)
            return false;
        has_events |= count->events != 0;
    }
    return has_events;
}

void sample_merge(struct profile *profile)
{
    struct profile_store *store = profile->store;
    if (!store->sampled.count)
        return;
    const struct sample_set *first = store->sampled.items[0]->sampled;
    struct builder builder = {profile, .arena = &store->arena};
    builder.samples = arena_alloc(&store->arena, 1, sizeof *builder.samples);
    *builder.samples = (struct samples){first->hz, first->method, first->event,
                                        .counts_events = counts_events(first)};
    for (size_t i = 0; i < store->sampled.count; i++) {
        const struct snapshot *snapshot = store->sampled.items[i];
        bool adds_up = counts_events(snapshot->sampled)
                           ? strcmp(snapshot->sampled->event, first->event) == 0
                           : !builder.samples->counts_events;
        AUTO_FREE char *warning =
            memory_asprintf("the samples of %s in '%s' are left out: they do not add up with "
                            "samples of %s",
                            snapshot->sampled->event, snapshot->path, first->event);
        if (adds_up)
            add_set(&builder, snapshot->sampled);
        else
            notes_warn(profile, warning);
    }
    HASH_CLEAR(hh, builder.modules);
    HASH_CLEAR(hh, builder.functions);
    HASH_CLEAR(hh, builder.frames);
    sample_idle_mark(builder.samples);
    sample_sums_finish(profile, builder.samples);
    profile->samples = builder.samples;
}

void sample_merge_free(const struct samples *samples)
{
    if (!samples)
        return;
    free(samples->modules);
    free(samples->functions);
    free(samples->frames);
    free(samples->threads);
    free(samples->nodes);
    free(samples->stacks);
}
