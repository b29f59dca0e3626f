#include "common/plan/layout.h"

#include "common/elf/relocations.h"
#include "common/elf/unwind_table.h"
#include "common/patch/image.h"
#include "common/util/push.h"
#include "common/util/util.h"

#include <sys/param.h>

static int by_address(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* What the program may read or run. The loader's and the unwinder's tables hold no jump table. */
static bool is_program_section(const struct elf_section *section)
{
    return section->flags & SHF_ALLOC && section->type == SHT_PROGBITS && section->bytes.size &&
           strncmp(section->name, ".eh_frame", strlen(".eh_frame")) &&
           strcmp(section->name, ".gcc_except_table");
}

/* False if there are no sections, too many, or some that contradict the segments. */
static bool read_sections(const struct elf_file *file, struct code_segment *parts, size_t *count)
{
    for (size_t i = 1; i < file->section_count; i++) {
        struct elf_section section = elf_file_section(file, i);
        if (!is_program_section(&section))
            continue;
        struct bytes loaded = elf_file_loaded(file, section.file_vaddr);
        if (*count == ELF_SEGMENTS_MAX || loaded.size < section.bytes.size)
            return false;
        parts[(*count)++] = (struct code_segment){
            section.file_vaddr, section.bytes.size, loaded.data,
            section.flags & SHF_EXECINSTR && elf_file_is_code(file, section.file_vaddr)};
    }
    return *count;
}

int layout_read_segments(struct code_image *image, const struct elf_file *file)
{
    image->fixed_address = file->header->e_type == ET_EXEC;
    struct code_segment *parts = reallocarray(NULL, ELF_SEGMENTS_MAX, sizeof *parts);
    if (!parts)
        return -ENOMEM;
    image->segments = parts;
    if (read_sections(file, parts, &image->segment_count))
        return 0;
    image->segment_count = 0;
    for (size_t i = 0; i < file->segment_count; i++) {
        const Elf64_Phdr *segment = &file->segments[i];
        struct bytes bytes = bytes_slice(file->whole, segment->p_offset, segment->p_filesz);
        if (segment->p_type == PT_LOAD && bytes.size)
            parts[image->segment_count++] = (struct code_segment){
                segment->p_vaddr, bytes.size, bytes.data, segment->p_flags & PF_X};
    }
    return 0;
}

/* Of spans that share a start, the longest stays. */
static void sort_spans(struct code_span *spans, size_t *count)
{
    if (!*count)
        return;
    qsort(spans, *count, sizeof *spans, by_address);
    struct code_span *last = spans;
    for (size_t i = 1; i < *count; i++) {
        if (spans[i].file_vaddr == last->file_vaddr)
            last->size = MAX(last->size, spans[i].size);
        else
            *++last = spans[i];
    }
    *count = (size_t)(last + 1 - spans);
}

int layout_unwound_code(const struct elf_file *file, struct code_span **spans, size_t *count)
{
    *spans = NULL;
    *count = 0;
    struct unwind_table table = unwind_table_open(file);
    for (struct unwind_entry entry; unwind_table_next(&table, &entry);)
        if (TRY_PUSH(*spans, *count, entry.code) < 0)
            return -ENOMEM;
    sort_spans(*spans, count);
    return 0;
}

/* Narrows a search of sorted spans to those that start in one block of addresses. */
struct blocks {
    uint64_t low;
    unsigned shift;
    size_t count;
    size_t *first; /* for each block and one more, how many spans start before it */
};

static int blocks_open(struct blocks *blocks, const struct code_span *spans, size_t count)
{
    *blocks = (struct blocks){.low = count ? spans->file_vaddr : 0, .count = count / 2 + 2};
    while (count && (spans[count - 1].file_vaddr - blocks->low) >> blocks->shift >= blocks->count)
        blocks->shift++;
    if (!(blocks->first = calloc(blocks->count + 1, sizeof *blocks->first)))
        return -ENOMEM;
    for (size_t i = 0; i < count; i++)
        blocks->first[((spans[i].file_vaddr - blocks->low) >> blocks->shift) + 1]++;
    for (size_t block = 0; block < blocks->count; block++)
        blocks->first[block + 1] += blocks->first[block];
    return 0;
}

static struct code_span *span_at(const struct blocks *blocks, struct code_span *spans,
                                 uint64_t file_vaddr)
{
    uint64_t block = (file_vaddr - blocks->low) >> blocks->shift;
    if (!spans || block >= blocks->count)
        return NULL;
    size_t first = blocks->first[block], count = blocks->first[block + 1] - first;
    size_t below = sorted_below(spans + first, count, sizeof *spans, file_vaddr);
    return below < count && spans[first + below].file_vaddr == file_vaddr ? &spans[first + below]
                                                                          : NULL;
}

int layout_read_functions(struct code_image *image, const struct module *module)
{
    struct code_span *spans;
    struct blocks blocks = {0};
    size_t count;
    int result =
        layout_unwound_code(&module->file, &spans, &count) ?: blocks_open(&blocks, spans, count);
    size_t unwound = count, position = 0;
    for (struct symbol symbol; !result && module_next_symbol(module, &position, &symbol);) {
        if (symbol.kind != SYMBOL_FUNCTION && symbol.kind != SYMBOL_IFUNC)
            continue;
        struct code_span *known = span_at(&blocks, spans, symbol.file_vaddr);
        if (known)
            known->size = MAX(known->size, symbol.size);
        else
            result = TRY_PUSH(spans, count, (struct code_span){symbol.file_vaddr, symbol.size});
    }
    free(blocks.first);
    if (count > unwound)
        sort_spans(spans, &count);
    image->functions = spans;
    image->function_count = count;
    return result;
}

int layout_add_functions(struct code_image *image, const struct code_span *spans, size_t count)
{
    struct code_span *all =
        reallocarray((void *)image->functions, image->function_count + count + 1, sizeof *all);
    if (!all)
        return -ENOMEM;
    memcpy(all + image->function_count, spans, count * sizeof *all);
    image->functions = all;
    image->function_count += count;
    sort_spans(all, &image->function_count);
    return 0;
}

int layout_read(struct code_image *image, const struct module *module)
{
    return layout_read_segments(image, &module->file) ?: layout_read_functions(image, module);
}

struct entries {
    const struct module *module;
    const struct patch *patches;
    size_t patch_count;
    uint64_t *items;
    size_t count;
    int result;
};

static bool is_near(const struct entries *entries, struct code_span span)
{
    size_t next = sorted_below(entries->patches, entries->patch_count, sizeof *entries->patches,
                               MAX(span.file_vaddr, LAYOUT_NEAR) - LAYOUT_NEAR);
    return next < entries->patch_count &&
           entries->patches[next].function.file_vaddr < span.file_vaddr + span.size + LAYOUT_NEAR;
}

static void add_entry(struct entries *entries, uint64_t file_vaddr)
{
    if (!entries->result && elf_file_is_code(&entries->module->file, file_vaddr) &&
        is_near(entries, (struct code_span){file_vaddr, 0}))
        entries->result = TRY_PUSH(entries->items, entries->count, file_vaddr);
}

/* The relocated place counts too: if it is in code, those bytes must not be patched. */
static void add_relocations(struct entries *entries)
{
    struct relocations relocations = relocations_open(entries->module);
    for (struct relocation relocation; relocations_next(&relocations, &relocation);) {
        add_entry(entries, relocation.target_file_vaddr);
        add_entry(entries, relocation.place_file_vaddr);
    }
}

static void add_landing_pads(struct entries *entries)
{
    const struct elf_file *file = &entries->module->file;
    struct unwind_table table = unwind_table_open(file);
    size_t left = file->whole.size; /* damaged entries could all share one long table */
    for (struct unwind_entry entry; unwind_table_next(&table, &entry);) {
        if (!entry.lsda_file_vaddr || !is_near(entries, entry.code))
            continue;
        struct landing_pads pads = landing_pads_open(file, &entry);
        if (pads.call_sites.rest.size > left)
            continue;
        left -= pads.call_sites.rest.size;
        for (uint64_t pad; landing_pads_next(&pads, &pad);)
            add_entry(entries, pad);
    }
}

/* AArch64's "$x" says only that instructions follow. */
static void add_labels(struct entries *entries)
{
    size_t position = 0;
    for (struct symbol symbol; module_next_symbol(entries->module, &position, &symbol);)
        if (symbol.kind == SYMBOL_LABEL && strncmp(symbol.name, "$x", 2))
            add_entry(entries, symbol.file_vaddr);
}

int layout_add_entries(struct code_image *image, const struct module *module,
                       const struct patch *patches, size_t count)
{
    struct entries entries = {module, patches, .patch_count = count};
    add_relocations(&entries);
    add_landing_pads(&entries);
    add_labels(&entries);
    if (entries.count)
        qsort(entries.items, entries.count, sizeof *entries.items, by_address);
    image->entries = entries.items;
    image->entry_count = entries.count;
    return entries.result;
}

int layout_add_slots(struct code_image *image, const struct module *module,
                     bool (*looks_at_caller)(const char *symbol))
{
    uint64_t *slots = NULL;
    struct code_slot *own = NULL;
    size_t count = 0, own_count = 0;
    int result = 0;
    struct relocations relocations = relocations_open(module);
    for (struct relocation relocation; !result && relocations_next(&relocations, &relocation);) {
        if (!relocation.symbol)
            continue;
        if (looks_at_caller(relocation.symbol))
            result = TRY_PUSH(slots, count, relocation.place_file_vaddr);
        else if (relocation.target_file_vaddr)
            result = TRY_PUSH(
                own, own_count,
                (struct code_slot){relocation.place_file_vaddr, relocation.target_file_vaddr});
    }
    if (count)
        qsort(slots, count, sizeof *slots, by_address);
    if (own_count)
        qsort(own, own_count, sizeof *own, by_address);
    image->caller_slots = slots;
    image->caller_slot_count = count;
    image->own_slots = own;
    image->own_slot_count = own_count;
    return result;
}

void layout_free(struct code_image *image)
{
    free((void *)image->segments);
    free((void *)image->functions);
    free((void *)image->entries);
    free((void *)image->caller_slots);
    free((void *)image->own_slots);
    free((void *)image->hashed);
    free((void *)image->bypasses);
    *image = (struct code_image){0};
}
