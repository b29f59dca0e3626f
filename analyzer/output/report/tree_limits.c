#include "analyzer/output/report/tree_limits.h"

#include "analyzer/output/report/remarks.h"
#include "analyzer/util/number.h"
#include "common/util/util.h"

#include <math.h>

enum { READABLE_LINES = 120 };

static bool is_too_deep(const struct report_request *request, const struct tree_line *line)
{
    return request->depth && line->depth >= request->depth;
}

/* Gives each line the largest share at or below it. A callee can have more than its caller where
 * that lacks the event, or was measured for a shorter time. */
static void raise_callers(struct tree_line *lines, size_t count)
{
    AUTO_FREE double *largest = memory_calloc(count + 1, sizeof *largest); /* by depth */
    for (size_t i = count; i--;) {
        uint32_t depth = lines[i].depth;
        lines[i].share = fmax(lines[i].share, largest[depth + 1]);
        largest[depth + 1] = 0;
        largest[depth] = fmax(largest[depth], lines[i].share);
    }
}

static double choose_share(const struct report_request *request, const struct tree_line *lines,
                           size_t count)
{
    static const double shares[] = {0, 0.001, 0.002, 0.005, 0.01, 0.02, 0.03, 0.05};
    for (size_t s = 0;; s++) {
        size_t shown = 0;
        for (size_t i = 0; i < count; i++)
            shown += lines[i].share >= shares[s] && !is_too_deep(request, &lines[i]);
        if (s && !shown)
            return shares[s - 1];
        if (shown <= READABLE_LINES || s + 1 == COUNT_OF(shares))
            return shares[s];
    }
}

struct tree_limits tree_limits_apply(const struct report_request *request, struct tree_line *lines,
                                     size_t *count)
{
    raise_callers(lines, *count);
    struct tree_limits limits = {.least_share = request->has_least_share
                                                    ? request->least_share
                                                    : choose_share(request, lines, *count)};
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++)
        if (is_too_deep(request, &lines[i]))
            limits.too_deep++;
        else if (lines[i].share < limits.least_share)
            limits.too_small++;
        else
            lines[kept++] = lines[i];
    *count = kept;
    return limits;
}

void tree_limits_explain(const struct report_view *view, const struct tree_limits *limits)
{
    if (limits->too_small)
        remark(view, 0, STYLE_DIM, "Left out: %s path%s with under %g%%; --min-share 0 shows all",
               number_count(limits->too_small).text, number_plural(limits->too_small),
               100 * limits->least_share);
    if (limits->too_deep)
        remark(view, 0, STYLE_DIM, "Left out: %s path%s past --depth %zu",
               number_count(limits->too_deep).text, number_plural(limits->too_deep),
               view->request->depth);
}
