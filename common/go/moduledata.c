/* Finds the runtime's `moduledata`: the writable struct whose first word points at a pclntab, and
 * which agrees with that table. Sections will not do, since an external linker may merge
 * .gopclntab into another, and the table's own note of where the code starts is gone in Go 1.26. */
#include "common/go/pclntab.h"
#include "common/go/record.h"
#include "common/go/words.h"
#include "common/util/util.h"

#include <ctype.h>
#include <errno.h>
#include <sys/param.h>

enum { WORD = 8, MODULEDATA_WORDS = 48, CANDIDATES_MAX = 16 };

/* Indexes of moduledata's words. A slice takes three: its address, length and capacity. */
static const struct layout {
    uint32_t magic;
    uint8_t names, units, files, values, records, index, min_pc, types, funcdata_base;
} layouts[] = {
    [GO_FORMAT_1_2] = {0xfffffffb, 0, 6, 0, 0, 0, 3, 10, 25, 0},
    [GO_FORMAT_1_16] = {0xfffffffa, 1, 4, 7, 10, 13, 16, 20, 35, 0},
    [GO_FORMAT_1_18] = {0xfffffff0, 1, 4, 7, 10, 13, 16, 20, 35, 38},
    [GO_FORMAT_1_20] = {0xfffffff1, 1, 4, 7, 10, 13, 16, 20, 37, 40},
};

struct table_header {
    uint32_t magic;
    uint16_t zero;
    uint8_t pc_quantum, pointer_size;
    uint64_t function_count;
};

static const char build_info_magic[] = "\xff Go buildinf:";

static struct bytes find_build_info(const struct elf_file *file)
{
    if (file->section_count)
        return elf_file_section_named(file, ".go.buildinfo").bytes;
    for (size_t i = 0; i < file->segment_count; i++) {
        const Elf64_Phdr *segment = &file->segments[i];
        struct bytes data = bytes_slice(file->whole, segment->p_offset, segment->p_filesz);
        const uint8_t *found =
            segment->p_type == PT_LOAD && segment->p_flags & PF_W && data.size
                ? memmem(data.data, data.size, build_info_magic, strlen(build_info_magic))
                : NULL;
        if (found)
            return bytes_from(data, (uint64_t)(found - data.data));
    }
    return (struct bytes){0};
}

bool go_is_in_file(const struct elf_file *file)
{
    return find_build_info(file).size || elf_file_section_named(file, ".note.go.buildid").type ||
           elf_file_section_named(file, ".gopclntab").type;
}

/* From Go 1.18 the version follows the header. Before, the header points at a Go string. */
static struct bytes version_text(const struct module *module)
{
    enum { FLAGS = 15, IS_INLINE = 2, POINTER = 16, HEADER_SIZE = 32 };
    struct bytes info = find_build_info(&module->file);
    if (go_number_at(info, FLAGS, 1) & IS_INLINE) {
        info = bytes_from(info, HEADER_SIZE);
        uint64_t length = bytes_take_leb128(&info, false);
        return bytes_slice(info, 0, length);
    }
    uint64_t place = elf_file_section_named(&module->file, ".go.buildinfo").file_vaddr + POINTER;
    uint64_t pointer, string[2];
    if (!info.size || !go_words_read(module, place, &pointer, sizeof pointer) ||
        !go_words_read(module, pointer, string, sizeof string))
        return (struct bytes){0};
    return bytes_slice(elf_file_loaded(&module->file, string[0]), 0, string[1]);
}

/* It reads "go1.22.3", "go1.23rc1 X:boringcrypto" or "devel go1.24-abcdef". */
static void read_version(struct go_table *table, const struct module *module)
{
    struct bytes text = version_text(module);
    for (size_t i = 0; i < MIN(text.size, sizeof table->version - 1); i++)
        table->version[i] = (char)(text.data[i] >= ' ' && text.data[i] <= '~' ? text.data[i] : '?');
    const char *number = strstr(table->version, "go1.");
    if (number && isdigit((unsigned char)number[4]))
        table->minor = (unsigned)MIN(strtoul(number + 4, NULL, 10), 9999);
}

struct search {
    struct go_table *table;
    const struct module *module;
    unsigned candidate_count;
    int error;
};

static struct bytes slice_of(const struct go_table *table, const uint64_t *slice, size_t element)
{
    if (slice[1] > UINT32_MAX)
        return (struct bytes){0};
    return bytes_slice(elf_file_loaded(&table->file, slice[0]), 0, slice[1] * element);
}

/* Both older formats have the index inside the records. */
static bool relocate_records(struct search *search, const uint64_t *words)
{
    struct go_table *table = search->table;
    const struct layout *layout = &layouts[table->format];
    if (!(table->relocated = malloc(table->records.size))) {
        search->error = -ENOMEM;
        return false;
    }
    if (!go_words_read(search->module, words[layout->records], table->relocated,
                       table->records.size))
        return false;
    table->records.data = table->relocated;
    table->index = bytes_slice(table->records, words[layout->index] - words[layout->records],
                               table->index.size);
    return true;
}

/* A release that we do not know may have put more fields before it. */
static void find_funcdata(struct go_table *table, const uint64_t *words)
{
    for (size_t i = layouts[table->format].funcdata_base; i && i < MODULEDATA_WORDS; i++) {
        table->funcdata_base = words[i];
        if (go_inline_trees_are_sound(table))
            return;
    }
    table->funcdata_base = 0;
}

static bool adopt(struct search *search, const struct table_header *header, const uint64_t *words)
{
    struct go_table *table = search->table;
    const struct layout *layout = &layouts[table->format];
    size_t size = go_address_size(table);
    uint64_t min_pc = words[layout->min_pc], max_pc = words[layout->min_pc + 1];
    table->text = words[layout->min_pc + 2];
    table->etext = MAX(words[layout->min_pc + 3], max_pc);
    table->types = words[layout->types];
    table->pc_quantum = header->pc_quantum;
    table->names = slice_of(table, words + layout->names, 1);
    table->files = slice_of(table, words + layout->files, 1);
    table->values = slice_of(table, words + layout->values, 1);
    table->records = slice_of(table, words + layout->records, 1);
    table->index = slice_of(table, words + layout->index, 2 * size);
    /* Some releases give this slice's length in bytes. */
    table->units = elf_file_loaded(&table->file, words[layout->units]);
    if (!table->records.size || !table->index.size ||
        words[layout->index + 1] != header->function_count + 1 ||
        !elf_file_is_code(&table->file, min_pc) || table->text > min_pc)
        return false;
    if (size == WORD && table->file.header->e_type == ET_DYN && !relocate_records(search, words))
        return false;
    /* This fails too where a linker has spread the code over several sections. */
    uint64_t base = size == WORD ? 0 : table->text;
    if (base + go_number_at(table->index, 0, size) != min_pc ||
        base + go_number_at(table->index, 2 * size * header->function_count, size) != max_pc)
        return false;
    table->function_count = header->function_count;
    table->wrapper_id = go_highest_function_id(table);
    find_funcdata(table, words);
    return true;
}

static bool try_pointer(void *context, uint64_t place, uint64_t target)
{
    struct search *search = context;
    struct go_table *table = search->table;
    struct table_header header;
    if (target % 4 ||
        !bytes_element(elf_file_loaded(&table->file, target), 0, &header, sizeof header) ||
        header.zero || header.pointer_size != WORD || !header.pc_quantum)
        return false;
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        uint64_t words[MODULEDATA_WORDS];
        if (header.magic != layouts[i].magic)
            continue;
        if (++search->candidate_count > CANDIDATES_MAX)
            return true;
        table->format = (enum go_format)i;
        table->moduledata = place;
        if (go_words_read(search->module, place, words, sizeof words) &&
            adopt(search, &header, words))
            return true;
        free(table->relocated);
        table->relocated = NULL;
    }
    return search->error;
}

int go_table_open(struct go_table *table, const struct module *module, struct error *err)
{
    *table = (struct go_table){.file = module->file};
    if (!go_is_in_file(&module->file))
        return error_set(err, -ENOENT, "it is not written in Go");
    read_version(table, module);
    struct search search = {.table = table, .module = module};
    go_words_search(module, try_pointer, &search);
    if (table->function_count)
        return 0;
    table->moduledata = table->text = table->etext = table->types = 0;
    if (search.error)
        return error_set(err, search.error, "out of memory");
    return error_set(err, -ENOEXEC,
                     "its table of Go functions (%s) is damaged or of an unknown form",
                     *table->version ? table->version : "of an unknown version of Go");
}

void go_table_close(struct go_table *table)
{
    free(table->relocated);
    *table = (struct go_table){0};
}
