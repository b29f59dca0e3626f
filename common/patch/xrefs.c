#include "common/patch/xrefs.h"

#include "common/patch/arch.h"
#include "common/patch/image.h"
#include "common/patch/sweep.h"

#include <stdlib.h>

enum { FILTER_BITS = 1 << 18, FILTER_LINE = 64 };

/* Decoding a match starts at its function's start. Matches that lie farther from there are decoded
 * during the scan, which does that once for all of them. */
enum { PENDING_DISTANCE_MAX = 4096 };

struct list {
    struct reference *items;
    size_t count, capacity;
};

struct search {
    struct scan scan; /* first, so that its callbacks find the rest */
    const struct code_image *image;
    const struct patch *patches;
    size_t patch_count;
    struct sweep sweep; /* of the code that is being scanned */
    struct list found, tables;
    bool out_of_memory;
    uint8_t filter[FILTER_BITS / 8]; /* a bit for each watched line, modulo its size */
};

static void append(struct search *search, struct list *list, struct reference reference)
{
    if (list->count == list->capacity) {
        size_t capacity = 2 * list->capacity + 256;
        struct reference *items = reallocarray(list->items, capacity, sizeof *items);
        if (!items) {
            search->out_of_memory = true;
            return;
        }
        list->items = items;
        list->capacity = capacity;
    }
    list->items[list->count++] = reference;
}

static int by_target(const void *left, const void *right)
{
    const struct reference *a = left, *b = right;
    if (a->target != b->target)
        return a->target < b->target ? -1 : 1;
    return (a->source > b->source) - (a->source < b->source);
}

static void sort(struct list *list)
{
    if (list->count)
        qsort(list->items, list->count, sizeof *list->items, by_target);
}

static uint64_t minus(uint64_t address, uint64_t distance)
{
    return address > distance ? address - distance : 0;
}

static void watch(struct search *search)
{
    uint64_t high = 0;
    search->scan.low = minus(search->patches[0].function.file_vaddr, WATCH_BEFORE);
    for (size_t i = 0; i < search->patch_count; i++) {
        uint64_t start = search->patches[i].function.file_vaddr;
        if (!image_code(search->image, start))
            continue;
        high = start + WATCH_AFTER;
        for (uint64_t line = minus(start, WATCH_BEFORE) / FILTER_LINE; line <= high / FILTER_LINE;
             line++)
            search->filter[line % FILTER_BITS / 8] |= 1 << line % 8;
    }
    search->scan.size = minus(high, search->scan.low);
}

/* Whether `target` is near a function to be patched. It may give false positives. */
static bool is_watched(const struct search *search, uint64_t target)
{
    uint64_t line = target / FILTER_LINE;
    return target - search->scan.low < search->scan.size &&
           search->filter[line % FILTER_BITS / 8] & 1 << line % 8;
}

/* The function to patch that starts at `file_vaddr`, or an empty span. */
static struct code_span patched_at(const struct search *search, uint64_t file_vaddr)
{
    size_t i =
        sorted_below(search->patches, search->patch_count, sizeof *search->patches, file_vaddr);
    const struct code_segment *code = image_code(search->image, file_vaddr);
    if (code && i < search->patch_count && search->patches[i].function.file_vaddr == file_vaddr &&
        !search->patches[i].is_system_call)
        return image_extent(search->image, code, search->patches[i].function);
    return (struct code_span){0};
}

/* Whether this reference goes from one function to the start of another. */
static bool is_entry(const struct search *search, uint64_t source, uint64_t target)
{
    struct code_span function = patched_at(search, target);
    if (function.size)
        return !span_holds(function, source);
    return image_function_before(search->image, search->sweep.code, target).file_vaddr == target;
}

/* Decodes a match of the byte scan, and sets *reference. False if it was a false positive. */
static bool confirm(struct sweep *sweep, uint64_t position, uint64_t target,
                    struct reference *reference)
{
    const struct instruction *found = &sweep->last;
    if (!sweep_to(sweep, position)) {
        *reference = (struct reference){target, position, REFERENCE_UNKNOWN};
        return true;
    }
    *reference = (struct reference){target, found->file_vaddr,
                                    found->direct ? REFERENCE_BRANCH : REFERENCE_POINTER};
    return found->target == target;
}

/* Whether the reference that was just confirmed may be a jump, and not a call or an address. */
static bool may_jump(const struct search *search)
{
    return search->sweep.lost ||
           (search->sweep.last.direct && search->sweep.last.flow != FLOW_CALL);
}

static void check_suspect(struct scan *scan, uint64_t position, uint64_t target)
{
    struct search *search = (struct search *)scan;
    if (!is_watched(search, target) || is_entry(search, position, target))
        return;
    bool is_to_start = patched_at(search, target).size;
    struct code_span from = image_function_before(search->image, search->sweep.code, position);
    struct reference reference = {target, position, REFERENCE_PENDING};
    if ((!is_to_start && position - from.file_vaddr <= PENDING_DISTANCE_MAX) ||
        (confirm(&search->sweep, position, target, &reference) &&
         (!is_to_start || may_jump(search))))
        append(search, &search->found, reference);
}

static void check_entry(struct scan *scan, uint64_t position, uint64_t target)
{
    struct search *search = (struct search *)scan;
    if (!is_watched(search, target))
        return;
    struct code_span function = patched_at(search, target);
    struct reference reference;
    if (function.size && confirm(&search->sweep, position, target, &reference) &&
        !(span_holds(function, position) && may_jump(search)))
        append(search, &search->found, reference);
}

/* Where an entry of a table of offsets leads, or 0 if that is not code. */
static uint64_t table_target(const struct code_image *image, const struct code_segment *segment,
                             uint64_t base, uint64_t entry)
{
    const uint8_t *bytes = segment_bytes(segment, entry, 4);
    uint64_t target = bytes ? base + load_displacement(bytes) : base;
    return target != base && image_code(image, target) ? target : 0;
}

static void note_table(struct scan *scan, uint64_t position, uint64_t base)
{
    struct search *search = (struct search *)scan;
    const struct code_segment *segment = image_segment(search->image, base);
    /* Compilers align their tables; one in code was written by hand. */
    if (segment && (base % 4 == 0 || segment->executable || is_watched(search, position)) &&
        table_target(search->image, segment, base, base))
        append(search, &search->tables, (struct reference){base, position, REFERENCE_GUESS});
}

/* A table is taken to end at the next one, or at the first entry that does not lead to code. */
static void read_tables(struct search *search)
{
    sort(&search->tables);
    for (size_t i = 0; i < search->tables.count; i++) {
        const struct reference *table = &search->tables.items[i];
        const struct code_segment *segment = image_segment(search->image, table->target);
        uint64_t end = i + 1 < search->tables.count ? table[1].target : UINT64_MAX;
        for (uint64_t entry = table->target; entry < end; entry += 4) {
            uint64_t target = table_target(search->image, segment, table->target, entry);
            if (!target)
                break;
            if (!is_watched(search, target))
                continue;
            struct code_span function = patched_at(search, target);
            if (!function.size || span_holds(function, table->source))
                append(search, &search->found, (struct reference){target, 0, REFERENCE_GUESS});
        }
    }
}

static uint64_t word_at(const struct code_segment *segment, uint64_t file_vaddr)
{
    uint64_t word = 0;
    const uint8_t *bytes = segment_bytes(segment, file_vaddr, sizeof word);
    if (bytes)
        memcpy(&word, bytes, sizeof word);
    return word;
}

/* Plain addresses, which need no relocation in a module that cannot move. A function's own address
 * is a jump table's entry only when the word beside it leads further into that function. */
static void scan_words(struct search *search, const struct code_segment *segment)
{
    for (uint64_t at = (segment->file_vaddr + 7) & ~7ULL; at < segment_end(segment); at += 8) {
        uint64_t target = word_at(segment, at);
        if (!is_watched(search, target))
            continue;
        struct code_span function = patched_at(search, target);
        struct code_span inside = {target + 1, minus(function.size, 1)};
        if (!function.size || span_holds(inside, word_at(segment, at - 8)) ||
            span_holds(inside, word_at(segment, at + 8)))
            append(search, &search->found, (struct reference){target, 0, REFERENCE_GUESS});
    }
}

/* Short branches can only come from close by. */
static void scan_neighbours(struct search *search)
{
    const struct code_segment *code = search->sweep.code;
    uint64_t done = code->file_vaddr;
    for (size_t i = 0; i < search->patch_count; i++) {
        uint64_t start = search->patches[i].function.file_vaddr;
        if (!segment_bytes(code, start, 1))
            continue;
        uint64_t low = minus(start, WATCH_BEFORE + CPU_SHORT_REACH + CPU_SHORT_JUMP_SIZE);
        uint64_t high = start + WATCH_AFTER + CPU_SHORT_REACH;
        low = low > done ? low : done;
        high = high < segment_end(code) ? high : segment_end(code);
        struct code_segment part = {low, high - low, segment_bytes(code, low, 1), true};
        arch_scan_short(&part, &search->scan);
        done = high - 1; /* a branch may straddle the two parts */
    }
}

static void scan_code(struct search *search)
{
    const struct code_image *image = search->image;
    for (size_t i = 0; i < image->segment_count; i++) {
        const struct code_segment *code = &image->segments[i];
        if (!code->executable || !segment_is_sound(code))
            continue;
        search->sweep = (struct sweep){.image = image, .code = code};
        arch_scan(code, image->fixed_address, &search->scan);
        scan_neighbours(search);
    }
}

static void add_pointer(struct search *search, uint64_t target)
{
    if (is_watched(search, target) && !patched_at(search, target).size)
        append(search, &search->found, (struct reference){target, 0, REFERENCE_POINTER});
}

static void find_all(struct search *search)
{
    const struct code_image *image = search->image;
    search->scan.suspect = check_suspect;
    search->scan.table = note_table;
    scan_code(search);
    for (size_t i = 0; image->fixed_address && i < image->segment_count; i++)
        if (segment_is_sound(&image->segments[i]))
            scan_words(search, &image->segments[i]);
    read_tables(search);
    free(search->tables.items);
    for (size_t i = 0; i < image->function_count; i++)
        add_pointer(search, image->functions[i].file_vaddr);
    for (size_t i = 0; i < image->entry_count; i++)
        add_pointer(search, image->entries[i]);
}

static void find_entries(struct search *search)
{
    search->scan.suspect = check_entry;
    scan_code(search);
}

static int run_search(void (*find)(struct search *), const struct code_image *image,
                      const struct patch *patches, size_t count, struct references *out)
{
    *out = (struct references){0};
    if (!count)
        return 0;
    struct search *search = calloc(1, sizeof *search);
    if (!search)
        return -ENOMEM;
    search->image = image;
    search->patches = patches;
    search->patch_count = count;
    watch(search);
    find(search);
    sort(&search->found);
    *out = (struct references){search->found.items, search->found.count, image};
    int error = search->out_of_memory ? -ENOMEM : 0;
    free(search);
    return error;
}

int references_find(const struct code_image *image, const struct patch *patches, size_t count,
                    struct references *out)
{
    return run_search(find_all, image, patches, count, out);
}

int references_find_entries(const struct code_image *image, const struct patch *patches,
                            size_t count, struct references *out)
{
    return run_search(find_entries, image, patches, count, out);
}

static void settle(struct sweep *sweep, struct reference *pending)
{
    const struct code_segment *code = image_code(sweep->image, pending->source);
    if (code != sweep->code)
        *sweep = (struct sweep){.image = sweep->image, .code = code};
    if (!code)
        pending->kind = REFERENCE_UNKNOWN;
    else if (!confirm(sweep, pending->source, pending->target, pending))
        pending->kind = REFERENCE_NONE;
}

struct references references_into(const struct references *all, uint64_t low, uint64_t high)
{
    size_t first = sorted_below(all->items, all->count, sizeof *all->items, low);
    size_t end = sorted_below(all->items, all->count, sizeof *all->items, high);
    struct sweep sweep = {.image = all->image}; /* the sources of one target ascend */
    for (size_t i = first; i < end; i++)
        if (all->items[i].kind == REFERENCE_PENDING)
            settle(&sweep, &all->items[i]);
    while (first < end && all->items[first].kind == REFERENCE_NONE)
        first++;
    return first < end ? (struct references){all->items + first, end - first, all->image}
                       : (struct references){0};
}
