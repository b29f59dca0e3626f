/* xrefs: every known reference into the code around the entries that are to be patched. Decoding a
 * whole module is slow, so its bytes are scanned. Only the matches are decoded, and most of them
 * only if they are asked for. */
#pragma once
#include "common/patch/patch.h"

/* References are collected from this far before each function's start to this far after it. */
enum { WATCH_BEFORE = 128, WATCH_AFTER = 288 };

enum reference_kind {
    REFERENCE_BRANCH,  /* the direct jump or call at `source` */
    REFERENCE_POINTER, /* a symbol, a relocation, a landing pad or an address that code takes */
    REFERENCE_GUESS,   /* data that reads as a jump table, so a true one starts an instruction */
    REFERENCE_UNKNOWN, /* bytes that read as a branch or an address, in code that is not decoded */
    REFERENCE_NONE,    /* a match of the scan that decoding has shown to be false */
    REFERENCE_PENDING, /* a match that is not decoded yet; references_into gives none */
};

/* A call or tail call of a function's start is not listed. A loop back to it is. */
struct reference {
    uint64_t target, source;
    enum reference_kind kind;
};

struct references {
    struct reference *items; /* by target; the caller frees it */
    size_t count;
    const struct code_image *image;
};

/* Returns 0 or -ENOMEM, and sets *out either way. */
int references_find(const struct code_image *image, const struct patch *patches, size_t count,
                    struct references *out);

/* Likewise, but lists the instructions that call, jump to or name the start of one of `patches`,
 * other than a loop inside it. Two of `patches` may be the same. */
int references_find_entries(const struct code_image *image, const struct patch *patches,
                            size_t count, struct references *out);

/* Those whose target is in [low, high), as a view into `all`. Any but the first may be
 * REFERENCE_NONE, unless `all` is from references_find_entries. */
struct references references_into(const struct references *all, uint64_t low, uint64_t high);
