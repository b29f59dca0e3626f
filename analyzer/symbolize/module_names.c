#include "analyzer/symbolize/module_names.h"

#include "analyzer/source/machine_code.h"
#include "analyzer/symbolize/plt.h"
#include "analyzer/util/memory.h"
#include "analyzer/util/text.h"
#include "common/go/pclntab.h"
#include "common/patch/image.h"
#include "common/plan/layout.h"
#include "common/select/name.h"
#include "common/util/util.h"

#include <inttypes.h>
#include <sys/param.h>

/* What has been worked out for a symbol, which is known by the address of its text. */
struct known_symbol {
    UT_hash_handle hh;
    const char *symbol, *name;
    uint64_t piece_vaddr, whole_vaddr; /* of a piece, once it is asked for */
};

struct module_names {
    struct binary *binary;
    const char *file_name;
    struct go_table go;
    struct lines *lines; /* NULL without DWARF */
    bool has_opened_lines;
    struct known_symbol *symbols;
    struct arena arena;
    struct name *scratch;

    /* For code that no symbol covers. Both are by address. */
    bool has_read_bounds;
    struct code_span *unwound;
    struct label {
        uint64_t file_vaddr;
        const char *symbol;
    } * labels;
    size_t unwound_count, label_count;
};

struct module_names *module_names_open(struct binary *binary, const char *path)
{
    struct module_names *names = memory_calloc(1, sizeof *names);
    names->binary = binary;
    names->file_name = arena_strdup(&names->arena, text_basename(path));
    names->scratch = memory_calloc(1, sizeof *names->scratch);
    struct error ignored;
    if (go_is_in_file(&binary->module.file) &&
        go_table_open(&names->go, &binary->module, &ignored) < 0)
        names->go.function_count = 0;
    return names;
}

void module_names_close(struct module_names *names)
{
    if (!names)
        return;
    HASH_CLEAR(hh, names->symbols);
    lines_close(names->lines);
    go_table_close(&names->go);
    binary_close(names->binary);
    arena_free(&names->arena);
    free(names->scratch);
    free(names->unwound);
    free(names->labels);
    free(names);
}

static struct known_symbol *known_symbol(struct module_names *names, const char *symbol)
{
    struct known_symbol *known;
    HASH_FIND_PTR(names->symbols, &symbol, known);
    if (known)
        return known;
    name_parse(names->scratch, symbol);
    known = arena_alloc(&names->arena, 1, sizeof *known);
    known->symbol = symbol;
    known->name = arena_strdup(&names->arena, names->scratch->text);
    HASH_ADD_PTR(names->symbols, symbol, known);
    return known;
}

static bool find_in_go(const struct module_names *names, uint64_t file_vaddr,
                       struct code_names *found)
{
    struct go_function function;
    if (!names->go.function_count || !go_function_at(&names->go, file_vaddr, &function) ||
        function.flags & GO_FUNCTION_NOT_GO)
        return false;
    struct go_frame frames[LINES_MAX_FRAMES];
    found->count = go_frames_at(&names->go, &function, file_vaddr, frames, COUNT_OF(frames));
    for (size_t i = 0; i < found->count; i++)
        found->frames[i] = (struct source_frame){.name = frames[i].name,
                                                 .symbol = frames[i].name,
                                                 .file = *frames[i].file ? frames[i].file : NULL,
                                                 .line = frames[i].line,
                                                 .start_line = frames[i].start_line,
                                                 .inlined = i + 1 < found->count};
    found->function_vaddr = function.file_vaddr;
    found->is_selectable = true;
    return found->count;
}

/* Static functions of several files may share the piece's stem. The whole function is the one of
 * its own file, or else one that is not static. */
static uint64_t find_whole(const struct module *module, const struct symbol *piece)
{
    size_t stem = name_measure(piece->name).stem, piece_file = 0;
    uint64_t whole = piece->file_vaddr;
    bool has_piece = false, has_own = false;
    for (int pass = 0; pass < 2; pass++) {
        struct source_cursor cursor = {0};
        struct symbol symbol;
        for (size_t position = 0; !has_own && module_next_symbol(module, &position, &symbol);) {
            if (symbol.kind != SYMBOL_FUNCTION || strncmp(symbol.name, piece->name, stem) != 0)
                continue;
            struct name_extent extent = name_measure(symbol.name);
            size_t file = module_source_file(module, &cursor, position);
            if (!has_piece && symbol.file_vaddr == piece->file_vaddr) {
                has_piece = true;
                piece_file = file;
            }
            if (pass && extent.stem == stem && extent.piece == NAME_WHOLE &&
                (!file || file == piece_file)) {
                whole = symbol.file_vaddr;
                has_own = file == piece_file;
            }
        }
    }
    return whole;
}

static uint64_t function_start(struct module_names *names, const struct symbol *symbol)
{
    enum name_piece piece = name_measure(symbol->name).piece;
    if (piece != NAME_COLD && piece != NAME_PART)
        return symbol->file_vaddr;
    struct known_symbol *known = known_symbol(names, symbol->name);
    /* Equal names share their text, so the answer holds only while this is the one asked about. */
    if (!known->whole_vaddr || known->piece_vaddr != symbol->file_vaddr)
        known->whole_vaddr = find_whole(&names->binary->module, symbol);
    known->piece_vaddr = symbol->file_vaddr;
    return known->whole_vaddr;
}

static int by_address(const void *left, const void *right)
{
    const struct label *a = left, *b = right;
    return ORDER(a->file_vaddr, b->file_vaddr);
}

/* The vDSO's exported functions may only jump to the ones that do the work. */
static void label_jump_targets(struct module_names *names)
{
    const struct binary *binary = names->binary;
    struct code_image image = {0};
    if (layout_read_segments(&image, &binary->module.file) < 0)
        memory_exhausted();
    for (size_t i = 0; i < binary->function_count; i++) {
        const struct symbol *stub = &binary->functions[i];
        uint64_t target =
            code_stub_target(&image, (struct code_span){stub->file_vaddr, stub->size});
        if (target)
            ARRAY_PUSH(names->labels, names->label_count,
                       (struct label){target, binary_symbol_at(binary, stub->file_vaddr)});
    }
    layout_free(&image);
}

static void read_bounds(struct module_names *names)
{
    const struct module *module = &names->binary->module;
    names->has_read_bounds = true;
    if (layout_unwound_code(&module->file, &names->unwound, &names->unwound_count) < 0)
        memory_exhausted();
    struct symbol symbol;
    for (size_t position = 0; module_next_symbol(module, &position, &symbol);)
        if (!symbol.size && (symbol.kind == SYMBOL_FUNCTION || symbol.kind == SYMBOL_LABEL) &&
            symbol.name[0] != '$') /* AArch64's marks of code and data */
            ARRAY_PUSH(names->labels, names->label_count,
                       (struct label){symbol.file_vaddr, symbol.name});
    if (!strcmp(names->file_name, "[vdso]"))
        label_jump_targets(names);
    ARRAY_SORT(names->labels, names->label_count, by_address);
}

/* The start of the code around an address that no symbol covers: of its unwind table entry, or else
 * where the last known function ends. Sets *symbol if one with no size names that code. */
static uint64_t find_uncovered(struct module_names *names, uint64_t file_vaddr, const char **symbol)
{
    if (!names->has_read_bounds)
        read_bounds(names);
    const struct binary *binary = names->binary;
    size_t below =
        sorted_below(names->unwound, names->unwound_count, sizeof *names->unwound, file_vaddr + 1);
    struct code_span entry = below ? names->unwound[below - 1] : (struct code_span){0};
    bool is_in_entry = span_holds(entry, file_vaddr);
    const struct symbol *before = binary_function_before(binary, file_vaddr);
    uint64_t start = MAX(entry.file_vaddr + (is_in_entry ? 0 : entry.size),
                         before ? before->file_vaddr + before->size : 0);
    below = sorted_below(names->labels, names->label_count, sizeof *names->labels, file_vaddr + 1);
    const struct label *label = below ? &names->labels[below - 1] : NULL;
    bool has_all_symbols = !module_is_stripped(&binary->module);
    if (!label || label->file_vaddr < start ||
        !(has_all_symbols || (is_in_entry && label->file_vaddr == start)))
        return start;
    *symbol = label->symbol;
    return label->file_vaddr;
}

/* Sets the last frame's symbol, or else its name. */
static void find_function(struct module_names *names, uint64_t file_vaddr, struct code_names *found)
{
    struct source_frame *frame = &found->frames[found->count - 1];
    const struct symbol *symbol = binary_function_before(names->binary, file_vaddr);
    if (symbol && file_vaddr - symbol->file_vaddr < symbol->size) {
        /* The symbol table's name is the one that the recording has for a measured function. */
        frame->symbol = symbol->name;
        found->function_vaddr = function_start(names, symbol);
        found->is_selectable = true;
        return;
    }
    struct plt_entry plt;
    AUTO_FREE char *name = NULL;
    if (plt_find(names->binary, file_vaddr, &plt)) {
        found->function_vaddr = plt.file_vaddr;
        name = memory_asprintf("%s@plt", plt.symbol ? known_symbol(names, plt.symbol)->name
                                                    : names->file_name);
    } else {
        const char *label = NULL;
        found->function_vaddr = find_uncovered(names, file_vaddr, &label);
        frame->symbol = label ?: frame->symbol;
        found->is_selectable = label;
        if (frame->symbol)
            return;
        name = memory_asprintf("%s+0x%" PRIx64, names->file_name, found->function_vaddr);
    }
    frame->name = arena_strdup(&names->arena, name);
}

void module_names_find(struct module_names *names, uint64_t file_vaddr, struct code_names *found)
{
    memset(found, 0, sizeof *found);
    if (find_in_go(names, file_vaddr, found))
        return;
    if (!names->has_opened_lines) {
        names->has_opened_lines = true;
        names->lines = lines_open(names->binary);
    }
    found->count = (names->lines ? lines_find(names->lines, file_vaddr, found->frames) : 0) ?: 1;
    find_function(names, file_vaddr, found);
    for (struct source_frame *frame = found->frames; frame < END_OF(found->frames, found->count);
         frame++)
        if (!frame->name)
            frame->name = frame->symbol ? known_symbol(names, frame->symbol)->name : "[inlined]";
}

const char *module_names_find_variable(struct module_names *names, uint64_t file_vaddr,
                                       uint64_t *offset)
{
    size_t position = 0;
    struct symbol best = {.size = UINT64_MAX};
    for (struct symbol symbol; module_next_symbol(&names->binary->module, &position, &symbol);)
        if (symbol.kind == SYMBOL_DATA && file_vaddr - symbol.file_vaddr < symbol.size &&
            symbol.size < best.size)
            best = symbol;
    *offset = file_vaddr - best.file_vaddr;
    return best.name ? known_symbol(names, best.name)->name : NULL;
}
