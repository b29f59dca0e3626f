/* memory: allocation for the analyzer, which says so and exits with status 2 when there is none.
 * Include it in place of <uthash.h>, so that tables fail the same way. */
#pragma once
#include <stdarg.h>
#include <stddef.h>

_Noreturn void memory_exhausted(void);

#define uthash_fatal(message) memory_exhausted()
#include <uthash.h>

/* The caller frees each result. None is ever NULL, not even for a size of 0. */
__attribute__((returns_nonnull)) void *memory_calloc(size_t count, size_t size);
__attribute__((returns_nonnull)) void *memory_reallocarray(void *old, size_t count, size_t size);
__attribute__((returns_nonnull)) char *memory_strdup(const char *text);
__attribute__((returns_nonnull, format(printf, 1, 2))) char *memory_asprintf(const char *format,
                                                                             ...);
__attribute__((returns_nonnull, format(printf, 1, 0))) char *memory_vasprintf(const char *format,
                                                                              va_list args);

/* Appends `item` to *list, which may be NULL, with `separator` before it unless it is the first. */
void memory_append(char **list, const char *separator, const char *item);

/* Makes room for element `count` of an array that only this function has ever sized. */
__attribute__((returns_nonnull)) void *array_grow(void *array, size_t count, size_t size);

/* Appends to an array that starts as NULL with a count of 0; free() releases it. */
#define ARRAY_PUSH(array, count, ...)                                                              \
    ((array) = array_grow((array), (count), sizeof(__typeof__(*(array)))),                         \
     (array)[(count)] = (__VA_ARGS__), (void)(count)++)

/* As qsort, but an empty array may be NULL. */
void array_sort(void *array, size_t count, size_t size, int (*compare)(const void *, const void *));

#define ARRAY_SORT(array, count, compare)                                                          \
    array_sort((array), (count), sizeof(__typeof__(*(array))), (compare))

/* The first of a sorted array's elements that equal `key`, or NULL. *found is their number. */
const void *array_equal_range(const void *key, const void *array, size_t count, size_t size,
                              int (*compare)(const void *, const void *), size_t *found);

/* -1, 0 or 1, for comparison functions. */
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* Many zeroed allocations that are freed together. It starts as {0}. */
struct arena {
    struct arena_block *blocks;
    size_t used, size;
};

__attribute__((returns_nonnull)) void *arena_alloc(struct arena *arena, size_t count, size_t size);
__attribute__((returns_nonnull)) char *arena_strdup(struct arena *arena, const char *text);
void arena_free(struct arena *arena);
