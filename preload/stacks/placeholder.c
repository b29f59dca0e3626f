#include "preload/stacks/stacks.h"

int stacks_start(struct error *err)
{
    (void)err;
    return 0;
}

size_t stacks_take(const struct stacks_origin *origin, void **scratch,
                   uint64_t addresses[STACKS_DEPTH_MAX])
{
    (void)scratch;
    addresses[0] = origin->pc;
    return 1;
}

void stacks_forget_code(void)
{
}

void stacks_forked(void)
{
}
