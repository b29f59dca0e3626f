/* interval: the two latest loads of what `top` watches, and what happened between them. */
#pragma once
#include "analyzer/target/live_samples.h"

/* Starts as {.watch = ..., .length_ns = ...}. */
struct interval {
    const struct watch *watch;
    const char *threads; /* as in profile_options */
    uint64_t length_ns;
    bool samples; /* show stack samples, also where functions are measured */
    /* While processes are sampled, only the window or the whole is read, as this says. */
    bool wants_totals;
    struct live_samples *live; /* NULL unless the watch's processes are being sampled */
    bool has_ended;            /* those processes have */
    struct profile *whole;     /* the latest load; NULL while only the window is read */
    struct profile *window;    /* since the load before it; NULL after the first, or if not read */
    uint64_t due_ns;           /* when to advance next, by clock_now_ns */
};

int interval_advance(struct interval *interval, struct error *err);

/* The profile whose stack samples are to be shown, or NULL to show measured functions. */
const struct profile *interval_sampled(const struct interval *interval);

/* What rates are over: the window's length, less the time for which every process was paused. */
uint64_t interval_measured_ns(const struct interval *interval);

/* Whether every process has ended and no other can come. */
bool interval_is_last(const struct interval *interval);

void interval_free(struct interval *interval);
