#include "common/elf/unwind_table.h"

#include <string.h>

/* DW_EH_PE_*: how a pointer is written. */
enum {
    POINTER_LEB128 = 0x01,
    POINTER_2_BYTES = 0x02,
    POINTER_4_BYTES = 0x03,
    POINTER_WIDTH = 0x07,
    POINTER_SIGNED = 0x08,
    POINTER_RELATIVE = 0x10,
    POINTER_BASE = 0x70,
    POINTER_OMITTED = 0xff,
};

static struct unwind_cursor cursor_at(const struct elf_file *file, uint64_t file_vaddr)
{
    struct bytes rest = elf_file_loaded(file, file_vaddr);
    return (struct unwind_cursor){rest, file_vaddr + rest.size};
}

static uint64_t address_of(const struct unwind_cursor *cursor)
{
    return cursor->end_file_vaddr - cursor->rest.size;
}

/* Steps over `size` bytes, and gives a cursor for them. */
static struct unwind_cursor take_part(struct unwind_cursor *cursor, uint64_t size)
{
    struct unwind_cursor part = {bytes_slice(cursor->rest, 0, size), address_of(cursor) + size};
    cursor->rest = bytes_from(cursor->rest, size);
    return part;
}

static uint64_t take_pointer(struct unwind_cursor *cursor, uint8_t encoding)
{
    if (encoding == POINTER_OMITTED)
        return 0;
    uint64_t base = (encoding & POINTER_BASE) == POINTER_RELATIVE ? address_of(cursor) : 0, value;
    bool is_signed = encoding & POINTER_SIGNED;
    switch (encoding & POINTER_WIDTH) {
    case POINTER_LEB128:
        value = bytes_take_leb128(&cursor->rest, is_signed);
        break;
    case POINTER_2_BYTES:
        value = bytes_take(&cursor->rest, 2);
        value = is_signed ? (uint64_t)(int16_t)value : value;
        break;
    case POINTER_4_BYTES:
        value = bytes_take(&cursor->rest, 4);
        value = is_signed ? (uint64_t)(int32_t)value : value;
        break;
    default:
        value = bytes_take(&cursor->rest, 8);
    }
    return value ? base + value : 0;
}

static uint8_t take_byte(struct unwind_cursor *cursor)
{
    return (uint8_t)bytes_take(&cursor->rest, 1);
}

static struct unwind_cursor take_record(struct unwind_cursor *cursor)
{
    return take_part(cursor, bytes_take(&cursor->rest, 4));
}

struct unwind_table unwind_table_of(struct bytes bytes, uint64_t file_vaddr)
{
    struct unwind_cursor whole = {bytes, file_vaddr + bytes.size};
    return (struct unwind_table){whole, whole, .cie.offset = SIZE_MAX};
}

struct unwind_table unwind_table_open(const struct elf_file *file)
{
    struct elf_section section = elf_file_section_named(file, ".eh_frame");
    struct unwind_cursor whole = {section.bytes, section.file_vaddr + section.bytes.size};
    const Elf64_Phdr *index = elf_file_segment(file, PT_GNU_EH_FRAME);
    if (!whole.rest.size && index) {
        struct unwind_cursor header = cursor_at(file, index->p_vaddr);
        uint8_t encoding = (uint8_t)(bytes_take(&header.rest, 4) >> 8);
        whole = cursor_at(file, take_pointer(&header, encoding));
    }
    return unwind_table_of(whole.rest, address_of(&whole));
}

static struct unwind_cie read_cie(struct unwind_cursor table, size_t offset)
{
    struct unwind_cie cie = {offset, .lsda_encoding = POINTER_OMITTED};
    table.rest = bytes_from(table.rest, offset);
    struct unwind_cursor record = take_record(&table);
    cie.usable = record.rest.size && !bytes_take(&record.rest, 4);
    uint8_t version = take_byte(&record);
    const char *augmentation = bytes_take_string(&record.rest);
    cie.is_augmented = *augmentation == 'z';
    cie.signs_with_key_b = strchr(augmentation, 'B');
    cie.code_alignment = take_pointer(&record, POINTER_LEB128);
    if (!cie.is_augmented)
        return cie;
    /* The data alignment, the return address's column, and the length of what follows. */
    take_pointer(&record, POINTER_LEB128);
    take_part(&record, version == 1 ? 1 : 0); /* the column is a byte in version 1, else LEB128 */
    take_pointer(&record, version == 1 ? POINTER_OMITTED : POINTER_LEB128);
    take_pointer(&record, POINTER_LEB128);
    for (; *augmentation && record.rest.size; augmentation++) {
        if (*augmentation == 'R')
            cie.code_encoding = take_byte(&record);
        else if (*augmentation == 'L')
            cie.lsda_encoding = take_byte(&record);
        else if (*augmentation == 'P')
            take_pointer(&record, take_byte(&record));
    }
    return cie;
}

bool unwind_table_next(struct unwind_table *table, struct unwind_entry *entry)
{
    for (;;) {
        size_t offset = table->whole.rest.size - table->next.rest.size + sizeof(uint32_t);
        struct unwind_cursor record = take_record(&table->next);
        if (!record.rest.size)
            return false;
        uint64_t back = bytes_take(&record.rest, 4);
        if (!back)
            continue;
        if (offset - back != table->cie.offset)
            table->cie = read_cie(table->whole, offset - back);
        const struct unwind_cie *cie = &table->cie;
        entry->offset = offset - sizeof(uint32_t);
        entry->code.file_vaddr = take_pointer(&record, cie->code_encoding);
        entry->code.size = take_pointer(&record, cie->code_encoding & ~POINTER_BASE);
        uint64_t size = cie->is_augmented ? bytes_take_leb128(&record.rest, false) : 0;
        struct unwind_cursor augmentation = take_part(&record, size);
        entry->lsda_file_vaddr = size ? take_pointer(&augmentation, cie->lsda_encoding) : 0;
        entry->instructions = record.rest;
        if (cie->usable && entry->code.file_vaddr)
            return true;
    }
}

struct landing_pads landing_pads_open(const struct elf_file *file, const struct unwind_entry *entry)
{
    if (!entry->lsda_file_vaddr)
        return (struct landing_pads){0};
    struct unwind_cursor header = cursor_at(file, entry->lsda_file_vaddr);
    uint64_t base = take_pointer(&header, take_byte(&header)) ?: entry->code.file_vaddr;
    if (take_byte(&header) != POINTER_OMITTED) /* the table of types */
        take_pointer(&header, POINTER_LEB128);
    uint8_t encoding = take_byte(&header);
    uint64_t size = take_pointer(&header, POINTER_LEB128);
    return (struct landing_pads){take_part(&header, size), base, encoding};
}

bool landing_pads_next(struct landing_pads *pads, uint64_t *file_vaddr)
{
    while (pads->call_sites.rest.size) {
        /* A call site's start and length, its landing pad and its action. */
        take_pointer(&pads->call_sites, pads->encoding);
        take_pointer(&pads->call_sites, pads->encoding);
        uint64_t offset = take_pointer(&pads->call_sites, pads->encoding);
        take_pointer(&pads->call_sites, POINTER_LEB128);
        *file_vaddr = pads->base + offset;
        if (offset)
            return true;
    }
    return false;
}
