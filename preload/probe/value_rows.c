#include "preload/probe/value_rows.h"

#include "preload/os/list.h"
#include "preload/os/memory.h"

#include <string.h>

enum { ROWS_MAX = 1 << 14 }; /* in a process; one takes about 3 KiB */

static void keep_no_slow_calls(struct value_row *row)
{
    row->stats.slowest.threshold = UINT64_MAX;
}

static hwp_ref describe(struct thread *thread, const struct function_state *function,
                        const struct argument *argument, const struct taken_value *value)
{
    struct recording *recording = thread->recording;
    size_t spec_bytes = strlen(argument->spec) + 1, most_value_bytes = 2 * value->length + 18U;
    struct hwp_function *listed = recording_alloc(
        recording, sizeof *listed + round_up(spec_bytes, HWP_ALIGN) + most_value_bytes);
    if (!listed)
        return 0;
    char *spec = memcpy(listed + 1, argument->spec, spec_bytes);
    char *text = spec + round_up(spec_bytes, HWP_ALIGN);
    argument_values_write(text, argument, value);
    *listed = (struct hwp_function){.name = recording_ref(recording, text),
                                    .symbol = recording_ref(recording, spec),
                                    .flags = HWP_FUNCTION_VALUE,
                                    .whole = function->stats.function};
    return recording_ref(recording, listed);
}

static struct value_row *create(struct thread *thread, const struct function_state *function,
                                struct value_table *table, const struct argument *argument,
                                const struct taken_value *value)
{
    struct recording *recording = thread->recording;
    size_t size = offsetof(struct value_row, stats) + stats_size(thread->events);
    hwp_ref listed = describe(thread, function, argument, value);
    struct hwp_node *node =
        listed ? recording_alloc_lines(recording, call_tree_node_size(thread)) : NULL;
    struct value_row *row = node ? memory_keep(round_up(size + value->length, 64)) : NULL;
    if (!row || !stats_open(&row->stats, recording, thread->meter.stored, listed))
        return NULL;
    keep_no_slow_calls(row);
    row->bytes = memcpy((char *)row + size, value->bytes, value->length);
    row->length = value->length;
    row->kind = value->kind;
    row->node = node;
    node->function = listed;
    node->stats = row->stats.ref;
    LIST_PUSH(&thread->meter.stored->nodes, node, recording_ref(recording, node));
    row->next = table->first;
    table->first = row;
    __atomic_fetch_add(&thread->probe->value_row_count, 1, __ATOMIC_RELAXED);
    return row;
}

static bool holds(const struct value_slot *slot, const struct taken_value *value)
{
    const struct value_row *row = slot->row;
    return slot->word == value->word && row->kind == value->kind && row->length == value->length &&
           !memcmp(row->bytes, value->bytes, row->length);
}

/* NULL when there is no room even for the others. */
static struct value_row *find(struct thread *thread, const struct function_state *function,
                              struct value_table *table, const struct argument *argument,
                              const struct taken_value *value)
{
    static const struct taken_value unknown = {.kind = HWP_VALUE_UNKNOWN},
                                    others = {.kind = HWP_VALUE_OTHERS};
    if (!value || value->kind == HWP_VALUE_UNKNOWN)
        return table->unknown =
                   table->unknown ?: create(thread, function, table, argument, &unknown);
    struct value_slot *slot;
    for (uint64_t index = value->word * VALUE_HASH >> VALUE_HASH_SHIFT;
         (slot = &table->slots[index % VALUE_SLOTS])->row; index++)
        if (holds(slot, value))
            return slot->row;
    if (!table->others && table->count < HWP_VALUES && thread->probe->value_row_count < ROWS_MAX &&
        recording_has_room_for_paths(thread->recording)) {
        slot->word = value->word;
        slot->row = create(thread, function, table, argument, value);
        table->count++;
        if (slot->row)
            return slot->row;
    }
    return table->others = table->others ?: create(thread, function, table, argument, &others);
}

void value_rows_add(struct thread *thread, struct function_state *function,
                    const struct taken_value *values, struct call *call)
{
    const struct arguments *arguments = &function->site->arguments->plan;
    struct hwp_node *own_node = call->node;
    struct value_table **link = &function->values;
    for (uint32_t i = 0; i < arguments->count; i++, link = &(*link)->next) {
        if (!*link && !(*link = memory_keep(sizeof **link)))
            break;
        struct value_row *row =
            find(thread, function, *link, &arguments->items[i], values ? &values[i] : NULL);
        if (!row)
            continue;
        call->node = row->node;
        row->node->calls++;
        row->node->unwound += (call->flags & HWP_CALL_UNWOUND) != 0;
        stats_add(&row->stats, call);
    }
    call->node = own_node;
}

/* The values that fill a table would leave no rows to those that come after the reset. */
void value_rows_clear(struct function_state *function)
{
    for (struct value_table *table = function->values; table; table = table->next) {
        for (struct value_row *row = table->first; row; row = row->next) {
            stats_clear(&row->stats);
            stats_clear_node(row->node, row->stats.events);
            keep_no_slow_calls(row);
        }
        if (table->count < HWP_VALUES)
            continue;
        memset(table->slots, 0, sizeof table->slots);
        table->first = table->others = table->unknown = NULL;
        table->count = 0;
    }
}
