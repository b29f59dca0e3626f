/* Searches in sorted arrays, and in the list of processes. */
#include "analyzer/util/memory.h"
#include "analyzer/util/procfs.h"
#include "common/util/util.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static int by_value(const void *left, const void *right)
{
    return ORDER(*(const int *)left, *(const int *)right);
}

static void a_range_has_every_equal_element(void **state)
{
    (void)state;
    const int sorted[] = {1, 1, 1, 3, 3, 3, 3, 4, 4};
    const size_t counts[] = {0, 3, 0, 4, 2, 0};
    size_t found, before = 0;
    for (int key = 0; key < (int)COUNT_OF(counts); before += counts[key++]) {
        const int *first =
            array_equal_range(&key, sorted, COUNT_OF(sorted), sizeof key, by_value, &found);
        assert_int_equal(found, counts[key]);
        assert_ptr_equal(first, counts[key] ? &sorted[before] : NULL);
    }
    assert_null(array_equal_range(sorted, NULL, 0, sizeof *sorted, by_value, &found));
}

static void descendants_come_breadth_first_and_once_in_a_cycle(void **state)
{
    (void)state;
    const struct procfs_process processes[] = {
        {.pid = 5, .parent = 3}, {.pid = 2, .parent = 5}, {.pid = 3, .parent = 2},
        {.pid = 9, .parent = 1}, {.pid = 4, .parent = 2},
    };
    size_t found;
    AUTO_FREE struct procfs_process *below =
        procfs_descendants(processes, COUNT_OF(processes), 2, &found);
    assert_int_equal(found, 3);
    for (size_t i = 0; i < found; i++)
        assert_int_equal(below[i].pid, 3 + i);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_range_has_every_equal_element),
        cmocka_unit_test(descendants_come_breadth_first_and_once_in_a_cycle),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
