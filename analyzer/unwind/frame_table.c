#include "analyzer/unwind/frame_table.h"

#include "analyzer/unwind/fault_guard.h"
#include "analyzer/util/memory.h"
#include "common/elf/debug_file.h"
#include "common/elf/unwind_table.h"
#include "common/patch/image.h"
#include "common/unwind/rules.h"
#include "common/unwind/signing.h"
#include "common/util/util.h"

#include <sys/param.h>

struct fde {
    uint64_t file_vaddr;
    uint32_t size, offset;
};

struct frames {
    struct section section;
    void *copy;       /* of its bytes, if they had to be changed */
    struct fde *fdes; /* by address */
    size_t count;
};

struct frame_table {
    const struct elf_file *file;
    const char *path;
    bool is_of_probe;
    unw_addr_space_t space;
    struct frames eh, debug;
    bool has_sought_debug;
};

static int by_address(const void *left, const void *right)
{
    const struct fde *a = left, *b = right;
    return ORDER(a->file_vaddr, b->file_vaddr);
}

static void index_frames(struct frames *frames, struct unwind_table table)
{
    struct bytes bytes = table.whole.rest;
    frames->section =
        (struct section){table.whole.end_file_vaddr - bytes.size, bytes.size, bytes.data};
    if (CPU_SIGNS_RETURN_ADDRESSES && bytes.size) {
        if (!frames->copy)
            frames->copy = memcpy(memory_calloc(1, bytes.size), bytes.data, bytes.size);
        signing_hide(frames->copy, bytes.size, frames->section.address);
        frames->section.bytes = frames->copy;
    }
    for (struct unwind_entry entry; unwind_table_next(&table, &entry);)
        if (entry.code.size && entry.code.size <= UINT32_MAX)
            ARRAY_PUSH(frames->fdes, frames->count,
                       (struct fde){entry.code.file_vaddr, (uint32_t)entry.code.size,
                                    (uint32_t)entry.offset});
    ARRAY_SORT(frames->fdes, frames->count, by_address);
}

/* Where .debug_frame marks a CIE by all ones and points to it from the section's start, .eh_frame
 * marks it by 0 and points back to it from the FDE. */
static void *copy_as_eh_frame(struct bytes section)
{
    uint8_t *copy = memcpy(memory_calloc(1, section.size), section.data, section.size);
    for (size_t at = 0; at + 8 <= section.size; at += 4 + (size_t)load32(copy + at)) {
        uint32_t id = load32(copy + at + 4);
        id = id == UINT32_MAX ? 0 : (uint32_t)(at + 4) - id;
        if (load32(copy + at))
            memcpy(copy + at + 4, &id, sizeof id);
    }
    return copy;
}

static void read_debug_frames(struct frame_table *table)
{
    table->has_sought_debug = true;
    struct debug_file debug = {0};
    struct bytes section = elf_file_debug_section(table->file, ".debug_frame");
    AUTO_FREE char *folders = debug_file_folders();
    if (!section.size && folders) {
        debug_file_find(&debug, table->file, table->path, folders);
        section = elf_file_debug_section(&debug.file, ".debug_frame");
    }
    /* Its addresses are absolute, so it may lie anywhere near the code. */
    const Elf64_Phdr *first = elf_file_segment(table->file, PT_LOAD);
    if (section.size) {
        section.data = table->debug.copy = copy_as_eh_frame(section);
        index_frames(&table->debug, unwind_table_of(section, first->p_vaddr + sizeof(Elf64_Ehdr)));
    }
    elf_file_close(&debug.file);
}

struct frame_table *frame_table_open(const struct elf_file *file, const char *path,
                                     bool is_of_probe)
{
    struct frame_table *table = memory_calloc(1, sizeof *table);
    *table = (struct frame_table){file, path, is_of_probe, .space = machine_address_space()};
    if (!table->space)
        memory_exhausted();
    index_frames(&table->eh, unwind_table_open(file));
    return table;
}

void frame_table_close(struct frame_table *table)
{
    if (!table)
        return;
    unw_destroy_addr_space(table->space);
    free(table->eh.fdes);
    free(table->debug.fdes);
    free(table->eh.copy);
    free(table->debug.copy);
    free(table);
}

static const struct fde *fde_at(const struct frames *frames, uint64_t file_vaddr)
{
    size_t below = sorted_below(frames->fdes, frames->count, sizeof(struct fde), file_vaddr + 1);
    const struct fde *fde = below ? &frames->fdes[below - 1] : NULL;
    return fde && file_vaddr - fde->file_vaddr < fde->size ? fde : NULL;
}

struct question {
    struct unwind_sections sections;
    uint64_t file_vaddr;
    struct unwind_rule *rule;
};

static void ask_libunwind(void *context)
{
    const struct question *question = context;
    bool uses_ip;
    *question->rule = rule_at(&question->sections, question->file_vaddr, &uses_ip);
}

bool frame_table_find(struct frame_table *table, uint64_t file_vaddr, struct unwind_rule *rule,
                      struct code_span *function)
{
    const struct frames *frames = fde_at(&table->eh, file_vaddr) ? &table->eh : &table->debug;
    if (frames == &table->debug && !table->has_sought_debug)
        read_debug_frames(table);
    const struct fde *fde = fde_at(frames, file_vaddr);
    if (!fde)
        return false;
    *function = (struct code_span){fde->file_vaddr, fde->size};

    /* An .eh_frame_hdr with this one entry, placed behind the frames. */
    union {
        struct eh_frame_hdr header;
        char room[sizeof(struct eh_frame_hdr) + 2 * sizeof(int32_t)];
    } index = {.room = {0}};
    uint64_t address = roundup(frames->section.address + frames->section.size, 8) + 16;
    index.header.count = 1;
    index.header.entries[0].code = (int32_t)(fde->file_vaddr - address);
    index.header.entries[0].fde = (int32_t)(frames->section.address + fde->offset - address);
    struct question question = {
        {{address, sizeof index, &index}, frames->section, table->space, table->is_of_probe},
        file_vaddr,
        rule};
    if (!fault_guard_run(ask_libunwind, &question))
        *rule = (struct unwind_rule){.is_missing = true};
    return true;
}
