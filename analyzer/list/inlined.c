#include "analyzer/list/inlined.h"

#include "analyzer/cli/memory.h"
#include "analyzer/cli/terminal.h"
#include "analyzer/cli/text.h"
#include "common/base/util.h"
#include "common/select/match.h"
#include "common/select/sieve.h"
#include "common/symbols/module.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <gelf.h>
#include <time.h>

enum {
    HOSTS_SHOWN = 8,
    HOSTS_MAX = 1000,
    HOST_COLUMNS = 100,
    DEPTH_MAX = 200,
    PATIENCE_S = 20,
    INLINE_STRING_MAX = 8, /* a shorter name may be kept outside .debug_str */
};

struct search {
    struct selector selector;
    struct word_span key;
    struct name *name;
    time_t deadline;
    char *hosts[HOSTS_MAX];
    size_t host_count;
};

static const char *attribute_text(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static const char *linkage_name(Dwarf_Die *die)
{
    return attribute_text(die, DW_AT_linkage_name) ?: attribute_text(die, DW_AT_MIPS_linkage_name);
}

/* Scopes are known where a function is declared. */
static Dwarf_Die declaration_of(Dwarf_Die die)
{
    Dwarf_Attribute link;
    for (int hops = 0; hops < 8 && (dwarf_attr(&die, DW_AT_abstract_origin, &link) ||
                                    dwarf_attr(&die, DW_AT_specification, &link));
         hops++)
        dwarf_formref_die(&link, &die);
    return die;
}

/* Its symbol; or else its path, as GCC gives no symbol to a C++ function that is local to a file.
 */
static char *name_of(Dwarf_Die *die)
{
    const char *symbol = linkage_name(die);
    if (symbol)
        return xstrdup(symbol);
    char *path = xstrdup(dwarf_diename(die) ?: "");
    Dwarf_Die declaration = declaration_of(*die);
    AUTO_FREE Dwarf_Die *scopes = NULL;
    for (int i = 1, count = dwarf_getscopes_die(&declaration, &scopes); i < count - 1; i++) {
        const char *scope = dwarf_diename(&scopes[i]);
        if (!scope || dwarf_tag(&scopes[i]) == DW_TAG_subprogram)
            continue;
        AUTO_FREE char *inner = path;
        path = xasprintf("%s::%s", scope, inner);
    }
    return path;
}

static bool has_key(const struct search *search, const char *text)
{
    return text && memmem(text, strlen(text), search->key.text, search->key.length);
}

static bool is_sought(struct search *search, Dwarf_Die *copy)
{
    if (!has_key(search, linkage_name(copy) ?: dwarf_diename(copy)))
        return false;
    AUTO_FREE char *symbol = name_of(copy);
    name_parse(search->name, symbol);
    return match_name(&search->selector, search->name);
}

static void add_host(struct search *search, Dwarf_Die *function)
{
    AUTO_FREE char *symbol = name_of(function);
    name_parse(search->name, symbol);
    char *host = text_shorten(search->name->text, HOST_COLUMNS);
    size_t i = 0;
    while (i < search->host_count && strcmp(search->hosts[i], host))
        i++;
    if (i == search->host_count && i < HOSTS_MAX)
        search->hosts[search->host_count++] = host;
    else
        free(host);
}

/* The linker leaves the entries of functions that it discards, at address 0. */
static bool has_code(Dwarf_Die *function)
{
    Dwarf_Addr base, start, end;
    return dwarf_ranges(function, 0, &base, &start, &end) > 0 && start > 1;
}

static void walk(struct search *search, Dwarf_Die *parent, Dwarf_Die *host, int depth)
{
    Dwarf_Die die;
    if (depth == DEPTH_MAX || dwarf_child(parent, &die))
        return;
    do {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_inlined_subroutine && host && is_sought(search, &die))
            add_host(search, host);
        else if (tag == DW_TAG_subprogram)
            walk(search, &die, has_code(&die) ? &die : NULL, depth + 1);
        else
            walk(search, &die, host, depth + 1);
    } while (!dwarf_siblingof(&die, &die));
}

/* libdw has already unpacked the section. */
static bool strings_have_key(Dwarf *dwarf, struct word_span key)
{
    Elf *elf = dwarf_getelf(dwarf);
    size_t names;
    GElf_Shdr header;
    if (!elf || elf_getshdrstrndx(elf, &names) < 0)
        return false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        Elf_Data *data = name && !strcmp(name, ".debug_str") ? elf_getdata(section, NULL) : NULL;
        if (data && data->d_buf && memmem(data->d_buf, data->d_size, key.text, key.length))
            return true;
    }
    return false;
}

/* Spares a mistyped name the walk through a large program's entries. */
static bool may_be_named(const struct search *search, Dwarf *dwarf)
{
    uint8_t type = 0;
    Dwarf_CU *unit;
    dwarf_get_units(dwarf, NULL, &unit, NULL, &type, NULL, NULL);
    return search->key.length <= INLINE_STRING_MAX || type == DW_UT_skeleton ||
           strings_have_key(dwarf, search->key) ||
           strings_have_key(dwarf_getalt(dwarf), search->key);
}

static void search_units(struct search *search, Dwarf *dwarf)
{
    uint64_t total = 0, done = 0;
    Dwarf_CU *unit = NULL;
    while (!dwarf_get_units(dwarf, unit, &unit, NULL, NULL, NULL, NULL))
        total++;
    struct progress progress = {.label = "looking for inlined copies"};
    Dwarf_Die root, split;
    uint8_t type;
    for (unit = NULL; time(NULL) < search->deadline &&
                      !dwarf_get_units(dwarf, unit, &unit, NULL, &type, &root, &split);) {
        if (type == DW_UT_compile || (type == DW_UT_skeleton && split.addr))
            walk(search, type == DW_UT_compile ? &root : &split, NULL, 0);
        progress_update(&progress, ++done, total);
    }
    progress_end(&progress);
}

static void search_module(struct search *search, const char *path, const char *folders)
{
    struct module module;
    struct error ignored;
    if (module_open(&module, path, path, folders, &ignored) < 0)
        return;
    AUTO_CLOSE int fd =
        open(module.debug.file.elf ? module.debug.path : path, O_RDONLY | O_CLOEXEC);
    module_close(&module);
    Dwarf *dwarf = dwarf_begin(fd, DWARF_C_READ);
    if (dwarf && may_be_named(search, dwarf))
        search_units(search, dwarf);
    dwarf_end(dwarf);
}

static int by_text(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static char *describe(struct search *search)
{
    char *text = NULL;
    size_t size, count = search->host_count;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        memory_exhausted();
    array_sort(search->hosts, count, sizeof(char *), by_text);
    fputs("it is inlined everywhere, into ", out);
    for (size_t i = 0; i < count && i < HOSTS_SHOWN; i++)
        fprintf(out, "%s'%s'", !i ? "" : i + 1 < count ? ", " : " and ", search->hosts[i]);
    if (count > HOSTS_SHOWN)
        fprintf(out, " and %zu more", count - HOSTS_SHOWN);
    if (count == HOSTS_MAX || time(NULL) >= search->deadline)
        fputs(" at least", out);
    fprintf(out, "; select %s, or rebuild with the function marked noinline",
            count == 1 ? "that" : "those");
    fclose(out);
    return text;
}

char *inlined_explain(const char *selector, const char *const *paths, size_t path_count)
{
    struct search search = {.deadline = time(NULL) + PATIENCE_S};
    struct error ignored;
    AUTO_FREE char *folders = debug_file_folders();
    if (!folders || selector_parse(&search.selector, selector, &ignored) < 0)
        return NULL;
    search.key = sieve_key(&search.selector);
    search.name = xcalloc(1, sizeof *search.name);
    const char *module = search.selector.module;
    for (size_t i = 0; i < path_count; i++)
        if (module ? match_module(module, paths[i]) : !match_is_runtime(paths[i]))
            search_module(&search, paths[i], folders);
    char *text = search.host_count ? describe(&search) : NULL;
    for (size_t i = 0; i < search.host_count; i++)
        free(search.hosts[i]);
    free(search.name);
    selector_free(&search.selector);
    return text;
}
