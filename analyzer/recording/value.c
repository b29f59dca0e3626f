#include "analyzer/recording/value.h"

#include "analyzer/util/memory.h"
#include "analyzer/util/text.h"
#include "common/util/util.h"
#include "hwprof/format_calls.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

/* With the fewest digits that read back as the same number. */
static char *real_text(double number, bool is_single)
{
    char text[64];
    for (int digits = is_single ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, number);
        if (isnan(number) || (is_single ? strtof(text, NULL) : strtod(text, NULL)) == number)
            break;
    }
    return memory_strdup(text);
}

static char *string_text(const char *stored, bool is_cut)
{
    AUTO_FREE char *bytes = memory_calloc(strlen(stored) + 1, 2);
    char *end = bytes;
    for (; *stored; stored++) {
        if (stored[0] == 1 && stored[1] == 1)
            end = stpcpy(end, "\\x00");
        else
            *end++ = *stored;
        stored += stored[0] == 1 && stored[1];
    }
    AUTO_FREE char *text = text_spelled(bytes, is_cut);
    return memory_asprintf("%s%s", text, is_cut ? "..." : "");
}

static char *text_of(const char *stored, enum value_kind *kind)
{
    uint64_t word = *stored ? strtoull(stored + 1, NULL, 16) : 0;
    float single;
    double real;
    memcpy(&single, &(uint32_t){(uint32_t)word}, sizeof single);
    memcpy(&real, &word, sizeof real);
    *kind = VALUE_NUMBER;
    switch (*stored) {
    case HWP_VALUE_SIGNED:
        return memory_asprintf("%" PRId64, (int64_t)word);
    case HWP_VALUE_UNSIGNED:
        return memory_asprintf("%" PRIu64, word);
    case HWP_VALUE_HEX:
        return memory_asprintf("0x%" PRIx64, word);
    case HWP_VALUE_BOOLEAN:
        return memory_strdup(word ? "true" : "false");
    case HWP_VALUE_FLOAT:
        return real_text(single, true);
    case HWP_VALUE_DOUBLE:
        return real_text(real, false);
    case HWP_VALUE_STRING:
    case HWP_VALUE_CUT_STRING:
        *kind = *stored == HWP_VALUE_STRING ? VALUE_STRING : VALUE_CUT_STRING;
        return string_text(stored + 1, *kind == VALUE_CUT_STRING);
    case HWP_VALUE_OTHERS:
        *kind = VALUE_OTHERS;
        return memory_strdup(VALUE_OF_OTHERS.text);
    case HWP_VALUE_BAD_POINTER:
        *kind = VALUE_UNREADABLE;
        return word ? memory_asprintf("<bad pointer 0x%" PRIx64 ">", word)
                    : memory_strdup("<null pointer>");
    case HWP_VALUE_FORBIDDEN:
        *kind = VALUE_UNREADABLE;
        return memory_strdup("<not read: a seccomp filter forbids it>");
    default:
        *kind = VALUE_UNREADABLE;
        return memory_strdup("<not seen>");
    }
}

struct value value_decode(struct arena *arena, const char *stored)
{
    struct value value;
    AUTO_FREE char *text = text_of(stored, &value.kind);
    value.text = arena_strdup(arena, text);
    return value;
}
