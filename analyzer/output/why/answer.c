#include "analyzer/output/why/answer.h"

#include "analyzer/output/caveats.h"
#include "analyzer/output/prose.h"
#include "analyzer/util/json_values.h"
#include "analyzer/util/number.h"
#include "analyzer/util/text.h"
#include "common/util/util.h"

#include <math.h>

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

/* ---- Text ---- */

static void print_cause(const struct why_answer *answer, size_t index)
{
    const struct finding *finding = &answer->finding;
    const struct gap_leaf *leaf = &finding->causes[index];
    const struct gap_node *node = leaf->node;
    AUTO_FREE char *name = text_shorten(node->function->name, NAME_COLUMNS);
    AUTO_FREE char *path = gap_path_text(node);
    putchar('\n');
    prose("- %.0f%% of the gap is spent %s, in %s. That cost %s slow calls %s each, on average.",
          100 * finding_share(finding, leaf), gap_cause_phrase(leaf->cause->kind), name,
          COUNT(leaf->cause->calls), DURATION(leaf->cause->clear_ns / (double)leaf->cause->calls));
    if (node->parent)
        prose("  The path is %s.", path);
    if (answer->busy_callees[index])
        prose("  The time may be in %s, which it calls too often to measure within the budget.",
              answer->busy_callees[index]);
}

static void print_limits(const struct why_answer *answer)
{
    static const char *const reasons[] = {
        [WHY_OUT_OF_TIME] =
            "The time ran out, so a cause may lie further down. Give it longer with -d.",
        [WHY_INTERRUPTED] = "The search was cut short, so a cause may lie further down.",
        [WHY_CAUSE_CEASED] =
            "The slow calls ceased during the search, so a cause may lie further down.",
    };
    if (reasons[answer->ending]) {
        putchar('\n');
        prose("%s", reasons[answer->ending]);
    }
    if (answer->obstacle.code) {
        putchar('\n');
        prose("Some callees could not be measured, so a cause may lie further down: %s",
              answer->obstacle.text);
    }
}

static void print_causes(const struct why_answer *answer)
{
    const struct finding *finding = &answer->finding;
    const struct split *split = &finding->split;
    prose("%s slow calls of %s took %s on average, and a typical call %s. The difference, or gap, "
          "is %s.",
          COUNT(finding->tail.slow.count), COUNT(finding->tail.calls),
          DURATION(split->slow[PROFILE_TIME]), DURATION(split->typical[PROFILE_TIME]),
          DURATION(split->gap_ns));
    for (size_t i = 0; i < finding->cause_count; i++)
        print_cause(answer, i);
    gap_print_table(&finding->tree);
    gap_print_worst(finding->profile, &finding->tail, &finding->tree);
    print_limits(answer);
}

static void print_no_claim(const struct why_answer *answer, enum verdict verdict)
{
    const struct finding *finding = &answer->finding;
    const struct tail *tail = &finding->tail;
    const char *advice = "Give it longer with -d, or run it while the calls are slow.";
    if (verdict == NOT_CALLED)
        prose("It was not called in %s, so there is nothing to explain. %s",
              DURATION(answer->duration_ns), advice);
    else if (tail->calls < FINDING_LEAST_CALLS)
        prose("Too few calls to name a cause: %s ended, and it takes %d, with %d slow ones among "
              "them. %s",
              COUNT(tail->calls), FINDING_LEAST_CALLS, FINDING_LEAST_SLOW_CALLS, advice);
    else if (verdict == TOO_FEW_SLOW_CALLS)
        prose("Too few slow calls to name a cause: of %s calls, fewer than %d were slow for the "
              "same reason. %s",
              COUNT(tail->calls), FINDING_LEAST_SLOW_CALLS, advice);
    else
        prose("No cause stands out. A typical call took %s, and the slowest %s of %s calls %s on "
              "average, which the machine's ordinary noise can explain. %s",
              DURATION(finding->split.typical[PROFILE_TIME]), COUNT(tail->slow.count),
              COUNT(tail->calls), DURATION(finding->split.slow[PROFILE_TIME]), advice);
    if (finding->hints)
        gap_print_worst(finding->profile, tail, &finding->tree);
}

static void print_notes(const struct why_answer *answer)
{
    const struct tail *tail = &answer->finding.tail;
    putchar('\n');
    if (answer->matches > 1)
        prose("%zu functions match '%s'. This one took the most time.", answer->matches,
              answer->selector);
    for (enum profile_caveat c = 0; c < PROFILE_CAVEAT_COUNT; c++)
        if (tail->function->caveats[c])
            prose("Note: %s", tail->function->caveats[c]);
    if (tail->preempted_ns)
        prose("Left out above: %s call%s lost %s in all to waiting for a CPU on a busy machine, "
              "which is not the function's doing.",
              COUNT(tail->preempted_calls), number_plural(tail->preempted_calls),
              DURATION(tail->preempted_ns));
    prose("The search took %s, and its probes about %.1f%% of one CPU.%s%s",
          DURATION(answer->duration_ns), 100 * answer->overhead,
          answer->recording ? " These calls are recorded in " : "", answer->recording ?: "");
}

void why_answer_print(const struct why_answer *answer)
{
    const struct profile_function *function = answer->finding.tail.function;
    text_print(stdout, function ? function->name : answer->selector);
    putchar('\n');
    if (answer->finding.cause_count)
        print_causes(answer);
    else
        print_no_claim(answer, verdict_of(answer));
    if (function)
        print_notes(answer);
}

/* ---- JSON ---- */

static json_t *causes_json(const struct why_answer *answer)
{
    const struct finding *finding = &answer->finding;
    json_t *causes = json_array();
    for (size_t i = 0; i < finding->cause_count; i++) {
        const struct gap_leaf *leaf = &finding->causes[i];
        json_array_append_new(causes, json_pack("{s:o, s:s, s:o, s:o, s:I}", "path",
                                                gap_path_json(leaf->node), "kind",
                                                cause_name(leaf->cause->kind), "share",
                                                json_finite(finding_share(finding, leaf)), "ns",
                                                json_finite(leaf->cause->ns), "calls",
                                                (json_int_t)leaf->cause->calls));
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
        json_object_update_new(document,
                               json_pack("{s:o, s:o, s:o, s:o}", "typical_ns",
                                         json_finite(finding->split.typical[PROFILE_TIME]),
                                         "gap_ns", json_finite(finding->split.gap_ns), "breakdown",
                                         gap_breakdown_json(&finding->tree), "worst",
                                         gap_worst_json(finding->profile, tail, &finding->tree)));
    json_print(document);
}

void why_answer_free(struct why_answer *answer)
{
    for (size_t i = 0; answer->busy_callees && i < answer->finding.cause_count; i++)
        free(answer->busy_callees[i]);
    free(answer->busy_callees);
    finding_free(&answer->finding);
}
