#include "analyzer/symbolize/lines.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utarray.h>

enum { MAX_NESTING = 128 };

/* libdw's own look-ups need .debug_aranges, which clang leaves out, and do not enter namespaces,
 * where Rust and clang put functions. So units and their functions are indexed here. */
struct span {
    uint64_t start, end;
    Dwarf_Die die;
    UT_array *functions; /* of a unit's span, once it is asked for */
};

struct lines {
    Dwarf *dwarf;
    UT_array *units;
    UT_array *joined_paths;
};

static void span_release(void *element)
{
    struct span *span = element;
    if (span->functions)
        utarray_free(span->functions);
}

static const UT_icd span_icd = {.sz = sizeof(struct span), .dtor = span_release};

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

/* Adds those of the DIE's ranges that start within `bounds`. */
static void spans_add(UT_array *spans, Dwarf_Die *die, const struct span *bounds)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
        struct span span = {.start = start, .end = end, .die = *die};
        if (start < end && start >= bounds->start && start < bounds->end)
            utarray_push_back(spans, &span);
    }
}

static void index_functions(struct span *unit, Dwarf_Die *parent, unsigned nesting)
{
    Dwarf_Die die;
    if (nesting > MAX_NESTING || dwarf_child(parent, &die) != 0)
        return;
    do {
        if (dwarf_tag(&die) == DW_TAG_subprogram)
            spans_add(unit->functions, &die, unit);
        index_functions(unit, &die, nesting + 1);
    } while (dwarf_siblingof(&die, &die) == 0);
}

struct lines *lines_open(Elf *elf)
{
    struct lines *lines = calloc(1, sizeof *lines);
    if (!lines)
        return NULL;
    lines->dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    if (!lines->dwarf) {
        free(lines);
        return NULL;
    }
    utarray_new(lines->units, &span_icd);
    utarray_new(lines->joined_paths, &ut_str_icd);

    /* The linker leaves the ranges of code that it dropped at address 0 or 1. */
    const struct span linked = {.start = 2, .end = UINT64_MAX};
    Dwarf_Die die;
    for (Dwarf_CU *unit = NULL;
         dwarf_get_units(lines->dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;)
        spans_add(lines->units, &die, &linked);
    spans_sort(lines->units);
    return lines;
}

void lines_close(struct lines *lines)
{
    if (!lines)
        return;
    utarray_free(lines->units);
    utarray_free(lines->joined_paths);
    dwarf_end(lines->dwarf);
    free(lines);
}

static const char *attribute_text(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static unsigned attribute_number(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &value) == 0
               ? (unsigned)value
               : 0;
}

/* Viewers open the source by this path, from any directory. */
static const char *full_path(struct lines *lines, Dwarf_Die *unit, const char *file)
{
    const char *directory = attribute_text(unit, DW_AT_comp_dir);
    char *joined;
    if (!file || file[0] == '/' || !directory || directory[0] != '/' ||
        asprintf(&joined, "%s/%s", directory, file) < 0)
        return file;
    utarray_push_back(lines->joined_paths, &joined);
    free(joined);
    char **kept = utarray_back(lines->joined_paths);
    return kept ? *kept : file;
}

static const char *call_file(Dwarf_Die *unit, Dwarf_Die *inlined)
{
    Dwarf_Files *files;
    if (!dwarf_hasattr(inlined, DW_AT_call_file) || dwarf_getsrcfiles(unit, &files, NULL) != 0)
        return NULL;
    return dwarf_filesrc(files, attribute_number(inlined, DW_AT_call_file), NULL, NULL);
}

/* Moves `scope` to its child that holds the address, if it has one. */
static bool descend(Dwarf_Die *scope, uint64_t file_vaddr)
{
    Dwarf_Die die;
    if (dwarf_child(scope, &die) != 0)
        return false;
    do {
        if (dwarf_haspc(&die, file_vaddr) == 1) {
            *scope = die;
            return true;
        }
    } while (dwarf_siblingof(&die, &die) == 0);
    return false;
}

/* The function at an address and what is inlined there, outermost first. */
static size_t find_scopes(struct span *unit, uint64_t file_vaddr,
                          Dwarf_Die scopes[LINES_MAX_FRAMES])
{
    if (!unit->functions) {
        utarray_new(unit->functions, &span_icd);
        index_functions(unit, &unit->die, 0);
        spans_sort(unit->functions);
    }
    const struct span *function = spans_find(unit->functions, file_vaddr);
    if (!function)
        return 0;
    size_t count = 0;
    Dwarf_Die scope = scopes[count++] = function->die;
    while (count < LINES_MAX_FRAMES && descend(&scope, file_vaddr))
        if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine)
            scopes[count++] = scope;
    return count;
}

size_t lines_find(struct lines *lines, uint64_t file_vaddr,
                  struct source_frame frames[LINES_MAX_FRAMES])
{
    struct span *unit = spans_find(lines->units, file_vaddr);
    if (!unit)
        return 0;
    Dwarf_Line *row = dwarf_getsrc_die(&unit->die, file_vaddr);
    int line = 0;
    dwarf_lineno(row, &line);
    frames[0] = (struct source_frame){
        .file = full_path(lines, &unit->die, dwarf_linesrc(row, NULL, NULL)),
        .line = (unsigned)line,
    };

    Dwarf_Die scopes[LINES_MAX_FRAMES];
    size_t count = find_scopes(unit, file_vaddr, scopes);
    for (size_t i = 0; i < count; i++) {
        Dwarf_Die *scope = &scopes[count - 1 - i];
        const char *linkage_name = attribute_text(scope, DW_AT_linkage_name);
        frames[i].symbol = linkage_name ? linkage_name : attribute_text(scope, DW_AT_name);
        frames[i].start_line = attribute_number(scope, DW_AT_decl_line);
        frames[i].inlined = i + 1 < count;
        if (frames[i].inlined)
            frames[i + 1] = (struct source_frame){
                .file = full_path(lines, &unit->die, call_file(&unit->die, scope)),
                .line = attribute_number(scope, DW_AT_call_line),
            };
    }
    return count ? count : 1;
}
