/* Calls each function once, with values that tests/e2e/argument_cases.py lists. */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))

struct owner {
    long id;
    const char *name;
};

struct request {
    int kind;
    unsigned urgent : 1, priority : 5;
    char tag[4];
    struct owner *owner;
    const char **words;
    struct iovec body;
};

struct point {
    int x, y;
    double weight;
};

struct token {
    char mark[1], after;
    char text[1]; /* and all that was allocated after it */
};

struct large {
    long parts[4];
};

static volatile uintptr_t sink;
static volatile double real_sink;

KEPT long integers(int negative, unsigned char small, uint64_t large, bool flag, void *address)
{
    sink = (uintptr_t)negative + small + large + flag + (uintptr_t)address;
    return negative * 2L;
}

KEPT int lone(int value)
{
    sink = (uintptr_t)value;
    return value;
}

KEPT double reals(int count, float ratio, double total)
{
    real_sink = (double)ratio * count;
    return total / count;
}

KEPT void many(long a, long b, long c, long d, long e, long f, long g, long h, int ninth,
               const char *tenth)
{
    sink = (uintptr_t)(a + b + c + d + e + f + g + h + ninth) + (uintptr_t)tenth;
}

KEPT const char *serve(const struct request *request)
{
    sink = (uintptr_t)request;
    return request->kind ? "served" : "refused";
}

KEPT struct point by_value(struct large large, struct point point)
{
    point.y += (int)large.parts[3];
    return point;
}

KEPT void counted(const char *key, size_t length)
{
    sink = (uintptr_t)key + length;
}

KEPT void pointers(const char *null, const char *wild, const char *hidden, const char *at_end,
                   const char *endless, const struct request *request)
{
    sink = (uintptr_t)null ^ (uintptr_t)wild ^ (uintptr_t)hidden ^ (uintptr_t)at_end ^
           (uintptr_t)endless ^ (uintptr_t)request;
}

KEPT void texts(const char *empty, const char *full, const char *longer, const char *binary)
{
    sink = (uintptr_t)empty ^ (uintptr_t)full ^ (uintptr_t)longer ^ (uintptr_t)binary;
}

KEPT void scan(const struct token *token)
{
    sink = (uintptr_t)token;
}

KEPT long jumps(long value)
{
    return integers((int)value, 200, UINT64_MAX, true, (void *)0xabc0);
}

/* `bytes` at the very end of a page, after which nothing can be read. */
static char *at_end_of_memory(const char *bytes, size_t size)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages + page, page, PROT_NONE);
    return memcpy(pages + page - size, bytes, size);
}

/* Through a volatile pointer, so that the compiler makes no clone for these arguments. */
#define CALL(function, ...) (*&(__typeof__(&(function)) volatile){function})(__VA_ARGS__)

int main(void)
{
    static char longer[258];
    memset(longer, 'a', sizeof longer - 1);
    struct owner owner = {77, "ann"};
    const char *words[] = {"get", "user:1"};
    struct request request = {3, 1, 21, {'f', 'u', 'l', 'l'}, &owner, words, {"body and more", 4}};
    struct request broken = {.owner = (struct owner *)0x10};
    char *endless = at_end_of_memory("more", 4);

    printf("%ld\n", CALL(jumps, -5));
    printf("%d\n", CALL(lone, -7));
    printf("%g\n", CALL(reals, 4, 0.1F, 2.5));
    CALL(many, 1, 2, 3, 4, 5, 6, 7, 8, -9, "tenth");
    puts(CALL(serve, &request));
    printf("%d\n", CALL(by_value, (struct large){{1, 2, 3, 40}}, (struct point){1, 2, 0.5}).y);
    CALL(counted, "k\0y and more", 3);
    CALL(pointers, NULL, (char *)0xdead00000000beef, endless + 4, at_end_of_memory("last", 5),
         endless, &broken);
    CALL(texts, "", longer + 1, longer, "caf\xc3\xa9 \xff\x01");
    CALL(scan, (const struct token *)"+-select");
    return 0;
}
