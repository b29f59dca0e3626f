/* search: the rounds of `hwprof why`, in a thread of their own. stats/why/finding.h has the design.
 *
 * A round lasts until it has enough slow calls to judge by. The probes' cost is kept within the
 * budget over the whole search: the busiest callees are dropped, and what that does not save is
 * made up for by pauses. Between rounds the probes are paused too. */
#pragma once
#include "analyzer/cmd/why/subject.h"
#include "analyzer/output/why/answer.h"
#include "analyzer/util/background.h"

#include <stdatomic.h>

struct search {
    /* The caller sets these. */
    struct subject *subject;
    const char *selector;
    const char *first_selection; /* that, and any arguments */
    double budget;               /* a fraction of one CPU */
    uint64_t began_ns;           /* before the function was selected */
    uint64_t limit_ns;           /* for the whole search */
    uint64_t patience_ns;        /* for a first cause to show */
    bool is_quiet;
    bool starts_with_subject; /* so all of its calls belong to the first round */
    bool ends_subject;        /* with SIGTERM, once its code is restored */

    struct background thread;
    atomic_bool is_done;
    /* For the caller, after search_end. */
    struct why_answer answer;
    struct error failure; /* its code is 0 if there was none */
};

/* The function must be selected already. */
int search_start(struct search *search, struct error *err);

/* Has it answer with what it has, and waits until the subject is restored. */
void search_end(struct search *search);
