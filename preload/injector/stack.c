#include "preload/injector/stack.h"

#include "common/util/push.h"

#include <sys/param.h>

enum {
    FRAMES_MAX = 100000,
    WINDOW_BYTES = 8 << 10,
    UNKNOWN_STACK_BYTES = 64 << 10,
    SIGNAL_SEARCH_BYTES = 128 << 10,
};

/* The part of the stack that was read last. */
struct window {
    const struct process *process;
    uint64_t start;
    size_t size;
    char bytes[WINDOW_BYTES];
};

static bool read_word(void *context, uint64_t address, uint64_t *word)
{
    enum { BELOW = 512 }; /* a frame's registers are not read in order */
    struct window *window = context;
    for (uint64_t back = BELOW;
         window->size < sizeof *word || address - window->start > window->size - sizeof *word;
         back = 0) {
        window->start = address - back;
        window->size =
            process_read_some(window->process, window->start, window->bytes, WINDOW_BYTES);
        if (!back && window->size < sizeof *word)
            return false;
    }
    memcpy(word, window->bytes + (address - window->start), sizeof *word);
    return true;
}

uint64_t *stack_copy(const struct process *process, uint64_t sp, size_t limit, size_t *size)
{
    const struct mapping *mapping = process_mapping_at(process, sp);
    *size = MIN(limit, mapping ? mapping->end - sp : UNKNOWN_STACK_BYTES);
    uint64_t *words = malloc(*size);
    *size = words ? process_read_some(process, sp, words, *size) : 0;
    return words;
}

static void search_signal_frames(struct stack *stack, const struct process *process, uint64_t sp)
{
    size_t size, pc_offset;
    sp -= sp % sizeof sp;
    AUTO_FREE uint64_t *words = stack_copy(process, sp, SIGNAL_SEARCH_BYTES, &size);
    struct frame_registers saved;
    for (size_t at = 0; at + CPU_SIGNAL_FRAME_BYTES <= size; at += sizeof *words)
        if (cpu_read_signal_frame(words + at / sizeof *words, &saved, &pc_offset))
            (void)TRY_PUSH(stack->signals, stack->signal_count,
                           (struct signal_return){saved.pc, sp + at + pc_offset, false});
}

/* A handler may run on another stack, so the calls inside it are left out. */
static bool pass_signal_frame(struct stack *stack, const struct process *process,
                              struct frame_registers *registers)
{
    uint64_t frame[CPU_SIGNAL_FRAME_BYTES / sizeof(uint64_t)], sp = registers->of[cpu_dwarf_sp];
    size_t pc_offset;
    stack->call_count = 0;
    return process_read(process, sp, frame, sizeof frame) &&
           cpu_read_signal_frame(frame, registers, &pc_offset) &&
           TRY_PUSH(stack->signals, stack->signal_count,
                    (struct signal_return){registers->pc, sp + pc_offset, true}) == 0;
}

static int compare_with_function(const void *key, const void *element)
{
    uint64_t address = *(const uint64_t *)key;
    const struct agent_function *function = element;
    return address < function->start ? -1 : address - function->start >= function->size;
}

static void note_call(struct stack *stack, const struct stack_reader *reader, uint64_t address,
                      struct agent_open_call call)
{
    const struct agent_function *function =
        reader->added_count ? bsearch(&address, reader->added, reader->added_count,
                                      sizeof *reader->added, compare_with_function)
                            : NULL;
    call.site = function ? function->site : 0;
    if (function && address > function->entry)
        (void)TRY_PUSH(stack->calls, stack->call_count, call);
}

static bool is_in_unwinder_library(const struct process *process, uint64_t address)
{
    const struct mapping *mapping = process_mapping_at(process, address);
    const char *name = mapping ? basename(mapping->path) : "";
    return !strncmp(name, "libgcc_s.", strlen("libgcc_s.")) ||
           !strncmp(name, "libunwind.", strlen("libunwind."));
}

static bool is_preemption_of_go(const struct stack_reader *reader, uint64_t address)
{
    static const char prefix[] = "runtime.asyncPreempt";
    return !strncmp(call_frames_go_function(reader->frames, address) ?: "", prefix, strlen(prefix));
}

/* Go's frames have no thunks, and none of their calls is opened from outside. A goroutine's stack
 * lies in the heap, among the signal stacks of other threads, so it is not searched either.
 *
 * Go's signal handlers block SIGSEGV. They, and the two functions in which a goroutine is
 * preempted, return into the midst of other code, whose address they may have read already. */
static bool ends_in_go(struct stack *stack, const struct stack_reader *reader,
                       const struct tracee *thread, uint64_t address)
{
    const struct process *process = thread->process;
    if (!call_frames_have_go(reader->frames))
        return false;
    const struct mapping *mapping = process_mapping_at(process, address);
    uint64_t caller = 0;
    bool is_innermost = address == cpu_pc(&thread->registers);
    if (is_innermost && (!mapping || !*mapping->path)) /* a trampoline */
        process_read(process, cpu_sp(&thread->registers), &caller, sizeof caller);
    else if (!call_frames_go_function(reader->frames, address))
        return false;
    stack->is_whole = true;
    bool waits_in_c = !is_innermost && cpu_is_waiting(process, &thread->registers);
    stack->is_go_resuming = (!waits_in_c && tracee_signal_mask(thread) & SIGNAL_BIT(SIGSEGV)) ||
                            is_preemption_of_go(reader, address) ||
                            is_preemption_of_go(reader, caller);
    return true;
}

void stack_read(struct stack *stack, const struct stack_reader *reader, const struct tracee *thread)
{
    static struct window window;
    const struct core *core = reader->core;
    window.process = core->process;
    window.size = 0;
    stack_free(stack);
    stack->is_read = true;
    struct frame_registers registers = cpu_frame_registers(&thread->registers);
    struct step step = {read_word, .context = &window};
    bool is_interrupted = true; /* so its pc is no return address */
    for (unsigned depth = 0; depth < FRAMES_MAX && !stack->is_whole; depth++) {
        uint64_t address = registers.pc - !is_interrupted, sp = registers.of[cpu_dwarf_sp];
        if (ends_in_go(stack, reader, thread, address))
            break;
        enum step_result result = call_frames_step(reader->frames, address, &registers, &step);
        stack->is_unwinding |= is_in_unwinder_library(core->process, address) ||
                               (result == STEP_DONE && step.saves_exception_registers);
        if (result == STEP_UNKNOWN && cpu_is_signal_return(core->process, registers.pc))
            result = STEP_SIGNAL_FRAME;
        if (result == STEP_SIGNAL_FRAME && pass_signal_frame(stack, core->process, &registers)) {
            is_interrupted = true;
            continue;
        }
        stack->is_whole = result == STEP_OUTERMOST || (result == STEP_DONE && !registers.pc);
        if (result != STEP_DONE || step.cfa < sp || (!step.slot && !is_interrupted))
            break;
        struct agent_open_call call = {.sp = cpu_call_sp(step.cfa),
                                       .slot = step.slot,
                                       .return_address = registers.pc,
                                       .signing = step.signing};
        registers.pc = cpu_plain_address(registers.pc);
        uint64_t original = core_see_through_thunk(core, registers.pc);
        bool is_replaceable = step.slot || !stack->signal_count;
        if (is_replaceable)
            note_call(stack, reader, address, call);
        if (is_replaceable && original)
            (void)TRY_PUSH(stack->replaceable, stack->replaceable_count, call);
        registers.pc = original ?: registers.pc;
        stack->thunk_count += original != 0;
        stack->has_core_frames |= core_has_code_at(core, registers.pc) &&
                                  !cpu_is_signal_return(core->process, registers.pc);
        is_interrupted = false;
    }
    stack->last_sp = registers.of[cpu_dwarf_sp];
    if (!stack->is_whole)
        search_signal_frames(stack, core->process, stack->last_sp);
}

void stack_free(struct stack *stack)
{
    free(stack->calls);
    free(stack->signals);
    free(stack->replaceable);
    memset(stack, 0, sizeof *stack);
}
