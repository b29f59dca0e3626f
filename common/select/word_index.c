#include "common/select/word_index.h"

#include <errno.h>
#include <libiberty/objalloc.h>
#include <stdint.h>
#include <sys/param.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

enum { FILTER_BITS = 1 << 15 };

struct word {
    struct word_entry first;
    UT_hash_handle hh;
};

struct word_index {
    struct word *words;
    struct objalloc *memory;
    uint8_t filter[FILTER_BITS / 8];
};

static unsigned filter_bit(const char *word, size_t length)
{
    const unsigned char *bytes = (const unsigned char *)word;
    size_t sketch =
        length ? ((length * 61 + bytes[0]) * 61 + bytes[length / 2]) * 61 + bytes[length - 1] : 0;
    return sketch % FILTER_BITS;
}

struct word_index *word_index_new(void)
{
    struct word_index *index = calloc(1, sizeof *index);
    if (index && (index->memory = objalloc_create()))
        return index;
    free(index);
    return NULL;
}

void word_index_free(struct word_index *index)
{
    if (!index)
        return;
    HASH_CLEAR(hh, index->words);
    objalloc_free(index->memory);
    free(index);
}

static struct word *find(const struct word_index *index, const char *word, size_t length)
{
    struct word *found = NULL;
    if (isset(index->filter, filter_bit(word, length)))
        HASH_FIND(hh, index->words, word, length, found);
    return found;
}

int word_index_add(struct word_index *index, const char *word, size_t length, size_t value)
{
    struct word *known = find(index, word, length);
    struct word *added = objalloc_alloc(index->memory, sizeof *added);
    if (!added)
        return -ENOMEM;
    *added = (struct word){.first = {value, known ? known->first.next : NULL}};
    if (known) {
        known->first.next = &added->first;
        return 0;
    }
    HASH_ADD_KEYPTR(hh, index->words, word, length, added);
    setbit(index->filter, filter_bit(word, length));
    return added->hh.tbl ? 0 : -ENOMEM;
}

const struct word_entry *word_index_find(const struct word_index *index, const char *word,
                                         size_t length)
{
    const struct word *found = find(index, word, length);
    return found ? &found->first : NULL;
}
