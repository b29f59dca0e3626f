/* clang passes nothing for what these functions do not read. */
#define KEPT __attribute__((noinline))

struct pair {
    long first, second;
};

static volatile long sink, five = 5;

KEPT void half(struct pair pair)
{
    sink = pair.first;
}

KEPT void overwrites(long value, long other)
{
    value = other * 2;
    sink = value;
}

KEPT void copies(long value, long other)
{
    value = other;
    sink = value + 1;
}

int main(void)
{
    half((struct pair){five + 2, five});
    overwrites(five, five + 2);
    copies(five, five + 2);
    return 0;
}
