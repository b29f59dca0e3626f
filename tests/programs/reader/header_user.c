/* Uses each name that hwprof.h promises, with its type. */
#include <hwprof.h>
#include <stdio.h>

int main(void)
{
    void (*const controls[])(void) = {hwprof_stop, hwprof_reset, hwprof_start};
    void (*const brackets[])(const char *) = {hwprof_begin, hwprof_end};
    size_t (*const read_counters)(struct hwprof_counter *, size_t) = hwprof_read;
    for (size_t i = 0; i < 3; i++)
        controls[i]();
    for (size_t i = 0; i < 2; i++)
        brackets[i]("paired");
    HWPROF_SCOPE("scoped");

    struct hwprof_counter counters[HWPROF_MAX_COUNTERS];
    size_t count = read_counters(counters, HWPROF_MAX_COUNTERS);
    for (size_t i = 0; i < count; i++) {
        const uint64_t *value = &counters[i].value;
        printf("%s %d\n", counters[i].name, *value > 0);
    }

    /* Programs that were built with an earlier header find the library's functions here. */
    const size_t places[] = {
        offsetof(struct hwprof_api, size), offsetof(struct hwprof_api, begin),
        offsetof(struct hwprof_api, end),  offsetof(struct hwprof_api, start),
        offsetof(struct hwprof_api, stop), offsetof(struct hwprof_api, reset),
        offsetof(struct hwprof_api, read),
    };
    for (size_t i = 0; i < sizeof places / sizeof *places; i++)
        if (places[i] != i * sizeof(void *))
            return 1;
    return 0;
}
