/* print: what `hwprof doctor` found, on standard output. */
#pragma once
#include "analyzer/doctor/advice.h"
#include "analyzer/doctor/trial.h"

struct findings {
    const char *library;
    struct machine machine;
    const struct trial *trials;
    size_t trial_count;
    const struct profile_event **events; /* of all trials, each once */
    size_t event_count;
    struct advice advice[ADVICE_MOST];
    size_t advice_count;
};

void print_text(const struct findings *findings);
void print_json(const struct findings *findings);
