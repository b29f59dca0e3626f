/* value_rows: the figures of one function on one thread, once more for each value of an argument;
 * see HWP_FUNCTION_VALUE. The first HWP_VALUES values get a row each, and all others share one. The
 * caller has claimed the thread. */
#pragma once
#include "preload/probe/argument_values.h"
#include "preload/probe/call_tree.h"

enum { VALUE_SLOTS = 4 * HWP_VALUES, VALUE_HASH = 0x61c88647, VALUE_HASH_SHIFT = 23 };

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): `stats` has a flexible array
struct value_row {
    struct hwp_node *node;
    struct value_row *next; /* of its table */
    const char *bytes;
    uint16_t length;
    char kind;
    struct function_stats stats __attribute__((aligned(64)));
};

/* Of one argument. The assembly fast path searches `slots` too, by linear probing. */
struct value_table {
    struct value_table *next; /* of the function's next argument */
    struct value_row *others; /* NULL while a new value gets a row */
    struct value_slot {
        uint64_t word;
        struct value_row *row; /* NULL in a free one */
    } slots[VALUE_SLOTS];
    struct value_row *first, *unknown;
    uint32_t count;
};

/* For the fast path of a function whose arguments are one word. NULL if it needs a new row. */
static inline struct value_row *value_rows_find_word(const struct function_state *function,
                                                     uint64_t word)
{
    const struct value_table *table = function->values;
    if (!table)
        return NULL;
    for (uint64_t index = word * VALUE_HASH >> VALUE_HASH_SHIFT;; index++) {
        const struct value_slot *slot = &table->slots[index % VALUE_SLOTS];
        if (!slot->row || slot->word == word)
            return slot->row ?: table->others;
    }
}

/* `values` has one for each of the function's arguments, or is NULL if they are not known. */
void value_rows_add(struct thread *thread, struct function_state *function,
                    const struct taken_value *values, struct call *call);

/* For a reset. */
void value_rows_clear(struct function_state *function);
