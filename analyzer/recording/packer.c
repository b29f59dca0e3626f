#include "analyzer/recording/packer.h"

#include "analyzer/util/amount.h"
#include "analyzer/util/text.h"

#include <string.h>

enum { LENGTH_BYTES = sizeof(uint32_t) };

static void put(struct packer *packer, const void *bytes, size_t size)
{
    if (packer->size + size > packer->capacity) {
        packer->capacity = 2 * (packer->size + size);
        packer->out = memory_reallocarray(packer->out, packer->capacity, 1);
    }
    if (size)
        memcpy(packer->out + packer->size, bytes, size);
    packer->size += size;
}

static size_t bytes_left(const struct packer *packer)
{
    return packer->failed ? 0 : (size_t)(packer->in.end - packer->in.start);
}

bool packer_require(struct packer *packer, bool condition)
{
    packer->failed |= packer->reads && !condition;
    return !packer->failed;
}

uint64_t packer_number(struct packer *packer, uint64_t value)
{
    if (packer->reads) {
        value = 0;
        return bytes_left(packer) && packer_require(packer, record_take_number(&packer->in, &value))
                   ? value
                   : 0;
    }
    uint8_t bytes[10];
    size_t size = 0;
    uint64_t rest = value;
    for (; rest >= 0x80; rest >>= 7)
        bytes[size++] = (uint8_t)(rest | 0x80);
    bytes[size++] = (uint8_t)rest;
    put(packer, bytes, size);
    return value;
}

void packer_figure(struct packer *packer, uint64_t *value)
{
    PACK_NUMBER(packer, *value);
    packer_require(packer, *value <= AMOUNT_MAX);
}

void packer_real(struct packer *packer, double *value)
{
    uint64_t bits;
    memcpy(&bits, value, sizeof bits);
    PACK_NUMBER(packer, bits);
    memcpy(value, &bits, sizeof bits);
    packer_require(packer, *value >= 0 && *value <= 0x1p200);
}

void packer_optional_index(struct packer *packer, uint32_t *index, size_t count)
{
    *index = (uint32_t)packer_number(packer, *index + 1U) - 1;
    packer_require(packer, *index == UINT32_MAX || *index < count);
}

void packer_required_index(struct packer *packer, uint32_t *index, size_t count)
{
    PACK_NUMBER(packer, *index);
    packer_require(packer, *index < count);
}

const void *packer_blob(struct packer *packer, const void *bytes, size_t size, size_t least)
{
    PACK_NUMBER(packer, size);
    if (!packer->reads) {
        put(packer, bytes, size);
        return bytes;
    }
    size = packer_require(packer, size <= bytes_left(packer)) ? size : 0;
    void *copy = arena_alloc(packer->arena, size + least, 1);
    memcpy(copy, packer->in.start, size);
    packer->in.start += size;
    return copy;
}

void packer_string(struct packer *packer, const char **bytes)
{
    const char *old = *bytes ?: "";
    *bytes = packer_blob(packer, old, strlen(old), 1);
}

void packer_text(struct packer *packer, const char **bytes)
{
    packer_string(packer, bytes);
    if (packer->reads)
        *bytes = text_utf8_in(packer->arena, *bytes);
}

void *packer_room(struct packer *packer, const void *old, size_t count, size_t size)
{
    return packer->reads ? arena_alloc(packer->arena, count, size) : (void *)old;
}

size_t packer_list_length(struct packer *packer, size_t count)
{
    PACK_NUMBER(packer, count);
    return packer_require(packer, count <= bytes_left(packer)) ? count : 0;
}

struct packed_object packer_begin_object(struct packer *packer)
{
    struct packed_object object = {packer->size, packer->in.end};
    uint32_t length = 0;
    if (!packer->reads) {
        put(packer, &length, LENGTH_BYTES);
    } else if (packer_require(packer, bytes_left(packer) >= LENGTH_BYTES)) {
        memcpy(&length, packer->in.start, LENGTH_BYTES);
        packer->in.start += LENGTH_BYTES;
        packer_require(packer, record_cut(&packer->in, length));
    }
    return object;
}

void packer_end_object(struct packer *packer, struct packed_object object)
{
    uint32_t length = (uint32_t)(packer->size - object.start - LENGTH_BYTES);
    if (packer->reads)
        packer->in = (struct record_body){packer->in.end, object.outer_end};
    else
        memcpy(packer->out + object.start, &length, LENGTH_BYTES);
}

void *packer_objects(struct packer *packer, void *old, size_t *count, size_t size,
                     pack_element *pack)
{
    *count = packer_list_length(packer, *count);
    char *elements = packer_room(packer, old, *count, size);
    for (size_t i = 0; i < *count && !packer->failed; i++) {
        struct packed_object object = packer_begin_object(packer);
        pack(packer, elements + i * size, i);
        packer_end_object(packer, object);
    }
    return elements;
}
