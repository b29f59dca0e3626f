#include "analyzer/output/heap.h"

#include "analyzer/output/stack_text.h"
#include "analyzer/util/terminal.h"
#include "analyzer/util/text.h"
#include "common/util/util.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

enum {
    BRIEF_SITES = 5,
    BRIEF_DEPTH = 6,
    BRIEF_LEAST_PERCENT = 1,
    MOST_FUNCTIONS = 10,
    FUNCTION_INDENT = 24
};

struct ranked {
    uint64_t bytes;
    size_t index;
};

static int by_falling_bytes(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;
    return ORDER(b->bytes, a->bytes) ?: ORDER(a->index, b->index);
}

size_t *heap_rank(const struct heap *heap, enum heap_measure measure, bool all, size_t *count)
{
    AUTO_FREE struct ranked *ranks = memory_calloc(heap->site_count, sizeof *ranks);
    *count = 0;
    for (size_t i = 0; i < heap->site_count; i++)
        if (all || heap->sites[i].amounts[measure].blocks > 0)
            ranks[(*count)++] = (struct ranked){heap->sites[i].amounts[measure].bytes, i};
    ARRAY_SORT(ranks, *count, by_falling_bytes);
    size_t *order = memory_calloc(*count, sizeof *order);
    for (size_t i = 0; i < *count; i++)
        order[i] = ranks[i].index;
    return order;
}

/* As in "~1.20 MiB (+-3%) in ~1,200 blocks". */
static void print_amount(FILE *out, const struct heap *heap, struct heap_amount amount,
                         enum bound bound)
{
    const char *mark = heap->is_estimate ? "~" : "";
    uint64_t blocks = (uint64_t)llround(fmin(amount.blocks, 1e18));
    fprintf(out, "%s%s%s", bound_words(bound), mark, number_bytes((double)amount.bytes).text);
    if (amount.variance > 0 && amount.bytes)
        fprintf(out, " (\u00b1%.0f%%)", ceil(100 * heap_margin(amount) / (double)amount.bytes));
    fprintf(out, " in %s%s block%s", mark, number_count(blocks).text, number_plural(blocks));
}

static const char *title_of(const struct heap *heap, enum heap_measure measure)
{
    static const char *const titles[] = {"In use", "At the peak", "Allocated", "In use before"};
    return measure == HEAP_LIVE && heap->has_ended ? "In use at the end" : titles[measure];
}

static void print_totals(FILE *out, const struct heap *heap)
{
    fputs("Heap", out);
    if (heap->process_count > 1)
        fprintf(out, " of %s processes", number_count(heap->process_count).text);
    fputs(heap->is_estimate ? ", estimated from samples, with 95% margins:\n"
                            : ", with every block counted:\n",
          out);
    for (enum heap_measure m = 0; m < (heap->is_window ? HEAP_MEASURE_COUNT : HEAP_EARLIER); m++) {
        fprintf(out, "  %-19s", title_of(heap, m));
        print_amount(out, heap, heap->whole[m], heap->bounds[m]);
        if (m == HEAP_PEAK && heap->peak_ns != UINT64_MAX && !heap->is_window)
            fprintf(out, ", %s after the start", number_duration((double)heap->peak_ns).text);
        fputc('\n', out);
    }
    if (!heap->site_count)
        fputs("No allocation was seen.\n", out);
}

static double share_of(const struct heap *heap, enum heap_measure measure, uint64_t bytes)
{
    return 100 * (double)bytes / (double)MAX(heap->whole[measure].bytes, 1);
}

/* What calls `main` is the same in every program. */
static size_t depth_to_main(const struct heap_site *site)
{
    for (size_t depth = site->depth; depth; depth--) {
        const char *name = site->frames[depth - 1]->function->name;
        if (strcmp(name, "main") == 0 || strcmp(name, "main.main") == 0)
            return depth;
    }
    return site->depth;
}

static void print_site(FILE *out, const struct heap *heap, const struct heap_site *site,
                       const struct heap_request *request)
{
    enum heap_measure measure = request->measure;
    enum heap_measure other = measure == HEAP_ALLOCATED ? HEAP_LIVE : HEAP_ALLOCATED;
    fprintf(out, "  %5.1f%%  ", share_of(heap, measure, site->amounts[measure].bytes));
    print_amount(out, heap, site->amounts[measure], BOUND_EXACT);
    fprintf(out, "; %s%s %s\n", heap->is_estimate ? "~" : "",
            number_bytes((double)site->amounts[other].bytes).text,
            other == HEAP_LIVE ? "still in use" : "allocated in all");
    size_t whole = request->depth ? depth_to_main(site) : site->depth;
    size_t depth = request->depth ? MIN(request->depth, whole) : whole;
    depth += depth + 1 == whole;
    for (size_t i = 0; i < depth; i++) {
        const struct sampled_frame *frame = site->frames[i];
        const struct sampled_function *function = frame->function;
        struct source_frame source = {function->name, *function->symbol ? function->symbol : NULL,
                                      frame->file, frame->line, .inlined = frame->inlined_into};
        stack_print_frame(out, &source, function->module->path, 10);
    }
    if (depth < whole)
        fprintf(out, "%10s(%zu more frames)\n", "", whole - depth);
}

/* One function's blocks may be spread over so many stacks that none of them stands out. */
static void print_functions(FILE *out, const struct heap *heap, enum heap_measure measure)
{
    size_t count = heap->names->function_count;
    AUTO_FREE struct ranked *ranks = memory_calloc(count, sizeof *ranks);
    for (const struct heap_site *site = heap->sites; site < END_OF(heap->sites, heap->site_count);
         site++) {
        size_t index = site->frames[0]->function->index;
        ranks[index] = (struct ranked){ranks[index].bytes + site->amounts[measure].bytes, index};
    }
    ARRAY_SORT(ranks, count, by_falling_bytes);
    fprintf(out, "\n%s, by the function that called the allocator:\n", title_of(heap, measure));
    for (size_t i = 0; i < MIN(count, MOST_FUNCTIONS) && ranks[i].bytes; i++) {
        AUTO_FREE char *bytes = memory_asprintf("%s%s", heap->is_estimate ? "~" : "",
                                                number_bytes((double)ranks[i].bytes).text);
        size_t columns = MAX(terminal_columns(out), 3 * (size_t)FUNCTION_INDENT) - FUNCTION_INDENT;
        const char *whole = heap->names->functions[ranks[i].index]->name;
        AUTO_FREE char *name =
            terminal_columns(out) ? text_shorten(whole, columns) : text_printable(whole);
        fprintf(out, "  %5.1f%%  %11s  %s\n", share_of(heap, measure, ranks[i].bytes), bytes, name);
    }
}

static void print_sites(FILE *out, const struct heap *heap, const struct heap_request *request,
                        bool is_brief)
{
    size_t count;
    AUTO_FREE size_t *order = heap_rank(heap, request->measure, false, &count);
    size_t shown = request->limit ? MIN(request->limit, count) : count;
    while (is_brief && shown > 1 &&
           share_of(heap, request->measure,
                    heap->sites[order[shown - 1]].amounts[request->measure].bytes) <
               BRIEF_LEAST_PERCENT)
        shown--;
    if (!is_brief && shown < count)
        print_functions(out, heap, request->measure);
    if (count)
        fprintf(out, "\n%s, by the stack that allocated:\n", title_of(heap, request->measure));
    uint64_t rest = 0;
    for (size_t i = 0; i < count; i++)
        if (i < shown)
            print_site(out, heap, &heap->sites[order[i]], request);
        else
            rest += heap->sites[order[i]].amounts[request->measure].bytes;
    if (shown < count)
        fprintf(out, "  %5.1f%%  in %s more stack%s; 'hwprof heap%s -n 0' shows all\n",
                share_of(heap, request->measure, rest), number_count(count - shown).text,
                number_plural(count - shown),
                (const char *[]){"", " --at peak", " --allocated"}[request->measure]);
}

static void print_notes(FILE *out, const struct heap *heap)
{
    for (size_t i = 0; i < heap->note_count; i++) {
        fputs(i ? "Note: " : "\nNote: ", out);
        text_print(out, heap->notes[i]);
        fputc('\n', out);
    }
}

void heap_print(FILE *out, const struct heap *heap, const struct heap_request *request)
{
    print_totals(out, heap);
    print_sites(out, heap, request, false);
    print_notes(out, heap);
}

void heap_print_brief(FILE *out, const struct heap *heap)
{
    print_totals(out, heap);
    print_sites(out, heap, &(struct heap_request){HEAP_LIVE, BRIEF_SITES, BRIEF_DEPTH}, true);
    if (heap->whole[HEAP_PEAK].bytes > heap->whole[HEAP_LIVE].bytes / 10 * 11)
        print_sites(out, heap, &(struct heap_request){HEAP_PEAK, BRIEF_SITES, BRIEF_DEPTH}, true);
    print_notes(out, heap);
}
