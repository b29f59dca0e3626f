/* sample_view: the part of a profile's samples that a report shows, and the writers of it. */
#pragma once
#include "analyzer/output/report/view.h"
#include "analyzer/stats/breakdown.h"
#include "analyzer/util/number.h"

struct sample_view {
    const struct samples *samples;
    bool is_main;                 /* the report is of the samples, and not of measured calls */
    enum sampled_measure measure; /* that tables show and sort by */
    const bool *chosen;           /* by function index; NULL without --function */
    const struct sampled_function **functions; /* in order; `function_count` is within the limit */
    size_t function_count, cut_count;
};

/* Sets view->sampled, if the profile has samples. It fails if the request is for them, and names
 * what they lack. */
int sample_view_open(struct report_view *view, struct error *err);

/* Half of the 95% interval. For an amount that no sample fell in, the most that it may be. */
double sample_margin(const struct samples *samples, enum sampled_measure measure,
                     struct sampled_amount amount);

/* "~12.3 ms" or "~1.2M", and "-" for an amount that rests on no sample. */
struct number sample_amount_text(enum sampled_measure measure, struct sampled_amount amount);

/* "12.3%" of `whole`, and the 95% margin of that in points. */
struct number sample_share_text(struct sampled_amount amount, struct sampled_amount whole);
struct number sample_margin_text(struct sampled_amount amount, struct sampled_amount whole);

/* The sampled functions that the user selected for measuring, and whose calls are all or partly
 * missing from the measured figures. The array lasts as long as the view. */
const struct sampled_function **sample_view_unmeasured(struct report_view *view, size_t *count);

/* sample_text.c: the whole report for people, and what samples add to a report of measured calls.
 */
void sample_text_write(struct report_view *view);
void sample_text_append(struct report_view *view);

/* sample_remarks.c: how the samples were taken, what they lack, and what to do next. */
void sample_remarks_write(const struct report_view *view, enum report_format format);

void sample_tree_write(struct report_view *view);
void sample_csv_write(struct report_view *view); /* in csv.c */

/* sample_json.c: the value of "samples", and a measure's key in JSON and CSV, which is NULL for one
 * that was not sampled. */
const char *sample_measure_key(const struct samples *samples, enum sampled_measure measure);
struct json_t *sample_json(struct report_view *view);
