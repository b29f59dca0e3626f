/* packer: the values that the body of a compact recording is made of. docs/format.md gives their
 * encoding.
 *
 * Each function both writes and reads, by `reads`, so code that packs an object also unpacks it,
 * and the two cannot disagree. A reader's failure sticks, and later values are then 0. */
#pragma once
#include "analyzer/recording/reader.h"

struct packer {
    bool reads, failed;
    struct record_body in; /* what is left of the innermost object */
    uint8_t *out;
    size_t size, capacity;
    struct arena *arena; /* for what is read */
    /* The objects that are being packed. */
    struct snapshot *snapshot;
    const struct snapshot_thread *thread;
    struct sample_packing *samples;
};

/* Fails a reader unless `condition` holds. Returns whether all is well so far. */
bool packer_require(struct packer *packer, bool condition);

/* Writes `value` and returns it, or returns what it reads: 0 past the object's end. */
uint64_t packer_number(struct packer *packer, uint64_t value);

#define PACK_NUMBER(packer, field)                                                                 \
    ((field) = (__typeof__(field))packer_number((packer), (uint64_t)(field)))

void packer_figure(struct packer *packer, uint64_t *value); /* at most AMOUNT_MAX */
void packer_real(struct packer *packer, double *value);     /* not negative */

/* An index below `count`. An optional one may be UINT32_MAX, which is stored as 0. */
void packer_optional_index(struct packer *packer, uint32_t *index, size_t count);
void packer_required_index(struct packer *packer, uint32_t *index, size_t count);

/* When reading, the result has `least` zeros more than was stored. */
const void *packer_blob(struct packer *packer, const void *bytes, size_t size, size_t least);

/* A string of any bytes, and one that is read as valid UTF-8. */
void packer_string(struct packer *packer, const char **bytes);
void packer_text(struct packer *packer, const char **bytes);

/* `old` when writing, and zeroed room when reading. */
void *packer_room(struct packer *packer, const void *old, size_t count, size_t size);

/* Each element must take a byte at least, which bounds memory by the size of the body. */
size_t packer_list_length(struct packer *packer, size_t count);

/* An object begins with its length, so that a later version may add fields at its end. */
struct packed_object {
    size_t start;
    const uint8_t *outer_end;
};

struct packed_object packer_begin_object(struct packer *packer);
void packer_end_object(struct packer *packer, struct packed_object object);

typedef void pack_element(struct packer *packer, void *element, size_t index);

/* A list of objects. Returns the array, as packer_room does. */
void *packer_objects(struct packer *packer, void *old, size_t *count, size_t size,
                     pack_element *pack);

#define PACK_OBJECTS(packer, array, count, pack)                                                   \
    ((array) = packer_objects((packer), (array), &(count), sizeof(__typeof__(*(array))), (pack)))
