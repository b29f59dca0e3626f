/* Builds a function index, in one walk through a binary's DWARF. */
#include "analyzer/source/debug_info.h"
#include "analyzer/source/function_index.h"
#include "analyzer/source/scopes.h"
#include "analyzer/util/terminal.h"
#include "analyzer/util/text.h"
#include "common/select/body_name.h"
#include "common/util/util.h"

#include <inttypes.h>

enum { MAX_NESTING = 512 };
#define NO_FUNCTION UINT32_MAX

/* An element of any of the walk's tables. */
struct entry {
    UT_hash_handle hh;
    const void *key;
    uint32_t function;
};

struct walk {
    const struct binary *binary;
    struct function_index *index;
    struct name *name;
    struct entry *identities, *files; /* by text */
    struct arena scratch;
    /* The rest is about the current unit. */
    struct unit *unit;
    int language;
    const char *inline_caller_name; /* DW_AT_name of the function whose entries are being walked */
    struct entry *origins;          /* by the address of a DWARF entry */
    struct arena unit_scratch;
    struct scopes scopes;
};

/* Takes "." and ".." out of a path, so that a header has one name in all units. */
static void normalize_path(char *path)
{
    char *start = path + (*path == '/'), *out = start;
    for (const char *at = start; *at;) {
        size_t length = strcspn(at, "/"), step = length + (at[length] == '/');
        if (length == 2 && !strncmp(at, "..", 2) && out > start) {
            for (out--; out > start && out[-1] != '/';)
                out--;
        } else if (length > 1 || (length == 1 && *at != '.')) {
            out = (char *)memmove(out, at, step) + step;
        }
        at += step;
    }
    *out = '\0';
}

static const char *file_of(struct walk *walk, Dwarf_Die *die)
{
    AUTO_FREE char *path = unit_file(walk->unit, die, DW_AT_decl_file);
    if (!path)
        return "";
    normalize_path(path);
    struct entry *entry;
    HASH_FIND_STR(walk->files, path, entry);
    if (!entry) {
        entry = arena_alloc(&walk->scratch, 1, sizeof *entry);
        entry->key = arena_strdup(&walk->index->arena, path);
        HASH_ADD_KEYPTR(hh, walk->files, entry->key, strlen(path), entry);
    }
    return entry->key;
}

/* Link-time optimisation refers to the entries of other units. */
static uint64_t unit_id_of(struct walk *walk, Dwarf_Die *die)
{
    if (walk->unit->split.dwarf)
        return dwarf_dieoffset(&walk->unit->head);
    Dwarf_Die root;
    return dwarf_diecu(die, &root, NULL, NULL) ? dwarf_dieoffset(&root) : 0;
}

static bool is_c(int language)
{
    return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
           language == DW_LANG_C11;
}

/* Sets all of `function` that its name decides, and returns that name for the caller to free. */
static char *name_function(struct walk *walk, Dwarf_Die *origin, struct source_function *function)
{
    const char *symbol = die_linkage_name(origin), *name = dwarf_diename(origin);
    function->is_external = die_flag(origin, DW_AT_external);
    if (symbol && symbol_is_rust(symbol)) {
        function->naming = SOURCE_RUST;
        if (name && body_kind_of(symbol) == BODY_RUST_CLOSURE && !strncmp(name, "{async_", 7))
            function->body = name[7] == 'f' ? SOURCE_ASYNC_FN : SOURCE_ASYNC_BLOCK;
        /* A function's closures differ only in their source location. */
        function->is_external = false;
        return memory_strdup(symbol);
    }
    if (symbol && (name_is_mangled(symbol) || !name))
        return memory_asprintf("%.*s", (int)name_measure(symbol).stem, symbol);
    if (!name)
        return NULL;
    if (!function->is_external && !dwarf_hasattr_integrate(origin, DW_AT_decl_file) &&
        !die_flag(origin, DW_AT_artificial)) {
        function->naming = SOURCE_BARE;
        return memory_strdup(name);
    }
    Dwarf_Die declaration = *origin, root;
    die_follow(&declaration, DW_AT_specification);
    if (dwarf_diecu(&declaration, &root, NULL, NULL) && is_c(dwarf_srclang(&root)))
        return memory_strdup(name);
    bool is_member;
    AUTO_FREE char *prefix = scopes_prefix(&walk->scopes, &declaration, &is_member);
    if (function->is_external && !is_member) /* extern "C" or #[no_mangle] */
        return memory_strdup(name);
    function->naming = SOURCE_PATH;
    function->is_external = false;
    return memory_asprintf("%s%s", prefix, name);
}

static uint32_t identify(struct walk *walk, Dwarf_Die *origin)
{
    struct function_index *index = walk->index;
    struct source_function function = {.naming = SOURCE_SYMBOL,
                                       .is_rust = walk->language == DW_LANG_Rust};
    AUTO_FREE char *name = name_function(walk, origin, &function);
    if (!name)
        return NO_FUNCTION;
    /* glibc's _FORTIFY_SOURCE wrappers have the names of the functions that they go on to call. */
    if (function.is_external && !name_is_mangled(name) && die_flag(origin, DW_AT_artificial))
        return NO_FUNCTION;
    function.line = (uint32_t)die_number(origin, DW_AT_decl_line);
    function.unit = unit_id_of(walk, origin);
    AUTO_FREE char *local_key = NULL;
    if (function.naming == SOURCE_RUST)
        name_parse(walk->name, name);
    /* gcc gives a lambda's operator() no place. */
    if (function.naming == SOURCE_BARE || (function.naming == SOURCE_PATH && !function.line))
        local_key = memory_asprintf("%" PRIx64 " %" PRIx64, function.unit, dwarf_dieoffset(origin));
    else if (!function.is_external)
        local_key = memory_asprintf(
            "%s\n%s:%u:%" PRIu64, function.naming == SOURCE_RUST ? walk->name->text : name,
            file_of(walk, origin), function.line, die_number(origin, DW_AT_decl_column));
    const char *key = local_key ?: name;
    struct entry *entry;
    HASH_FIND_STR(walk->identities, key, entry);
    if (entry)
        return entry->function;
    function.name = arena_strdup(&index->arena, name);
    function.file = file_of(walk, origin);
    entry = arena_alloc(&walk->scratch, 1, sizeof *entry);
    entry->key = local_key ? arena_strdup(&walk->scratch, key) : function.name;
    entry->function = (uint32_t)index->function_count;
    HASH_ADD_KEYPTR(hh, walk->identities, entry->key, strlen(key), entry);
    ARRAY_PUSH(index->functions, index->function_count, function);
    return entry->function;
}

static void note_unreadable(struct walk *walk)
{
    if (!walk->index->gap)
        walk->index->gap = "has debug information that is damaged or lacks its dwz file";
}

/* The source function of a definition, a clone or an inlined copy. */
static uint32_t function_of(struct walk *walk, Dwarf_Die *die)
{
    Dwarf_Die origin = *die;
    if (!die_follow(&origin, DW_AT_abstract_origin)) {
        note_unreadable(walk);
        return NO_FUNCTION;
    }
    struct entry *entry;
    HASH_FIND_PTR(walk->origins, &origin.addr, entry);
    if (entry)
        return entry->function;
    entry = arena_alloc(&walk->unit_scratch, 1, sizeof *entry);
    entry->key = origin.addr;
    entry->function = identify(walk, &origin);
    HASH_ADD_PTR(walk->origins, key, entry);
    if (entry->function == NO_FUNCTION) {
        if (!dwarf_diename(&origin) && dwarf_hasattr_integrate(&origin, DW_AT_name))
            note_unreadable(walk);
        return NO_FUNCTION;
    }
    uint64_t inlined = die_number(&origin, DW_AT_inline);
    walk->index->functions[entry->function].said_inlined |=
        inlined == DW_INL_inlined || inlined == DW_INL_declared_inlined;
    return entry->function;
}

static bool is_clone(const struct binary *binary, uint64_t file_vaddr)
{
    struct symbol_range names = binary_symbols_starting(binary, file_vaddr);
    for (const struct symbol *name = names.first; name < names.end; name++)
        if (strstr(name->name, ".constprop") || strstr(name->name, ".isra") ||
            strstr(name->name, ".part"))
            return true;
    return false;
}

/* Returns the function if this entry describes machine code of it. */
static uint32_t add_definition(struct walk *walk, Dwarf_Die *die)
{
    struct function_index *index = walk->index;
    uint32_t function = function_of(walk, die), inline_caller = NO_FUNCTION;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; function != NO_FUNCTION &&
                           (at = unit_ranges(walk->unit, die, at, &base, &start, &end)) > 0;) {
        if (!address_is_linked(start))
            continue;
        ARRAY_PUSH(index->bodies, index->body_count, (struct source_body){start, function});
        index->functions[function].has_code = true;
        index->functions[function].is_cloned |= is_clone(walk->binary, start);
        inline_caller = function;
    }
    return inline_caller;
}

/* gcc says that the second part of a split function is called where the function is declared. */
static bool is_second_part(Dwarf_Die *copy)
{
    uint64_t column = die_number(copy, DW_AT_call_column);
    return column && column == die_number(copy, DW_AT_decl_column) &&
           die_number(copy, DW_AT_call_line) == die_number(copy, DW_AT_decl_line);
}

static bool same_identifier(const char *a, const char *b)
{
    size_t length = a && b ? strcspn(a, "<") : 0;
    return length && !strncmp(a, b, length) && (!b[length] || b[length] == '<');
}

static void add_copy(struct walk *walk, Dwarf_Die *die, uint32_t inline_caller)
{
    uint32_t number = function_of(walk, die);
    if (number == NO_FUNCTION)
        return;
    struct source_function *function = &walk->index->functions[number];
    if (number == inline_caller && is_second_part(die)) {
        function->is_cloned = true;
        return;
    }
    if (number != inline_caller && same_identifier(walk->inline_caller_name, dwarf_diename(die)))
        walk->index->functions[inline_caller].inline_callers_namesake = true;
    if (function->inline_caller_count > SOURCE_INLINE_CALLERS_MAX)
        return;
    for (size_t i = 0; i < function->inline_caller_count; i++)
        if (function->inline_callers[i] == inline_caller)
            return;
    if (function->inline_caller_count < SOURCE_INLINE_CALLERS_MAX)
        function->inline_callers[function->inline_caller_count] = inline_caller;
    function->inline_caller_count++;
}

/* `inline_caller` is the function whose machine code `parent` describes, if it describes any. */
static void walk_children(struct walk *walk, Dwarf_Die *parent, uint32_t inline_caller,
                          bool in_function, unsigned nesting)
{
    Dwarf_Die die;
    int end = nesting < MAX_NESTING ? dwarf_child(parent, &die) : -1;
    for (; !end; end = dwarf_siblingof(&die, &die)) {
        switch (dwarf_tag(&die)) {
        case DW_TAG_subprogram: {
            bool defines = !dwarf_hasattr(&die, DW_AT_declaration);
            const char *outer_name = walk->inline_caller_name;
            walk->inline_caller_name = dwarf_diename(&die);
            walk_children(walk, &die, defines ? add_definition(walk, &die) : NO_FUNCTION, true,
                          nesting + 1);
            walk->inline_caller_name = outer_name;
            break;
        }
        case DW_TAG_inlined_subroutine:
            if (inline_caller != NO_FUNCTION)
                add_copy(walk, &die, inline_caller);
            walk_children(walk, &die, inline_caller, true, nesting + 1);
            break;
        case DW_TAG_class_type:
        case DW_TAG_structure_type:
        case DW_TAG_union_type:
        case DW_TAG_enumeration_type:
            /* Classes are most of a C++ program's DWARF, and only local ones hold definitions. */
            if (in_function || walk->language == DW_LANG_Rust)
                walk_children(walk, &die, NO_FUNCTION, in_function, nesting + 1);
            break;
        case DW_TAG_namespace:
        case DW_TAG_module:
        case DW_TAG_lexical_block:
        case DW_TAG_try_block:
        case DW_TAG_catch_block:
            walk_children(walk, &die, inline_caller, in_function, nesting + 1);
            break;
        default:
            break;
        }
    }
    if (end < 0)
        note_unreadable(walk);
}

static void walk_unit(struct walk *walk, struct unit *unit)
{
    struct function_index *index = walk->index;
    walk->unit = unit;
    walk->language = dwarf_srclang(&unit->root);
    if (unit->missing_dwo && !index->gap) {
        AUTO_FREE char *gap = memory_asprintf("lacks its split debug information, such as %s",
                                              text_basename(unit->missing_dwo));
        index->gap = arena_strdup(&index->arena, gap);
    }
    struct source_span span = {.unit = dwarf_dieoffset(&unit->head), .language = walk->language};
    Dwarf_Addr base;
    for (ptrdiff_t at = 0; !unit->missing_dwo &&
                           (at = dwarf_ranges(&unit->head, at, &base, &span.start, &span.end)) > 0;)
        if (address_is_linked(span.start) && span.start < span.end)
            ARRAY_PUSH(index->spans, index->span_count, span);
    /* The assembler describes each symbol as a function, aliases too. Go has go_inlining.h. */
    if (walk->language != DW_LANG_Mips_Assembler && walk->language != DW_LANG_Go)
        walk_children(walk, &unit->root, NO_FUNCTION, false, 0);
    HASH_CLEAR(hh, walk->origins);
    arena_free(&walk->unit_scratch);
    scopes_clear(&walk->scopes);
}

struct function_index *function_index_build(const struct binary *binary)
{
    struct debug_info *info = debug_info_open(binary);
    if (!info)
        return NULL;
    struct walk walk = {.binary = binary,
                        .index = memory_calloc(1, sizeof *walk.index),
                        .name = memory_calloc(1, sizeof *walk.name)};
    struct progress progress = {.label = "looking for inlined copies"};
    for (size_t i = 0; i < info->unit_count; i++) {
        unit_load(info, &info->units[i]);
        walk_unit(&walk, &info->units[i]);
        unit_unload(&info->units[i]);
        progress_update(&progress, i + 1, info->unit_count);
    }
    progress_end(&progress);
    debug_info_close(info);
    HASH_CLEAR(hh, walk.identities);
    HASH_CLEAR(hh, walk.files);
    arena_free(&walk.scratch);
    free(walk.name);
    function_index_finish(walk.index);
    return walk.index;
}
