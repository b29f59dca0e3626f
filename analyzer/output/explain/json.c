/* An explanation for programs. docs/json.md lists the keys. */
#include "analyzer/output/caveats.h"
#include "analyzer/output/explain/explanation.h"
#include "analyzer/output/explain/gap.h"
#include "analyzer/output/stack_text.h"
#include "analyzer/profile/bound.h"
#include "analyzer/util/json_values.h"
#include "common/util/util.h"

#include <math.h>

enum { MOST_STACKS = 100 };

static json_t *means_json(const struct profile *profile, const double *means)
{
    json_t *object = json_object();
    for (size_t i = 0; i < profile->event_count; i++)
        if (!isnan(means[i]))
            json_object_set_new(object, profile->events[i].name, json_finite(means[i]));
    return object;
}

static void add_causes(json_t *object, const struct split *split, bool is_go)
{
    json_t *causes = json_array(), *unseen = json_array();
    struct cause ranked[CAUSE_KINDS];
    causes_rank(split, ranked);
    for (int i = 0; i < CAUSE_KINDS; i++) {
        bool unknown = ranked[i].kind == CAUSE_UNCOUNTED && split->cpu < 0;
        if (ranked[i].reported && !unknown)
            json_array_append_new(
                causes, json_pack("{s:s, s:o, s:I}", "cause", cause_name(ranked[i].kind), "ns",
                                  json_finite(ranked[i].ns), "calls", (json_int_t)ranked[i].calls));
        if (i != CAUSE_UNCOUNTED && !cause_is_kind_of_wait(i) && (is_go || !cause_is_of_go(i)) &&
            split->causes[i].event < 0)
            json_array_append_new(unseen, json_string(cause_name(i)));
    }
    json_object_set_new(object, "causes", causes);
    json_object_set_new(object, "cannot_see", unseen);
}

static json_t *concentration_json(const struct concentration *found, const char *name)
{
    return json_pack("{s:s, s:I, s:o}", "name", name, "slow_calls", (json_int_t)found->slow_calls,
                     "typical_share", json_finite(found->typical_fraction));
}

static void add_origin(json_t *object, const struct origin *origin)
{
    const struct slow_callee *callee = &origin->callee;
    const struct profile_function *caller = origin->caller.subject;
    const struct profile_thread *thread = origin->thread.subject;
    const struct native_caller *native = &origin->native;
    if (callee->function)
        json_object_set_new(object, "callee",
                            json_pack("{s:s, s:o, s:o, s:o, s:o}", "name", callee->function->name,
                                      "typical_ns", json_finite(callee->typical_ns), "slow_ns",
                                      json_finite(callee->slow_ns), "typical_calls",
                                      json_finite(callee->typical_calls), "slow_calls",
                                      json_finite(callee->slow_calls)));
    if (caller)
        json_object_set_new(object, "caller", concentration_json(&origin->caller, caller->name));
    if (thread)
        json_object_set_new(object, "thread", concentration_json(&origin->thread, thread->name));
    if (origin->value.argument)
        json_object_set_new(object, "argument", gap_value_json(&origin->value));
    if (native->name)
        json_object_set_new(object, "native_caller",
                            json_pack("{s:o, s:I, s:o, s:o}", "name", json_bytes(native->name),
                                      "calls", (json_int_t)native->calls, "mean_ns",
                                      json_finite(native->mean_ns), "others_mean_ns",
                                      json_finite(native->others_mean_ns)));
}

static void add_frames(json_t *array, struct symbolizer *symbolizer,
                       const struct profile_frame *frame)
{
    struct source_frames source = stack_frame_source(symbolizer, frame);
    for (const struct source_frame *it = source.frames; it < END_OF(source.frames, source.count);
         it++) {
        json_t *object =
            json_pack("{s:o, s:o, s:b}", "name", json_bytes(it->name), "module",
                      json_bytes(frame->module ? frame->module->path : ""), "inlined", it->inlined);
        if (it->file && it->line) {
            json_object_set_new(object, "file", json_bytes(it->file));
            json_object_set_new(object, "line", json_integer(it->line));
        }
        json_array_append_new(array, object);
    }
}

static json_t *stacks_json(const struct explanation *explanation)
{
    size_t count;
    AUTO_FREE struct merged_stack *stacks =
        stacks_merge(explanation->profile, explanation->tail->function, &count);
    json_t *array = json_array();
    for (size_t i = 0; i < count && i < MOST_STACKS; i++) {
        json_t *frames = json_array();
        for (size_t j = 0; j < stacks[i].stack->depth; j++)
            add_frames(frames, explanation->symbolizer, &stacks[i].stack->frames[j]);
        json_array_append_new(array,
                              json_pack("{s:I, s:I, s:o}", "calls", (json_int_t)stacks[i].calls,
                                        "ns", (json_int_t)stacks[i].time_ns, "frames", frames));
    }
    return array;
}

/* By event, where they apply: the bound and the probe's error of `typical` and `slow`. */
static void add_marks(json_t *object, const struct profile *profile, const struct profile_row *row)
{
    json_t *bounds = json_object(), *errors = json_object();
    for (size_t e = 0; e < profile->event_count; e++) {
        const struct profile_metric *metric = &row->metrics[e];
        const char *name = profile->events[e].name;
        if (bound_of_spread(metric))
            json_object_set_new(bounds, name, json_string(bound_name(bound_of_spread(metric))));
        if (metric->call_error)
            json_object_set_new(errors, name, json_integer((json_int_t)metric->call_error));
    }
    json_object_set_new(object, "bounds", bounds);
    json_object_set_new(object, "probe_errors", errors);
}

json_t *explanation_json(const struct explanation *explanation)
{
    const struct tail *tail = explanation->tail;
    const struct split *split = &explanation->split;
    json_t *object =
        json_pack("{s:s, s:I, s:I, s:b, s:{s:I, s:I}}", "name", tail->function->name, "calls",
                  (json_int_t)tail->calls, "slow_calls", (json_int_t)tail->slow.count,
                  "from_totals", tail->from_totals, "preempted", "calls",
                  (json_int_t)tail->preempted_calls, "ns", (json_int_t)tail->preempted_ns);
    json_object_set_new(object, "stacks", stacks_json(explanation));
    caveats_set_json(object, tail->function);
    if (!tail->slow.count)
        return object;
    json_object_set_new(object, "typical", means_json(explanation->profile, split->typical));
    json_object_set_new(object, "slow", means_json(explanation->profile, split->slow));
    json_object_set_new(object, "gap_ns", json_finite(split->gap_ns));
    add_marks(object, explanation->profile, &tail->function->row);
    add_causes(object, split, tail->function->is_go);
    add_origin(object, &explanation->origin);
    json_object_set_new(object, "breakdown",
                        gap_breakdown_json(&explanation->tree, explanation->symbolizer));
    json_object_set_new(
        object, "worst",
        gap_worst_json(explanation->profile, tail, &explanation->tree, explanation->symbolizer));
    return object;
}
