#include "analyzer/recording/snapshot_heap.h"

#include "analyzer/recording/adder.h"
#include "analyzer/recording/sample_packing.h"
#include "common/util/util.h"

#include <string.h>
#include <sys/param.h>

enum { DEEPEST_SITE = 4096 };

/* It declares `site`. */
#define FOR_EACH(heap)                                                                             \
    for (struct snapshot_heap_site *site = (heap)->sites;                                          \
         site < END_OF((heap)->sites, (heap)->site_count); site++)

uint64_t snapshot_heap_live_bytes(const struct snapshot_heap *heap)
{
    uint64_t bytes = 0;
    FOR_EACH (heap)
        amount_add(&bytes, site->live.bytes);
    return bytes;
}

uint64_t snapshot_heap_peak_bytes(const struct snapshot_heap *heap)
{
    uint64_t bytes = 0;
    FOR_EACH (heap)
        amount_add(&bytes, site->peak.bytes);
    return bytes;
}

uint64_t snapshot_heap_last_ticks(const struct snapshot_heap *heap)
{
    uint64_t ticks = heap->peak_ticks;
    FOR_EACH (heap)
        ticks = MAX(ticks, site->first_ticks);
    return ticks;
}

void snapshot_heap_peak_now(struct snapshot_heap *heap, uint64_t ticks)
{
    FOR_EACH (heap)
        site->peak = site->live;
    heap->peak_ticks = ticks;
}

/* ---- Reading ---- */

/* A process that forks in a signal handler may take a block away twice. */
static uint64_t read_level(const uint64_t *word)
{
    uint64_t level = PEEK(*word);
    return level > AMOUNT_MAX ? 0 : level;
}

static struct hwp_heap_amount read_amount(const struct hwp_heap_amount *file)
{
    return (struct hwp_heap_amount){read_level(&file->bytes), read_level(&file->blocks),
                                    read_level(&file->variance)};
}

/* Returns the next site's reference. */
static hwp_ref read_site(struct reader *reader, hwp_ref ref, uint64_t peak_serial)
{
    struct snapshot_heap *heap = reader->snapshot->heap;
    size_t fixed_bytes = reader->snapshot->header.sections[HWP_SECTION_HEAP_SITES].fixed_bytes;
    const struct hwp_heap_site *file =
        mapping_look(&reader->mapping, ref, fixed_bytes, "a heap site");
    uint32_t depth = file ? PEEK(file->depth) : 0;
    if (depth > DEEPEST_SITE)
        mapping_fail(&reader->mapping, ref, "a heap site", "is impossibly deep");
    size_t address_bytes = depth * sizeof(uint64_t);
    if (!file || !mapping_take(&reader->mapping, ref, fixed_bytes + address_bytes, "a heap site"))
        return 0;
    struct snapshot_heap_site site = {
        .ref = ref,
        .depth = depth,
        .flags = file->flags,
        .first_ticks = file->first_ticks,
        .addresses = memcpy(arena_alloc(&reader->snapshot->arena, 1, address_bytes),
                            (const char *)file + fixed_bytes, address_bytes),
        .live = read_amount(&file->live),
    };
    site.peak = PEEK(file->peak_serial) >= peak_serial ? read_amount(&file->peak) : site.live;
    if (!reader->all_void && PEEK(file->generation) == reader->generation)
        site.allocated = read_amount(&file->allocated);
    ARRAY_PUSH(heap->sites, heap->site_count, site);
    return file->next;
}

void snapshot_heap_read(struct reader *reader, hwp_ref ref)
{
    struct snapshot *snapshot = reader->snapshot;
    const struct hwp_section *sizes = snapshot->header.sections;
    if (ref && (sizes[HWP_SECTION_HEAP].fixed_bytes < sizeof(struct hwp_heap) ||
                sizes[HWP_SECTION_HEAP_SITES].fixed_bytes < sizeof(struct hwp_heap_site)))
        mapping_fail(&reader->mapping, ref, "the heap", "has no size in the directory");
    const struct hwp_heap *file = mapping_take(&reader->mapping, ref, sizeof *file, "the heap");
    if (!file)
        return;
    struct snapshot_heap *heap = snapshot->heap = arena_alloc(&snapshot->arena, 1, sizeof *heap);
    bool is_behind = reader->all_void || PEEK(file->generation) != reader->generation;
    uint64_t peak_serial = PEEK(file->peak_serial);
    heap->peak_ticks = PEEK(file->peak_ticks);
    for (hwp_ref next = PEEK(file->sites); next;)
        next = read_site(reader, next, peak_serial);
    ARRAY_SORT(heap->sites, heap->site_count, snapshot_by_ref);
    READER_KEEP(reader, heap->sites, heap->site_count);
    heap->flags = PEEK(file->flags);
    heap->incomplete = mapping_text(&reader->mapping, PEEK(file->incomplete), &snapshot->arena);
    if (is_behind)
        snapshot_heap_peak_now(heap, snapshot->header.window_ticks);
    else if (snapshot_heap_live_bytes(heap) > snapshot_heap_peak_bytes(heap))
        snapshot_heap_peak_now(heap, 0);
}

/* ---- Compact recordings ---- */

static void pack_amount(struct packer *packer, struct hwp_heap_amount *amount)
{
    packer_figure(packer, &amount->bytes);
    packer_figure(packer, &amount->blocks);
    packer_figure(packer, &amount->variance);
}

static void pack_site(struct packer *packer, void *element, size_t index)
{
    struct snapshot_heap_site *site = element;
    PACK_NUMBER(packer, site->ref);
    PACK_NUMBER(packer, site->flags);
    PACK_NUMBER(packer, site->first_ticks);
    pack_amount(packer, &site->live);
    pack_amount(packer, &site->peak);
    pack_amount(packer, &site->allocated);
    pack_amount(packer, &site->earlier);
    site->depth = (uint32_t)packer_list_length(packer, site->depth);
    uint64_t *addresses = packer_room(packer, site->addresses, site->depth, sizeof *addresses);
    for (size_t i = 0; i < site->depth; i++)
        PACK_NUMBER(packer, addresses[i]);
    site->addresses = addresses;
    packer_require(packer, site->depth <= DEEPEST_SITE && (!index || site[-1].ref < site->ref));
}

void snapshot_heap_pack(struct packer *packer)
{
    struct snapshot *snapshot = packer->snapshot;
    if (!packer_number(packer, snapshot->heap != NULL))
        return;
    struct snapshot_heap *heap = snapshot->heap =
        packer_room(packer, snapshot->heap, 1, sizeof *heap);
    struct packed_object object = packer_begin_object(packer);
    PACK_NUMBER(packer, heap->flags);
    packer_text(packer, &heap->incomplete);
    PACK_NUMBER(packer, heap->peak_ticks);
    PACK_OBJECTS(packer, heap->sites, heap->site_count, pack_site);
    sample_packing(packer, &heap->names);
    packer_end_object(packer, object);
}

void snapshot_heap_keep_names(struct snapshot *snapshot, struct sample_set *names)
{
    struct packer writer = {0};
    sample_packing(&writer, &names);
    struct packer reader = {
        .reads = true, .in = {writer.out, writer.out + writer.size}, .arena = &snapshot->arena};
    struct sample_set *copy = NULL;
    sample_packing(&reader, &copy);
    snapshot->heap->names = reader.failed ? NULL : copy;
    free(writer.out);
}

/* ---- Windows and sums ---- */

void snapshot_heap_subtract(struct snapshot *window, const struct snapshot *earlier)
{
    const struct snapshot_heap *later = window->heap, *before = earlier->heap;
    if (!later)
        return;
    struct snapshot_heap *heap = window->heap = arena_alloc(&window->arena, 1, sizeof *heap);
    *heap = *later;
    heap->sites = arena_alloc(&window->arena, heap->site_count, sizeof *heap->sites);
    FOR_EACH (heap) {
        *site = later->sites[site - heap->sites];
        const struct snapshot_heap_site *old =
            before ? SNAPSHOT_FIND(before->sites, before->site_count, site->ref) : NULL;
        if (!old)
            continue;
        site->earlier = old->live;
        site->allocated = (struct hwp_heap_amount){
            amount_less(site->allocated.bytes, old->allocated.bytes),
            amount_less(site->allocated.blocks, old->allocated.blocks),
            amount_less(site->allocated.variance, old->allocated.variance)};
    }
    if (!before || snapshot_heap_peak_bytes(later) > snapshot_heap_peak_bytes(before))
        return;
    /* The recording has only the peak from before the window, so the higher end stands in. */
    heap->flags |= HWP_HEAP_PEAK_MISSED;
    snapshot_heap_peak_now(heap, window->to_ticks);
    if (snapshot_heap_live_bytes(before) > snapshot_heap_live_bytes(later)) {
        FOR_EACH (heap)
            site->peak = site->earlier;
        heap->peak_ticks = window->from_ticks;
    }
}

static void add_amount(struct hwp_heap_amount *to, struct hwp_heap_amount more)
{
    amount_add(&to->bytes, more.bytes);
    amount_add(&to->blocks, more.blocks);
    amount_add(&to->variance, more.variance);
}

static struct snapshot_heap_site *site_in_sum(struct adder *adder,
                                              const struct snapshot_heap_site *from)
{
    struct snapshot_heap *heap = adder->sum->heap;
    size_t key_bytes = (1 + from->depth) * sizeof(uint64_t);
    AUTO_FREE uint64_t *key = memory_calloc(1, key_bytes);
    key[0] = from->flags;
    for (size_t i = 0; i < from->depth; i++)
        key[1 + i] = adder_address(adder, from->addresses[i], from->first_ticks);
    size_t index = adder_index(adder, ADDER_HEAP_SITE, key, key_bytes, heap->site_count);
    if (index == heap->site_count) {
        uint64_t *kept = memcpy(arena_alloc(&adder->sum->arena, 1, key_bytes), key, key_bytes);
        ARRAY_PUSH(heap->sites, heap->site_count,
                   (struct snapshot_heap_site){(hwp_ref)index + 1, from->depth, from->flags,
                                               .addresses = kept + 1});
    }
    return &heap->sites[index];
}

void snapshot_heap_add(struct adder *adder)
{
    struct snapshot *sum = adder->sum;
    const struct snapshot_heap *from = adder->from->heap;
    if (!from || adder->addition == TAKE_OPEN_CALLS)
        return;
    if (!sum->heap) {
        sum->heap = arena_alloc(&sum->arena, 1, sizeof *sum->heap);
        sum->heap->incomplete = "";
    }
    struct snapshot_heap *heap = sum->heap;
    bool adds_figures = adder_adds_figures(adder);
    bool is_largest =
        adds_figures && snapshot_heap_peak_bytes(from) > snapshot_heap_peak_bytes(heap);
    heap->flags |= from->flags;
    if (!*heap->incomplete && *from->incomplete)
        heap->incomplete = arena_strdup(&sum->arena, from->incomplete);
    if (is_largest) {
        heap->peak_ticks = from->peak_ticks;
        FOR_EACH (heap)
            site->peak = (struct hwp_heap_amount){0};
    }
    FOR_EACH (from) {
        struct snapshot_heap_site *to = site_in_sum(adder, site);
        if (!adds_figures)
            continue;
        add_amount(&to->live, site->live);
        add_amount(&to->allocated, site->allocated);
        add_amount(&to->earlier, site->earlier);
        if (is_largest)
            add_amount(&to->peak, site->peak);
    }
}
