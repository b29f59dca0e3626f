#include "analyzer/output/stack_text.h"

#include "analyzer/profile/bound.h"
#include "analyzer/util/memory.h"
#include "analyzer/util/number.h"
#include "analyzer/util/terminal.h"
#include "analyzer/util/text.h"
#include "common/util/util.h"

#include <string.h>

enum { NARROWEST_NAME = 24 };

void stack_print_frame(FILE *out, const struct source_frame *frame, const char *module_path,
                       int indent)
{
    const char *inlined = frame->inlined ? " (inlined)" : "";
    AUTO_FREE char *bytes = NULL;
    if (frame->file && frame->line)
        bytes = memory_asprintf("%s at %s:%u", inlined, text_basename(frame->file), frame->line);
    else if (frame->symbol && module_path)
        bytes = memory_asprintf("%s in %s", inlined, text_basename(module_path));
    AUTO_FREE char *place = text_printable(bytes ? bytes : "");
    size_t columns = terminal_columns(out), taken = (size_t)indent + text_width(place);
    AUTO_FREE char *name = columns >= taken + NARROWEST_NAME
                               ? text_shorten(frame->name, columns - taken)
                               : text_printable(frame->name);
    fprintf(out, "%*s%s%s\n", indent, "", name, place);
}

static bool is_first_of_module(const struct profile_stack *stack, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (stack->frames[i].module == stack->frames[index].module)
            return false;
    return stack->frames[index].module != NULL;
}

void stack_print(FILE *out, struct symbolizer *symbolizer, const struct profile_stack *stack,
                 int indent)
{
    for (size_t i = 0; i < stack->depth; i++) {
        struct source_frames source = stack_frame_source(symbolizer, &stack->frames[i]);
        for (size_t j = 0; j < source.count; j++)
            stack_print_frame(out, &source.frames[j],
                              stack->frames[i].module ? stack->frames[i].module->path : NULL,
                              indent);
    }
    for (size_t i = 0; i < stack->depth; i++) {
        const struct profile_module *module = stack->frames[i].module;
        const char *problem = is_first_of_module(stack, i)
                                  ? symbolizer_problem(symbolizer, module->path, module->build_id)
                                  : NULL;
        if (problem) {
            AUTO_FREE char *note = memory_asprintf("(no names for %s: %s)", module->path, problem);
            fprintf(out, "%*s", indent, "");
            text_print(out, note);
            fputc('\n', out);
        }
    }
}

static int by_frames(const void *left, const void *right)
{
    const struct profile_stack *a = ((const struct merged_stack *)left)->stack;
    const struct profile_stack *b = ((const struct merged_stack *)right)->stack;
    int order = ORDER(a->depth, b->depth);
    for (size_t i = 0; !order && i < a->depth; i++) {
        const struct profile_frame *x = &a->frames[i], *y = &b->frames[i];
        order = ORDER(x->file_vaddr, y->file_vaddr);
        if (!order)
            order =
                ORDER(x->module ? x->module->index + 1 : 0, y->module ? y->module->index + 1 : 0);
    }
    return order;
}

static int by_falling_rank(const void *left, const void *right)
{
    const struct merged_stack *a = left, *b = right;
    return ORDER(b->total, a->total) ?: ORDER(b->time_ns, a->time_ns) ?: by_frames(a, b);
}

static struct merged_stack *merge_by(const struct profile *profile,
                                     const struct profile_function *function, size_t event,
                                     size_t *count)
{
    struct merged_stack *all = NULL;
    size_t found = 0;
    for (size_t i = 0; i < profile->stack_count; i++) {
        const struct profile_stack *stack = profile->stacks[i];
        if (stack->node->function == function && stack->calls)
            ARRAY_PUSH(all, found,
                       (struct merged_stack){stack, stack->calls, stack->totals[PROFILE_TIME],
                                             stack->totals[event]});
    }
    ARRAY_SORT(all, found, by_frames);
    *count = 0;
    for (size_t i = 0; i < found; i++) {
        if (*count && by_frames(&all[*count - 1], &all[i]) == 0) {
            all[*count - 1].calls += all[i].calls;
            all[*count - 1].time_ns += all[i].time_ns;
            all[*count - 1].total += all[i].total;
        } else {
            all[(*count)++] = all[i];
        }
    }
    ARRAY_SORT(all, *count, by_falling_rank);
    return all;
}

struct merged_stack *stacks_merge(const struct profile *profile,
                                  const struct profile_function *function, size_t *count)
{
    return merge_by(profile, function, PROFILE_TIME, count);
}

size_t stacks_usual_event(const struct profile *profile)
{
    static const char *const names[] = {"alloc-bytes", "allocs", "frees"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        int event = profile_find_event(profile, names[i]);
        if (event >= 0 && profile->events[event].available)
            return (size_t)event;
    }
    return PROFILE_TIME;
}

static struct number amount_of(const struct profile_event *event, double value)
{
    if (event->unit == PROFILE_UNIT_NS)
        return number_duration(value);
    return event->unit == PROFILE_UNIT_BYTES ? number_bytes(value) : number_short(value);
}

void stacks_print(FILE *out, struct symbolizer *symbolizer, const struct profile *profile,
                  const struct profile_function *function, size_t most)
{
    stacks_print_by(out, symbolizer, profile, function, PROFILE_TIME, most);
}

void stacks_print_by(FILE *out, struct symbolizer *symbolizer, const struct profile *profile,
                     const struct profile_function *function, size_t event, size_t most)
{
    size_t count;
    AUTO_FREE struct merged_stack *stacks = merge_by(profile, function, event, &count);
    uint64_t calls = 0;
    for (size_t i = 0; i < count; i++)
        calls += stacks[i].calls;
    if (!count)
        return;
    const struct profile_event *ranked = &profile->events[event];
    AUTO_FREE char *printable = text_printable(ranked->name);
    fprintf(out, "\nNative stacks, taken in %s of %s call%s%s%s:\n", number_count(calls).text,
            bound_marked(bound_of_calls(function), number_count(function->row.calls)).text,
            number_plural(function->row.calls), event ? ", by " : "", event ? printable : "");
    for (size_t i = 0; i < count && i < most; i++) {
        double total = (double)stacks[i].total;
        fprintf(out, "  %s in %s call%s (%s a call), from\n",
                bound_marked(bound_of_call_value(ranked), amount_of(ranked, total)).text,
                number_count(stacks[i].calls).text, number_plural(stacks[i].calls),
                amount_of(ranked, total / (double)stacks[i].calls).text);
        stack_print(out, symbolizer, stacks[i].stack, 4);
    }
    if (count > most)
        fprintf(out, "  and %s more; 'hwprof export' has them all\n",
                number_count(count - most).text);
}
