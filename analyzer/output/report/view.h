/* view: the part of a profile that a report shows, in the order in which it shows it. */
#pragma once
#include "analyzer/output/report/order.h"
#include "analyzer/output/report/report.h"

/* A function on one thread, or on all. */
struct view_row {
    const struct profile_function *function;
    const struct profile_thread *thread; /* NULL for all, and for calls on no known thread */
    const struct profile_row *row;
};

struct report_view {
    const struct profile *profile;
    const struct report_request *request;
    FILE *out;
    size_t columns; /* 0 is no limit */
    bool color;

    size_t events[PROFILE_MAX_EVENTS], event_count; /* time first, unless they were asked for */
    uint32_t event_mask;
    size_t lead; /* the event whose spread a table or a histogram shows */
    struct order order;

    struct view_row *functions; /* each over all threads */
    size_t function_count;
    size_t cut_count;            /* of functions past the request's limit */
    const char **names;          /* by function index, with the module where two would look alike */
    struct sample_view *sampled; /* NULL without samples */
    struct arena arena;
};

/* Call view_close whether or not this fails. */
int view_open(struct report_view *view, FILE *out, const struct profile *profile,
              const struct report_request *request, struct error *err);
void view_close(struct report_view *view);

/* The calls of a function that are on no known thread, as a row; NULL when there are none. */
const struct profile_row *view_unattributed_row(struct report_view *view,
                                                const struct profile_function *function);

/* The functions, or when the request says so, each function on each thread. */
const struct view_row *view_rows(struct report_view *view, size_t *count);

#define STYLE_BOLD "\033[1m"
#define STYLE_DIM "\033[2m"
#define STYLE_NAME "\033[1;36m"
#define STYLE_CAUTION "\033[33m"
#define STYLE_PLAIN "\033[0m"

static inline const char *view_style(const struct report_view *view, const char *style)
{
    return view->color ? style : "";
}

/* The formats, each in the file of its name. */
void stat_write(struct report_view *view);
void table_write(struct report_view *view);
void tree_write(struct report_view *view);
void json_write(struct report_view *view);
void csv_write(struct report_view *view);

/* The spread of the lead event in one function's calls. */
void histogram_write(const struct report_view *view, const struct profile_function *function);
