/* record: where the fields of a function's record, the runtime's `_func`, lie in each format. */
#pragma once
#include "common/go/pclntab.h"

/* The 32-bit words after the entry's address. */
enum go_record_word {
    RECORD_NAME,
    RECORD_ARGUMENT_BYTES,
    RECORD_DEFERRETURN,
    RECORD_FRAME_SIZES,
    RECORD_FILES,
    RECORD_LINES,
    RECORD_PCDATA_COUNT,
    RECORD_UNIT,       /* from Go 1.16 */
    RECORD_START_LINE, /* from Go 1.20 */
};

/* The size of an entry's address, and of each half of an element of the index. */
static inline size_t go_address_size(const struct go_table *table)
{
    return table->format < GO_FORMAT_1_18 ? 8 : 4;
}

static inline uint64_t go_number_at(struct bytes bytes, uint64_t offset, size_t size)
{
    bytes = bytes_from(bytes, offset);
    return bytes_take(&bytes, size);
}

/* The number that marks wrappers is the highest in use, and changes between releases. */
uint8_t go_highest_function_id(const struct go_table *table);

/* Whether the first trees of inlined calls make sense, which shows that `funcdata_base` is right.
 */
bool go_inline_trees_are_sound(const struct go_table *table);
