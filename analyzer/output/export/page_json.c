#include "analyzer/output/export/page_json.h"

#include "analyzer/util/memory.h"
#include "analyzer/util/terminal.h"
#include "analyzer/util/text.h"
#include "common/util/util.h"

#include <string.h>

enum { BRIEF_COLUMNS = 70, PROGRESS_STEP = 1024 };

static int write_escaped(const char *text, size_t size, void *out)
{
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '<')
            fputs_unlocked("\\u003c", out);
        else
            fputc_unlocked(text[i], out);
    }
    return 0;
}

void page_write_value(FILE *out, json_t *value)
{
    if (json_dump_callback(value, write_escaped, out, JSON_COMPACT | JSON_ENCODE_ANY) != 0)
        memory_exhausted();
    json_decref(value);
}

void page_write_list(FILE *out, const char *key, size_t count,
                     json_t *(*element)(void *context, size_t index), void *context)
{
    struct progress progress = {.label = "writing the page"};
    fprintf(out, ",\n\"%s\":[", key);
    for (size_t i = 0; i < count; i++) {
        if (i)
            fputc_unlocked(',', out);
        page_write_value(out, element(context, i));
        if (i % PROGRESS_STEP == 0)
            progress_update(&progress, i, count);
    }
    fputc(']', out);
    progress_end(&progress);
}

json_t *page_text(const char *bytes)
{
    AUTO_FREE char *printable = text_printable(bytes);
    return json_string(printable);
}

json_t *page_number(uint64_t value)
{
    return value <= INT64_MAX ? json_integer((json_int_t)value) : json_real((double)value);
}

const char *page_unit(enum profile_unit unit)
{
    static const char *const units[] = {
        [PROFILE_UNIT_COUNT] = "count", [PROFILE_UNIT_NS] = "ns", [PROFILE_UNIT_BYTES] = "bytes"};
    return units[unit];
}

json_t *page_label(const char *name)
{
    AUTO_FREE char *brief = text_shorten(name, BRIEF_COLUMNS);
    return strcmp(brief, name) == 0 ? json_pack("[s]", name) : json_pack("[ss]", name, brief);
}
