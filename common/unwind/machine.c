#include "common/unwind/machine.h"

#include <string.h>
#include <sys/param.h>

/* Symbol s is FIRST_SYMBOL + (s << SYMBOL_SHIFT) + low_bits. */
#define FIRST_SYMBOL 0x7e57000000000000ULL
enum { SYMBOL_SHIFT = 32 };

/* These end a DWARF expression that loops, and a record whose length is wrong. */
enum { READS_MAX = 1 << 22, STRAY_READS_MAX = 64 };

/* libunwind exports this for those who find the tables themselves, but declares it in no header. */
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
int search_unwind_table(unw_addr_space_t space, unw_word_t ip, unw_dyn_info_t *table,
                        unw_proc_info_t *info, int need_unwind_info, void *argument);

static const int numbers[FRAME_REGISTERS] = {
    [FRAME_SP] = NUMBER_SP,     [FRAME_IP] = NUMBER_IP,     [FRAME_POINTER] = NUMBER_POINTER,
    [FRAME_BASE] = NUMBER_BASE, [FRAME_LINK] = NUMBER_LINK,
};

int machine_number(const struct machine *machine, int name)
{
    return name == FRAME_LINK && machine->sections->is_of_probe ? NUMBER_PROBE_LINK : numbers[name];
}

static uint64_t value_of(const struct machine *machine, int symbol)
{
    return FIRST_SYMBOL + ((uint64_t)symbol << SYMBOL_SHIFT) + machine->low_bits;
}

struct term machine_term(const struct machine *machine, uint64_t value)
{
    uint64_t nearest = (value - value_of(machine, 0) + (1ULL << SYMBOL_SHIFT) / 2) >> SYMBOL_SHIFT;
    if (nearest >= (uint64_t)SYMBOL_FIRST_LOAD + (uint64_t)machine->load_count)
        return (struct term){SYMBOL_NONE, 0};
    return (struct term){(int)nearest, (int32_t)(value - value_of(machine, (int)nearest))};
}

static int access_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value,
                           int write, void *argument)
{
    (void)space;
    struct machine *machine = argument;
    int symbol = 0;
    while (symbol < FRAME_REGISTERS && machine_number(machine, symbol) != number)
        symbol++;
    machine->has_read_ip |= symbol == FRAME_IP;
    *value = symbol == FRAME_IP ? machine->ip : value_of(machine, symbol);
    return write ? -UNW_EREADONLYREG : 0;
}

/* Copies the part of the word at `address` that lies in the section. Returns whether any does. */
static bool read_section(const struct section *section, uint64_t address, unw_word_t *word)
{
    const char *bytes = section->bytes;
    uint64_t offset = address - section->address, before = -offset;
    if (offset < section->size && section->size - offset >= sizeof *word)
        memcpy(word, bytes + offset, sizeof *word);
    else if (offset < section->size)
        memcpy(word, bytes + offset, section->size - offset);
    else if (before < sizeof *word)
        memcpy((char *)word + before, bytes, MIN(sizeof *word - before, section->size));
    else
        return false;
    return true;
}

/* Other memory reads as 0. libunwind follows the pointer to a personality routine, which no rule
 * needs. */
static int read_tables(struct machine *machine, uint64_t address, unw_word_t *word)
{
    *word = 0;
    bool in_frames = read_section(&machine->sections->frames, address, word);
    bool in_header = read_section(&machine->sections->header, address, word);
    machine->stray_reads += !in_frames && !in_header;
    return machine->stray_reads > STRAY_READS_MAX ? -UNW_EINVAL : 0;
}

static int access_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
                         void *argument)
{
    (void)space;
    struct machine *machine = argument;
    if (write || ++machine->reads > READS_MAX)
        return -UNW_EINVAL;
    if (machine_term(machine, address).symbol == SYMBOL_NONE)
        return read_tables(machine, address, value);
    int load = 0;
    while (load < machine->load_count && machine->loads[load] != address)
        load++;
    if (load == MACHINE_MOST_LOADS)
        return -UNW_ENOMEM;
    machine->loads[load] = address;
    machine->load_count += load == machine->load_count;
    *value = value_of(machine, SYMBOL_FIRST_LOAD + load);
    return 0;
}

/* It never fails with UNW_ENOINFO, on which libunwind would guess the caller. */
static int find_procedure(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t *info,
                          int need_unwind_info, void *argument)
{
    const struct machine *machine = argument;
    uint64_t address = machine->sections->header.address;
    const struct eh_frame_hdr *header = machine->sections->header.bytes;
    unw_dyn_info_t table = {
        .start_ip = ip,
        .end_ip = ip + 1,
        .format = UNW_INFO_FORMAT_REMOTE_TABLE,
        .u.rti = {.segbase = address,
                  .table_data = address + sizeof *header,
                  .table_len = header->count}, /* in words, and an entry is one */
    };
    int status = search_unwind_table(space, ip, &table, info, need_unwind_info, argument);
    return status < 0 ? -UNW_EINVAL : 0;
}

static void release_procedure(unw_addr_space_t space, unw_proc_info_t *info, void *argument)
{
    (void)space, (void)info, (void)argument;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the type is libunwind's
static int find_registered_code(unw_addr_space_t space, unw_word_t *list, void *argument)
{
    (void)space, (void)list, (void)argument;
    return -UNW_ENOINFO;
}

static unw_accessors_t accessors = {
    .find_proc_info = find_procedure,
    .put_unwind_info = release_procedure,
    .get_dyn_info_list_addr = find_registered_code,
    .access_mem = access_memory,
    .access_reg = access_register,
};

unw_addr_space_t machine_address_space(void)
{
    unw_addr_space_t space = unw_create_addr_space(&accessors, 0);
    return space && unw_set_caching_policy(space, UNW_CACHE_NONE) == 0 ? space : NULL;
}

bool machine_start(struct machine *machine, unw_cursor_t *cursor,
                   const struct unwind_sections *sections, uint64_t ip, uint64_t low_bits)
{
    *machine = (struct machine){.sections = sections, .ip = ip, .low_bits = low_bits};
    bool is_started = unw_init_remote(cursor, sections->space, machine) >= 0;
    machine->has_read_ip = false;
    return is_started;
}
