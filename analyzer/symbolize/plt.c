#include "analyzer/symbolize/plt.h"

#include "common/elf/relocations.h"
#include "common/patch/arch.h"
#include "common/util/util.h"

/* An IFUNC's slot has no symbol, but the address of its resolver. A static program lists its
 * relocations only in a section. */
static const char *symbol_of_slot(const struct binary *binary, uint64_t slot)
{
    struct relocations relocations = relocations_open(&binary->module);
    if (!relocations.plt.size)
        relocations.plt = elf_file_section_named(&binary->module.file, ".rela.plt").bytes;
    for (struct relocation found; relocations_next(&relocations, &found);)
        if (found.place_file_vaddr == slot)
            return found.symbol ?: binary_symbol_at(binary, found.target_file_vaddr);
    return NULL;
}

/* Entries differ in size by CPU, linker and option. But each reads its slot first, after at most a
 * landing instruction, so the entry is that of the last such read up to the address. */
static void find_entry(const struct binary *binary, const struct code_segment *code,
                       uint64_t file_vaddr, struct plt_entry *entry)
{
    enum { ALIGNMENT = 16, LOOK_BACK = 32 };
    uint64_t offset = (file_vaddr - code->file_vaddr) / ALIGNMENT * ALIGNMENT, slot = 0;
    uint64_t at = code->file_vaddr + (offset > LOOK_BACK ? offset - LOOK_BACK : 0), start = at;
    *entry = (struct plt_entry){.file_vaddr = code->file_vaddr};
    struct instruction instruction;
    struct effects effects;
    while (start <= file_vaddr && arch_decode_effects(code, at, &instruction, &effects)) {
        if (effects.slot) {
            slot = effects.slot;
            entry->file_vaddr = start;
        }
        at = instruction_end(&instruction);
        start = instruction.landing ? instruction.file_vaddr : at;
    }
    entry->symbol = slot ? symbol_of_slot(binary, slot) : NULL;
    if (!entry->symbol)
        entry->file_vaddr = code->file_vaddr;
}

bool plt_find(const struct binary *binary, uint64_t file_vaddr, struct plt_entry *entry)
{
    static const char *const names[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct elf_section section = elf_file_section_named(&binary->module.file, names[i]);
        const struct code_segment code = {section.file_vaddr, section.bytes.size,
                                          section.bytes.data, true};
        if (file_vaddr - code.file_vaddr < code.size) {
            find_entry(binary, &code, file_vaddr, entry);
            return true;
        }
    }
    return false;
}
