#include "analyzer/source/name_list.h"

#include "analyzer/util/text.h"
#include "common/util/util.h"

enum { NAMES_SHOWN = 8, NAMES_MAX = 100, NAME_COLUMNS = 100 };

static void add_parsed(struct name_list *list, const struct name *parsed)
{
    if (list->count == NAMES_MAX) {
        list->is_partial = true;
        return;
    }
    AUTO_FREE char *name = text_shorten(parsed->text, NAME_COLUMNS);
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->names[i], name) == 0)
            return;
    ARRAY_PUSH(list->names, list->count, memory_strdup(name));
}

void name_list_add(struct name_list *list, const char *symbol, struct name *scratch)
{
    name_parse(scratch, symbol);
    add_parsed(list, scratch);
}

void name_list_add_inline_callers(struct name_list *list, const struct function_index *index,
                                  const struct source_function *function, struct name *scratch)
{
    for (size_t i = 0; i < function->inline_caller_count && i < SOURCE_INLINE_CALLERS_MAX; i++) {
        source_function_parse(&index->functions[function->inline_callers[i]], scratch);
        add_parsed(list, scratch);
    }
    list->is_partial |= function->inline_caller_count > SOURCE_INLINE_CALLERS_MAX;
}

static int by_text(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

char *name_list_finish(struct name_list *list)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        memory_exhausted();
    ARRAY_SORT(list->names, list->count, by_text);
    for (size_t i = 0; i < list->count; i++) {
        bool is_last = i + 1 == list->count && !list->is_partial;
        if (i < NAMES_SHOWN)
            fprintf(out, "%s'%s'", !i ? "" : is_last ? " and " : ", ", list->names[i]);
        free(list->names[i]);
    }
    if (list->is_partial)
        fputs(" and others", out);
    else if (list->count > NAMES_SHOWN)
        fprintf(out, " and %zu more", list->count - NAMES_SHOWN);
    fclose(out);
    free(list->names);
    list->names = NULL;
    return text;
}
