#include "common/plan/runtime.h"

#include "common/patch/image.h"
#include "common/plan/layout.h"
#include "common/select/name.h"
#include "common/select/syntax.h"
#include "common/util/push.h"
#include "common/util/util.h"

#include <sys/param.h>

/* Far more than the C code of a module leaves without unwind tables, and far less than the
 * smallest Go runtime or V8's builtins. */
enum { FOREIGN_BYTES_MIN = 64 << 10 };

struct runtime_symbols {
    uint64_t go_start, go_end, v8_start, v8_size_file_vaddr;
};

static void note_symbol(struct runtimes *runtimes, struct runtime_symbols *runtime_symbols,
                        const struct symbol *symbol)
{
    const char *name = symbol->name;
    if (*name == '_') {
        if (syntax_starts_with(name, "_ZN2v87Isolate"))
            runtimes->found |= RUNTIME_V8;
    } else if (!strcmp(name, "runtime.text")) {
        runtime_symbols->go_start = symbol->file_vaddr;
    } else if (!strcmp(name, "runtime.etext")) {
        runtime_symbols->go_end = symbol->file_vaddr;
    } else if (!strcmp(name, "v8_Default_embedded_blob_code_")) {
        runtime_symbols->v8_start = symbol->file_vaddr;
        runtimes->found |= RUNTIME_V8;
    } else if (!strcmp(name, "v8_Default_embedded_blob_code_size_")) {
        runtime_symbols->v8_size_file_vaddr = symbol->file_vaddr;
    } else if (!strcmp(name, "caml_start_program") && symbol->kind != SYMBOL_IMPORT) {
        runtimes->found |= RUNTIME_OCAML;
    } else if (!strcmp(name, "stg_upd_frame_info")) {
        runtimes->found |= RUNTIME_HASKELL;
    }
}

static int add_span(struct runtimes *runtimes, uint64_t start, uint64_t end)
{
    return TRY_PUSH(runtimes->foreign, runtimes->foreign_count,
                    (struct code_span){start, end - start});
}

/* Neither Go nor V8 gives its code unwind tables, which tells it apart in a stripped file. */
static int add_code_without_tables(struct runtimes *runtimes, const struct elf_file *file)
{
    AUTO_FREE struct code_span *described = NULL;
    size_t count;
    int result = layout_unwound_code(file, &described, &count);
    for (size_t i = 0; !result && i < file->segment_count; i++) {
        const Elf64_Phdr *segment = &file->segments[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        uint64_t at = segment->p_vaddr, end = at + segment->p_filesz;
        for (size_t next = sorted_below(described, count, sizeof *described, at);
             !result && at < end; next++) {
            uint64_t until = next < count ? MIN(described[next].file_vaddr, end) : end;
            if (until > at && until - at >= FOREIGN_BYTES_MIN)
                result = add_span(runtimes, at, until);
            at = next < count ? MAX(at, until + described[next].size) : end;
        }
    }
    return result;
}

/* cgo's stub for a C function with no result jumps to it, so that function returns straight to
 * asmcgocall. That return address is on the thread's own stack, which Go neither walks nor moves,
 * and so it may be replaced. The entry stays foreign, or asmcgocall could be patched as C code. */
static uint64_t foreign_bytes(const struct go_function *function)
{
    bool calls_c =
        !(function->flags & GO_FUNCTION_WRAPPER) && !strcmp(function->name, "runtime.asmcgocall");
    return calls_c ? 1 : function->size;
}

/* Go's own linker puts the C code of cgo among the Go functions. */
static int add_go_code(struct runtimes *runtimes, const struct go_table *go)
{
    for (size_t i = 0; i < go->function_count; i++) {
        struct go_function function;
        if (!go_function_by_index(go, i, &function) || function.flags & GO_FUNCTION_NOT_GO)
            continue;
        struct code_span *last =
            runtimes->foreign_count ? &runtimes->foreign[runtimes->foreign_count - 1] : NULL;
        uint64_t size = foreign_bytes(&function);
        if (last && last->file_vaddr + last->size == function.file_vaddr)
            last->size += size;
        else if (add_span(runtimes, function.file_vaddr, function.file_vaddr + size) < 0)
            return -ENOMEM;
    }
    return 0;
}

int runtimes_find(struct runtimes *runtimes, const struct module *module, const struct go_table *go)
{
    *runtimes = (struct runtimes){0};
    struct runtime_symbols runtime_symbols = {0};
    size_t position = 0;
    for (struct symbol symbol; module_next_symbol(module, &position, &symbol);)
        if (symbol.kind != SYMBOL_IMPORT || !name_is_mangled(symbol.name))
            note_symbol(runtimes, &runtime_symbols, &symbol);
    if (runtime_symbols.go_start || go_is_in_file(&module->file))
        runtimes->found |= RUNTIME_GO;

    struct bytes size_bytes = elf_file_loaded(&module->file, runtime_symbols.v8_size_file_vaddr);
    uint64_t v8_size =
        runtime_symbols.v8_size_file_vaddr ? bytes_take(&size_bytes, sizeof(uint32_t)) : 0;
    unsigned kinds = runtimes->found & (RUNTIME_GO | RUNTIME_V8);
    if (kinds == RUNTIME_GO && go->function_count)
        return add_go_code(runtimes, go);
    if (kinds == RUNTIME_GO && runtime_symbols.go_start &&
        runtime_symbols.go_start < runtime_symbols.go_end)
        return add_span(runtimes, runtime_symbols.go_start, runtime_symbols.go_end);
    if (kinds == RUNTIME_V8 && runtime_symbols.v8_start && v8_size)
        return add_span(runtimes, runtime_symbols.v8_start, runtime_symbols.v8_start + v8_size);
    return kinds ? add_code_without_tables(runtimes, &module->file) : 0;
}

const char *runtimes_why_foreign(const struct runtimes *runtimes, uint64_t file_vaddr)
{
    for (size_t i = 0; i < runtimes->foreign_count; i++)
        if (span_holds(runtimes->foreign[i], file_vaddr))
            return runtimes->found & RUNTIME_GO
                       ? "it is a Go function, and the program's table of those is damaged, or "
                         "of a form that hwprof does not know"
                       : "it is one of V8's builtins, which V8 copies and whose frames it walks";
    return NULL;
}

enum source_language runtime_language(const struct module *module)
{
    if (go_is_in_file(&module->file))
        return SOURCE_GO;
    size_t position = 0;
    for (struct symbol symbol; module_next_symbol(module, &position, &symbol);)
        if (name_is_mangled(symbol.name) && strstr(symbol.name, "3std2rt10lang_start"))
            return SOURCE_RUST;
    /* The standard library's messages name its source files, and stripping leaves those. */
    static const char file[] = "std/src/panicking.rs";
    struct bytes text = elf_file_section_named(&module->file, ".rodata").bytes;
    bool is_rust =
        module_is_stripped(module) && text.size && memmem(text.data, text.size, file, strlen(file));
    return is_rust ? SOURCE_RUST : SOURCE_C_OR_CXX;
}
