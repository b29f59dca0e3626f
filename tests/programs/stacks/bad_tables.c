/* Reaches leaf() through code whose unwind tables are missing or wrong. */
// arch: x86_64
#include <stdio.h>
#include <sys/mman.h>

#define CALLER(name, before, after)                                                                \
    void name(void *rbx);                                                                          \
    __asm__(".text; .type " #name ", @function; " #name ": " before                                \
            "; push %rbx; mov %rdi, %rbx; call leaf; pop %rbx; ret; " after "; .size " #name       \
            ", . - " #name)

CALLER(no_table, "", "");
CALLER(wild_table, ".cfi_startproc; .cfi_def_cfa %rbx, 16", ".cfi_endproc");
CALLER(circular_table, ".cfi_startproc; .cfi_def_cfa %rsp, 0", ".cfi_endproc");

static volatile long sink;

__attribute__((noipa)) void leaf(void)
{
    sink++;
}

int main(void)
{
    void *page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    no_table(NULL);
    circular_table(NULL);
    wild_table(page);
    mprotect(page, 4096, PROT_NONE);
    wild_table(page);
    wild_table(NULL);
    wild_table((void *)-4096L);
    puts("done");
}
