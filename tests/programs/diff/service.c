/* service PAGES [CALLS]: each call of fill() takes PAGES page faults, so that a change is exact.
 * With -DRENAMED, old_helper() is new_helper(). */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef RENAMED
#define old_helper new_helper
#endif

static char *next_page;
static size_t page;

static void touch(long pages)
{
    for (long i = 0; i < pages; i++, next_page += page)
        *(volatile char *)next_page = 1;
}

__attribute__((noipa)) static void fill(long pages)
{
    touch(pages);
}

__attribute__((noipa)) static void steady(void)
{
    touch(2);
}

__attribute__((noipa)) static void old_helper(void)
{
    touch(1);
}

int main(int argc, char **argv)
{
    long pages = strtol(argv[1], NULL, 10), calls = argc > 2 ? strtol(argv[2], NULL, 10) : 20;
    page = (size_t)getpagesize();
    size_t bytes = (size_t)((pages + 3) * calls) * page;
    next_page = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (next_page == MAP_FAILED)
        return 1;
    madvise(next_page, bytes, MADV_NOHUGEPAGE);
    for (long i = 0; i < calls; i++) {
        fill(pages);
        steady();
        old_helper();
    }
    puts("served");
}
