/* Walks a sample's frames, and puts their locations into the set. */
#include "analyzer/unwind/fault_guard.h"
#include "analyzer/unwind/step.h"
#include "common/util/util.h"

enum {
    STEPS_MAX = 4 * SAMPLE_MAX_DEPTH, /* hwprof's own frames take steps too */
    PLACES_MAX = 1 << 19,
    SAMPLES_BETWEEN_COUNTS = 1 << 12, /* of the places */
};

struct walk {
    struct address_space *space;
    const struct stack_sample *sample;
    struct sample_set *set;
    struct stack_reader reader;
    bool is_complete;

    size_t depth;
    size_t call_start; /* the first frame since the kernel's, or since a signal frame */
    size_t first_late; /* the first frame that was read after the thread had run on, or 0 */
    uint32_t locations[SAMPLE_MAX_DEPTH];
    struct position {
        uint64_t sp, ip; /* both 0 where they are not known */
    } positions[SAMPLE_MAX_DEPTH];
};

static uint32_t location_in(struct sample_set *set, enum sample_module_kind kind, const char *path,
                            uint64_t address)
{
    const struct sample_module module = {kind, path, "", SAMPLE_NONE};
    return sample_set_location(set, sample_set_module(set, &module), address);
}

static bool push(struct walk *walk, uint32_t location, struct position position)
{
    if (walk->depth == SAMPLE_MAX_DEPTH)
        return false;
    walk->positions[walk->depth] = position;
    walk->locations[walk->depth++] = location;
    return true;
}

static uint32_t location_of(struct walk *walk, const struct frame *frame)
{
    struct place *place = frame->place;
    /* Nothing calls the code that a signal handler or a fiber returns to. */
    bool is_exact = frame->is_interrupted ||
                    (place && !place->is_go && place->call == CALL_NONE &&
                     (place->rule.is_signal_frame || place->kind == PLACE_THREAD_START));
    uint64_t within = frame->file_vaddr - !is_exact;
    if (!frame->file || !place)
        return sample_set_location(walk->set, address_space_generated_module(walk->space), within);
    if (place->location == SAMPLE_NONE)
        place->location = sample_set_location(walk->set, frame->file->module, within);
    return place->location;
}

/* hwprof's frames are left out where they only pass control on to the program, through a pointer:
 * thunks, hooks, and the wrapper of signal handlers. Otherwise they are one frame, which takes the
 * time of what they call too. */
static bool push_own_frame(struct walk *walk, const struct frame *frame, const struct frame *callee)
{
    bool passes_on = !frame->is_interrupted &&
                     (!frame->place || frame->place->rule.is_signal_frame ||
                      frame->place->call != CALL_DIRECT) &&
                     !(callee && callee->file && !strcmp(callee->file->path, "[vdso]"));
    if (passes_on || (callee && callee->file && callee->file->is_hwprof))
        return true;
    walk->depth = walk->call_start;
    walk->first_late = 0;
    return push(walk, location_in(walk->set, SAMPLE_MODULE_HWPROF, "[hwprof]", 0),
                (struct position){0});
}

static bool push_frame(struct walk *walk, const struct frame *frame, const struct frame *callee)
{
    if (frame->is_interrupted)
        walk->call_start = walk->depth;
    if ((frame->file && frame->file->is_hwprof) || frame->is_entry_stub)
        return push_own_frame(walk, frame, callee);
    if (frame->is_late && !walk->first_late)
        walk->first_late = walk->depth;
    struct position position = {frame->values[FRAME_SP], frame->values[FRAME_IP]};
    return push(walk, location_of(walk, frame), position);
}

/* The frame pointers were followed at the time of the sample, onto other stacks too. Goes on with
 * `skipped`, if given, and with that chain after `return_address`, if it has that. */
static bool follow_chain(struct walk *walk, const struct frame *skipped, uint64_t return_address)
{
    const struct stack_sample *sample = walk->sample;
    size_t next = 0, depth = walk->depth;
    if (skipped && !push(walk, location_of(walk, skipped), (struct position){0}))
        return false;
    while (next < sample->user_depth && sample->user_addresses[next++] != return_address)
        continue;
    for (struct frame caller; next < sample->user_depth; next++) {
        if (!step_to_address(&walk->reader, sample->user_addresses[next], &caller) ||
            !push_frame(walk, &caller, NULL))
            break;
        if (caller.place && caller.place->kind == PLACE_THREAD_START)
            return true;
    }
    walk->depth = depth;
    return false;
}

/* The address in the chain that `frame`'s callers follow. A signal leaves none in the frame that it
 * interrupts: they follow the return from the handler, or the start if that has no frame yet. */
static uint64_t link_in_chain(const struct stack_sample *sample, const struct frame *frame,
                              const struct frame *callee)
{
    if (!callee || !callee->place || !callee->place->rule.is_signal_frame)
        return frame->values[FRAME_IP];
    return frame->values[FRAME_POINTER] == sample->registers[FRAME_POINTER]
               ? sample->registers[FRAME_IP]
               : callee->values[FRAME_IP];
}

/* The chain passes over the caller of a function that has not saved the frame pointer. */
static bool is_skipped_by_chain(const struct frame *frame, const struct frame *caller)
{
    return frame->place->kind == PLACE_DESCRIBED &&
           frame->place->rule.registers[FRAME_POINTER].kind != REGISTER_LOAD && caller->place &&
           caller->place->is_go;
}

static void walk_frames(void *context)
{
    struct walk *walk = context;
    struct frame frames[2];
    step_begin(&walk->reader, walk->space, walk->sample, &frames[0]);
    /* During exec the registers are still those of the old program. */
    if (!frames[0].is_mapped || !push_frame(walk, &frames[0], NULL))
        return;
    for (unsigned i = 0; i < STEPS_MAX; i++) {
        struct frame *frame = &frames[i % 2], *caller = &frames[(i + 1) % 2];
        uint64_t link = link_in_chain(walk->sample, frame, i ? caller : NULL);
        enum step_result result = step_to_caller(&walk->reader, frame, caller);
        bool is_doubtful = result == STEP_LOST || (result == STEP_DONE && caller->is_late);
        bool needs_chain = is_doubtful && !frame->is_late && frame->place && frame->place->is_go;
        bool is_skipped = needs_chain && result == STEP_DONE && is_skipped_by_chain(frame, caller);
        if (result == STEP_AT_START ||
            (needs_chain && follow_chain(walk, is_skipped ? caller : NULL, link))) {
            walk->is_complete = true;
            return;
        }
        if (result == STEP_LOST || !push_frame(walk, caller, frame))
            return;
    }
}

static struct known_stack *known_stack_at(const struct walk *walk, struct position position)
{
    uint64_t hash = (position.sp ^ position.ip << 20 ^ walk->space->id) * 0x9e3779b97f4a7c15;
    return &walk->space->unwinder->known_stacks[(hash >> 32) % KNOWN_STACKS];
}

/* The outer frames lay beyond the copy, and have changed since or gone with the thread. A frame
 * that makes the same call at the same depth as in an earlier sample is given its callers there. */
static void complete_from_earlier_sample(struct walk *walk)
{
    const struct stack_sample *sample = walk->sample;
    if (walk->first_late)
        walk->depth = walk->first_late;
    struct position last = walk->positions[walk->depth - 1];
    const struct known_stack *known = known_stack_at(walk, last);
    if (sample->stands_still || !last.ip || known->space_id != walk->space->id ||
        known->sp != last.sp || known->ip != last.ip)
        return;
    uint32_t node = known->callers;
    while (node != SAMPLE_NONE && push(walk, walk->set->nodes[node].location, (struct position){0}))
        node = walk->set->nodes[node].parent;
    walk->is_complete = node == SAMPLE_NONE;
}

static void remember(const struct walk *walk, uint32_t node)
{
    for (size_t i = 0; i < walk->depth && node != SAMPLE_NONE; i++) {
        struct position position = walk->positions[i];
        node = walk->set->nodes[node].parent;
        if (position.ip)
            *known_stack_at(walk, position) =
                (struct known_stack){walk->space->id, position.sp, position.ip, node};
    }
}

static void limit_places(struct unwinder *unwinder)
{
    size_t count = 0;
    for (struct code_file *file = unwinder->files.by_key; file; file = file->hh.next)
        count += HASH_COUNT(file->places);
    for (struct code_file *file = unwinder->files.by_key; file && count > PLACES_MAX;
         file = file->hh.next)
        places_forget(file);
}

void unwind_sample(struct address_space *space, const struct stack_sample *sample,
                   struct sample_key *key)
{
    struct unwinder *unwinder = space->unwinder;
    if (++unwinder->sample_count % SAMPLES_BETWEEN_COUNTS == 0)
        limit_places(unwinder);
    if (!unwinder->walk)
        unwinder->walk = memory_calloc(1, sizeof *unwinder->walk);
    struct walk *walk = unwinder->walk;
    walk->space = space;
    walk->sample = sample;
    walk->set = unwinder->set;
    walk->is_complete = false;
    walk->depth = walk->first_late = 0;

    for (size_t i = 0; i < sample->kernel_depth; i++)
        push(walk,
             location_in(walk->set, SAMPLE_MODULE_KERNEL, "[kernel]",
                         sample->kernel_addresses[i] - (i > 0)),
             (struct position){0});
    if (sample->known_registers)
        fault_guard_run(walk_frames, walk);
    if (!walk->is_complete && walk->depth && walk->depth < SAMPLE_MAX_DEPTH)
        complete_from_earlier_sample(walk);

    key->cut_short = !walk->is_complete;
    key->node = walk->depth
                    ? sample_set_stack(walk->set, walk->locations, walk->depth, &key->cut_short)
                    : SAMPLE_NONE;
    if (!key->cut_short)
        remember(walk, key->node);
}
