/* method: what can be sampled here, and why the rest cannot. */
#pragma once
#include "common/config/events.h"
#include "common/util/error.h"

/* Returns 1 for an event that perf can sample, 0 for time or a NULL name, or a negative errno. */
int method_find_event(struct event_spec *event, const char *name, struct error *err);

/* Each takes a negative errno, words it for the user, and returns it. */
int method_refuse_event(const char *name, int code, struct error *err);
int method_refuse_process(int pid, int code, struct error *err);

/* What the user should know of why perf failed, or NULL if it is simply denied. */
const char *method_remark(int perf_code);

enum sampling_method { SAMPLING_NONE, SAMPLING_PTRACE, SAMPLING_PERF_USER, SAMPLING_PERF };

/* How a command would be sampled, found by trying. */
enum sampling_method method_probe(void);
