/* A library with an IFUNC that picks between a local function and an exported one. */
volatile long sink, wide;

static void sum_plain(void)
{
    sink = sink + 1;
}

void sum_wide(void)
{
    sink = sink + 2;
}

static __attribute__((used)) void (*pick_sum(void))(void)
{
    return wide ? sum_wide : sum_plain;
}

void sum(void) __attribute__((ifunc("pick_sum")));
