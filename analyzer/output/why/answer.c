#include "analyzer/output/why/answer.h"

#include "analyzer/output/caveats.h"
#include "analyzer/output/prose.h"
#include "analyzer/util/json_values.h"
#include "analyzer/util/number.h"
#include "analyzer/util/text.h"
#include "common/util/util.h"

#include <math.h>
#include <stdarg.h>

enum { NAME_COLUMNS = 100 };

#define DURATION(ns) number_duration(round((double)(ns))).text
#define COUNT(count) number_count(count).text

enum verdict { NOT_CALLED, TOO_FEW_SLOW_CALLS, NO_CAUSE, EXPLAINED_IN_PART, EXPLAINED };

static enum verdict verdict_of(const struct why_answer *answer)
{
    const struct finding *finding = &answer->finding;
    if (finding->cause_count)
        return answer->ending == WHY_FINISHED && !answer->obstacle.code ? EXPLAINED
                                                                        : EXPLAINED_IN_PART;
    if (!finding->tail.function)
        return NOT_CALLED;
    return finding->hints || finding->tail.slow.count < FINDING_LEAST_SLOW_CALLS
               ? TOO_FEW_SLOW_CALLS
               : NO_CAUSE;
}

/* ---- Sentences, for the terminal and for the recording. The caller frees each. ---- */

static char *no_claim_text(const struct why_answer *answer)
{
    const struct finding *finding = &answer->finding;
    const struct tail *tail = &finding->tail;
    const char *advice = "Give it longer with -d, or run it while the calls are slow.";
    if (verdict_of(answer) == NOT_CALLED)
        return memory_asprintf(
            "It was not called while it was measured, so there is nothing to explain. %s", advice);
    if (tail->calls < FINDING_LEAST_CALLS)
        return memory_asprintf("Too few calls to name a cause: %s ended, and it takes %d, with %d "
                               "slow ones among them. %s",
                               COUNT(tail->calls), FINDING_LEAST_CALLS, FINDING_LEAST_SLOW_CALLS,
                               advice);
    if (verdict_of(answer) == TOO_FEW_SLOW_CALLS)
        return memory_asprintf("Too few slow calls to name a cause: of %s calls, fewer than %d "
                               "were slow for the same reason. %s",
                               COUNT(tail->calls), FINDING_LEAST_SLOW_CALLS, advice);
    return memory_asprintf(
        "No cause stands out. A typical call took %s, and the slowest %s of %s calls %s on "
        "average, which the machine's ordinary noise can explain. %s",
        DURATION(finding->split.typical[PROFILE_TIME]), COUNT(tail->slow.count), COUNT(tail->calls),
        DURATION(finding->split.slow[PROFILE_TIME]), advice);
}

static char *summary_text(const struct why_answer *answer)
{
    const struct finding *finding = &answer->finding;
    const struct split *split = &finding->split;
    if (!finding->cause_count)
        return no_claim_text(answer);
    return memory_asprintf("Of %s calls, %s were slow. They took %s on average, and a typical call "
                           "%s. The difference, or gap, is %s.",
                           COUNT(finding->tail.calls), COUNT(finding->tail.slow.count),
                           DURATION(split->slow[PROFILE_TIME]),
                           DURATION(split->typical[PROFILE_TIME]), DURATION(split->gap_ns));
}

static char *cause_text(const struct why_answer *answer, size_t index)
{
    const struct finding *finding = &answer->finding;
    const struct gap_leaf *leaf = &finding->causes[index];
    AUTO_FREE char *name = text_shorten(leaf->node->function->name, NAME_COLUMNS);
    char *text = memory_asprintf(
        "%.0f%% of the gap is spent %s, in %s. That cost %s slow calls %s each, on average.",
        100 * finding_share(finding, leaf), gap_cause_phrase(leaf->cause->kind), name,
        COUNT(leaf->cause->calls), DURATION(leaf->cause->clear_ns / (double)leaf->cause->calls));
    AUTO_FREE char *wait = gap_wait_text(leaf, answer->symbolizer);
    if (wait)
        memory_append(&text, " ", wait);
    if (finding->is_scattered)
        memory_append(&text, " ", "It is spread over many callees.");
    if (answer->busy_callees[index]) {
        AUTO_FREE char *more =
            memory_asprintf("The time may be in %s, which it calls too often to measure.",
                            answer->busy_callees[index]);
        memory_append(&text, " ", more);
    }
    return text;
}

__attribute__((format(printf, 2, 3))) static void add_note(json_t *notes, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = memory_vasprintf(format, args);
    va_end(args);
    json_array_append_new(notes, json_bytes(text));
}

/* An array of sentences on what the answer may lack. */
static json_t *notes_of(const struct why_answer *answer)
{
    static const char *const reasons[] = {
        [WHY_OUT_OF_TIME] =
            "The time ran out, so a cause may lie further down. Give it longer with -d.",
        [WHY_INTERRUPTED] = "The search was cut short, so a cause may lie further down.",
        [WHY_CAUSE_CEASED] =
            "The slow calls ceased during the search, so a cause may lie further down.",
    };
    const struct tail *tail = &answer->finding.tail;
    json_t *notes = json_array();
    if (answer->finding.cause_count && reasons[answer->ending])
        add_note(notes, "%s", reasons[answer->ending]);
    if (answer->finding.cause_count && answer->obstacle.code)
        add_note(notes, "Some callees could not be measured, so a cause may lie further down: %s",
                 answer->obstacle.text);
    const struct gap_leaf *doubted = &answer->finding.doubted;
    AUTO_FREE char *path = doubted->node ? gap_path_text(doubted->node) : NULL;
    if (path)
        add_note(notes,
                 "Not claimed: %s calls spent %s more %s, in %s. Interrupts, late timers or a "
                 "hypervisor can do as much.",
                 COUNT(doubted->cause->calls),
                 DURATION(doubted->cause->clear_ns / (double)doubted->cause->calls),
                 gap_cause_phrase(doubted->cause->kind), path);
    if (answer->matches > 1)
        add_note(notes, "%zu functions match '%s'. This one took the most time.", answer->matches,
                 answer->selector);
    for (enum profile_caveat c = 0; c < PROFILE_CAVEAT_COUNT; c++)
        if (tail->function->caveats[c])
            add_note(notes, "Note: %s", tail->function->caveats[c]);
    if (tail->preempted_ns)
        add_note(notes,
                 "Left out above: %s call%s lost %s in all to waiting for a CPU on a busy machine, "
                 "which is not the function's doing.",
                 COUNT(tail->preempted_calls), number_plural(tail->preempted_calls),
                 DURATION(tail->preempted_ns));
    bool is_tiny = answer->overhead < 0.001;
    add_note(notes, "The search took %s, and its probes %s %.1f%% of one CPU.",
             DURATION(answer->duration_ns), is_tiny ? "under" : "about",
             is_tiny ? 0.1 : 100 * answer->overhead);
    return notes;
}

/* ---- Text ---- */

static void print_cause(const struct why_answer *answer, size_t index)
{
    const struct gap_node *node = answer->finding.causes[index].node;
    AUTO_FREE char *text = cause_text(answer, index);
    AUTO_FREE char *path = gap_path_text(node);
    putchar('\n');
    prose("- %s", text);
    if (node->parent)
        prose("  The path is %s.", path);
}

static void print_notes(const struct why_answer *answer)
{
    json_t *notes = notes_of(answer);
    putchar('\n');
    for (size_t i = 0; i < json_array_size(notes); i++)
        prose("%s", json_string_value(json_array_get(notes, i)));
    json_decref(notes);
    if (answer->recording)
        prose("These calls are recorded in %s", answer->recording);
}

void why_answer_print(const struct why_answer *answer)
{
    const struct finding *finding = &answer->finding;
    const struct profile_function *function = finding->tail.function;
    AUTO_FREE char *summary = summary_text(answer);
    text_print(stdout, function ? function->name : answer->selector);
    putchar('\n');
    prose("%s", summary);
    for (size_t i = 0; i < finding->cause_count; i++)
        print_cause(answer, i);
    if (answer->value.argument)
        putchar('\n');
    gap_print_value(&answer->value);
    if (finding->cause_count)
        gap_print_table(&finding->tree);
    if (finding->cause_count || finding->hints)
        gap_print_worst(finding->profile, &finding->tail, &finding->tree, answer->symbolizer);
    if (function)
        print_notes(answer);
}

/* ---- The recording's note ---- */

char *why_answer_note(const struct why_answer *answer)
{
    json_t *causes = json_array();
    for (size_t i = 0; i < answer->finding.cause_count; i++) {
        AUTO_FREE char *text = cause_text(answer, i);
        json_array_append_new(causes, json_pack("{s:o, s:o}", "text", json_bytes(text), "path",
                                                gap_path_json(answer->finding.causes[i].node)));
    }
    AUTO_FREE char *summary = summary_text(answer);
    json_t *note = json_pack("{s:o, s:o, s:o}", "summary", json_bytes(summary), "causes", causes,
                             "notes", notes_of(answer));
    char *text = json_dumps(note, JSON_COMPACT);
    json_decref(note);
    if (!text)
        memory_exhausted();
    return text;
}

/* ---- JSON ---- */

static json_t *causes_json(const struct why_answer *answer)
{
    const struct finding *finding = &answer->finding;
    json_t *causes = json_array();
    for (size_t i = 0; i < finding->cause_count; i++) {
        const struct gap_leaf *leaf = &finding->causes[i];
        json_array_append_new(
            causes, json_pack("{s:o, s:s, s:o, s:o, s:I, s:o*}", "path", gap_path_json(leaf->node),
                              "kind", cause_name(leaf->cause->kind), "share",
                              json_finite(finding_share(finding, leaf)), "ns",
                              json_finite(leaf->cause->ns), "calls", (json_int_t)leaf->cause->calls,
                              "wait", gap_wait_json(leaf, answer->symbolizer)));
    }
    return causes;
}

void why_answer_print_json(const struct why_answer *answer)
{
    static const char *const verdicts[] = {"not-called", "too-few-slow-calls", "no-cause",
                                           "explained-in-part", "explained"};
    const struct finding *finding = &answer->finding;
    const struct tail *tail = &finding->tail;
    json_t *document =
        json_pack("{s:i, s:o, s:s, s:o, s:I, s:I, s:{s:I, s:I}, s:I, s:I, s:o, s:o?}", "schema", 1,
                  "name", json_bytes(tail->function ? tail->function->name : answer->selector),
                  "verdict", verdicts[verdict_of(answer)], "causes", causes_json(answer), "calls",
                  (json_int_t)tail->calls, "slow_calls", (json_int_t)tail->slow.count, "preempted",
                  "calls", (json_int_t)tail->preempted_calls, "ns", (json_int_t)tail->preempted_ns,
                  "rounds", (json_int_t)answer->rounds, "duration_ns",
                  (json_int_t)answer->duration_ns, "overhead", json_finite(answer->overhead),
                  "recording", answer->recording ? json_bytes(answer->recording) : NULL);
    if (tail->function)
        caveats_set_json(document, tail->function);
    if (tail->slow.count)
        json_object_update_new(
            document,
            json_pack("{s:o, s:o, s:o, s:o}", "typical_ns",
                      json_finite(finding->split.typical[PROFILE_TIME]), "gap_ns",
                      json_finite(finding->split.gap_ns), "breakdown",
                      gap_breakdown_json(&finding->tree, answer->symbolizer), "worst",
                      gap_worst_json(finding->profile, tail, &finding->tree, answer->symbolizer)));
    if (answer->value.argument)
        json_object_set_new(document, "argument", gap_value_json(&answer->value));
    json_print(document);
}

void why_answer_complete(struct why_answer *answer, const char *selector)
{
    const struct finding *finding = &answer->finding;
    answer->selector = selector;
    answer->symbolizer = symbolizer_open();
    if (finding->cause_count)
        answer->value = slow_value_find(finding->profile, &finding->tail, &finding->split);
}

void why_answer_free(struct why_answer *answer)
{
    for (size_t i = 0; answer->busy_callees && i < answer->finding.cause_count; i++)
        free(answer->busy_callees[i]);
    free(answer->busy_callees);
    if (answer->symbolizer)
        symbolizer_close(answer->symbolizer);
    finding_free(&answer->finding);
}
