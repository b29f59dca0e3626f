#include "preload/probe/call_details.h"

#include "preload/os/memory.h"
#include "preload/probe/callees.h"
#include "preload/probe/value_rows.h"
#include "preload/recording/notes.h"

#include <string.h>

_Static_assert(sizeof(struct hwp_call_details) +
                       HWP_CALLEES *
                           (sizeof(struct hwp_callee) + sizeof(uint64_t[HWP_MAX_EVENTS])) +
                       (size_t)HWP_ARGUMENTS * (HWP_SPEC_BYTES + HWP_VALUE_BYTES) <=
                   HWP_DETAILS_BYTES_MAX,
               "the largest details fit");

uint32_t call_details_take_arguments(struct thread *thread, const struct site *site,
                                     const struct registers *registers)
{
    const struct site_arguments *arguments = site->arguments;
    struct frame *frame = thread->top + 1;
    if (arguments->is_one_word)
        return call_details_take_word(frame, site, registers);
    struct value_source source = {arch_integer_arguments(registers), arch_caller_sp(registers),
                                  .tid = thread->tid};
    frame->values = call_values_get(&thread->spare_values, &thread->probe->values_pool);
    if (frame->values)
        argument_values_take(&arguments->plan, false, &source, frame->values);
    return frame->values ? FRAME_VALUES : 0;
}

void call_details_take_results(const struct thread *thread, const struct frame *frame,
                               const struct registers *registers)
{
    if (!(frame->flags & FRAME_VALUES))
        return;
    uintptr_t results[2];
    arch_integer_results(registers, results);
    struct value_source source = {results, .tid = thread->tid,
                                  .result_address = frame->values->result_address};
    argument_values_take(&frame->function->site->arguments->plan, true, &source, frame->values);
}

static char *write_arguments(char *at, const struct arguments *arguments,
                             const struct taken_value *values)
{
    static const struct taken_value unknown = {.kind = HWP_VALUE_UNKNOWN};
    for (uint32_t i = 0; i < arguments->count; i++) {
        const struct argument *argument = &arguments->items[i];
        size_t size = strlen(argument->spec) + 1;
        at = argument_values_write((char *)memcpy(at, argument->spec, size) + size, argument,
                                   values ? &values[i] : &unknown);
    }
    return at;
}

static void describe(struct thread *thread, const struct site *site,
                     const struct taken_value *values, uint64_t goroutine, struct call *call)
{
    static const struct hwp_call_details none;
    bool has_callees = __atomic_load_n(&site->has_callees, __ATOMIC_RELAXED);
    if (!has_callees && !site_has_arguments(site)) {
        call->details = &none;
        return;
    }
    if (!thread->details && !(thread->details = memory_keep(HWP_DETAILS_BYTES_MAX)))
        return;
    struct hwp_call_details *details = thread->details;
    *details = (struct hwp_call_details){.argument_count =
                                             site->arguments ? site->arguments->plan.count : 0};
    char *end =
        has_callees ? callees_write(thread, call, goroutine, details) : (char *)(details + 1);
    if (site->arguments)
        end = write_arguments(end, &site->arguments->plan, values);
    bool is_empty = !details->flags && end == (char *)(details + 1);
    call->details = details;
    call->details_bytes = is_empty ? 0 : (uint32_t)(end - (char *)details);
}

void call_details_add(struct thread *thread, struct function_state *function,
                      const struct taken_value *values, uint64_t goroutine, struct call *call)
{
    if (site_has_arguments(function->site))
        value_rows_add(thread, function, values, call);
    if (!slow_calls_take(&function->stats.slowest, call))
        return;
    struct site *site = function->site;
    describe(thread, site, values, goroutine, call);
    if (site->arguments && site->arguments->plan.complains_when_called &&
        *site->arguments->plan.complaint)
        notes_warn(thread->recording, &site->has_complained, site->arguments->plan.complaint);
}

void call_details_add_frame(struct thread *thread, const struct frame *frame, struct call *call)
{
    struct taken_value word; /* its bytes are not read */
    const struct taken_value *values = frame->flags & FRAME_VALUES ? frame->values->items : NULL;
    if (frame->flags & FRAME_WORD) {
        word.word = frame->word;
        word.length = 0;
        word.kind = (char)frame->function->site->arguments->plan.items[0].kind;
        values = &word;
    }
    call_details_add(thread, frame->function, values, 0, call);
}

void call_details_mark(struct thread *thread)
{
    TABLE_FOR_EACH (entry, &thread->functions)
        stats_mark(&((struct function_state *)entry->value)->stats);
}
