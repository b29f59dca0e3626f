/* For each line of its input, recurses as deep as the line says, answers "down", and waits there
 * for another line. Back at the top, it answers with the depth. */
#include <stdio.h>
#include <stdlib.h>

static char line[64];
static volatile long returns;

__attribute__((noipa)) void descend(long depth)
{
    if (depth > 1)
        descend(depth - 1);
    else if (puts("down") < 0 || fflush(stdout) || !fgets(line, sizeof line, stdin))
        exit(1);
    returns++;
}

int main(void)
{
    while (fgets(line, sizeof line, stdin)) {
        returns = 0;
        descend(strtol(line, NULL, 10));
        printf("%ld\n", returns);
        fflush(stdout);
    }
    return 0;
}
