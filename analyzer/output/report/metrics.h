/* metrics: what reports say of one event in one row, and the ratios between events. */
#pragma once
#include "analyzer/profile/bound.h"
#include "analyzer/util/number.h"

/* From STATISTIC_MEAN on, they are over ended calls. */
enum statistic {
    STATISTIC_TOTAL,
    STATISTIC_SELF,
    STATISTIC_MEAN,
    STATISTIC_MIN,
    STATISTIC_P50,
    STATISTIC_P90,
    STATISTIC_P95,
    STATISTIC_P99,
    STATISTIC_MAX,
    STATISTIC_COUNT,
};

/* Its key in JSON and CSV, and its name for people. */
const char *statistic_key(enum statistic statistic);
const char *statistic_title(enum statistic statistic);

bool statistic_is_known(const struct profile_metric *metric, enum statistic statistic);

/* The mean is rounded; `metric->mean` has its fraction. */
uint64_t statistic_value(const struct profile_metric *metric, enum statistic statistic);

enum bound statistic_bound(const struct profile_function *function,
                           const struct profile_metric *metric, enum statistic statistic);

/* The probe's error in a statistic, from the measured callees; 0 when it does not matter. */
uint64_t statistic_error(const struct profile_metric *metric, enum statistic statistic);

/* A short figure after its marks: that of its bound, then ~ when it is approximate. */
struct number metric_text(const struct profile_event *event, double value, enum bound bound,
                          bool approximate);

/* The same for a statistic that is known. */
struct number statistic_text(const struct profile_event *event,
                             const struct profile_function *function,
                             const struct profile_metric *metric, enum statistic statistic);

/* Half of an estimate's 95% interval, as "1.2%" of the total, or in the event's unit when it is
 * no less than the total. "?" when it is not known. */
struct number metric_margin(const struct profile_event *event, const struct profile_metric *metric);

/* Instructions per cycle, or one kind of miss per thousand instructions. */
struct ratio {
    size_t above, below; /* events */
    bool is_ipc;
};

/* Those that the profile has the events for, with the first of them in `event_mask`. IPC leads. */
size_t ratios_find(const struct profile *profile, uint32_t event_mask,
                   struct ratio ratios[PROFILE_MAX_EVENTS]);

/* NaN unless both events were counted whole in that row. */
double ratio_value(const struct ratio *ratio, const struct profile_row *row);
