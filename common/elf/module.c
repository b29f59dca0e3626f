#include "common/elf/module.h"

#include <sys/param.h>

/* Every name must end within the strings. */
static struct symbol_table checked_table(struct bytes symbols, struct bytes strings)
{
    if (!strings.size || strings.data[strings.size - 1])
        return (struct symbol_table){0};
    return (struct symbol_table){symbols, strings};
}

static struct symbol_table section_table(const struct elf_file *file, uint32_t type)
{
    struct elf_section symbols = elf_file_section_of_type(file, type);
    return checked_table(symbols.bytes, elf_file_section(file, symbols.link).bytes);
}

static uint32_t word_of(struct bytes words, uint64_t index)
{
    uint32_t word = 0;
    bytes_element(words, index, &word, sizeof word);
    return word;
}

/* Only the hash tables give the count. In DT_GNU_HASH, the last chain ends at the last symbol, with
 * an odd word. */
static uint64_t count_dynamic_symbols(const struct elf_file *file)
{
    uint64_t plain = elf_file_dynamic(file, DT_HASH), gnu = elf_file_dynamic(file, DT_GNU_HASH);
    if (plain || !gnu)
        return plain ? word_of(elf_file_loaded(file, plain), 1) : 0;
    struct bytes table = elf_file_loaded(file, gnu);
    uint64_t bucket_count = word_of(table, 0), first = word_of(table, 1), last = 0;
    struct bytes buckets = bytes_from(table, 16 + 8ULL * word_of(table, 2));
    struct bytes chains = bytes_from(buckets, 4 * bucket_count);
    for (uint64_t i = 0; chains.size && i < bucket_count; i++)
        last = MAX(last, word_of(buckets, i));
    if (last < first)
        return first;
    while (last - first < chains.size / 4 && !(word_of(chains, last - first) & 1))
        last++;
    return last + 1;
}

/* The dynamic symbol table as the loader finds it, without section headers. */
static struct symbol_table loaded_table(const struct elf_file *file)
{
    struct bytes rest = elf_file_loaded(file, elf_file_dynamic(file, DT_SYMTAB));
    return checked_table(bytes_slice(rest, 0, count_dynamic_symbols(file) * sizeof(Elf64_Sym)),
                         elf_file_dynamic_table(file, DT_STRTAB, DT_STRSZ));
}

int module_open(struct module *module, const char *path, const char *open_path, const char *folders,
                struct error *err)
{
    struct elf_file file;
    if (elf_file_open(&file, open_path, err) < 0 || elf_file_check_loadable(&file, err) < 0) {
        elf_file_close(&file);
        *module = (struct module){0};
        return error_prefix(err, "cannot read '%s'", path);
    }
    module_adopt(module, &file, path, folders);
    return 0;
}

void module_adopt(struct module *module, const struct elf_file *file, const char *path,
                  const char *folders)
{
    *module = (struct module){.file = *file};
    module->dynamic = section_table(&module->file, SHT_DYNSYM);
    if (!module->dynamic.symbols.size)
        module->dynamic = loaded_table(&module->file);

    /* A debug file comes first, since `strip -x` and the like leave an incomplete table. */
    debug_file_find(&module->debug, &module->file, path, folders);
    module->full = section_table(&module->debug.file, SHT_SYMTAB);
    if (module_is_stripped(module))
        module->full = section_table(&module->file, SHT_SYMTAB);
    if (module_is_stripped(module)) {
        debug_file_open_embedded(&module->embedded, &module->file);
        module->full = section_table(&module->embedded, SHT_SYMTAB);
    }
}

void module_close_symbols(struct module *module)
{
    elf_file_close(&module->debug.file);
    elf_file_close(&module->embedded);
    module->dynamic = module->full = (struct symbol_table){0};
}

void module_close(struct module *module)
{
    module_close_symbols(module);
    elf_file_close(&module->file);
}

static enum symbol_kind kind_of(const struct module *module, const Elf64_Sym *entry)
{
    if (entry->st_shndx == SHN_UNDEF)
        return SYMBOL_IMPORT;
    if (entry->st_shndx == SHN_ABS)
        return SYMBOL_DATA;
    unsigned type = ELF64_ST_TYPE(entry->st_info);
    if (type == STT_NOTYPE && elf_file_is_code(&module->file, entry->st_value))
        return SYMBOL_LABEL;
    if (type == STT_GNU_IFUNC)
        return SYMBOL_IFUNC;
    return type == STT_FUNC ? SYMBOL_FUNCTION : SYMBOL_DATA;
}

static inline bool read_symbol(const struct module *module, const struct symbol_table *table,
                               size_t index, struct symbol *symbol)
{
    Elf64_Sym entry;
    if (!bytes_element(table->symbols, index, &entry, sizeof entry) || !entry.st_name ||
        entry.st_name >= table->strings.size || ELF64_ST_TYPE(entry.st_info) == STT_FILE)
        return false;
    /* A table, since the CPU could not predict a branch on it. */
    static const uint8_t bindings[16] = {[STB_LOCAL] = SYMBOL_LOCAL, [STB_WEAK] = SYMBOL_WEAK};
    _Static_assert(SYMBOL_GLOBAL == 0, "any other binding is global");
    *symbol = (struct symbol){
        .name = (const char *)table->strings.data + entry.st_name,
        .file_vaddr = entry.st_value,
        .size = entry.st_size,
        .kind = kind_of(module, &entry),
        .binding = bindings[ELF64_ST_BIND(entry.st_info)],
    };
    return true;
}

bool module_dynamic_symbol(const struct module *module, size_t index, struct symbol *symbol)
{
    return read_symbol(module, &module->dynamic, index, symbol);
}

bool module_next_symbol(const struct module *module, size_t *position, struct symbol *symbol)
{
    size_t dynamic = module->dynamic.symbols.size / sizeof(Elf64_Sym);
    while (*position < dynamic + module->full.symbols.size / sizeof(Elf64_Sym)) {
        size_t index = (*position)++;
        bool is_dynamic = index < dynamic;
        if (read_symbol(module, is_dynamic ? &module->dynamic : &module->full,
                        is_dynamic ? index : index - dynamic, symbol))
            return true;
    }
    return false;
}

/* Linkers put a nameless file before the symbols that they made local. */
static bool is_one_source_file(const struct symbol_table *table, const Elf64_Sym *entry)
{
    if (entry->st_name >= table->strings.size)
        return false;
    const char *name = (const char *)table->strings.data + entry->st_name;
    return *name && strcmp(name, "<artificial>") && !strstr(name, ".ltrans");
}

/* Each STT_FILE symbol comes before the local symbols of its file. */
size_t module_source_file(const struct module *module, struct source_cursor *cursor,
                          size_t position)
{
    size_t dynamic = module->dynamic.symbols.size / sizeof(Elf64_Sym);
    Elf64_Sym entry = {.st_info = ELF64_ST_INFO(STB_GLOBAL, STT_NOTYPE)};
    while (dynamic + cursor->index < position &&
           bytes_element(module->full.symbols, cursor->index++, &entry, sizeof entry))
        if (ELF64_ST_TYPE(entry.st_info) == STT_FILE)
            cursor->file = is_one_source_file(&module->full, &entry) ? cursor->index : 0;
    bool is_static = ELF64_ST_BIND(entry.st_info) == STB_LOCAL &&
                     ELF64_ST_VISIBILITY(entry.st_other) == STV_DEFAULT;
    return is_static ? cursor->file : 0;
}
