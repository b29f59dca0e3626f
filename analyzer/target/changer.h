/* changer: a process that adds functions to a target's selection and takes them away again, at
 * hwprof's request.
 *
 * It outlives a killed hwprof for long enough to finish a change, and to take back what it has
 * added. Until then it keeps the descriptors that it inherits, so a process that waits for one of
 * them to close acts after it. It never takes away a selector that the target had before. */
#pragma once
#include "analyzer/target/injector.h"

struct changer {
    pid_t pid;
    int socket;
};

struct changer_options {
    bool takes_back;  /* else the changes stay */
    bool tries_twice; /* for a caller that never asks for the same change again */
};

/* Call it before any thread is started. The changes take `filter`, `environment` and `pattern`
 * from `settings`. */
int changer_start(struct changer *changer, const struct injector_request *settings,
                  struct changer_options options, struct error *err);

/* These return once the change is made. Any one thread may call them. An error has the injector's
 * reason, and some processes may have been changed all the same. */
int changer_add(struct changer *changer, int pid, uint64_t run_id, const char *selectors,
                struct error *err);
int changer_drop(struct changer *changer, int pid, const char *selectors, struct error *err);

/* Returns false if something stays that was to be taken back; the user then knows why. */
bool changer_finish(struct changer *changer);
