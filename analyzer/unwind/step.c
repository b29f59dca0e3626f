#include "analyzer/unwind/step.h"

#include "analyzer/unwind/process_memory.h"
#include "common/util/util.h"

#include <sys/param.h>

enum {
    ADDRESS_BITS = 48, /* AArch64 may keep a signature in the higher bits */
    WORD = sizeof(uint64_t),
    SEARCH_BYTES_MAX = 64 << 10,
    SEARCH_STEPS_MAX = 4096,
    TRIAL_FRAMES = 64,
};

static const struct unwind_rule frame_record_rule = {
    .registers = {[FRAME_SP] = RULE_SUM(FRAME_POINTER, 16),
                  [FRAME_IP] = RULE_LOAD(FRAME_POINTER, 8),
                  [FRAME_POINTER] = RULE_LOAD(FRAME_POINTER, 0)},
};

static bool knows(const struct frame *frame, unsigned name)
{
    return frame->known >> name & 1;
}

static void set_value(struct frame *frame, unsigned name, uint64_t value)
{
    frame->values[name] = value;
    frame->known |= 1U << name;
}

/* Sets *is_late if the word is not from the time of the sample. */
static bool read_word(struct stack_reader *reader, uint64_t address, uint64_t *word, bool *is_late)
{
    const struct stack_sample *sample = reader->sample;
    uint64_t offset = address - sample->registers[FRAME_SP];
    if (likely(sample->stack_size >= WORD && offset <= sample->stack_size - WORD)) {
        memcpy(word, (const char *)sample->stack + offset, WORD);
        return true;
    }
    *is_late |= !sample->stands_still;
    reader->space->unwinder->was_late |= !sample->stands_still;
    if (reader->window_size < WORD || address - reader->window_start > reader->window_size - WORD) {
        reader->window_start = address;
        reader->window_size =
            process_memory_read(reader->tid, address, reader->window, sizeof reader->window);
        if (reader->window_size < WORD)
            return false;
    }
    memcpy(word, reader->window + (address - reader->window_start), WORD);
    return true;
}

/* Fills in where the frame's IP is. A trampoline becomes the instruction that it stands for. */
static bool locate(struct stack_reader *reader, struct frame *frame)
{
    struct address_space *space = reader->space;
    uint64_t ip = frame->values[FRAME_IP];
    const struct code_region *region = address_space_find(space, ip - !frame->is_interrupted);
    const struct patch_origin *origin =
        region && !region->file ? own_code_find_origin(space, reader->tid, ip) : NULL;
    if (origin) {
        frame->is_entry_stub = frame->is_interrupted && origin->state == PATCH_STATE_STUB;
        frame->is_interrupted = true;
        frame->values[FRAME_SP] += cpu_trampoline_pushed_bytes(origin->state);
        frame->values[FRAME_IP] = ip = origin->original;
        region = address_space_find(space, ip);
    }
    frame->is_mapped = region;
    frame->file = region ? region->file : NULL;
    frame->file_vaddr = frame->file ? ip - region->bias : ip;
    if (!frame->file)
        return frame->is_mapped;
    if (!frame->file->is_hwprof ||
        !own_code_find_thunk(&space->own, reader->tid, region, ip, &frame->thunk_offset,
                             &frame->thunk_return_address))
        frame->place = places_find(frame->file, frame->file_vaddr, frame->is_interrupted);
    return true;
}

/* The same, for an address that should be in code, perhaps in a library that is new. */
static bool locate_or_refresh(struct stack_reader *reader, struct frame *frame)
{
    return locate(reader, frame) ||
           (address_space_refresh(reader->space, true) && locate(reader, frame));
}

void step_begin(struct stack_reader *reader, struct address_space *space,
                const struct stack_sample *sample, struct frame *frame)
{
    reader->space = space;
    reader->sample = sample;
    reader->tid = sample->tid ?: space->pid;
    reader->steps_left = SEARCH_STEPS_MAX;
    reader->window_size = 0;
    *frame = (struct frame){.known = sample->known_registers, .is_interrupted = true};
    memcpy(frame->values, sample->registers, sizeof sample->registers);
    address_space_refresh(space, false);
    locate_or_refresh(reader, frame);
}

bool step_to_address(struct stack_reader *reader, uint64_t return_address, struct frame *frame)
{
    *frame = (struct frame){0};
    set_value(frame, FRAME_IP, return_address);
    return locate(reader, frame);
}

static void recover(struct stack_reader *reader, const struct unwind_rule *rules, unsigned name,
                    const struct frame *frame, struct frame *caller)
{
    const struct register_rule *rule = &rules->registers[name];
    bool is_cfa = rule->from == FRAME_CFA, is_late = false;
    if (rule->kind == REGISTER_UNDEFINED || (!is_cfa && !knows(frame, rule->from)))
        return;
    uint64_t value =
        (is_cfa ? caller->values[FRAME_SP] : frame->values[rule->from]) + (uint64_t)rule->offset;
    /* Tables go on naming a register's slot after an epilogue has popped it. */
    if (rule->kind == REGISTER_LOAD && name > FRAME_IP && frame->is_interrupted &&
        value < frame->values[FRAME_SP]) {
        if (knows(frame, name))
            set_value(caller, name, frame->values[name]);
        return;
    }
    if (rule->kind == REGISTER_LOAD && !read_word(reader, value, &value, &is_late))
        return;
    caller->is_late |= is_late && (name == FRAME_SP || name == FRAME_IP);
    set_value(caller, name, value + (uint64_t)rule->addend);
}

/* Computes the caller's registers, and leaves it to be located. */
static bool apply(struct stack_reader *reader, const struct unwind_rule *rule,
                  const struct frame *frame, struct frame *caller)
{
    *caller = (struct frame){.is_interrupted = rule->is_signal_frame};
    recover(reader, rule, FRAME_SP, frame, caller);
    if (!knows(caller, FRAME_SP))
        return false;
    for (unsigned name = FRAME_IP; name < FRAME_REGISTERS; name++)
        recover(reader, rule, name, frame, caller);
    caller->values[FRAME_IP] &= (1ULL << ADDRESS_BITS) - 1;
    if (!CPU_RETURN_SLOT &&
        !caller->is_interrupted) /* its call has overwritten the link register */
        caller->known &= ~(1U << FRAME_LINK);
    return knows(caller, FRAME_IP) && (caller->values[FRAME_SP] != frame->values[FRAME_SP] ||
                                       caller->values[FRAME_IP] != frame->values[FRAME_IP]);
}

/* Whether `caller`, which is located, can have made `frame`. */
static bool is_plausible(const struct frame *frame, const struct frame *caller)
{
    struct place *place = caller->place;
    if (!caller->file || !place || !caller->file->elf.elf || place->rule.is_signal_frame ||
        caller->is_interrupted)
        return true;
    if (place->kind == PLACE_THREAD_START && place->is_go)
        return frame->place && frame->place->is_go;
    if (!frame->file || !frame->place || frame->file->is_hwprof || !frame->file->elf.elf)
        return place->call != CALL_NONE || !frame->file;
    return place_may_call(caller->file, place, frame->file, frame->place);
}

static bool guess(struct stack_reader *reader, const struct unwind_rule *rule,
                  const struct frame *frame, struct frame *caller)
{
    return apply(reader, rule, frame, caller) && locate(reader, caller) &&
           is_plausible(frame, caller);
}

/* Where calls push no return address, the frame record may be anywhere in its frame. */
static bool by_frame_record(struct stack_reader *reader, const struct frame *frame,
                            struct frame *caller)
{
    if (!apply(reader, &frame_record_rule, frame, caller) || !locate(reader, caller))
        return false;
    caller->has_rough_sp = !CPU_RETURN_SLOT;
    return true;
}

static bool by_frame_pointer(struct stack_reader *reader, const struct frame *frame,
                             struct frame *caller)
{
    uint64_t pointer = frame->values[FRAME_POINTER];
    return pointer >= frame->values[FRAME_SP] && pointer % WORD == 0 &&
           by_frame_record(reader, frame, caller) && is_plausible(frame, caller);
}

/* Go's runtime leaves the frame pointer on the goroutine's stack when it switches. Before Go 1.21
 * some of those functions have no frame, so that their direct caller is missed. */
static bool across_stack_switch(struct stack_reader *reader, const struct frame *frame,
                                struct frame *caller)
{
    if (guess(reader, &frame->place->rule, frame, caller) && caller->place &&
        caller->place->is_go && caller->place->call == CALL_DIRECT)
        return true;
    return by_frame_record(reader, frame, caller) && caller->place && caller->place->is_go &&
           (caller->place->call != CALL_NONE || caller->place->kind == PLACE_THREAD_START);
}

static enum step_result by_table(struct stack_reader *reader, const struct frame *frame,
                                 struct frame *caller)
{
    const struct unwind_rule *rule = &frame->place->rule;
    const struct register_rule *record = &rule->registers[FRAME_POINTER];
    struct frame exact;
    if (frame->has_rough_sp && knows(frame, FRAME_POINTER) && record->kind == REGISTER_LOAD &&
        record->from == FRAME_SP) {
        exact = *frame;
        exact.values[FRAME_SP] = frame->values[FRAME_POINTER] - (uint64_t)record->offset;
        frame = &exact;
    }
    if (!apply(reader, rule, frame, caller))
        return STEP_LOST;
    if (!caller->values[FRAME_IP] && !caller->is_late && !frame->is_interrupted)
        return STEP_AT_START;
    if (!caller->is_late)
        return locate_or_refresh(reader, caller) ? STEP_DONE : STEP_LOST;
    return locate(reader, caller) && is_plausible(frame, caller) ? STEP_DONE : STEP_LOST;
}

static enum step_result through_thunk(struct stack_reader *reader, const struct frame *frame,
                                      struct frame *caller)
{
    *caller = (struct frame){.known = frame->known, .is_late = frame->is_late};
    memcpy(caller->values, frame->values, sizeof frame->values);
    caller->values[FRAME_IP] = frame->thunk_return_address;
    caller->values[FRAME_SP] += cpu_thunk_pushed_bytes(frame->thunk_offset);
    return locate(reader, caller) ? STEP_DONE : STEP_LOST;
}

static enum step_result step_without_search(struct stack_reader *reader, const struct frame *frame,
                                            struct frame *caller)
{
    const struct place *place = frame->place;
    if (frame->file && !place)
        return through_thunk(reader, frame, caller);
    bool is_found = false;
    switch (place ? place->kind : PLACE_UNDESCRIBED) {
    case PLACE_THREAD_START:
        return STEP_AT_START;
    case PLACE_DESCRIBED:
        return by_table(reader, frame, caller);
    case PLACE_STACK_SWITCH:
        is_found = across_stack_switch(reader, frame, caller);
        break;
    case PLACE_INFERRED:
        is_found =
            guess(reader, &place->rule, frame, caller) || by_frame_pointer(reader, frame, caller);
        break;
    case PLACE_UNDESCRIBED:
        is_found = frame->is_mapped && by_frame_pointer(reader, frame, caller);
        break;
    }
    return is_found ? STEP_DONE : STEP_LOST;
}

/* A word that looks like a return address may be left from an earlier call. Then the stack does not
 * go on from there, or it goes on to the true return address. */
static bool passes_trial(struct stack_reader *reader, const struct frame *frame,
                         const struct frame *candidate)
{
    struct frame frames[2] = {*candidate};
    for (int i = 0; i < TRIAL_FRAMES && reader->steps_left; i++, reader->steps_left--) {
        const struct frame *callee = &frames[i % 2];
        struct frame *caller = &frames[(i + 1) % 2];
        enum step_result result = step_without_search(reader, callee, caller);
        if (result != STEP_DONE)
            return result == STEP_AT_START && callee->place &&
                   callee->place->kind == PLACE_THREAD_START;
        if (!is_plausible(callee, caller) || caller->values[FRAME_SP] < callee->values[FRAME_SP])
            return false;
        if (frame->place && caller->place && caller->file == frame->file &&
            caller->place->call == CALL_DIRECT && callee->place &&
            caller->place->call_target == frame->place->function.file_vaddr &&
            caller->place->call_target != callee->place->function.file_vaddr)
            return false;
    }
    return reader->steps_left;
}

/* Takes the word at `slot` for the frame's return address. */
static bool try_slot(struct stack_reader *reader, const struct frame *frame, uint64_t slot,
                     bool has_frame_record, struct frame *caller)
{
    struct frame assumed = *frame;
    set_value(&assumed, FRAME_POINTER, slot - WORD);
    if (!by_frame_record(reader, &assumed, caller))
        return false;
    if (!has_frame_record)
        caller->known &= ~(1U << FRAME_POINTER);
    /* With the link register unknown, the first record on the stack is the caller's own. */
    if (!CPU_RETURN_SLOT && frame->is_interrupted && !knows(frame, FRAME_LINK))
        return caller->place && caller->place->call != CALL_NONE;
    return (caller->file || !frame->file) && is_plausible(frame, caller);
}

/* For a frame with no rule, and for one whose rule needs a register that is unknown, as the frame
 * pointer of a blocked thread is until some callee is found to have saved it. OpenSSL's SHA
 * functions keep their frame's address below the stack pointer, which no copy has. */
static bool by_search(struct stack_reader *reader, const struct frame *frame, struct frame *caller)
{
    struct place *place = frame->place;
    if (!frame->is_mapped || (frame->file && (frame->file->is_hwprof || place->is_go)))
        return false;
    const struct register_rule *rules = place ? place->rule.registers : NULL;
    bool is_described = place && place->kind == PLACE_DESCRIBED;
    bool needs_red_zone = is_described && rules[FRAME_SP].kind == REGISTER_LOAD &&
                          rules[FRAME_SP].from == FRAME_SP && rules[FRAME_SP].offset < 0;
    if (is_described && !needs_red_zone && knows(frame, rules[FRAME_SP].from) &&
        (rules[FRAME_IP].from != FRAME_LINK || knows(frame, FRAME_LINK)))
        return false;
    bool has_frame_record =
        !CPU_RETURN_SLOT || !place || (is_described && rules[FRAME_SP].from == FRAME_POINTER);
    struct frame_depth depth =
        is_described ? place_frame_depth(frame->file, place) : (struct frame_depth){0};
    uint64_t first = roundup(frame->values[FRAME_SP], WORD) + depth.bytes, word;
    bool is_late = false;
    for (uint64_t slot = first; slot - first < SEARCH_BYTES_MAX && reader->steps_left &&
                                read_word(reader, slot, &word, &is_late);
         slot += WORD) {
        /* The frame's rule has failed because it has returned. What is left there is not its. */
        if (is_late && place && place->kind == PLACE_INFERRED)
            return false;
        if (!address_space_find(reader->space, word & ((1ULL << ADDRESS_BITS) - 1)) ||
            !try_slot(reader, frame, slot, has_frame_record, caller))
            continue;
        if ((depth.is_exact && slot == first) || passes_trial(reader, frame, caller))
            return true;
    }
    return false;
}

enum step_result step_to_caller(struct stack_reader *reader, const struct frame *frame,
                                struct frame *caller)
{
    enum step_result result = step_without_search(reader, frame, caller);
    return result == STEP_LOST && by_search(reader, frame, caller) ? STEP_DONE : result;
}
