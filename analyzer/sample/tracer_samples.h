/* tracer_samples: applies the tracer's samples to the tasks. */
#pragma once
#include "analyzer/sample/tasks.h"
#include "analyzer/sample/tracer.h"

void tracer_samples_take(struct tracer *tracer, struct tasks *tasks);

/* Gives the tracer the wanted threads, if they have changed. */
void tracer_samples_list(struct tracer *tracer, struct tasks *tasks);
