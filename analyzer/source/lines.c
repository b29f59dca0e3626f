#include "analyzer/source/lines.h"

#include "analyzer/source/debug_info.h"
#include "analyzer/source/scopes.h"
#include "analyzer/util/memory.h"
#include "common/select/name.h"
#include "common/util/util.h"

#include <utarray.h>

enum { MAX_NESTING = 128 };

/* libdw's own look-ups need .debug_aranges, which clang leaves out, and do not enter namespaces,
 * where Rust and clang put functions. So units and their functions are indexed here. */
struct span {
    uint64_t start, end;
    struct unit *unit;
    Dwarf_Die die;
    const void *origin; /* of a function: the entry that its inlined copies refer to */
};

/* A text that is kept once, or the name of an entry. */
struct kept {
    UT_hash_handle hh;
    const void *key;
    const char *text;
};

struct lines {
    struct debug_info *info;
    UT_array *units;
    UT_array **functions; /* by unit, once it is asked for */
    struct scopes scopes;
    struct kept *texts, *symbols;
    struct arena arena;
};

static const UT_icd span_icd = {.sz = sizeof(struct span)};

static int span_by_start(const void *left, const void *right)
{
    const struct span *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

static int span_holds(const void *key, const void *element)
{
    uint64_t address = *(const uint64_t *)key;
    const struct span *span = element;
    return (address >= span->end) - (address < span->start);
}

static void spans_sort(UT_array *spans)
{
    if (utarray_len(spans))
        utarray_sort(spans, span_by_start);
}

static struct span *spans_find(UT_array *spans, uint64_t address)
{
    return utarray_len(spans) ? utarray_find(spans, &address, span_holds) : NULL;
}

static const void *origin_of(Dwarf_Die *die)
{
    Dwarf_Die origin = *die;
    return die_follow(&origin, DW_AT_abstract_origin) ? origin.addr : die->addr;
}

static void spans_add(UT_array *spans, struct unit *unit, Dwarf_Die *die)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = unit_ranges(unit, die, at, &base, &start, &end)) > 0;) {
        struct span span = {start, end, unit, *die, origin_of(die)};
        if (address_is_linked(start) && start < end)
            utarray_push_back(spans, &span);
    }
}

static void index_functions(UT_array *functions, struct unit *unit, Dwarf_Die *parent,
                            unsigned nesting)
{
    Dwarf_Die die;
    if (nesting > MAX_NESTING || dwarf_child(parent, &die) != 0)
        return;
    do {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram)
            spans_add(functions, unit, &die);
        if (tag != DW_TAG_inlined_subroutine)
            index_functions(functions, unit, &die, nesting + 1);
    } while (dwarf_siblingof(&die, &die) == 0);
}

static UT_array *functions_of(struct lines *lines, struct unit *unit)
{
    UT_array **functions = &lines->functions[unit - lines->info->units];
    if (!*functions) {
        utarray_new(*functions, &span_icd);
        index_functions(*functions, unit, &unit->root, 0);
        spans_sort(*functions);
    }
    return *functions;
}

struct lines *lines_open(const struct binary *binary)
{
    struct debug_info *info = debug_info_open(binary);
    if (!info)
        return NULL;
    struct lines *lines = memory_calloc(1, sizeof *lines);
    lines->info = info;
    utarray_new(lines->units, &span_icd);
    lines->functions = memory_calloc(info->unit_count, sizeof(UT_array *));
    for (size_t i = 0; i < info->unit_count; i++)
        spans_add(lines->units, &info->units[i], &info->units[i].head);
    spans_sort(lines->units);
    return lines;
}

void lines_close(struct lines *lines)
{
    if (!lines)
        return;
    utarray_free(lines->units);
    for (size_t i = 0; i < lines->info->unit_count; i++)
        if (lines->functions[i])
            utarray_free(lines->functions[i]);
    free(lines->functions);
    scopes_clear(&lines->scopes);
    HASH_CLEAR(hh, lines->texts);
    HASH_CLEAR(hh, lines->symbols);
    arena_free(&lines->arena);
    debug_info_close(lines->info);
    free(lines);
}

/* Takes over `text`, which may be NULL. */
static const char *keep_text(struct lines *lines, char *text)
{
    if (!text)
        return NULL;
    struct kept *kept;
    HASH_FIND_STR(lines->texts, text, kept);
    if (!kept) {
        kept = arena_alloc(&lines->arena, 1, sizeof *kept);
        kept->text = arena_strdup(&lines->arena, text);
        HASH_ADD_KEYPTR(hh, lines->texts, kept->text, strlen(text), kept);
    }
    free(text);
    return kept->text;
}

/* The symbol of the function's own code, if the unit has any. The symbols at one address are
 * aliases, or else of functions that were merged; a function that is local has no aliases. */
static const char *symbol_of_copy(struct lines *lines, struct unit *unit, Dwarf_Die *scope,
                                  const char *name)
{
    const struct binary *binary = lines->info->binary;
    const void *origin = origin_of(scope);
    UT_array *functions = functions_of(lines, unit);
    for (unsigned i = 0; i < utarray_len(functions); i++) {
        const struct span *copy = utarray_eltptr(functions, i);
        if (!copy || copy->origin != origin)
            continue;
        struct symbol_range symbols = binary_symbols_starting(binary, copy->start);
        for (const struct symbol *symbol = symbols.end; symbol != symbols.first; symbol--)
            if (strstr(symbol[-1].name, name) || !strncmp(name, "operator", strlen("operator")))
                return die_flag(scope, DW_AT_external) ? symbols.end[-1].name : symbol[-1].name;
    }
    return NULL;
}

/* So that a function has one name, inlined or not. gcc gives no linkage name for C++ that is local
 * to a file, and in C the symbol table may prefer an alias. */
static const char *find_symbol(struct lines *lines, struct unit *unit, Dwarf_Die *scope)
{
    const char *linkage_name = die_linkage_name(scope), *name = dwarf_diename(scope);
    if (!name || (linkage_name && name_is_mangled(linkage_name)))
        return linkage_name;
    const char *symbol = symbol_of_copy(lines, unit, scope, name);
    if (symbol)
        return symbol;
    Dwarf_Die declaration = *scope;
    bool is_member;
    die_follow(&declaration, DW_AT_abstract_origin);
    die_follow(&declaration, DW_AT_specification);
    AUTO_FREE char *prefix = scopes_prefix(&lines->scopes, &declaration, &is_member);
    if (die_flag(scope, DW_AT_external) && !is_member) /* extern "C" or #[no_mangle] */
        return name;
    return keep_text(lines, memory_asprintf("%s%s", prefix, name));
}

static const char *symbol_of(struct lines *lines, struct unit *unit, Dwarf_Die *scope)
{
    const void *origin = origin_of(scope);
    struct kept *kept;
    HASH_FIND_PTR(lines->symbols, &origin, kept);
    if (!kept) {
        kept = arena_alloc(&lines->arena, 1, sizeof *kept);
        *kept = (struct kept){.key = origin, .text = find_symbol(lines, unit, scope)};
        HASH_ADD_PTR(lines->symbols, key, kept);
    }
    return kept->text;
}

static bool holds(const struct unit *unit, Dwarf_Die *die, uint64_t file_vaddr)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = unit_ranges(unit, die, at, &base, &start, &end)) > 0;)
        if (start <= file_vaddr && file_vaddr < end)
            return true;
    return false;
}

/* Moves `scope` to its child that holds the address, if it has one. */
static bool descend(const struct unit *unit, Dwarf_Die *scope, uint64_t file_vaddr)
{
    Dwarf_Die die;
    if (dwarf_child(scope, &die) != 0)
        return false;
    do {
        if (holds(unit, &die, file_vaddr)) {
            *scope = die;
            return true;
        }
    } while (dwarf_siblingof(&die, &die) == 0);
    return false;
}

/* gcc may split a function and inline the part again, with no call in the source. */
static bool is_own_part(Dwarf_Die *inlined, Dwarf_Die *outer)
{
    return origin_of(inlined) == origin_of(outer) &&
           die_number(inlined, DW_AT_call_line) == die_number(outer, DW_AT_decl_line) &&
           die_number(inlined, DW_AT_call_column) == die_number(outer, DW_AT_decl_column);
}

/* The function at an address and what is inlined there, outermost first. */
static size_t find_scopes(struct lines *lines, const struct span *unit, uint64_t file_vaddr,
                          Dwarf_Die scopes[LINES_MAX_FRAMES])
{
    const struct span *function = spans_find(functions_of(lines, unit->unit), file_vaddr);
    if (!function)
        return 0;
    size_t count = 0;
    Dwarf_Die scope = scopes[count++] = function->die;
    while (count < LINES_MAX_FRAMES && descend(unit->unit, &scope, file_vaddr))
        if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine &&
            !is_own_part(&scope, &scopes[count - 1]))
            scopes[count++] = scope;
    return count;
}

struct source_place lines_place(struct lines *lines, uint64_t file_vaddr)
{
    struct span *unit = spans_find(lines->units, file_vaddr);
    Dwarf_Line *row = unit ? dwarf_getsrc_die(&unit->die, file_vaddr) : NULL;
    const char *file = row ? dwarf_linesrc(row, NULL, NULL) : NULL;
    int line = 0, column = 0;
    dwarf_lineno(row, &line);
    dwarf_linecol(row, &column);
    return (struct source_place){file ? unit_full_path(&unit->die, file) : NULL, (unsigned)line,
                                 (unsigned)column};
}

size_t lines_find(struct lines *lines, uint64_t file_vaddr,
                  struct source_frame frames[LINES_MAX_FRAMES])
{
    struct span *unit = spans_find(lines->units, file_vaddr);
    if (!unit)
        return 0;
    unit_load(lines->info, unit->unit);
    struct source_place place = lines_place(lines, file_vaddr);
    frames[0] = (struct source_frame){.file = keep_text(lines, place.file), .line = place.line};

    Dwarf_Die scopes[LINES_MAX_FRAMES];
    size_t count = find_scopes(lines, unit, file_vaddr, scopes);
    for (size_t i = 0; i < count; i++) {
        Dwarf_Die *scope = &scopes[count - 1 - i];
        frames[i].symbol = symbol_of(lines, unit->unit, scope);
        frames[i].start_line = (unsigned)die_number(scope, DW_AT_decl_line);
        frames[i].inlined = i + 1 < count;
        if (frames[i].inlined)
            frames[i + 1] = (struct source_frame){
                .file = keep_text(lines, unit_file(unit->unit, scope, DW_AT_call_file)),
                .line = (unsigned)die_number(scope, DW_AT_call_line),
            };
    }
    return count ? count : 1;
}
