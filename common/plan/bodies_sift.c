/* The first step of bodies.h. */
#include "common/plan/bodies.h"

#include "common/plan/async_code.h"
#include "common/util/push.h"
#include "common/util/util.h"

#include <libiberty/objalloc.h>

/* An async body or a coroutine's, by the name of its owner. */
struct owned_body {
    const char *owner; /* first, for by_name */
    struct candidate *candidate;
    bool has_busy_owner; /* the owner does more than build the future, and keeps its own row */
};

struct sifter {
    struct candidates *candidates;
    struct objalloc *memory;
    struct callees callees;
    struct name name;
    struct body_owner room;
    struct owned_body *bodies;
    size_t body_count;
};

static int by_name(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static const char *keep_name(const struct sifter *sifter)
{
    size_t size = strlen(sifter->name.text) + 1;
    char *copy = objalloc_alloc(sifter->memory, size);
    return copy ? memcpy(copy, sifter->name.text, size) : NULL;
}

static int use_own_name(struct sifter *sifter, struct candidate *candidate)
{
    name_parse(&sifter->name, candidate->symbol.name);
    return (candidate->name = keep_name(sifter)) ? 0 : -ENOMEM;
}

static struct code_span code_of(const struct candidate *candidate)
{
    return (struct code_span){candidate->file_vaddr, candidate->symbol.size};
}

static void unselect(struct candidate *candidate)
{
    candidate->match = MATCH_NONE;
    candidate->selector_count = 0;
    candidate->excluded_by = NULL;
}

static int sift_body(struct sifter *sifter, struct candidate *candidate, enum body_kind kind)
{
    bool is_typed = !candidate->by_owner && candidate->match > MATCH_PATTERN;
    if (kind == BODY_OPENMP)
        return candidate->by_owner && candidate->name ? use_own_name(sifter, candidate) : 0;
    if (kind == BODY_DESTROY ||
        async_code_of_body(&sifter->callees, kind, code_of(candidate)).kind == ASYNC_NONE) {
        if (kind == BODY_DESTROY ? candidate->match != MATCH_SYMBOL : candidate->by_owner)
            unselect(candidate);
        return 0;
    }
    if (!candidate->match || is_typed ||
        !body_parse_owner(&sifter->name, candidate->symbol.name, &sifter->room))
        return 0;
    if (!(candidate->name = keep_name(sifter)))
        return -ENOMEM;
    if (kind != BODY_RUST_CLOSURE)
        return 0;
    struct owned_body body = {candidate->name, candidate, false};
    return TRY_PUSH(sifter->bodies, sifter->body_count, body);
}

/* The instances of a generic function may all have one name. */
static void sift_builder(struct sifter *sifter, struct candidate *candidate)
{
    struct owned_body *body =
        bsearch(&candidate->name, sifter->bodies, sifter->body_count, sizeof *body, by_name);
    if (!body)
        return;
    if (async_code_only_builds(&sifter->callees, code_of(candidate))) {
        unselect(candidate);
        return;
    }
    while (body > sifter->bodies && !by_name(body - 1, body))
        body--;
    for (; body < sifter->bodies + sifter->body_count && !by_name(body, &candidate->name); body++)
        body->has_busy_owner = true;
}

static int sift(struct sifter *sifter)
{
    struct candidate *first = sifter->candidates->items, *end = first + sifter->candidates->count;
    int result = 0;
    for (struct candidate *candidate = first; !result && candidate < end; candidate++) {
        enum body_kind kind = body_kind_of(candidate->symbol.name);
        result = kind ? sift_body(sifter, candidate, kind) : 0;
    }
    if (result || !sifter->body_count)
        return result;
    qsort(sifter->bodies, sifter->body_count, sizeof *sifter->bodies, by_name);
    for (struct candidate *candidate = first; candidate < end; candidate++)
        if (candidate->match && candidate->match != MATCH_SYMBOL &&
            !body_kind_of(candidate->symbol.name))
            sift_builder(sifter, candidate);
    for (size_t i = 0; !result && i < sifter->body_count; i++)
        if (sifter->bodies[i].has_busy_owner)
            result = use_own_name(sifter, sifter->bodies[i].candidate);
    return result;
}

int bodies_sift(struct candidates *candidates, const struct module *module,
                const struct code_image *image, struct objalloc *memory)
{
    bool has_body = false;
    for (size_t i = 0; i < candidates->count && !has_body; i++)
        has_body = body_kind_of(candidates->items[i].symbol.name);
    AUTO_FREE struct sifter *sifter = has_body ? calloc(1, sizeof *sifter) : NULL;
    if (!sifter)
        return has_body ? -ENOMEM : 0;
    sifter->candidates = candidates;
    sifter->memory = memory;
    int result = callees_open(&sifter->callees, module, image) ?: sift(sifter);
    callees_close(&sifter->callees);
    free(sifter->bodies);
    return result;
}
