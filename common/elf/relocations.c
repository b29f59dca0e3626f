#include "common/elf/relocations.h"

#include "common/elf/arch.h"

/* The loader ignores a jump slot's addend, in which `ld -z mark-plt` keeps its PLT entry. */
static uint64_t addend_of(const Elf64_Rela *entry)
{
    return ELF64_R_TYPE(entry->r_info) == arch_jump_slot_type ? 0 : (uint64_t)entry->r_addend;
}

/* Of DT_RELR, which older headers lack. */
enum { TAG_RELR_SIZE = 35, TAG_RELR = 36, WORD = sizeof(uint64_t), BITMAP_WORDS = 63 };

struct relocations relocations_open(const struct module *module)
{
    return (struct relocations){
        .module = module,
        .plain = elf_file_dynamic_table(&module->file, DT_RELA, DT_RELASZ),
        .plt = elf_file_dynamic_table(&module->file, DT_JMPREL, DT_PLTRELSZ),
        .packed = elf_file_dynamic_table(&module->file, TAG_RELR, TAG_RELR_SIZE),
    };
}

static bool take_plain(const struct module *module, struct bytes *table,
                       struct relocation *relocation)
{
    Elf64_Rela entry;
    if (!bytes_element(*table, 0, &entry, sizeof entry))
        return false;
    *table = bytes_from(*table, sizeof entry);
    struct symbol symbol = {0};
    module_dynamic_symbol(module, ELF64_R_SYM(entry.r_info), &symbol);
    bool known = symbol.kind != SYMBOL_IMPORT && symbol.kind != SYMBOL_DATA;
    uint64_t target = symbol.file_vaddr + addend_of(&entry);
    *relocation = (struct relocation){entry.r_offset, known ? target : 0, symbol.name,
                                      symbol.kind == SYMBOL_DATA ? target : 0};
    return true;
}

/* DT_RELR: an even word is an address, and an odd one is a bitmap of the next 63 words. */
static bool take_packed(struct relocations *rest, struct relocation *relocation)
{
    while (!rest->bitmap) {
        if (!rest->packed.size)
            return false;
        uint64_t word = bytes_take(&rest->packed, WORD);
        bool is_map = word & 1;
        rest->bitmap = is_map ? word >> 1 : 1;
        rest->bitmap_place = is_map ? rest->next_place : word;
        rest->next_place = rest->bitmap_place + (is_map ? BITMAP_WORDS * WORD : WORD);
    }
    uint64_t place = rest->bitmap_place + WORD * (uint64_t)__builtin_ctzll(rest->bitmap);
    rest->bitmap &= rest->bitmap - 1;
    struct bytes addend = elf_file_loaded(&rest->module->file, place);
    *relocation = (struct relocation){place, bytes_take(&addend, WORD), NULL, 0};
    return true;
}

bool relocations_next(struct relocations *relocations, struct relocation *relocation)
{
    return take_plain(relocations->module, &relocations->plain, relocation) ||
           take_plain(relocations->module, &relocations->plt, relocation) ||
           take_packed(relocations, relocation);
}
