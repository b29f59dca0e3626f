#include "analyzer/output/heap.h"

#include "analyzer/util/amount.h"
#include "analyzer/util/json_values.h"
#include "common/util/util.h"

#include <sys/param.h>

static const char *const prefixes[HEAP_MEASURE_COUNT] = {"live", "peak", "alloc", "earlier"};

static enum heap_measure shown_as(enum heap_measure measure, const struct heap_request *request)
{
    return measure == HEAP_LIVE && request->measure == HEAP_PEAK ? HEAP_PEAK : measure;
}

static void set_figure(json_t *object, enum heap_measure measure, const char *what, json_t *value)
{
    AUTO_FREE char *key = memory_asprintf("%s_%s", prefixes[measure], what);
    json_object_set_new(object, key, value);
}

/* `bounds` is NULL for a site. */
static void set_amounts(json_t *object, const struct heap *heap, const struct heap_amount *amounts,
                        const enum bound *bounds, const struct heap_request *request)
{
    for (enum heap_measure m = 0; m < (heap->is_window ? HEAP_MEASURE_COUNT : HEAP_EARLIER); m++) {
        struct heap_amount amount = amounts[shown_as(m, request)];
        set_figure(object, m, "bytes", json_integer((json_int_t)amount.bytes));
        set_figure(object, m, "blocks", json_integer((json_int_t)amount_round(amount.blocks)));
        if (heap->is_estimate)
            set_figure(object, m, "margin",
                       json_integer((json_int_t)amount_round(heap_margin(amount))));
        if (bounds && bounds[shown_as(m, request)])
            set_figure(object, m, "bound", json_string(bound_name(bounds[shown_as(m, request)])));
    }
}

static json_t *frame_json(const struct sampled_frame *frame)
{
    return json_pack("{s:o, s:o?, s:o?, s:b, s:o?}", "name", json_bytes(frame->function->name),
                     "file", *frame->file ? json_bytes(frame->file) : NULL, "line",
                     frame->line ? json_integer(frame->line) : NULL, "inlined",
                     frame->inlined_into != NULL, "module",
                     *frame->function->module->path ? json_bytes(frame->function->module->path)
                                                    : NULL);
}

json_t *heap_json(const struct heap *heap, const struct heap_request *request)
{
    json_t *document = json_pack(
        "{s:s, s:b, s:b, s:I}", "at", request->measure == HEAP_PEAK ? "peak" : "now", "estimated",
        heap->is_estimate, "ended", heap->has_ended, "processes", (json_int_t)heap->process_count);
    set_amounts(document, heap, heap->whole, heap->bounds, request);
    json_object_set_new(document, "peak_ns",
                        heap->peak_ns == UINT64_MAX ? json_null()
                                                    : json_integer((json_int_t)heap->peak_ns));
    json_t *notes = json_array(), *sites = json_array();
    for (size_t i = 0; i < heap->note_count; i++)
        json_array_append_new(notes, json_bytes(heap->notes[i]));
    size_t count;
    AUTO_FREE size_t *order = heap_rank(heap, request->measure, true, &count);
    /* Sites share their frames' objects, of which there are far fewer. */
    AUTO_FREE json_t **known = memory_calloc(heap->names->frame_count, sizeof(json_t *));
    for (size_t i = 0; i < MIN(count, request->limit ?: count); i++) {
        const struct heap_site *site = &heap->sites[order[i]];
        json_t *stack = json_array(), *frames = json_array();
        for (size_t f = 0; f < MIN(site->depth, request->depth ?: site->depth); f++) {
            json_t **frame = &known[site->frames[f]->index];
            *frame = *frame ? json_incref(*frame) : frame_json(site->frames[f]);
            json_array_append(stack, json_object_get(*frame, "name"));
            json_array_append_new(frames, *frame);
        }
        json_t *object = json_pack("{s:o}", "stack", stack);
        set_amounts(object, heap, site->amounts, NULL, request);
        json_object_set_new(object, "frames", frames);
        json_array_append_new(sites, object);
    }
    json_object_set_new(document, "notes", notes);
    json_object_set_new(document, "sites", sites);
    return document;
}
