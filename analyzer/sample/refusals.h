/* refusals: tells a lasting refusal to trace a thread from brief ones.
 *
 * The injector or an exec causes refusals that soon end. The tracer tries only a thread that can
 * run, so a long gap between two refusals says nothing of the time between, and hardly counts. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* A series with no success in it. It starts as {0}. */
struct refusals {
    uint64_t last_ns;
    uint64_t refused_ns; /* the time that the series vouches for */
};

/* Adds a refusal. Returns whether the series has lasted long enough to be reported. */
bool refusals_add(struct refusals *refusals, uint64_t now_ns);

/* How long to leave the thread alone after the last one. */
uint64_t refusals_rest_ns(const struct refusals *refusals);
