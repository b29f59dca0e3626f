#include "common/plan/async_code.h"

#include "common/patch/arch.h"
#include "common/patch/image.h"
#include "common/patch/transfer.h"
#include "common/util/util.h"

enum { STEPS_MAX = 256, SPILLS_MAX = 32, FRAME_HEADER_BYTES = 16 };

/* In the place of an argument: what a ramp's first call has returned. */
enum { NEW_FRAME = TRANSFER_RESULT_AREA + 1 };

/* A value that is an argument plus an offset. */
struct pointer {
    bool is_known;
    uint8_t argument;
    int64_t offset;
};

struct tracker {
    struct pointer registers[TRANSFER_REGISTERS + 1];
    struct spill {
        uint8_t base;
        int64_t offset;
        struct pointer value;
    } spills[SPILLS_MAX];
    size_t spill_count;
    struct async_role field; /* the last small field that was loaded through an argument */
    unsigned field_count;
    bool takes_wide_loads; /* of four bytes, as loads of the two that they start with */
};

static struct tracker start_tracking(void)
{
    struct tracker tracker = {0};
    for (unsigned number = 0; number < TRANSFER_REGISTERS; number++)
        tracker.registers[number] =
            (struct pointer){arch_argument_in(number) >= 0, (uint8_t)arch_argument_in(number), 0};
    return tracker;
}

static struct spill *find_spill(struct tracker *tracker, const struct transfer *transfer)
{
    for (size_t i = 0; i < tracker->spill_count; i++)
        if (tracker->spills[i].base == transfer->base &&
            tracker->spills[i].offset == transfer->offset)
            return &tracker->spills[i];
    return NULL;
}

static void note_store(struct tracker *tracker, const struct transfer *transfer)
{
    struct pointer value = tracker->registers[transfer->value];
    value.is_known &= transfer->bytes == sizeof(uint64_t);
    struct spill *spill = find_spill(tracker, transfer);
    if (!spill && value.is_known && transfer->base != TRANSFER_NO_REGISTER &&
        !tracker->registers[transfer->base].is_known && tracker->spill_count < SPILLS_MAX)
        spill = &tracker->spills[tracker->spill_count++];
    if (spill)
        *spill = (struct spill){transfer->base, transfer->offset, value};
}

static void note_field(struct tracker *tracker, struct pointer place, uint8_t bytes)
{
    if (tracker->takes_wide_loads && bytes == sizeof(uint32_t))
        bytes = sizeof(uint16_t);
    if (!place.is_known || place.argument >= TRANSFER_RESULT_AREA || place.offset < 0 ||
        place.offset > INT32_MAX || bytes > sizeof(uint16_t))
        return;
    struct async_role field = {
        .argument = place.argument, .state_bytes = bytes, .state_offset = (uint32_t)place.offset};
    tracker->field_count += memcmp(&field, &tracker->field, sizeof field) != 0;
    tracker->field = field;
}

static void track(struct tracker *tracker, const struct code_segment *code, uint64_t file_vaddr)
{
    struct transfer transfer = arch_decode_transfer(code, file_vaddr);
    struct pointer place = tracker->registers[transfer.base], result = {0};
    place.offset += transfer.offset;
    if (transfer.kind == TRANSFER_ADD) {
        result = place;
    } else if (transfer.kind == TRANSFER_STORE) {
        note_store(tracker, &transfer);
    } else if (transfer.kind == TRANSFER_LOAD) {
        const struct spill *spill = find_spill(tracker, &transfer);
        if (spill && !place.is_known && transfer.bytes == sizeof(uint64_t))
            result = spill->value;
        note_field(tracker, place, transfer.bytes);
    }
    uint32_t writes = arch_decode_assignment(code, file_vaddr).writes;
    for (unsigned number = 0; number < TRANSFER_REGISTERS; number++)
        tracker->registers[number].is_known &= !(writes >> number & 1);
    if (result.is_known && transfer.value != TRANSFER_NO_REGISTER)
        tracker->registers[transfer.value] = result;
}

static bool is_named(const struct callee *callee, void *word)
{
    return strstr(callee->symbol, word);
}

/* Follows the arguments up to the first branch after a small field is loaded. A large frame is
 * probed first, by a loop or by a call that keeps the registers. */
static void track_prologue(struct tracker *tracker, const struct callees *callees,
                           struct code_span body)
{
    const struct code_segment *code = image_code(callees->image, body.file_vaddr);
    struct instruction next;
    uint64_t at = body.file_vaddr;
    for (int step = 0;
         code && step < STEPS_MAX && span_holds(body, at) && arch_decode(code, at, &next); step++) {
        bool is_probe =
            next.flow == FLOW_BRANCH
                ? next.target < at
                : next.flow == FLOW_CALL && callees_any(callees, (struct code_span){at, next.size},
                                                        is_named, "probestack");
        bool goes_on = is_probe || (next.flow == FLOW_JUMP && next.direct);
        if (next.flow == FLOW_NEXT)
            track(tracker, code, at);
        else if (tracker->field_count || !goes_on)
            return;
        at = next.flow == FLOW_JUMP ? next.target : instruction_end(&next);
    }
}

/* Only a future's body panics with "`async fn` resumed after completion" or "after panicking". */
static bool is_resumption_panic(const struct callee *callee, void *context)
{
    static const char message[] = "`async fn` resumed after ";
    const struct code_segment *data = image_segment(context, callee->file_vaddr);
    const uint8_t *text = data ? segment_bytes(data, callee->file_vaddr, strlen(message)) : NULL;
    return strstr(callee->symbol, "panic_const_async_fn_resumed") ||
           (text && !memcmp(text, message, strlen(message)));
}

/* The role has no state unless exactly one field is loaded. */
static struct async_role find_state(struct tracker *tracker, const struct callees *callees,
                                    struct code_span body)
{
    track_prologue(tracker, callees, body);
    return tracker->field_count == 1 ? tracker->field : (struct async_role){0};
}

static bool is_frame_field(struct async_role role, unsigned bytes)
{
    return !role.argument && role.state_offset >= FRAME_HEADER_BYTES && role.state_bytes == bytes;
}

/* gcc also calls the body to make the frame and to destroy it. Only the state tells those calls
 * from resumptions. With -Os, a wider load fetches it. */
static struct async_role role_of_gcc_body(const struct callees *callees, struct code_span body)
{
    for (int is_wide = 0; is_wide < 2; is_wide++) {
        struct tracker tracker = start_tracking();
        tracker.takes_wide_loads = is_wide;
        struct async_role role = find_state(&tracker, callees, body);
        role.kind = ASYNC_GCC_BODY;
        if (is_frame_field(role, sizeof(uint16_t)))
            return role;
    }
    return (struct async_role){.kind = ASYNC_UNJOINED};
}

static bool is_second_await(const struct callee *callee, void *count)
{
    return is_named(callee, "11await_readyEv") && ++*(unsigned *)count == 2;
}

/* clang leaves the state out where there is one place to go on. */
static struct async_role role_of_clang_body(const struct callees *callees, struct code_span body)
{
    struct tracker tracker = start_tracking();
    struct async_role role = find_state(&tracker, callees, body);
    if (!is_frame_field(role, sizeof(uint8_t)))
        role = (struct async_role){0};
    role.kind = ASYNC_CLANG_BODY;
    /* An optimised body with many locals spills at once too, but it has inlined final_suspend. */
    bool is_unoptimised =
        tracker.spill_count && callees_any(callees, body, is_named, "13final_suspendEv");
    if (is_unoptimised &&
        (role.state_bytes || !callees_any(callees, body, is_second_await, &(unsigned){0})))
        role.flags = ASYNC_STARTS_SUSPENDED;
    return role;
}

struct async_role async_code_of_body(const struct callees *callees, enum body_kind kind,
                                     struct code_span body)
{
    if (kind == BODY_GCC_COROUTINE)
        return role_of_gcc_body(callees, body);
    if (kind != BODY_RUST_CLOSURE)
        return role_of_clang_body(callees, body);
    if (!callees_any(callees, body, is_resumption_panic, (void *)callees->image))
        return (struct async_role){0};
    struct tracker tracker = start_tracking();
    struct async_role role = find_state(&tracker, callees, body);
    role.kind = role.state_bytes ? ASYNC_RUST_BODY : ASYNC_UNJOINED;
    return role;
}

static bool names_any(const char *symbol, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strstr(symbol, words[i]))
            return true;
    return false;
}

static bool is_copy(const char *symbol)
{
    static const char *const words[] = {"memcpy", "memmove", "memset"};
    return names_any(symbol, words, COUNT_OF(words));
}

/* A ramp moves each parameter into the frame, perhaps by a call of its move constructor. */
static bool is_other_than_copy(const struct callee *callee, void *context)
{
    (void)context;
    static const char *const moves[] = {"C1EOS", "C2EOS"};
    return !is_copy(callee->symbol) && !names_any(callee->symbol, moves, COUNT_OF(moves));
}

/* What a ramp does on its way to its first return. Handlers of exceptions come after that. */
struct ramp_effects {
    unsigned calls, branches;
    bool stores_frame, stores_frame_through_argument;
};

static void note_escape(struct ramp_effects *seen, const struct tracker *tracker,
                        struct transfer transfer)
{
    struct pointer value = tracker->registers[transfer.value];
    struct pointer place = tracker->registers[transfer.base];
    if (transfer.kind != TRANSFER_STORE || !value.is_known || value.argument != NEW_FRAME ||
        (place.is_known && place.argument >= TRANSFER_RESULT_AREA))
        return;
    if (place.is_known && place.argument == 0)
        seen->stores_frame_through_argument = true;
    else
        seen->stores_frame = true;
}

/* Only unoptimised code calls await_ready, and first for the initial suspension. */
static bool note_first_await(const struct callee *callee, void *never_suspends)
{
    bool is_await = is_named(callee, "11await_readyEv");
    *(bool *)never_suspends = is_await && is_named(callee, "13suspend_never");
    return is_await;
}

/* A ramp that starts suspended allocates the frame, copies the parameters into it and returns it.
 * One that runs the body calls something else, or gives the frame to what it awaits. Where the
 * allocator is inlined, the frame cannot be followed, and any branch may be the body's. */
struct async_role async_code_of_ramp(const struct callees *callees, struct code_span ramp)
{
    bool never_suspends = false;
    if (callees_any(callees, ramp, note_first_await, &never_suspends) && never_suspends)
        return (struct async_role){.kind = ASYNC_RAMP, .flags = ASYNC_STARTS_AT_ONCE};
    struct tracker tracker = start_tracking();
    struct ramp_effects seen = {0};
    const struct code_segment *code = image_code(callees->image, ramp.file_vaddr);
    struct instruction next = {0};
    struct effects effects;
    for (uint64_t at = ramp.file_vaddr; code && span_holds(ramp, at) && next.flow != FLOW_STOP &&
                                        arch_decode_effects(code, at, &next, &effects);
         at = instruction_end(&next)) {
        if (effects.access.base != BASE_STACK)
            note_escape(&seen, &tracker, arch_decode_transfer(code, at));
        track(&tracker, code, at);
        seen.branches += next.flow == FLOW_BRANCH;
        if (next.flow != FLOW_CALL)
            continue;
        tracker.registers[TRANSFER_RESULT_REGISTER] = (struct pointer){!seen.calls, NEW_FRAME, 0};
        seen.calls +=
            callees_any(callees, (struct code_span){at, next.size}, is_other_than_copy, NULL);
    }
    struct pointer result = tracker.registers[TRANSFER_RESULT_REGISTER];
    bool returns_by_argument = result.is_known && result.argument == 0;
    bool runs_body = seen.calls > 1 || (!seen.calls && seen.branches) || seen.stores_frame ||
                     (seen.stores_frame_through_argument && !returns_by_argument) ||
                     async_code_hands_frame_over(callees, ramp);
    return (struct async_role){.kind = ASYNC_RAMP, .flags = runs_body ? 0 : ASYNC_STARTS_SUSPENDED};
}

static bool is_handle(struct pointer value)
{
    return value.is_known && value.argument == NEW_FRAME && !value.offset;
}

static bool is_other_than_freeing(const struct callee *callee, void *context)
{
    static const char *const words[] = {"_Zdl", "dlEPv", "free"};
    return is_other_than_copy(callee, context) &&
           !names_any(callee->symbol, words, COUNT_OF(words));
}

/* `written` has the registers that were set since the last call. */
static bool passes_handle(const struct tracker *tracker, uint32_t written)
{
    for (unsigned number = 0; number < TRANSFER_REGISTERS; number++)
        if (written >> number & 1 && is_handle(tracker->registers[number]) &&
            (unsigned)arch_argument_in(number) < TRANSFER_RESULT_AREA)
            return true;
    return false;
}

bool async_code_hands_frame_over(const struct callees *callees, struct code_span ramp)
{
    struct tracker tracker = start_tracking(), at_branch = tracker;
    const struct code_segment *code = image_code(callees->image, ramp.file_vaddr);
    struct instruction next;
    struct effects effects;
    bool has_called = false, stores_through_argument = false, returns_by_argument = false;
    uint32_t written = 0;
    for (uint64_t at = ramp.file_vaddr;
         code && span_holds(ramp, at) && arch_decode_effects(code, at, &next, &effects);
         at = instruction_end(&next)) {
        struct transfer transfer = arch_decode_transfer(code, at);
        struct ramp_effects seen = {0};
        if (effects.access.base != BASE_STACK && is_handle(tracker.registers[transfer.value]))
            note_escape(&seen, &tracker, transfer);
        stores_through_argument |= seen.stores_frame_through_argument;
        if (seen.stores_frame ||
            (next.flow != FLOW_NEXT && passes_handle(&tracker, written) &&
             callees_any(callees, (struct code_span){at, next.size}, is_other_than_freeing, NULL)))
            return true;
        track(&tracker, code, at);
        written |= arch_decode_assignment(code, at).writes;
        struct pointer *result = &tracker.registers[TRANSFER_RESULT_REGISTER];
        returns_by_argument |= next.flow == FLOW_STOP && result->is_known && !result->argument;
        if (next.flow == FLOW_CALL) {
            *result = (struct pointer){!has_called, NEW_FRAME, 0};
            has_called = true;
            written = 0;
        } else if (next.flow == FLOW_BRANCH) {
            at_branch = tracker;
        } else if (next.flow != FLOW_NEXT) { /* only a branch leads to what follows */
            tracker = at_branch;
            written = 0;
        }
    }
    return stores_through_argument && !returns_by_argument;
}

/* `context` points at whether the function boxes its future as rustc did before 1.67, where
 * Box::pin ends with a call of Into::into unless it is optimised. */
static bool is_more_than_building(const struct callee *callee, void *context)
{
    if (*(const bool *)context && strstr(callee->symbol, "convert..Into"))
        return false;
    static const char *const words[] = {
        "__rust_alloc",       "__rust_no_alloc", "exchange_malloc", "box_new_uninit",
        "handle_alloc_error", "5boxed",          "..boxed..",       "3pin",
        "from_generator",     "drop_in_place",   "drop_glue",       "panic",
        "_Unwind_Resume",     "probestack",      "__rdl_alloc"};
    return callee->is_called && !is_copy(callee->symbol) && strcmp(callee->symbol, "malloc") != 0 &&
           !names_any(callee->symbol, words, COUNT_OF(words));
}

bool async_code_only_builds(const struct callees *callees, struct code_span function)
{
    bool is_old_box = callees_any(callees, function, is_named, "from_generator") &&
                      callees_any(callees, function, is_named, "exchange_malloc");
    return !callees_any(callees, function, is_more_than_building, &is_old_box);
}
