/* One register is left for `wide`. gcc gives it to `after`, and clang leaves it unused. */
static volatile long sink;

static void spill(long a, long b, long c, long d, long e, __int128 wide, long after, long last)
{
    sink = a + b + c + d + e + (long)wide + (long)(wide >> 64) + after + last;
}

int main(void)
{
    __typeof__(spill) *volatile call = spill;
    call(1, 2, 3, 4, 5, 6, 7, 8);
    return 0;
}
