/* The image is anonymous memory, so the process needs no access to our files. A page with no access
 * lies before it, so that the kernel merges it with no other mapping, and it can be found again. */
#include "preload/injector/inject.h"

#include "common/control/borrow.h"
#include "preload/injector/borrow.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>

enum { STUB_ROOM = 256 };

struct layout {
    uint64_t variables; /* where the pages that are written begin */
    uint64_t file_end, end;
};

static struct layout layout_of(const struct elf_file *file)
{
    uint64_t page = (uint64_t)getpagesize();
    struct layout layout = {.variables = UINT64_MAX};
    for (const Elf64_Phdr *at = file->segments; at < file->segments + file->segment_count; at++) {
        if (at->p_type != PT_LOAD)
            continue;
        if (at->p_flags & PF_W)
            layout.variables = MIN(layout.variables, at->p_vaddr / page * page);
        layout.file_end = at->p_filesz ? at->p_vaddr + at->p_filesz : layout.file_end;
        layout.end = roundup(at->p_vaddr + at->p_memsz, page);
    }
    return layout;
}

/* The image imports nothing, so all of its relocations are relative. The caller frees it. */
static uint8_t *load(const struct elf_file *file, const struct layout *layout, uint64_t start)
{
    uint8_t *image = calloc(layout->file_end + 1, 1);
    for (size_t i = 0; image && i < file->segment_count; i++) {
        const Elf64_Phdr *segment = &file->segments[i];
        if (segment->p_type == PT_LOAD && segment->p_filesz)
            memcpy(image + segment->p_vaddr, file->whole.data + segment->p_offset,
                   segment->p_filesz);
    }
    struct bytes table = elf_file_dynamic_table(file, DT_RELA, DT_RELASZ);
    Elf64_Rela relocation;
    for (size_t i = 0; image && bytes_element(table, i, &relocation, sizeof relocation); i++) {
        uint64_t value = ELF64_R_SYM(relocation.r_info) ? 0 : start + (uint64_t)relocation.r_addend;
        memcpy(image + relocation.r_offset, &value, sizeof value);
    }
    return image;
}

/* The first system calls need a stub in code that the process has already. The vDSO's last page is
 * never full, and belongs to no file. Returns the address of its last STUB_ROOM bytes, or 0. */
static uint64_t place_stub(const struct process *process)
{
    static const char unused[STUB_ROOM];
    size_t size = (size_t)(borrow_end - borrow_call);
    const struct mapping *vdso =
        process_mapping_at(process, process_auxiliary(process, AT_SYSINFO_EHDR));
    uint64_t place = vdso ? vdso->end - STUB_ROOM : 0;
    char found[STUB_ROOM];
    bool is_free = place && process_read(process, place, found, sizeof found) &&
                   (!memcmp(found, unused, sizeof found) || !memcmp(found, borrow_call, size));
    return is_free && process_write(process, place, borrow_call, size) ? place : 0;
}

static long call_in(struct tracee *thread, uint64_t stubs, long number, uint64_t start,
                    uint64_t size, int protection)
{
    struct borrowed_call call = {
        stubs + (uint64_t)(borrow_system_call - borrow_call), (uint64_t)number,
        .arguments = {start, size, (uint64_t)protection,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, UINT64_MAX}};
    return borrow(thread, &call) ? call.result : -EAGAIN;
}

/* All starts out executable, since a process may forbid making memory so later. Returns where the
 * image is to start, or a negative errno. */
static long make_room(struct tracee *thread, uint64_t stubs, const struct layout *layout)
{
    uint64_t size = INJECTED_ALIGNMENT + layout->end;
    long room = call_in(thread, stubs, SYS_mmap, 0, size, PROT_READ | PROT_EXEC);
    if (room < 0)
        return room;
    uint64_t start = roundup((uint64_t)room + 1, INJECTED_ALIGNMENT),
             variables = start + layout->variables;
    long error =
        call_in(thread, stubs, SYS_mprotect, (uint64_t)room, start - (uint64_t)room, PROT_NONE)
            ?: call_in(thread, stubs, SYS_mprotect, variables, (uint64_t)room + size - variables,
                       PROT_READ | PROT_WRITE);
    if (error)
        call_in(thread, stubs, SYS_munmap, (uint64_t)room, size, 0);
    return error ?: (long)start;
}

static int map_image(struct core *core, struct tracee *stopped, const struct layout *layout,
                     struct error *err)
{
    struct tracee own;
    if (!stopped && tracee_stop_any(&own, core->process, err) < 0)
        return err->code;
    uint64_t stubs = place_stub(core->process);
    long start = stubs ? make_room(stopped ?: &own, stubs, layout) : 0;
    if (!stopped)
        tracee_release(&own);
    if (!stubs)
        return error_set(err, -ENOTSUP,
                         "its code cannot be written, or it has no vDSO; start it under hwprof "
                         "record");
    process_write(core->process, stubs, (char[STUB_ROOM]){0}, STUB_ROOM);
    if (start < 0)
        return error_set(err, (int)start, "it cannot map %u MiB of memory for hwprof's code: %s",
                         (unsigned)(layout->end >> 20) + 1, strerror((int)-start));
    core->start = (uint64_t)start;
    return 0;
}

/* The ELF header comes last, so that an image which is found is whole. */
int inject(struct core *core, struct tracee *stopped, struct error *err)
{
    const struct elf_file *file = core_file(err);
    if (!file)
        return err->code;
    struct layout layout = layout_of(file);
    bool is_new = !core->start || !core->is_our_build;
    if (is_new && map_image(core, stopped, &layout, err) < 0)
        return err->code;
    AUTO_FREE uint8_t *image = load(file, &layout, core->start);
    uint64_t from = is_new ? SELFMAG : layout.variables;
    if (!image)
        return error_set(err, -ENOMEM, "out of memory");
    if (!process_write(core->process, core->start + from, image + from, layout.file_end - from) ||
        !process_write(core->process, core->start, image, is_new ? SELFMAG : 0) ||
        !process_list_mappings(core->process) || core_find(core, core->process, err) < 0 ||
        !core->start)
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it does not see AUTO_FREE
        return error_set(err, -ESRCH, "it has ended, or has executed another program");
    return 0;
}
