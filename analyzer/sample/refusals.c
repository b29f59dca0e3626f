#include "analyzer/sample/refusals.h"

#include <sys/param.h>

enum {
    REST_DIVISOR = 4,
    LONGEST_REST_NS = 100000000,
    LONGEST_DELAY_NS = 10000000, /* of a gap beyond the rest, no more than this counts */
    LASTING_NS = 300000000,
};

bool refusals_add(struct refusals *refusals, uint64_t now_ns)
{
    if (refusals->last_ns)
        refusals->refused_ns +=
            MIN(now_ns - refusals->last_ns, refusals_rest_ns(refusals) + LONGEST_DELAY_NS);
    refusals->last_ns = now_ns;
    return refusals->refused_ns >= LASTING_NS;
}

uint64_t refusals_rest_ns(const struct refusals *refusals)
{
    return MIN(refusals->refused_ns / REST_DIVISOR, LONGEST_REST_NS);
}
