/* stack_table: native stacks with their amounts, as every export reads them.
 *
 * Stack samples are one such table, and the live heap is another. A table has a few measures, which
 * are never added to each other, nor to the figures of measured functions. It points into the
 * profile, and must not outlive it. */
#pragma once
#include "analyzer/profile/heap.h"

enum { STACK_TABLE_MOST_MEASURES = 5 };

struct stack_measure {
    const char *name;  /* for -e, and pprof's sample type */
    const char *title; /* what it is, as in "time on the CPU" */
    enum profile_unit unit;
    bool is_off_cpu;
    enum bound bound; /* of its sum, and so perhaps of any part */
};

struct stack_entry {
    const struct sampled_frame *const *frames; /* as in sampled_stack */
    size_t depth;
    const struct sampled_thread *thread; /* NULL if the table does not tell threads apart */
    const char *wait;                    /* as in sampled_stack; NULL if it is no wait */
    struct sampled_amount amounts[STACK_TABLE_MOST_MEASURES];
    /* In a window of the heap, what was in use at its start. pprof gets the growth, as from Go. */
    uint64_t earlier[STACK_TABLE_MOST_MEASURES];
};

struct stack_table {
    const char *name; /* "samples" or "heap" */
    struct stack_measure measures[STACK_TABLE_MOST_MEASURES];
    size_t measure_count;
    bool is_exact; /* every block of the heap was counted */
    /* The samples of an amount only express its margin, and do not add up; its variance does. */
    bool adds_variances;
    /* pprof's sample types, as measures. It gets any other only when that is asked for. */
    size_t pprof_types[STACK_TABLE_MOST_MEASURES], pprof_type_count;
    /* For pprof: one sample is taken for each `period` of this. */
    struct stack_measure period_type;
    uint64_t period;
    bool has_sample_counts; /* pprof gets a first sample type, "samples", as Go's CPU profile has */
    uint64_t duration_ns;

    const struct samples *names; /* only its `modules`, `functions` and `frames` */

    /* The table owns these arrays, and each note. */
    struct stack_entry *entries;
    char **notes; /* sentences on how it was sampled, and on what it lacks */
    size_t entry_count, note_count;
};

void stack_table_of_samples(struct stack_table *table, const struct samples *samples);

void stack_table_of_heap(struct stack_table *table, const struct heap *heap, uint64_t duration_ns);

/* Whether the heap has a measure of that name. */
bool stack_table_is_of_heap(const char *name);

/* Whether samples by time have a measure of that name. */
bool stack_table_is_of_samples(const char *name);

/* The index of the measure of that name, or -1. */
int stack_table_find_measure(const struct stack_table *table, const char *name);

/* Keeps only the stacks that have a function which `selectors` match. Fails if there is none. */
int stack_table_select(struct stack_table *table, const char *selectors, struct error *err);

void stack_table_free(struct stack_table *table);
