/* answer: what `hwprof why` has found, for people and for programs. docs/json.md lists the keys. */
#pragma once
#include "analyzer/output/explain/gap.h"
#include "analyzer/stats/why/finding.h"

enum why_ending {
    WHY_FINISHED,
    WHY_OUT_OF_TIME,
    WHY_INTERRUPTED,  /* by the user, or by the end of the target or of its load */
    WHY_CAUSE_CEASED, /* a later round had no slow calls */
};

struct why_answer {
    struct finding finding; /* of the deepest round that had the causes, or else of the last */
    char **busy_callees;    /* by cause: callees that were too costly to measure, or NULL */
    enum why_ending ending;
    struct error obstacle; /* why some callees could not be added; its code is 0 if all could */
    size_t rounds, matches;
    uint64_t duration_ns;
    double overhead;       /* the probes' estimated share of one CPU */
    const char *recording; /* or NULL */
    /* why_answer_complete sets these. */
    const char *selector;
    struct symbolizer *symbolizer;
    struct slow_value value;
};

/* After the search, and before any of the others but why_answer_free. */
void why_answer_complete(struct why_answer *answer, const char *selector);

void why_answer_print(const struct why_answer *answer);
void why_answer_print_json(const struct why_answer *answer);

/* The text of a HWP_NOTE_ANSWER, for a function that was called. The caller frees it. */
char *why_answer_note(const struct why_answer *answer);

void why_answer_free(struct why_answer *answer);
