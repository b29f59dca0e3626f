/* columns: the figures that `top` shows for a row. */
#pragma once
#include "analyzer/profile/profile.h"
#include "analyzer/util/number.h"

enum { COLUMNS_MOST = 8 + PROFILE_MAX_EVENTS };

enum column_kind {
    COLUMN_CALLS,
    COLUMN_TIME,
    COLUMN_SELF,
    COLUMN_MEAN,
    COLUMN_PERCENTILE,
    COLUMN_OPEN,
    COLUMN_EVENT,
    COLUMN_MARGIN, /* this and the next are of samples only */
    COLUMN_OFF_CPU,
};

struct column {
    const char *key; /* what --sort calls it */
    enum column_kind kind;
    double percent; /* of COLUMN_PERCENTILE */
    size_t event;
};

/* How the figures of one table are scaled. */
struct scale {
    const struct profile *profile;
    double seconds;  /* that rates are over, or 0 for totals */
    bool is_sampled; /* the table is of profile->samples; see sampled.h */
    bool per_call;   /* events are means of a call */
};

/* The fixed columns, then one for each other event that is available. Returns how many. Keys last
 * as long as the profile. */
size_t columns_list(const struct profile *profile, struct column columns[COLUMNS_MOST]);

/* The caller frees it. */
char *column_title(const struct column *column, const struct scale *scale);

/* NaN for what was not counted. A rate is over the time for which the function was measured. */
double column_value(const struct column *column, const struct scale *scale,
                    const struct profile_function *function, const struct profile_row *row);

/* "-" for what was not counted. A bound has the mark of bound.h, and an estimate "~". */
struct number column_text(const struct column *column, const struct scale *scale,
                          const struct profile_function *function, const struct profile_row *row);
