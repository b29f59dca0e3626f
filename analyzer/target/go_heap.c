#include "analyzer/target/go_heap.h"

#include "analyzer/profile/heap_names.h"
#include "analyzer/target/go_heap_layout.h"
#include "analyzer/util/amount.h"
#include "analyzer/util/clock.h"
#include "analyzer/util/procfs.h"
#include "analyzer/util/text.h"
#include "common/patch/arch.h"
#include "common/util/util.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

enum {
    OUR_RATE = 64 << 10, /* an eighth of Go's own, so that smaller heaps come out right */
    MEMORY_BUCKET = 1,
    DEEPEST_STACK = 1100,
    MOST_BUCKETS = 1 << 21,
    MOST_INLINED = 64,
    DEEP_STACKS_MINOR = 23, /* before it a stack has at most SHORT_STACK frames */
    SHORT_STACK = 32,
    LONG_STACK = 128,
};

/* runtime.bucket, which its stack and then a runtime.memRecord follow. */
struct bucket {
    uint64_t next_in_hash, next, type, hash, size, depth;
};

/* The first is as of the last collection. The others are later cycles, which it has yet to judge.
 */
struct record {
    struct cycle {
        uint64_t allocs, frees, alloc_bytes, free_bytes;
    } cycles[4];
};

/* Buckets are never freed, and only their records change. */
struct known_bucket {
    uint64_t address, record_address, size;
    uint64_t allocs_before; /* go_heap_begin_now */
    struct record record;
    struct snapshot_heap_site site;
};

struct go_heap {
    int pid, memory;
    uint64_t process_start, load_bias;
    char *path;
    struct module module;
    struct go_table table;
    struct go_heap_layout layout;
    uint64_t rate; /* the last that was not 0 */
    bool was_off, began_late, is_collected, has_peak;
    int guard_pipe; /* -1 while the process is unchanged */
    pid_t guard;
    uint64_t start_unix_ns, start_ns, read_ns, peak_ns, peak_bytes;
    struct known_bucket *buckets; /* oldest first */
    size_t bucket_count;
    struct arena arena;
};

static bool peek(const struct go_heap *heap, uint64_t address, void *bytes, size_t size)
{
    return pread(heap->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

static bool poke(const struct go_heap *heap, uint64_t file_vaddr, uint64_t value, size_t size)
{
    return pwrite(heap->memory, &value, size, (off_t)(heap->load_bias + file_vaddr)) ==
           (ssize_t)size;
}

/* ---- Switching the profile on and off ---- */

/* A child that switches the profile off once hwprof has closed its pipe, or has died. The
 * descriptor leads to the program that was opened, never to a later one. */
static bool start_guard(struct go_heap *heap)
{
    int ends[2];
    if (heap->guard_pipe >= 0)
        return true;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    heap->guard = fork();
    if (heap->guard == 0) {
        sigset_t all;
        sigfillset(&all);
        sigprocmask(SIG_BLOCK, &all, NULL);
        setsid();
        int memory = fcntl(heap->memory, F_DUPFD, 2);
        dup2(ends[0], 0);
        heap->memory = dup2(memory, 1);
        close_range(2, ~0U, 0);
        for (char byte; read(0, &byte, 1) < 0 && errno == EINTR;)
            continue;
        _exit(!poke(heap, heap->layout.rate, 0, 8) || !poke(heap, heap->layout.is_disabled, 1, 1));
    }
    close(ends[0]);
    if (heap->guard < 0)
        close(ends[1]);
    else
        heap->guard_pipe = ends[1];
    return heap->guard > 0;
}

/* Until Go 1.20 the rate is 0 until the runtime sets it, which is just after it has made its heap
 * at this address. Later ones have their rate in the file. */
static bool is_before_start(const struct go_heap *heap, uint64_t rate)
{
    const uint64_t first_arena = 0xc000000000;
    uint64_t buckets = 0;
    peek(heap, heap->load_bias + heap->layout.buckets, &buckets, sizeof buckets);
    if (heap->table.minor < 20)
        return !rate && CPU_FOLLOWS_GO && !peek(heap, first_arena, &(char){0}, 1);
    return rate && rate != OUR_RATE && !buckets;
}

/* Another hwprof may have switched it on, and may switch it off at any time. */
static bool keep_switched_on(struct go_heap *heap)
{
    uint64_t rate;
    uint8_t is_disabled;
    if (!peek(heap, heap->load_bias + heap->layout.is_disabled, &is_disabled, 1) ||
        !peek(heap, heap->load_bias + heap->layout.rate, &rate, sizeof rate))
        return false;
    if (heap->layout.linker_disabled && is_before_start(heap, rate)) {
        if (is_disabled && start_guard(heap) && poke(heap, heap->layout.is_disabled, 0, 1) && rate)
            poke(heap, heap->layout.rate, rate = OUR_RATE, sizeof rate);
    } else if (heap->layout.linker_disabled && !rate) {
        heap->was_off = heap->began_late = true;
        if (start_guard(heap) && poke(heap, heap->layout.rate, OUR_RATE, sizeof rate))
            rate = OUR_RATE;
    } else {
        heap->began_late |= is_disabled;
    }
    heap->rate = rate ?: heap->rate;
    return true;
}

/* ---- Reading ---- */

/* Go lists an inlined call's callers as addresses of their own. The first has them as its
 * inlined frames, so the others are left out. */
static uint32_t drop_inlined_callers(const struct go_heap *heap, uint64_t *stack, size_t depth)
{
    struct go_frame frames[MOST_INLINED];
    uint64_t last_function = 0;
    size_t last_frames = 0, kept = 0;
    for (size_t i = 0; i < depth; i++) {
        uint64_t file_vaddr = stack[i] - 1 - heap->load_bias;
        struct go_function function = {0};
        size_t count = go_function_at(&heap->table, file_vaddr, &function)
                           ? go_frames_at(&heap->table, &function, file_vaddr, frames, MOST_INLINED)
                           : 0;
        if (!count || function.file_vaddr != last_function || count >= last_frames)
            stack[kept++] = stack[i];
        last_function = function.file_vaddr;
        last_frames = count;
    }
    return (uint32_t)kept;
}

static bool read_bucket(struct go_heap *heap, uint64_t *address, struct known_bucket *known)
{
    struct bucket bucket;
    if (!peek(heap, *address, &bucket, sizeof bucket) || bucket.type != MEMORY_BUCKET ||
        bucket.depth > DEEPEST_STACK)
        return false;
    uint64_t *stack = arena_alloc(&heap->arena, bucket.depth, sizeof *stack);
    if (!peek(heap, *address + sizeof bucket, stack, bucket.depth * sizeof *stack))
        return false;
    bool is_cut =
        bucket.depth >= (heap->table.minor < DEEP_STACKS_MINOR ? SHORT_STACK : LONG_STACK);
    *known = (struct known_bucket){
        *address, *address + sizeof bucket + bucket.depth * sizeof *stack, bucket.size,
        .site = {.depth = drop_inlined_callers(heap, stack, bucket.depth),
                 .flags = is_cut ? HWP_HEAP_SITE_CUT_SHORT : 0,
                 .addresses = stack}};
    *address = bucket.next;
    return true;
}

/* The list grows at its head. */
static bool add_new_buckets(struct go_heap *heap)
{
    uint64_t address,
        newest = heap->bucket_count ? heap->buckets[heap->bucket_count - 1].address : 0;
    AUTO_FREE struct known_bucket *fresh = NULL;
    size_t count = 0;
    if (!peek(heap, heap->load_bias + heap->layout.buckets, &address, sizeof address))
        return false;
    for (struct known_bucket known; address != newest; ARRAY_PUSH(fresh, count, known))
        if (heap->bucket_count + count >= MOST_BUCKETS || !read_bucket(heap, &address, &known))
            return false;
    while (count--) {
        fresh[count].site.ref = (hwp_ref)heap->bucket_count + 1;
        ARRAY_PUSH(heap->buckets, heap->bucket_count, fresh[count]);
    }
    return true;
}

/* A block is sampled if it holds one of some points that lie at random among all bytes. */
static struct hwp_heap_amount estimate(const struct go_heap *heap, uint64_t samples, uint64_t size)
{
    double weight = heap->rate > 1 && size ? -1 / expm1(-(double)size / (double)heap->rate) : 1;
    double blocks = (double)samples * weight, bytes = blocks * (double)size;
    return (struct hwp_heap_amount){
        amount_round(bytes), amount_round(blocks * HWP_HEAP_BLOCK),
        amount_round(bytes * (double)size * (weight - 1) / HWP_HEAP_VARIANCE_UNIT)};
}

static struct cycle sum_cycles(const struct record *record)
{
    struct cycle sum = {0};
    for (size_t c = 0; c < COUNT_OF(record->cycles); c++) {
        amount_add(&sum.allocs, record->cycles[c].allocs);
        amount_add(&sum.frees, record->cycles[c].frees);
    }
    return sum;
}

/* Before a collection has judged any block, all count, as they do in Go's own profile. */
static void work_out_figures(struct go_heap *heap)
{
    for (size_t i = 0; i < heap->bucket_count && !heap->is_collected; i++)
        if ((heap->is_collected = heap->buckets[i].record.cycles[0].allocs))
            heap->has_peak = false;
    uint64_t bytes = 0;
    for (size_t i = 0; i < heap->bucket_count; i++) {
        struct known_bucket *known = &heap->buckets[i];
        struct cycle all = sum_cycles(&known->record);
        struct cycle judged = heap->is_collected ? known->record.cycles[0] : all;
        known->site.live = estimate(heap, amount_less(judged.allocs, judged.frees), known->size);
        known->site.allocated =
            estimate(heap, amount_less(all.allocs, known->allocs_before), known->size);
        amount_add(&bytes, known->site.live.bytes);
    }
    if (heap->has_peak && bytes <= heap->peak_bytes)
        return;
    heap->has_peak = true;
    heap->peak_bytes = bytes;
    heap->peak_ns = heap->read_ns;
    for (size_t i = 0; i < heap->bucket_count; i++)
        heap->buckets[i].site.peak = heap->buckets[i].site.live;
}

bool go_heap_read(struct go_heap *heap)
{
    if (!keep_switched_on(heap) || !add_new_buckets(heap))
        return false;
    for (size_t i = 0; i < heap->bucket_count; i++)
        if (!peek(heap, heap->buckets[i].record_address, &heap->buckets[i].record,
                  sizeof(struct record)))
            return false;
    heap->read_ns = clock_now_ns();
    work_out_figures(heap);
    return true;
}

void go_heap_begin_now(struct go_heap *heap)
{
    for (size_t i = 0; i < heap->bucket_count; i++)
        heap->buckets[i].allocs_before = sum_cycles(&heap->buckets[i].record).allocs;
    heap->has_peak = false;
    work_out_figures(heap);
}

bool go_heap_was_off(const struct go_heap *heap)
{
    return heap->was_off;
}

/* ---- Opening and closing ---- */

/* The kernel fills in the auxiliary vector a moment after the program's file shows in /proc. */
static int find_load_bias(struct go_heap *heap, struct error *err)
{
    AUTO_FREE char *path = memory_asprintf("/proc/%d/auxv", heap->pid);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    for (Elf64_auxv_t entry; fd >= 0 && read(fd, &entry, sizeof entry) == sizeof entry;)
        if (entry.a_type == AT_ENTRY) {
            heap->load_bias = entry.a_un.a_val - heap->module.file.header->e_entry;
            return 0;
        }
    return error_set(err, -EAGAIN, "it has not started yet");
}

/* Nothing is written to a process unless it has this file's code where it is expected. */
static bool runs_this_file(const struct go_heap *heap)
{
    struct bytes header = elf_file_loaded(&heap->module.file, heap->table.types);
    char in_memory[16];
    return header.size >= sizeof in_memory &&
           peek(heap, heap->load_bias + heap->table.types, in_memory, sizeof in_memory) &&
           memcmp(in_memory, header.data, sizeof in_memory) == 0;
}

static int open_program(struct go_heap *heap, struct error *err)
{
    AUTO_FREE char *link = memory_asprintf("/proc/%d/exe", heap->pid);
    AUTO_FREE char *memory = memory_asprintf("/proc/%d/mem", heap->pid);
    char path[PATH_MAX] = "";
    struct elf_file file;
    heap->memory = open(memory, O_RDWR | O_CLOEXEC);
    int cause = errno;
    if (!procfs_start_time(heap->pid, &heap->process_start))
        return error_set(err, -ESRCH, "it has ended");
    if (readlink(link, path, sizeof path - 1) < 0 || elf_file_open(&file, link, err) < 0)
        return error_set(err, -ENOENT, "its program cannot be read");
    if (!go_is_in_file(&file)) {
        elf_file_close(&file);
        return error_set(err, -ENOENT, "it is no Go program");
    }
    heap->path = procfs_reach(heap->pid, path);
    module_adopt(&heap->module, &file, heap->path, "");
    if (go_table_open(&heap->table, &heap->module, err) < 0 ||
        go_heap_layout_find(&heap->layout, &heap->module, &heap->table, err) < 0 ||
        find_load_bias(heap, err) < 0)
        return err->code;
    if (heap->memory < 0)
        return error_set(err, -cause,
                         "its memory cannot be read (%s); that takes the right to trace it, which "
                         "'hwprof doctor' checks",
                         strerror(cause));
    return runs_this_file(heap) ? 0 : error_set(err, -EAGAIN, "it is executing another program");
}

int go_heap_open(struct go_heap **result, int pid, struct error *err)
{
    struct go_heap *heap = memory_calloc(1, sizeof *heap);
    *heap = (struct go_heap){.pid = pid,
                             .guard_pipe = -1,
                             .start_unix_ns = clock_read_ns(CLOCK_REALTIME),
                             .start_ns = clock_now_ns()};
    int status = open_program(heap, err);
    if (status == 0 && !go_heap_read(heap))
        status = procfs_start_time(pid, &(uint64_t){0})
                     ? error_set(err, -ENOTSUP,
                                 "the memory profile of its runtime, %s, is not laid "
                                 "out as expected",
                                 heap->table.version)
                     : error_set(err, -ESRCH, "it has ended");
    if (status < 0)
        go_heap_close(heap);
    *result = status < 0 ? NULL : heap;
    return status;
}

void go_heap_close(struct go_heap *heap)
{
    if (heap->guard_pipe >= 0) {
        /* A byte, since a child that hwprof is just starting may hold the pipe open. */
        if (write(heap->guard_pipe, "", 1) == 1)
            waitpid(heap->guard, NULL, 0);
        close(heap->guard_pipe);
    }
    if (heap->memory >= 0)
        close(heap->memory);
    go_table_close(&heap->table);
    if (heap->path)
        module_close(&heap->module);
    free(heap->path);
    free(heap->buckets);
    arena_free(&heap->arena);
    free(heap);
}

static void copy_sites(const struct go_heap *heap, struct snapshot *snapshot)
{
    struct arena *arena = &snapshot->arena;
    struct snapshot_heap *copy = snapshot->heap = arena_alloc(arena, 1, sizeof *copy);
    bool is_off = !heap->rate && heap->layout.linker_disabled == heap->began_late;
    *copy = (struct snapshot_heap){
        .flags = HWP_HEAP_OF_GO | HWP_HEAP_PEAK_MISSED |
                 (heap->rate != 1 ? HWP_HEAP_ESTIMATED : 0) |
                 (heap->began_late ? HWP_HEAP_BEGAN_LATE : 0) |
                 (heap->is_collected ? 0 : HWP_HEAP_NOT_COLLECTED) |
                 (is_off ? HWP_HEAP_MISSES_BLOCKS : 0),
        .incomplete = is_off ? "the Go program has set runtime.MemProfileRate to 0" : "",
        .peak_ticks = heap->peak_ns,
        .sites = arena_alloc(arena, heap->bucket_count, sizeof *copy->sites),
        .site_count = heap->bucket_count,
    };
    for (size_t i = 0; i < heap->bucket_count; i++) {
        struct snapshot_heap_site *site = &copy->sites[i];
        *site = heap->buckets[i].site;
        size_t size = site->depth * sizeof *site->addresses;
        site->addresses = memcpy(arena_alloc(arena, 1, size), site->addresses, size);
    }
}

static void name_location(const struct go_heap *heap, struct sample_set *set, uint32_t index)
{
    uint64_t file_vaddr = set->locations[index].file_vaddr;
    struct go_function function;
    struct go_frame frames[MOST_INLINED];
    struct sample_source sources[MOST_INLINED];
    if (set->locations[index].source_count || !go_function_at(&heap->table, file_vaddr, &function))
        return;
    size_t count = go_frames_at(&heap->table, &function, file_vaddr, frames, MOST_INLINED);
    for (size_t i = 0; i < count; i++)
        sources[i] = (struct sample_source){frames[i].name, frames[i].name, frames[i].file,
                                            frames[i].line, frames[i].start_line};
    sample_set_name(set, index,
                    &(struct sample_location){.function_vaddr = function.file_vaddr,
                                              .sources = sources,
                                              .source_count = (uint32_t)count});
}

/* From the file that the process runs, which may have no build id, or may have been replaced. */
static void add_names(const struct go_heap *heap, struct snapshot *snapshot)
{
    struct sample_set set = {0};
    for (size_t i = 0; i < heap->bucket_count; i++) {
        const struct snapshot_heap_site *site = &snapshot->heap->sites[i];
        for (size_t frame = 0; frame < site->depth; frame++)
            name_location(heap, &set, heap_names_location(&set, snapshot, site, frame));
    }
    snapshot_heap_keep_names(snapshot, &set);
    sample_set_free(&set);
}

struct snapshot *go_heap_snapshot(const struct go_heap *heap, enum process_state state)
{
    struct snapshot *snapshot = memory_calloc(1, sizeof *snapshot);
    *snapshot = (struct snapshot){
        .header = {.version = HWP_VERSION,
                   .control = HWP_CONTROL_VALID,
                   .ticks_per_second = NS_PER_SECOND,
                   .start_ticks = heap->start_ns,
                   .start_unix_ns = heap->start_unix_ns,
                   .window_ticks = heap->start_ns,
                   .process_start = heap->process_start,
                   .pid = (uint32_t)heap->pid,
                   .clock = HWP_CLOCK_MONOTONIC,
                   .event_count = 1,
                   .events = {{.name = 1, .flags = HWP_EVENT_TICKS}}},
        .path = "",
        .host = "",
        .selectors = "",
        .state = state,
        .events = {{"time-ns", "", "", ""}},
        .from_ticks = heap->start_ns,
        .to_ticks = heap->read_ns,
        .active_ticks = heap->read_ns - heap->start_ns,
        .module_count = 1,
        .is_compact = true,
        .references = 1,
    };
    struct arena *arena = &snapshot->arena;
    AUTO_FREE char *lineage = memory_asprintf("/%d.%" PRIu64, heap->pid, heap->process_start);
    snapshot->lineage = arena_strdup(arena, lineage);
    const char *path = arena_strdup(arena, heap->path);
    snapshot->program = snapshot->command = text_utf8_in(arena, path);
    snapshot->modules = arena_alloc(arena, 1, sizeof(void *));
    snapshot->modules[0] = arena_alloc(arena, 1, sizeof **snapshot->modules);
    *snapshot->modules[0] = (struct snapshot_module){
        .path = path,
        .build_id = arena_strdup(arena, heap->module.file.build_id),
        .load_bias = heap->load_bias,
        .start = heap->load_bias + heap->table.text,
        .end = heap->load_bias + heap->table.etext + 1,
    };
    copy_sites(heap, snapshot);
    add_names(heap, snapshot);
    return snapshot;
}
