/* trial: one run of the patient under the real library, with one list of events. */
#pragma once
#include "analyzer/profile/profile.h"

struct trial {
    const char *label;
    const char *events; /* as HWPROF_EVENTS takes them */
    /* What trial_run finds. The caller frees the profile, which has one function. */
    struct profile *profile;
    double call_ns;
};

/* Fails, saying why, when the library could not measure the patient at all. Leaves no file. */
int trial_run(struct trial *trial, struct error *err);
