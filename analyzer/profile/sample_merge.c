/* sample_merge: builds a profile's samples from the sets in its snapshots. See samples.h. */
#include "analyzer/profile/sample_merge.h"

#include "analyzer/profile/sampled_frames.h"
#include "analyzer/util/number.h"
#include "common/util/util.h"

#include <math.h>
#include <string.h>

/* A process keeps its id when it executes another program, and gets another entry. */
struct task {
    uint64_t start;
    uint32_t pid, tid;
};

struct builder {
    struct profile *profile;
    struct samples *samples;
    struct arena *arena;
    struct frame_builder frames;
    const struct sampled_frame *unknown, *unknown_callers; /* made when they are needed */
    struct task *tasks; /* one for each of the samples' threads */
    size_t task_count;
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

static const struct sampled_frame *frame_of(struct builder *builder, struct translation *from,
                                            uint32_t index)
{
    if (!from->locations[index])
        from->locations[index] = frame_builder_at(&builder->frames, from->set, index);
    return from->locations[index];
}

static struct frame_list frames_of(struct builder *builder, struct translation *from,
                                   struct sample_key key)
{
    const struct sample_node *nodes = from->set->nodes;
    if (key.node == SAMPLE_NONE) {
        frame_builder_placeholder(&builder->frames, &builder->unknown, "[unknown]");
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
        list->frames[list->depth] = frame_builder_placeholder(
            &builder->frames, &builder->unknown_callers, SAMPLED_UNKNOWN_CALLERS);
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
    ARRAY_PUSH(builder->tasks, builder->task_count,
               (struct task){process->start, process->pid, source->tid});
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
    if (count->key.system_call < 0 && count->key.node == SAMPLE_NONE)
        return "unknown wait"; /* no look found the thread in it */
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
    };
    samples->has_kernel_frames |= set->has_kernel_frames;
    amount_add(&samples->duration_ns, set->duration_ns);
    amount_add(&samples->lost, set->lost);
    for (size_t i = 0; i < set->count_count; i++)
        add_count(builder, &from, &set->counts[i]);
    for (size_t i = 0; i < set->warning_count; i++)
        notes_warn(builder->profile, set->warnings[i]);
}

static int by_process(const struct task *a, const struct task *b)
{
    return ORDER(a->pid, b->pid) ?: ORDER(a->start, b->start);
}

static int by_thread(const void *left, const void *right)
{
    const struct task *a = left, *b = right;
    return by_process(a, b) ?: ORDER(b->tid, a->tid);
}

/* An entry that threads share sorts last in its process. It may hold only the last moments of
 * threads that have entries too, so it counts only where it is alone. */
static void count_tasks(struct samples *samples, struct task *tasks, size_t count)
{
    ARRAY_SORT(tasks, count, by_thread);
    for (size_t i = 0; i < count; i++) {
        bool is_new_process = !i || by_process(&tasks[i - 1], &tasks[i]);
        samples->process_count += is_new_process;
        samples->distinct_thread_count +=
            is_new_process || (tasks[i].tid && tasks[i].tid != tasks[i - 1].tid);
        samples->has_uncounted_tasks |= !tasks[i].pid || !tasks[i].tid;
    }
}

static bool counts_events(const struct sample_set *set)
{
    bool has_events = false;
    for (const struct sample_count *count = set->counts;
         count < END_OF(set->counts, set->count_count); count++) {
        if (count->key.state == SAMPLE_ON_CPU && count->ns)
            return false;
        has_events |= count->events != 0;
    }
    return has_events;
}

/* The calls are recorded by the program itself, and so go on after the sampler's last write. */
static void warn_if_unfinished(struct profile *profile, const struct snapshot *snapshot)
{
    bool has_calls = false;
    for (size_t p = 0; p < profile->process_count; p++)
        has_calls |= !(profile->store->inputs[p].snapshot->header.flags & HWP_HEADER_SAMPLED);
    if (!has_calls || !(snapshot->header.flags & HWP_HEADER_SAMPLED) ||
        snapshot->state != PROCESS_KILLED)
        return;
    AUTO_FREE char *warning = memory_asprintf(
        "the samples cover only the first %s, as hwprof record was killed or still runs; the "
        "times by samples lack the rest",
        number_duration((double)snapshot->sampled->duration_ns).text);
    notes_warn(profile, warning);
}

void sample_merge(struct profile *profile)
{
    struct profile_store *store = profile->store;
    if (!store->sampled.count)
        return;
    const struct sample_set *first = store->sampled.items[0]->sampled;
    struct builder builder = {profile, .arena = &store->arena};
    builder.samples = arena_alloc(&store->arena, 1, sizeof *builder.samples);
    builder.frames =
        (struct frame_builder){builder.samples, &store->arena, .scratch = &store->scratch};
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
        warn_if_unfinished(profile, snapshot);
    }
    count_tasks(builder.samples, builder.tasks, builder.task_count);
    free(builder.tasks);
    frame_builder_finish(&builder.frames);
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
