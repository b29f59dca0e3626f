/* The library of which bench/loader loads thousands of copies, and bench/calls eight. */
static volatile int factor = 3;

__attribute__((visibility("default"))) int plugin_work(int value);
__attribute__((visibility("default"))) long plugin_call(long (*function)(long), long value);

int plugin_work(int value)
{
    return value * factor + 1;
}

/* No tail call, so that the return address is in this library. */
long plugin_call(long (*function)(long), long value)
{
    return function(value) + 1;
}
