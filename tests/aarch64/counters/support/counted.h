#include "../../../acceptance/cases/support/case.h"

#include <string.h>

/* inner runs 302 instructions; outer runs 6 of its own. */
ASM_FUNCTION(inner, "mov x1, #100; 1: nop; subs x1, x1, #1; b.ne 1b; ret");
ASM_FUNCTION(outer, "stp x29, x30, [sp, #-16]!; mov x29, sp; bl inner; bl inner;"
                    "ldp x29, x30, [sp], #16; ret");
void outer(void);

/* How many read system calls this process has made. */
static long reads(void)
{
    char line[64];
    long count = -1;
    FILE *file = fopen("/proc/self/io", "r");
    REQUIRE(file);
    while (fgets(line, sizeof line, file))
        if (!strncmp(line, "syscr:", 6))
            count = strtol(line + 6, NULL, 10);
    fclose(file);
    return count;
}

int main(void)
{
    outer();
    long before = reads();
    for (int i = 1; i < 50; i++)
        outer();
    fprintf(stderr, "reads=%ld\n", reads() - before);
    puts("done");
}
