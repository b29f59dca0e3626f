/* Look-ups in a function index. function_walk.c builds one. */
#include "analyzer/source/function_index.h"

#include "common/patch/image.h"
#include "common/select/body_name.h"
#include "common/select/syntax.h"
#include "common/util/util.h"

struct index_name {
    UT_hash_handle hh;
    uint32_t first; /* as source_function.next_namesake */
};

/* A qualified name as both DWARF and a demangler would spell it: with no template arguments,
 * parameters, ABI tags or spaces, and without the scopes that have no name. The caller frees it. */
static char *comparable_path(const char *path)
{
    char *result = memory_strdup(path), *out = result;
    for (const char *at = path, *next; *at; at = next) {
        next = syntax_next(at);
        bool is_group = next > at + 1 && strchr("<({[", *at);
        if (is_group && (out == result || out[-1] == ':') && syntax_starts_with(next, "::"))
            next += 2;
        else if (!is_group)
            for (; at < next; at++)
                if (*at != ' ')
                    *out++ = *at;
    }
    *out = '\0';
    return result;
}

static int by_first_word(const void *left, const void *right)
{
    return ORDER(*(const uint64_t *)left, *(const uint64_t *)right);
}

static void add_name(struct function_index *index, struct source_function *function,
                     struct name *scratch)
{
    const char *key = function->name;
    if (function->naming == SOURCE_RUST) {
        name_parse(scratch, key);
        key = arena_strdup(&index->arena, scratch->text);
    }
    if (function->naming == SOURCE_PATH || function->naming == SOURCE_BARE) {
        AUTO_FREE char *path = comparable_path(key);
        key = arena_strdup(&index->arena, path);
    }
    struct index_name *entry;
    HASH_FIND_STR(index->names, key, entry);
    if (!entry) {
        entry = arena_alloc(&index->arena, 1, sizeof *entry);
        HASH_ADD_KEYPTR(hh, index->names, key, strlen(key), entry);
    }
    function->next_namesake = entry->first;
    entry->first = (uint32_t)(function - index->functions) + 1;
}

void source_function_parse(const struct source_function *function, struct name *name)
{
    /* A Rust closure's symbol needs no room. */
    if (function->body != SOURCE_ASYNC_FN || !body_parse_owner(name, function->name, NULL))
        name_parse(name, function->name);
}

void function_index_finish(struct function_index *index)
{
    ARRAY_SORT(index->bodies, index->body_count, by_first_word);
    ARRAY_SORT(index->spans, index->span_count, by_first_word);
    AUTO_FREE struct name *scratch = memory_calloc(1, sizeof *scratch);
    for (size_t i = 0; i < index->function_count; i++)
        add_name(index, &index->functions[i], scratch);
}

void function_index_free(struct function_index *index)
{
    if (!index)
        return;
    HASH_CLEAR(hh, index->names);
    free(index->functions);
    free(index->bodies);
    free(index->spans);
    arena_free(&index->arena);
    free(index);
}

const struct source_function *function_index_named(const struct function_index *index,
                                                   const char *name,
                                                   const struct source_function *previous)
{
    struct index_name *entry = NULL;
    if (!previous)
        HASH_FIND_STR(index->names, name, entry);
    uint32_t next = previous ? previous->next_namesake : entry ? entry->first : 0;
    return next ? &index->functions[next - 1] : NULL;
}

size_t function_index_candidates(const struct function_index *index, const struct name *symbol,
                                 const struct source_function ***candidates)
{
    AUTO_FREE char *stem = memory_asprintf("%.*s", (int)symbol->extent.stem, symbol->symbol);
    AUTO_FREE char *path = comparable_path(symbol->plain);
    const char *last = path;
    for (const char *colons; (colons = strstr(last, "::"));)
        last = colons + 2;
    const char *names[] = {[SOURCE_SYMBOL] = stem,
                           [SOURCE_RUST] = symbol->text,
                           [SOURCE_PATH] = path,
                           [SOURCE_BARE] = last};
    size_t count = 0;
    *candidates = NULL;
    for (size_t naming = 0; naming < COUNT_OF(names); naming++)
        for (const struct source_function *function = NULL;
             (function = function_index_named(index, names[naming], function));)
            if (function->naming == naming)
                ARRAY_PUSH(*candidates, count, function);
    return count;
}

size_t function_index_bodies(const struct function_index *index, uint64_t file_vaddr,
                             const struct source_body **first)
{
    size_t start = sorted_below(index->bodies, index->body_count, sizeof **first, file_vaddr);
    size_t end = start;
    while (end < index->body_count && index->bodies[end].file_vaddr == file_vaddr)
        end++;
    *first = end > start ? &index->bodies[start] : NULL;
    return end - start;
}

bool function_index_has_body(const struct function_index *index,
                             const struct source_function *function, uint64_t file_vaddr)
{
    const struct source_body *bodies;
    size_t count = function_index_bodies(index, file_vaddr, &bodies);
    for (size_t i = 0; bodies && i < count; i++)
        if (&index->functions[bodies[i].function] == function)
            return true;
    return false;
}

const struct source_span *function_index_span(const struct function_index *index,
                                              uint64_t file_vaddr)
{
    size_t count =
        sorted_below(index->spans, index->span_count, sizeof *index->spans, file_vaddr + 1);
    return count && file_vaddr < index->spans[count - 1].end ? &index->spans[count - 1] : NULL;
}
