/* request() is in no stack, as it ends with a tail call. One call in 20 is slow in libc, behind a
 * pointer to a function that stripping hides. */
#include <string.h>
#include <unistd.h>

static char left[4 << 20], right[sizeof left];
static volatile int sink;

static void compare(long number)
{
    sink = number % 20 ? 0 : strverscmp(left, right);
}

static void (*volatile stage)(long) = compare;

__attribute__((noipa)) void handle(long number)
{
    stage(number);
    sink++;
}

__attribute__((noipa)) void request(long number)
{
    sink++;
    handle(number);
}

int main(void)
{
    memset(left, 'a', sizeof left - 1);
    memset(right, 'a', sizeof right - 1);
    for (long number = 0; number < 100000; number++) {
        request(number);
        usleep(500);
    }
    return 0;
}
