#include "preload/injector/call_frames.h"

#include "common/go/pclntab.h"
#include "common/unwind/signing.h"
#include "common/util/push.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <uthash.h>

enum { HEAD_BYTES = 1024, EXPRESSION_DEPTH = 8 };

struct table {
    uint64_t start, end, load_bias;
    struct elf_file file; /* closed for the injected core's, which is shared */
    Dwarf_CFI *cfi;       /* or NULL */
    struct go_table go;   /* it has no functions in a module without Go */
    struct signed_code signed_code;
};

struct known_frame {
    uint64_t address;
    Dwarf_Frame *frame; /* or NULL */
    enum signing signing;
    UT_hash_handle hh;
};

struct call_frames {
    struct table *tables;
    size_t count;
    struct known_frame *known;
};

/* Fills in the load bias, if the process has mapped this very file. */
static bool is_mapped(struct table *table, const struct elf_file *file,
                      const struct process *process, const struct mapping *mapping)
{
    const Elf64_Phdr *first = elf_file_segment(file, PT_LOAD);
    for (const Elf64_Phdr *at = file->segments; at < file->segments + file->segment_count; at++)
        if (at->p_type == PT_LOAD && at->p_flags & PF_X &&
            at->p_offset < mapping->offset + (mapping->end - mapping->start))
            table->load_bias = mapping->start - mapping->offset - (at->p_vaddr - at->p_offset);
    char head[HEAD_BYTES];
    size_t size = MIN(sizeof head, first ? first->p_filesz : 0);
    return size && size <= file->whole.size &&
           process_read(process, table->load_bias + first->p_vaddr, head, size) &&
           !memcmp(head, file->whole.data, size);
}

static bool open_path(struct table *table, const struct process *process,
                      const struct mapping *mapping, const char *path)
{
    struct stat found;
    struct error ignored;
    if (!stat(path, &found) && S_ISREG(found.st_mode) &&
        !elf_file_open(&table->file, path, &ignored) &&
        is_mapped(table, &table->file, process, mapping))
        return true;
    elf_file_close(&table->file);
    return false;
}

/* Only root may use the first. The others serve a container, a chroot, and a deleted program. */
static bool open_file(struct table *table, const struct process *process,
                      const struct mapping *mapping)
{
    char paths[4][PATH_MAX + 64];
    pid_t id = process->live_tid;
    snprintf(paths[0], sizeof *paths, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, id, mapping->start,
             mapping->end);
    snprintf(paths[1], sizeof *paths, "/proc/%d/root%s", id, mapping->path);
    snprintf(paths[2], sizeof *paths, "%s", mapping->path);
    snprintf(paths[3], sizeof *paths, "/proc/%d/exe", id);
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        if (open_path(table, process, mapping, paths[i]))
            return true;
    return false;
}

static const struct elf_file *open_module(struct table *table, const struct core *core,
                                          const struct mapping *mapping)
{
    const struct process *process = core->process;
    struct error ignored;
    size_t size = mapping->end - mapping->start;
    if (core->is_injected && mapping->start == core->start) {
        table->load_bias = core->start;
        return core->is_our_build ? core_file(&ignored) : NULL;
    }
    if (!strcmp(mapping->path, "[vdso]")) {
        void *copy = process_copy(process, mapping->start, size);
        table->load_bias = mapping->start;
        return copy && !elf_file_open_memory(&table->file, copy, size, &ignored) ? &table->file
                                                                                 : NULL;
    }
    return *mapping->path == '/' && open_file(table, process, mapping) ? &table->file : NULL;
}

static void close_table(struct table *table)
{
    free(table->signed_code.spans);
    go_table_close(&table->go);
    dwarf_cfi_end(table->cfi);
    elf_file_close(&table->file);
}

struct call_frames *call_frames_open(const struct core *core)
{
    struct call_frames *frames = calloc(1, sizeof *frames);
    for (size_t i = 0; frames && i < core->process->mapping_count; i++) {
        const struct mapping *mapping = &core->process->mappings[i];
        struct table table = {mapping->start, .end = mapping->end};
        const struct elf_file *file = mapping->is_code ? open_module(&table, core, mapping) : NULL;
        if (file && !(cpu_can_sign_addresses() && signing_read(&table.signed_code, file) < 0))
            table.cfi = dwarf_getcfi_elf(file->elf);
        Dwarf_Frame *none;
        if (table.cfi) /* a table with no index is read whole by its first miss */
            dwarf_cfi_addrframe(table.cfi, 0, &none);
        struct error ignored;
        if (table.file.elf && go_is_in_file(&table.file))
            go_table_open(&table.go, &(struct module){.file = table.file}, &ignored);
        if (!(table.cfi || table.go.function_count) ||
            TRY_PUSH(frames->tables, frames->count, table) < 0)
            close_table(&table);
    }
    return frames;
}

void call_frames_close(struct call_frames *frames)
{
    if (!frames)
        return;
    struct known_frame *known = frames->known;
    HASH_CLEAR(hh, frames->known);
    for (struct known_frame *next; known; known = next) {
        next = known->hh.next;
        free(known->frame);
        free(known);
    }
    for (size_t i = 0; i < frames->count; i++)
        close_table(&frames->tables[i]);
    free(frames->tables);
    free(frames);
}

const char *call_frames_go_function(const struct call_frames *frames, uint64_t address)
{
    struct go_function function;
    for (const struct table *at = frames->tables; at < frames->tables + frames->count; at++)
        if (address >= at->start && address < at->end && at->go.function_count &&
            go_function_at(&at->go, address - at->load_bias, &function))
            return function.flags & GO_FUNCTION_NOT_GO ? NULL : function.name;
    return NULL;
}

bool call_frames_have_go(const struct call_frames *frames)
{
    for (size_t i = 0; i < frames->count; i++)
        if (frames->tables[i].go.function_count)
            return true;
    return false;
}

static const struct known_frame *frame_at(struct call_frames *frames, uint64_t address)
{
    struct known_frame *known;
    HASH_FIND(hh, frames->known, &address, sizeof address, known);
    if (known || !(known = calloc(1, sizeof *known)))
        return known;
    known->address = address;
    for (size_t i = 0; i < frames->count; i++) {
        const struct table *table = &frames->tables[i];
        if (address < table->start || address >= table->end || !table->cfi)
            continue;
        if (dwarf_cfi_addrframe(table->cfi, address - table->load_bias, &known->frame))
            known->frame = NULL;
        known->signing = signing_at(&table->signed_code, address - table->load_bias);
    }
    HASH_ADD(hh, frames->known, address, sizeof address, known);
    return known;
}

struct location {
    uint64_t value;
    bool is_address; /* of the value */
};

/* Knows what compilers emit for ordinary and realigned frames, and linkers for the PLT. */
static bool evaluate(const Dwarf_Op *ops, size_t count, const struct frame_registers *registers,
                     const struct step *step, struct location *location)
{
    uint64_t stack[EXPRESSION_DEPTH] = {0}, *top = stack + 1; /* two zeros lie below the first */
    location->is_address = true;
    for (const Dwarf_Op *op = ops; op < ops + count; op++) {
        bool is_numbered = op->atom == DW_OP_bregx || op->atom == DW_OP_regx;
        uint64_t number = is_numbered ? op->number : (uint64_t)op->atom - DW_OP_breg0;
        if (top == stack || top == stack + EXPRESSION_DEPTH - 1)
            return false;
        if (is_numbered || number <= DW_OP_breg31 - DW_OP_breg0) {
            if (number >= CPU_DWARF_REGISTERS)
                return false;
            *++top = registers->of[number] + (is_numbered ? op->number2 : op->number);
            location->is_address = op->atom != DW_OP_regx;
        } else if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31) {
            *++top = (uint64_t)op->atom - DW_OP_lit0;
        } else if (op->atom == DW_OP_call_frame_cfa) {
            *++top = step->cfa;
        } else if (op->atom == DW_OP_plus_uconst) {
            *top += op->number;
        } else if (op->atom == DW_OP_stack_value) {
            location->is_address = false;
        } else if (op->atom == DW_OP_plus) {
            top--, top[0] += top[1];
        } else if (op->atom == DW_OP_and) {
            top--, top[0] &= top[1];
        } else if (op->atom == DW_OP_shl) {
            top--, top[0] <<= top[1] % 64;
        } else if (op->atom == DW_OP_ge) {
            top--, top[0] = top[0] >= top[1];
        } else if (op->atom != DW_OP_deref || !step->read(step->context, *top, top)) {
            return false;
        }
    }
    location->value = *top;
    return count;
}

enum step_result call_frames_step(struct call_frames *frames, uint64_t address,
                                  struct frame_registers *registers, struct step *step)
{
    const struct known_frame *known = frame_at(frames, address);
    Dwarf_Frame *frame = known ? known->frame : NULL;
    Dwarf_Op own_ops[3], *ops;
    size_t count;
    bool is_signal_frame;
    struct location location;
    int return_column = frame ? dwarf_frame_info(frame, NULL, NULL, &is_signal_frame) : -1;
    if (return_column < 0 || return_column >= CPU_DWARF_REGISTERS)
        return STEP_UNKNOWN;
    if (is_signal_frame)
        return STEP_SIGNAL_FRAME;
    if (dwarf_frame_cfa(frame, &ops, &count) || !evaluate(ops, count, registers, step, &location))
        return STEP_UNKNOWN;
    step->cfa = location.value;
    step->slot = 0;
    step->signing = known->signing;
    step->saves_exception_registers = false;
    struct frame_registers caller = *registers;
    for (int number = 0; number <= MAX(return_column, (int)cpu_dwarf_sp); number++) {
        bool is_return = number == return_column;
        if (dwarf_frame_register(frame, number, own_ops, &ops, &count))
            return STEP_UNKNOWN;
        if (!count && is_return && ops)
            return STEP_OUTERMOST;
        if (!count)
            continue;
        if (!evaluate(ops, count, registers, step, &location) ||
            (is_return && !location.is_address))
            return STEP_UNKNOWN;
        caller.of[number] = location.value;
        if (location.is_address && !step->read(step->context, location.value, &caller.of[number]))
            return STEP_UNKNOWN;
        step->saves_exception_registers |= number == 1 && location.is_address;
        step->slot = is_return ? location.value : step->slot;
    }
    caller.of[cpu_dwarf_sp] = step->cfa;
    caller.pc = caller.of[return_column];
    *registers = caller;
    return STEP_DONE;
}
