#include "analyzer/profile/heap.h"

#include "analyzer/profile/heap_names.h"
#include "analyzer/profile/sample_merge.h"
#include "analyzer/profile/sampled_frames.h"
#include "analyzer/util/number.h"
#include "common/control/lineage.h"
#include "common/go/pclntab.h"
#include "common/util/util.h"

#include <fnmatch.h>
#include <math.h>
#include <pthread.h>
#include <string.h>

struct heap_store {
    struct heap heap; /* first, for heap_free */
    struct samples names;
    struct sample_set *sets; /* by process; the frames use their strings */
    size_t set_count;
    struct arena arena;
};

/* What one process adds to the heap. */
struct part {
    const struct input *input;
    const struct snapshot_heap *heap; /* NULL if it has none */
    const struct part *twin;          /* see twin_of */
    bool is_outdated;                 /* a later part has the same heap */
    bool adds_live, adds_inherited, has_peak;
    uint64_t peak_bytes;
};

struct builder {
    struct heap_store *store;
    struct frame_builder frames;
    struct arena scratch;
    const struct sampled_frame *unknown, *unknown_callers;
    struct known_site {
        size_t index;
        UT_hash_handle hh;
    } * sites;
};

double heap_margin(struct heap_amount amount)
{
    return 1.96 * sqrt(amount.variance);
}

struct sampled_amount heap_sampled_amount(struct heap_amount amount, bool as_blocks)
{
    const double as_good_as_exact = 1e12;
    double samples = (double)amount.bytes * (double)amount.bytes / fmax(amount.variance, 1e-9);
    uint64_t value = as_blocks ? amount_round(amount.blocks) : amount.bytes;
    return (struct sampled_amount){
        value, value ? amount_round(fmax(fmin(samples, as_good_as_exact), 1)) : 0};
}

/* ---- Stacks ---- */

/* The code between a program's own and its allocator. The first two are Go's. */
static bool is_allocator(const char *name, bool is_go)
{
    static const char *const patterns[] = {
        "runtime.*",
        "internal/runtime/*",
        "malloc",
        "calloc",
        "realloc",
        "operator new*",
        "std::allocator<*",
        "std::allocator_traits<*",
        "std::__new_allocator<*",
        "__gnu_cxx::new_allocator<*",
        "std::_Vector_base<*>::_M_allocate*",
        "std::__1::allocator<*",
        "std::__1::allocator_traits<*",
        "*std::__1::__libcpp_allocate*",
        "*std::__1::__libcpp_operator_new*",
        "*std::__1::__allocate_at_least*",
        "alloc::alloc::*",
        "alloc::raw_vec::*",
        "<alloc::alloc::Global*",
        "<alloc::raw_vec::*",
        "*__rust_*alloc*",
        "*__rdl_*alloc*",
        "*__rg_*alloc*",
        "std::sys::*alloc::*",
    };
    enum { OF_GO = 2 };
    for (size_t i = is_go ? 0 : OF_GO; i < (is_go ? OF_GO : COUNT_OF(patterns)); i++)
        if (fnmatch(patterns[i], name, 0) == 0)
            return true;
    return false;
}

/* Of C++ or Rust. Only the function that the program called, such as `insert`, tells anything. */
static bool is_standard_library(const struct sampled_frame *frame)
{
    static const char *const folders[] = {"*/include/c++/*", "/rustc/*/library/*", "/rust/deps/*",
                                          "/usr/src/rustc-*"};
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (fnmatch(folders[i], frame->file, 0) == 0)
            return true;
    return false;
}

/* The caller frees the result. */
static const struct sampled_frame **list_frames(struct builder *builder, const struct part *part,
                                                struct sample_set *set,
                                                const struct snapshot_heap_site *site,
                                                size_t *depth)
{
    const struct sampled_frame **frames = NULL;
    *depth = 0;
    for (size_t i = 0; i < site->depth; i++) {
        uint32_t location = heap_names_location(set, part->input->snapshot, site, i);
        for (const struct sampled_frame *frame = frame_builder_at(&builder->frames, set, location);
             frame; frame = frame->inlined_into)
            ARRAY_PUSH(frames, *depth, frame);
    }
    size_t hidden = 0;
    while (hidden < *depth &&
           is_allocator(frames[hidden]->function->name, part->heap->flags & HWP_HEAP_OF_GO))
        hidden++;
    while (hidden + 1 < *depth && is_standard_library(frames[hidden]) &&
           is_standard_library(frames[hidden + 1]))
        hidden++;
    if (hidden < *depth) {
        *depth -= hidden;
        memmove(frames, frames + hidden, *depth * sizeof(void *));
    }
    const struct sampled_frame *last = NULL;
    if (!*depth)
        last = frame_builder_placeholder(&builder->frames, &builder->unknown, "[unknown]");
    else if (site->flags & HWP_HEAP_SITE_CUT_SHORT)
        last = frame_builder_placeholder(&builder->frames, &builder->unknown_callers,
                                         SAMPLED_UNKNOWN_CALLERS);
    if (last) {
        frames = memory_reallocarray(frames, *depth + 1, sizeof(void *));
        frames[(*depth)++] = last;
    }
    return frames;
}

/* Stacks with the same functions and lines are one site, as the copies in an unrolled loop are. */
static struct heap_site *site_for(struct builder *builder, const struct sampled_frame **frames,
                                  size_t depth)
{
    struct heap *heap = &builder->store->heap;
    size_t key_bytes = depth * sizeof(uint64_t);
    AUTO_FREE uint64_t *key = memory_calloc(1, key_bytes);
    for (size_t i = 0; i < depth; i++)
        key[i] = (uint64_t)frames[i]->function->index << 32 | frames[i]->line;
    struct known_site *known;
    HASH_FIND(hh, builder->sites, key, key_bytes, known);
    if (!known) {
        known = arena_alloc(&builder->scratch, 1, sizeof *known);
        known->index = heap->site_count;
        const void *kept = memcpy(arena_alloc(&builder->scratch, 1, key_bytes), key, key_bytes);
        HASH_ADD_KEYPTR(hh, builder->sites, kept, key_bytes, known);
        void *copy = arena_alloc(&builder->store->arena, depth, sizeof(void *));
        ARRAY_PUSH(
            heap->sites, heap->site_count,
            (struct heap_site){memcpy(copy, frames, depth * sizeof(void *)), .depth = depth});
    }
    return &heap->sites[known->index];
}

static void add_amount(struct heap_amount *to, struct hwp_heap_amount more)
{
    amount_add(&to->bytes, more.bytes);
    to->blocks += (double)more.blocks / HWP_HEAP_BLOCK;
    to->variance += (double)more.variance * HWP_HEAP_VARIANCE_UNIT;
}

static void add_site(struct builder *builder, const struct part *part, struct sample_set *set,
                     const struct snapshot_heap_site *from)
{
    const struct hwp_heap_amount none = {0};
    bool is_own = part->adds_inherited || !(from->flags & HWP_HEAP_SITE_INHERITED);
    const struct hwp_heap_amount amounts[HEAP_MEASURE_COUNT] = {
        [HEAP_LIVE] = part->adds_live && is_own ? from->live : none,
        [HEAP_PEAK] = part->has_peak ? from->peak : none,
        [HEAP_ALLOCATED] = from->allocated,
        [HEAP_EARLIER] = part->adds_live && is_own ? from->earlier : none,
    };
    bool has_any = false;
    for (size_t m = 0; m < HEAP_MEASURE_COUNT; m++)
        has_any |= amounts[m].blocks || amounts[m].bytes;
    if (!has_any)
        return;
    size_t depth;
    AUTO_FREE const struct sampled_frame **frames = list_frames(builder, part, set, from, &depth);
    struct heap_site *site = site_for(builder, frames, depth);
    for (size_t m = 0; m < HEAP_MEASURE_COUNT; m++) {
        add_amount(&site->amounts[m], amounts[m]);
        add_amount(&builder->store->heap.whole[m], amounts[m]);
    }
}

/* ---- Processes ---- */

static bool is_running(const struct part *part)
{
    enum process_state state = part->input->process->state;
    return state == PROCESS_LIVE || state == PROCESS_SAVED || state == PROCESS_DETACHED;
}

static bool is_same_process(const struct snapshot *a, const struct snapshot *b)
{
    return a->header.pid == b->header.pid && a->header.process_start == b->header.process_start &&
           a->state != PROCESS_EXECED && b->state != PROCESS_EXECED;
}

/* Whether `later` is a later look at the heap of `part`, as after a detach and another attach. */
static bool outdates(const struct part *later, const struct part *part)
{
    const struct profile_process *a = later->input->process, *b = part->input->process;
    return !a->folded && !b->folded && a->end_ns > b->end_ns && strcmp(a->host, b->host) == 0 &&
           !((later->heap->flags ^ part->heap->flags) & HWP_HEAP_OF_GO) &&
           is_same_process(later->input->snapshot, part->input->snapshot);
}

/* Go's own totals, read from a running process, have all that its earlier recordings have. */
static size_t drop_repeated(struct part *parts, size_t count)
{
    AUTO_FREE bool *is_repeated = memory_calloc(count, sizeof *is_repeated);
    for (size_t i = 0; i < count; i++)
        for (const struct part *later = parts; later < END_OF(parts, count); later++)
            if (outdates(later, &parts[i])) {
                parts[i].is_outdated = true;
                is_repeated[i] |= later->heap->flags & HWP_HEAP_OF_GO &&
                                  later->input->process->state == PROCESS_LIVE;
            }
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (!is_repeated[i])
            parts[kept++] = parts[i];
    return kept;
}

/* A Go process has two heaps, Go's and its C code's, each in a snapshot of its own. */
static const struct part *twin_of(const struct part *parts, size_t count, const struct part *part)
{
    for (const struct part *other = parts; other < END_OF(parts, count); other++)
        if ((other->heap->flags ^ part->heap->flags) & HWP_HEAP_OF_GO &&
            is_same_process(part->input->snapshot, other->input->snapshot))
            return other;
    return NULL;
}

static bool is_go_program(const char *path)
{
    struct elf_file file;
    struct error ignored;
    if (elf_file_open(&file, path, &ignored) < 0)
        return false;
    bool is_go = go_is_in_file(&file);
    elf_file_close(&file);
    return is_go;
}

static bool has_counted_ancestor(const struct part *parts, size_t count, const struct part *part)
{
    const char *lineage = part->input->snapshot->lineage;
    for (const struct part *other = parts; other < END_OF(parts, count); other++)
        if (other != part && other != part->twin && other->adds_live &&
            !other->input->process->folded &&
            strcmp(other->input->process->program, part->input->process->program) == 0 &&
            lineage_has(lineage, lineage_last(other->input->snapshot->lineage)))
            return true;
    return false;
}

/* Returns the part with the highest peak. */
static const struct part *choose_parts(struct heap *heap, struct part *parts, size_t count)
{
    struct part *largest = NULL, *end = parts + count;
    heap->has_ended = true;
    for (struct part *part = parts; part < end; part++) {
        heap->has_ended &= !is_running(part);
        heap->is_window |= part->input->snapshot->is_window;
        heap->is_estimate |= (part->heap->flags & HWP_HEAP_ESTIMATED) != 0;
        part->twin = twin_of(parts, count, part);
        part->peak_bytes = snapshot_heap_peak_bytes(part->heap);
        if (!largest || part->peak_bytes > largest->peak_bytes)
            largest = part;
    }
    for (struct part *part = parts; part < end; part++) {
        part->adds_live =
            !part->is_outdated &&
            (heap->has_ended ? part->input->process->state != PROCESS_EXECED : is_running(part));
        part->has_peak = part == largest || (part->twin == largest && largest->twin == part);
    }
    for (struct part *part = parts; part < end; part++) {
        part->adds_inherited = !has_counted_ancestor(parts, count, part);
        if (!part->is_outdated && (!part->twin || part->heap->flags & HWP_HEAP_OF_GO))
            heap->process_count += part->input->process->folded ?: 1;
    }
    return largest;
}

__attribute__((format(printf, 2, 3))) static void note(struct heap_store *store, const char *format,
                                                       ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *sentence = memory_vasprintf(format, args);
    va_end(args);
    struct heap *heap = &store->heap;
    for (size_t i = 0; i < heap->note_count; i++)
        if (strcmp(heap->notes[i], sentence) == 0)
            return;
    ARRAY_PUSH(heap->notes, heap->note_count, arena_strdup(&store->arena, sentence));
}

static void note_limits(struct heap_store *store, const struct part *part)
{
    enum bound *bounds = store->heap.bounds;
    uint32_t flags = part->heap->flags;
    if (part->twin && !(flags & HWP_HEAP_OF_GO) && part->heap->site_count <= 1)
        return; /* it has no C code that allocates */
    if (!part->twin && !(flags & HWP_HEAP_OF_GO) && is_go_program(part->input->process->program)) {
        note(store,
             "the Go heap of %s is missing: hwprof reads that from a running process, under "
             "'hwprof record --heap' or by its pid",
             part->input->process->program);
        flags |= HWP_HEAP_MISSES_BLOCKS;
    }
    if (flags & HWP_HEAP_NOT_COLLECTED) {
        note(store,
             "Go's collector has not yet reported on these blocks, so garbage counts as live");
        bounds[HEAP_LIVE] |= BOUND_UPPER;
        bounds[HEAP_PEAK] |= part->has_peak ? BOUND_UPPER : BOUND_EXACT;
    } else if (flags & HWP_HEAP_OF_GO) {
        note(store, "Go's live blocks are those that its last garbage collection has left");
    }
    if (flags & HWP_HEAP_BEGAN_LATE)
        note(store, "blocks that were allocated before the sampling began are missing");
    if (*part->heap->incomplete)
        note(store, "some %s are not seen: %s",
             flags & HWP_HEAP_MISSES_BLOCKS ? "allocations" : "frees", part->heap->incomplete);
    for (size_t m = 0; m < HEAP_MEASURE_COUNT; m++) {
        bool is_level = m != HEAP_ALLOCATED;
        bounds[m] |=
            bound_of(flags & HWP_HEAP_MISSES_BLOCKS || (is_level && flags & HWP_HEAP_BEGAN_LATE),
                     is_level && flags & HWP_HEAP_MISSES_FREES);
    }
    if (flags & HWP_HEAP_STACKS_SHORTENED)
        note(store, "a process has too many different stacks, so its later ones have few frames");
    if (flags & HWP_HEAP_PEAK_MISSED && part->has_peak) {
        note(store, flags & HWP_HEAP_OF_GO
                        ? "Go keeps no peak, so this is the highest level that hwprof has read"
                        : "the heap was larger before this window, so the peak is that of the "
                          "window's higher end; 'hwprof reset' starts a new peak");
        bounds[HEAP_PEAK] |= BOUND_LOWER;
    }
}

/* Processes that run now may together hold more than any one of them ever has. */
static void settle_peak(struct heap_store *store, const struct part *largest)
{
    struct heap *heap = &store->heap;
    uint64_t ticks = largest->heap->peak_ticks;
    heap->peak_ns = ticks ? input_instant(largest->input, ticks) : UINT64_MAX;
    if (heap->process_count == 1)
        return;
    heap->bounds[HEAP_PEAK] |= BOUND_LOWER;
    if (heap->has_ended || heap->whole[HEAP_LIVE].bytes <= heap->whole[HEAP_PEAK].bytes) {
        AUTO_FREE char *name = profile_name_process(largest->input->process);
        note(store, "the peak is that of the largest of %s processes, %s%s",
             number_count(heap->process_count).text,
             largest->input->process->folded ? "among " : "", name);
        return;
    }
    note(store, "each process has its own peak, so their present sum stands for the peak of all");
    heap->peak_ns = UINT64_MAX;
    heap->whole[HEAP_PEAK] = heap->whole[HEAP_LIVE];
    for (size_t i = 0; i < heap->site_count; i++)
        heap->sites[i].amounts[HEAP_PEAK] = heap->sites[i].amounts[HEAP_LIVE];
}

static int by_falling_bytes(const void *left, const void *right)
{
    const struct heap_site *a = left, *b = right;
    int order = 0;
    for (size_t m = 0; !order && m < HEAP_MEASURE_COUNT; m++)
        order = ORDER(b->amounts[m].bytes, a->amounts[m].bytes);
    return order ?: strcmp(a->frames[0]->function->name, b->frames[0]->function->name);
}

static struct heap *build(const struct profile *profile)
{
    AUTO_FREE struct part *parts = NULL;
    size_t count = 0;
    for (size_t i = 0; i < profile->process_count; i++) {
        const struct input *input = &profile->store->inputs[i];
        if (input->snapshot->heap)
            ARRAY_PUSH(parts, count, (struct part){input, .heap = input->snapshot->heap});
    }
    count = count ? drop_repeated(parts, count) : 0;
    if (!count)
        return NULL;
    struct heap_store *store = memory_calloc(1, sizeof *store);
    struct heap *heap = &store->heap;
    struct builder builder = {
        .store = store, .frames = {&store->names, &store->arena, .scratch = &builder.scratch}};
    const struct part *largest = choose_parts(heap, parts, count);
    struct symbolizer *symbolizer = symbolizer_open();
    store->sets = memory_calloc(count, sizeof *store->sets);
    for (const struct part *part = parts; part < END_OF(parts, count); part++) {
        struct sample_set *set = &store->sets[store->set_count++];
        heap_names_find(set, part->input->snapshot, symbolizer);
        for (size_t i = 0; i < part->heap->site_count; i++)
            add_site(&builder, part, set, &part->heap->sites[i]);
        note_limits(store, part);
        for (size_t i = 0; i < set->warning_count; i++)
            note(store, "%s", set->warnings[i]);
    }
    settle_peak(store, largest);
    ARRAY_SORT(heap->sites, heap->site_count, by_falling_bytes);
    heap->names = &store->names;
    symbolizer_close(symbolizer);
    frame_builder_finish(&builder.frames);
    HASH_CLEAR(hh, builder.sites);
    arena_free(&builder.scratch);
    return heap;
}

bool profile_has_heap(const struct profile *profile)
{
    for (size_t i = 0; i < profile->process_count; i++)
        if (profile->store->inputs[i].snapshot->heap)
            return true;
    return false;
}

bool profile_is_second_heap(const struct profile *profile, size_t process)
{
    const struct snapshot *own = profile->store->inputs[process].snapshot;
    bool is_of_go = own->heap && own->heap->flags & HWP_HEAP_OF_GO;
    for (size_t i = 0; is_of_go && i < profile->process_count; i++)
        if (i != process && is_same_process(own, profile->store->inputs[i].snapshot))
            return true;
    return false;
}

const struct heap *profile_heap(const struct profile *profile)
{
    static pthread_mutex_t building = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&building);
    const struct heap *heap = profile->store->heap = profile->store->heap ?: build(profile);
    pthread_mutex_unlock(&building);
    return heap;
}

void heap_free(struct heap *heap)
{
    struct heap_store *store = (struct heap_store *)heap;
    if (!heap)
        return;
    sample_merge_free(&store->names);
    for (size_t i = 0; i < store->set_count; i++)
        sample_set_free(&store->sets[i]);
    free(store->sets);
    free(heap->sites);
    free(heap->notes);
    arena_free(&store->arena);
    free(store);
}
