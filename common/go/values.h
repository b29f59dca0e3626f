/* values: a walk over one of a Go function's tables of values by address. */
#pragma once
#include "common/elf/bytes.h"

/* After each step, `value` holds from `start` up to `end`. */
struct go_values {
    uint64_t start, end;
    int32_t value;
    struct bytes rest;
    uint8_t pc_quantum;
    bool has_begun;
};

bool go_values_next(struct go_values *values);
