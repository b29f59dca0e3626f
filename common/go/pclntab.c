#include "common/go/pclntab.h"

#include "common/go/record.h"

#include <sys/param.h>

enum {
    PCDATA_INLINE_INDEX = 2,
    INLINE_DEPTH_MAX = 1000, /* a damaged tree may have a cycle */
    RUNTIME_FLAGS = GO_FUNCTION_TOP_FRAME | GO_FUNCTION_WRITES_SP | GO_FUNCTION_ASSEMBLY,
};

/* A record ends with these bytes, then its offsets of pcdata, and then its funcdata. */
enum tail_byte { TAIL_ID, TAIL_FLAGS, TAIL_FUNCDATA_COUNT = 3, TAIL_SIZE };

static const char *string_at(struct bytes strings, uint64_t offset)
{
    strings = bytes_from(strings, offset);
    return bytes_take_string(&strings);
}

static uint32_t record_word(const struct go_table *table, struct bytes record,
                            enum go_record_word word)
{
    return (uint32_t)go_number_at(record, go_address_size(table) + 4ULL * word, 4);
}

static size_t tail_offset(const struct go_table *table)
{
    size_t words = table->format == GO_FORMAT_1_2   ? RECORD_UNIT
                   : table->format < GO_FORMAT_1_20 ? RECORD_START_LINE
                                                    : RECORD_START_LINE + 1;
    return go_address_size(table) + 4 * words;
}

static uint8_t tail_byte(const struct go_table *table, struct bytes record, enum tail_byte which)
{
    return (uint8_t)go_number_at(record, tail_offset(table) + which, 1);
}

static uint64_t entry_of(const struct go_table *table, size_t index)
{
    size_t size = go_address_size(table);
    return go_number_at(table->index, 2 * size * index, size) + (size == 4 ? table->text : 0);
}

static struct bytes record_of(const struct go_table *table, size_t index)
{
    size_t size = go_address_size(table);
    return bytes_from(table->records, go_number_at(table->index, 2 * size * index + size, size));
}

static struct go_values values_at(const struct go_table *table, const struct go_function *function,
                                  uint32_t offset)
{
    return (struct go_values){.end = function->file_vaddr,
                              .value = -1,
                              .rest =
                                  offset ? bytes_from(table->values, offset) : (struct bytes){0},
                              .pc_quantum = table->pc_quantum};
}

static struct go_values values_of(const struct go_table *table, const struct go_function *function,
                                  enum go_record_word word)
{
    return values_at(table, function, record_word(table, function->record, word));
}

/* Each step is a zigzag change of the value, and then a length. A change of 0 ends the table. */
bool go_values_next(struct go_values *values)
{
    uint32_t change = (uint32_t)bytes_take_leb128(&values->rest, false);
    if (!values->rest.size || (!change && values->has_begun)) {
        values->rest = (struct bytes){0};
        return false;
    }
    values->has_begun = true;
    values->value = (int32_t)((uint32_t)values->value + (-(change & 1) ^ (change >> 1)));
    values->start = values->end;
    values->end += (uint64_t)(uint32_t)bytes_take_leb128(&values->rest, false) * values->pc_quantum;
    return true;
}

static int32_t value_at(struct go_values values, uint64_t file_vaddr)
{
    while (go_values_next(&values))
        if (file_vaddr < values.end)
            return file_vaddr >= values.start ? values.value : -1;
    return -1;
}

static const char *file_at(const struct go_table *table, const struct go_function *function,
                           uint64_t file_vaddr)
{
    int32_t number = value_at(values_of(table, function, RECORD_FILES), file_vaddr);
    uint64_t unit =
        table->format == GO_FORMAT_1_2 ? 0 : record_word(table, function->record, RECORD_UNIT);
    uint32_t offset;
    if (number < 0 || !bytes_element(table->units, unit + (uint64_t)number, &offset, sizeof offset))
        return "";
    return string_at(table->files, offset);
}

static unsigned flags_of(const struct go_table *table, const struct go_function *function)
{
    if (!record_word(table, function->record, RECORD_FRAME_SIZES))
        return GO_FUNCTION_NOT_GO;
    unsigned flags = tail_byte(table, function->record, TAIL_FLAGS) & RUNTIME_FLAGS;
    if (table->wrapper_id && tail_byte(table, function->record, TAIL_ID) == table->wrapper_id)
        flags |= GO_FUNCTION_WRAPPER;
    if (table->format < GO_FORMAT_1_18) { /* it has no flag for assembly */
        const char *suffix = strrchr(file_at(table, function, function->file_vaddr), '.');
        flags |= suffix && !strcmp(suffix, ".s") ? GO_FUNCTION_ASSEMBLY : 0;
    }
    return flags;
}

bool go_function_by_index(const struct go_table *table, size_t index, struct go_function *function)
{
    if (index >= table->function_count)
        return false;
    struct bytes record = record_of(table, index);
    uint64_t entry = entry_of(table, index), end = entry_of(table, index + 1);
    if (record.size < tail_offset(table) + TAIL_SIZE || entry < table->text || end <= entry ||
        end > table->etext)
        return false;
    *function = (struct go_function){
        .name = string_at(table->names, record_word(table, record, RECORD_NAME)),
        .file_vaddr = entry,
        .size = end - entry,
        .deferreturn = record_word(table, record, RECORD_DEFERRETURN),
        .start_line =
            table->format < GO_FORMAT_1_20 ? 0 : record_word(table, record, RECORD_START_LINE),
        .record = record};
    function->flags = flags_of(table, function);
    return true;
}

bool go_function_at(const struct go_table *table, uint64_t file_vaddr, struct go_function *function)
{
    size_t low = 0;
    for (size_t high = table->function_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (entry_of(table, middle) <= file_vaddr)
            low = middle + 1;
        else
            high = middle;
    }
    return low && go_function_by_index(table, low - 1, function) &&
           file_vaddr - function->file_vaddr < function->size;
}

bool go_function_named(const struct go_table *table, const char *name, struct go_function *function)
{
    for (size_t i = 0; i < table->function_count; i++)
        if (!strcmp(string_at(table->names, record_word(table, record_of(table, i), RECORD_NAME)),
                    name) &&
            go_function_by_index(table, i, function) && !(function->flags & GO_FUNCTION_WRAPPER))
            return true;
    return false;
}

uint8_t go_highest_function_id(const struct go_table *table)
{
    uint8_t highest = 0;
    for (size_t i = 0; i < table->function_count; i++) {
        uint8_t id = tail_byte(table, record_of(table, i), TAIL_ID);
        highest = MAX(highest, id);
    }
    return highest;
}

struct go_values go_frame_sizes(const struct go_table *table, const struct go_function *function)
{
    return values_of(table, function, RECORD_FRAME_SIZES);
}

uint64_t go_code_size(const struct go_table *table, const struct go_function *function)
{
    struct go_values values = go_frame_sizes(table, function);
    while (go_values_next(&values) && values.end - function->file_vaddr < function->size)
        continue;
    return MIN(values.end - function->file_vaddr, function->size);
}

int32_t go_frame_size(const struct go_table *table, const struct go_function *function,
                      uint64_t file_vaddr)
{
    return value_at(go_frame_sizes(table, function), file_vaddr);
}

/* For each address, the number of the inlined call that it belongs to, or -1. */
static struct go_values inline_indexes(const struct go_table *table,
                                       const struct go_function *function)
{
    bool has_them = record_word(table, function->record, RECORD_PCDATA_COUNT) > PCDATA_INLINE_INDEX;
    uint64_t place = tail_offset(table) + TAIL_SIZE + 4ULL * PCDATA_INLINE_INDEX;
    return values_at(table, function,
                     has_them ? (uint32_t)go_number_at(function->record, place, 4) : 0);
}

static struct bytes funcdata(const struct go_table *table, const struct go_function *function,
                             uint64_t which)
{
    struct bytes record = function->record;
    if (tail_byte(table, record, TAIL_FUNCDATA_COUNT) <= which)
        return (struct bytes){0};
    uint64_t place =
        tail_offset(table) + TAIL_SIZE + 4ULL * record_word(table, record, RECORD_PCDATA_COUNT);
    if (table->format < GO_FORMAT_1_18) {
        uint64_t address = go_number_at(record, roundup(place, 8) + 8 * which, 8);
        return address ? elf_file_loaded(&table->file, address) : (struct bytes){0};
    }
    uint64_t offset = go_number_at(record, place + 4 * which, 4);
    return offset == UINT32_MAX || !table->funcdata_base
               ? (struct bytes){0}
               : elf_file_loaded(&table->file, table->funcdata_base + offset);
}

static struct bytes inline_tree(const struct go_table *table, const struct go_function *function)
{
    return funcdata(table, function, table->format == GO_FORMAT_1_2 ? 4 : 3);
}

/* FUNCDATA_ArgInfo has an offset and a size for each scalar, between these operators. */
int go_parameter_count(const struct go_table *table, const struct go_function *function)
{
    enum { FUNCDATA_ARG_INFO = 5, FIRST_OPERATOR = 0xf0 };
    enum { MORE = 0xfc, CLOSE, OPEN, END };
    struct bytes info = funcdata(table, function, FUNCDATA_ARG_INFO);
    for (int count = 0, depth = 0; info.size;) {
        uint64_t byte = bytes_take(&info, 1);
        if (byte == END)
            return count;
        if (byte == MORE && !depth)
            break;
        count += !depth;
        depth += (byte == OPEN) - (byte == CLOSE);
        if (byte < FIRST_OPERATOR)
            bytes_take(&info, 1);
    }
    return -1;
}

struct inlined_call {
    uint32_t name, parent_offset, start_line;
    uint8_t id;
};

static size_t inlined_call_size(const struct go_table *table)
{
    return table->format == GO_FORMAT_1_20 ? 16 : 20;
}

static bool read_inlined_call(const struct go_table *table, struct bytes tree, uint64_t index,
                              struct inlined_call *call)
{
    uint32_t words[5];
    if (!bytes_element(tree, index, words, inlined_call_size(table)))
        return false;
    *call = table->format == GO_FORMAT_1_20
                ? (struct inlined_call){words[1], words[2], words[3], (uint8_t)words[0]}
                : (struct inlined_call){words[3], words[4], 0, (uint8_t)(words[0] >> 16)};
    return true;
}

size_t go_frames_at(const struct go_table *table, const struct go_function *function,
                    uint64_t file_vaddr, struct go_frame *frames, size_t capacity)
{
    struct bytes tree = inline_tree(table, function);
    size_t count = 0;
    for (unsigned depth = 0; capacity; depth++) {
        int32_t index = value_at(inline_indexes(table, function), file_vaddr);
        int32_t line = value_at(values_of(table, function, RECORD_LINES), file_vaddr);
        struct go_frame frame = {function->name, file_at(table, function, file_vaddr),
                                 (uint32_t)MAX(line, 0), function->start_line,
                                 function->flags & GO_FUNCTION_WRAPPER};
        struct inlined_call call;
        if (index < 0 || depth == INLINE_DEPTH_MAX ||
            !read_inlined_call(table, tree, (uint64_t)index, &call)) {
            frames[count++] = frame;
            break;
        }
        frame.name = string_at(table->names, call.name);
        frame.start_line = call.start_line;
        frame.is_wrapper = table->wrapper_id && call.id == table->wrapper_id;
        if (count + 1 < capacity)
            frames[count++] = frame;
        file_vaddr = function->file_vaddr + call.parent_offset;
    }
    return count;
}

/* The tree does not say how long it is. But a call comes after the one that it was inlined into. */
size_t go_inlined_count(const struct go_table *table, const struct go_function *function)
{
    size_t room = inline_tree(table, function).size / inlined_call_size(table), count = 0;
    for (struct go_values values = inline_indexes(table, function);
         room && values.end - function->file_vaddr < function->size && go_values_next(&values);)
        if (values.value >= 0)
            count = MAX(count, (size_t)values.value + 1);
    return MIN(MIN(count, room), function->size);
}

const char *go_inlined_name(const struct go_table *table, const struct go_function *function,
                            size_t index)
{
    struct inlined_call call;
    return read_inlined_call(table, inline_tree(table, function), index, &call)
               ? string_at(table->names, call.name)
               : "";
}

static bool starts_a_name(const struct go_table *table, uint32_t offset)
{
    return offset < table->names.size && (!offset || !table->names.data[offset - 1]);
}

bool go_inline_trees_are_sound(const struct go_table *table)
{
    enum { ENOUGH = 32 };
    unsigned checked = 0, named = 0;
    struct go_function function;
    for (size_t i = 0; i < table->function_count && checked < ENOUGH; i++) {
        struct inlined_call call;
        if (!go_function_by_index(table, i, &function) || !go_inlined_count(table, &function))
            continue;
        if (!read_inlined_call(table, inline_tree(table, &function), 0, &call) ||
            !starts_a_name(table, call.name) || call.parent_offset >= function.size)
            return false;
        checked++;
        named += call.name != 0;
    }
    return named;
}
