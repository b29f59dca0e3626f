#include "analyzer/util/memory.h"

#include "analyzer/util/exit_status.h"
#include "common/util/push.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ARENA_BLOCK_BYTES = 64 << 10 };

struct arena_block {
    struct arena_block *next;
    _Alignas(max_align_t) char bytes[];
};

void memory_exhausted(void)
{
    fputs("hwprof: out of memory; try fewer recordings at once\n", stderr);
    exit(EXIT_BAD_INPUT);
}

static void *checked(void *memory)
{
    if (!memory)
        memory_exhausted();
    return memory;
}

void *memory_calloc(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size ? size : 1));
}

void *memory_reallocarray(void *old, size_t count, size_t size)
{
    return checked(reallocarray(old, count ? count : 1, size ? size : 1));
}

char *memory_strdup(const char *text)
{
    return checked(strdup(text));
}

char *memory_vasprintf(const char *format, va_list args)
{
    char *text;
    if (vasprintf(&text, format, args) < 0)
        memory_exhausted();
    return text;
}

char *memory_asprintf(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = memory_vasprintf(format, args);
    va_end(args);
    return text;
}

void memory_append(char **list, const char *separator, const char *item)
{
    char *old = *list;
    *list = old ? memory_asprintf("%s%s%s", old, separator, item) : memory_strdup(item);
    free(old);
}

void *array_grow(void *array, size_t count, size_t size)
{
    bool failed = false;
    array = push_room(array, count, size, &failed);
    return checked(failed ? NULL : array);
}

void array_sort(void *array, size_t count, size_t size, int (*compare)(const void *, const void *))
{
    if (count > 1)
        qsort(array, count, size, compare);
}

const void *array_equal_range(const void *key, const void *array, size_t count, size_t size,
                              int (*compare)(const void *, const void *), size_t *found)
{
    const char *start = array, *first = count ? bsearch(key, array, count, size, compare) : NULL;
    *found = 0;
    if (!first)
        return NULL;
    while (first > start && !compare(key, first - size))
        first -= size;
    for (const char *at = first; at < start + count * size && !compare(key, at); at += size)
        ++*found;
    return first;
}

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
    const size_t align = _Alignof(max_align_t);
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX)
        memory_exhausted();
    bytes = (bytes + align - 1) / align * align;
    if (!arena->blocks || bytes > arena->size - arena->used) {
        arena->size = bytes > ARENA_BLOCK_BYTES ? bytes : ARENA_BLOCK_BYTES;
        arena->used = 0;
        struct arena_block *block = memory_calloc(1, sizeof *block + arena->size);
        block->next = arena->blocks;
        arena->blocks = block;
    }
    arena->used += bytes;
    return arena->blocks->bytes + arena->used - bytes;
}

char *arena_strdup(struct arena *arena, const char *text)
{
    size_t size = strlen(text) + 1;
    return memcpy(arena_alloc(arena, size, 1), text, size);
}

void arena_free(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *block = arena->blocks;
        arena->blocks = block->next;
        free(block);
    }
    *arena = (struct arena){0};
}
