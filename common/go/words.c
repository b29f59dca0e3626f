#include "common/go/words.h"

#include "common/elf/relocations.h"

enum { WORD = sizeof(uint64_t) };

static bool has_relocated_pointers(const struct module *module)
{
    return module->file.header->e_type == ET_DYN;
}

bool go_words_read(const struct module *module, uint64_t file_vaddr, void *copy, size_t size)
{
    struct bytes bytes = bytes_slice(elf_file_loaded(&module->file, file_vaddr), 0, size);
    if (bytes.size < WORD)
        return false;
    memcpy(copy, bytes.data, size);
    struct relocations relocations = relocations_open(module);
    for (struct relocation next;
         has_relocated_pointers(module) && relocations_next(&relocations, &next);) {
        uint64_t offset = next.place_file_vaddr - file_vaddr;
        uint64_t target = next.target_file_vaddr ?: next.data_file_vaddr;
        if (offset <= size - WORD && target)
            memcpy((uint8_t *)copy + offset, &target, WORD);
    }
    return true;
}

bool go_words_search(const struct module *module,
                     bool (*visit)(void *context, uint64_t place, uint64_t target), void *context)
{
    const struct elf_file *file = &module->file;
    if (has_relocated_pointers(module)) {
        struct relocations relocations = relocations_open(module);
        for (struct relocation next; relocations_next(&relocations, &next);)
            if (visit(context, next.place_file_vaddr,
                      next.target_file_vaddr ?: next.data_file_vaddr))
                return true;
        return false;
    }
    for (size_t i = 0; i < file->segment_count; i++) {
        const Elf64_Phdr *segment = &file->segments[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
            continue;
        uint64_t start = segment->p_vaddr + -segment->p_vaddr % WORD, target;
        struct bytes words = elf_file_loaded(file, start);
        for (size_t j = 0; bytes_element(words, j, &target, WORD); j++)
            if (target && visit(context, start + j * WORD, target))
                return true;
    }
    return false;
}
