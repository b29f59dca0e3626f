/* regressions: five functions of different kinds and lengths. checksum() does PERCENT percent of
 * its usual work. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef PERCENT
#define PERCENT 100
#endif

#define MEASURED __attribute__((noipa))

enum { REQUESTS = 400, KEYS = 64, TABLE_WORDS = 1 << 18, BYTES = 8000 };

static uint64_t table[TABLE_WORDS], state = 1;

static uint64_t next_random(void)
{
    state = state * 6364136223846793005 + 1442695040888963407;
    return state >> 33;
}

MEASURED static uint64_t checksum(const uint8_t *bytes, size_t size)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < size; i++)
        sum = (sum ^ bytes[i]) * 0x100000001b3;
    return sum;
}

MEASURED static uint64_t look_up(void)
{
    uint64_t sum = 0;
    for (int i = 0; i < KEYS; i++)
        sum += table[(next_random() + sum) % TABLE_WORDS];
    return sum;
}

static int by_value(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

MEASURED static uint64_t sort_keys(void)
{
    uint64_t keys[KEYS];
    for (int i = 0; i < KEYS; i++)
        keys[i] = next_random();
    qsort(keys, KEYS, sizeof *keys, by_value);
    return keys[0];
}

MEASURED static int format_reply(char *reply, size_t size, uint64_t value)
{
    return snprintf(reply, size, "%016llx %.3f\n", (unsigned long long)value, (double)value / 7);
}

MEASURED static void send_reply(const char *reply, int length)
{
    if (write(STDOUT_FILENO, reply, (size_t)length) != length)
        exit(1);
}

int main(void)
{
    char reply[64];
    memset(table, 1, sizeof table);
    for (int i = 0; i < REQUESTS; i++) {
        uint64_t value = look_up() + sort_keys();
        value += checksum((const uint8_t *)table, BYTES * PERCENT / 100);
        send_reply(reply, format_reply(reply, sizeof reply, value));
    }
}
