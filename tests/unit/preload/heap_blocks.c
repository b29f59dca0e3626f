/* The table of sampled blocks, with many more than it has room for. */
#include "preload/collect/heap_blocks.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

enum { BLOCKS = 400000, THREADS = 4, LIGHT = 100, HEAVY = 900 };

static uint64_t weights[2]; /* by site */

static void count(const struct heap_block *block, int sign)
{
    __atomic_fetch_add(&weights[block->site], block->weight * (uint64_t)sign, __ATOMIC_RELAXED);
}

static struct heap_block block_at(uintptr_t thread, uintptr_t index)
{
    return (struct heap_block){(thread + 1) << 32 | index * 48, 40, index % 2 ? HEAVY : LIGHT,
                               .site = index % 2};
}

static void add_all(uintptr_t thread)
{
    for (uintptr_t i = 0; i < BLOCKS; i++) {
        struct heap_block block = block_at(thread, i);
        heap_blocks_add(&block, count);
    }
}

static void remove_all(uintptr_t thread)
{
    struct heap_block found;
    for (uintptr_t i = 0; i < BLOCKS; i++)
        if (heap_blocks_may_have(block_at(thread, i).address))
            heap_blocks_remove(block_at(thread, i).address, &found, count);
}

static void a_full_table_keeps_the_weight_of_each_site(void **state)
{
    (void)state;
    add_all(0);
    assert_int_equal(weights[0] + weights[1], BLOCKS / 2 * (LIGHT + HEAVY));
    assert_in_range(weights[0], BLOCKS / 2 * LIGHT / 100 * 93, BLOCKS / 2 * LIGHT / 100 * 107);
    remove_all(0);
    assert_int_equal(weights[0] | weights[1], 0);
}

static void *add_and_remove(void *thread)
{
    add_all((uintptr_t)thread);
    remove_all((uintptr_t)thread);
    return NULL;
}

static void no_free_is_lost_while_other_threads_compete_for_the_slot(void **state)
{
    (void)state;
    pthread_t threads[THREADS];
    for (uintptr_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, add_and_remove, (void *)i), 0);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(weights[0] | weights[1], 0);
    for (size_t i = 0; i < 1 << HEAP_FILTER_BITS; i++)
        assert_int_equal(heap_filter[i], 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_full_table_keeps_the_weight_of_each_site),
        cmocka_unit_test(no_free_is_lost_while_other_threads_compete_for_the_slot),
    };
    return heap_blocks_start() ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
}
