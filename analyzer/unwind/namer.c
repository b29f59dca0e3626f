#include "analyzer/unwind/namer.h"

#include "analyzer/symbolize/module_names.h"
#include "analyzer/symbolize/symbol_map.h"
#include "analyzer/unwind/fault_guard.h"
#include "analyzer/unwind/measurable.h"
#include "analyzer/util/text.h"
#include "common/util/util.h"

#include <inttypes.h>
#include <pthread.h>
#include <signal.h>

enum { THREAD_STACK_BYTES = 16 << 20 }; /* the demangler and DWARF's trees recurse */

/* Where a module's names come from. */
struct origin {
    struct code_file *file;
    struct symbol_map *map;
};

struct request {
    uint32_t location;
    enum sample_module_kind kind;
    struct origin origin;
    struct sample_location names;
    bool is_provisional; /* a runtime may write its map file later, even as it exits */
};

struct batch {
    struct request *requests;
    size_t count;
    struct arena arena;
    struct request *current;
};

struct namer {
    struct code_files *files;
    struct origin *origins; /* by module */
    size_t origin_count;
    size_t next_location;
    uint32_t *provisional; /* locations */
    size_t provisional_count;
    struct batch batch;
    pthread_t thread;
    bool is_working;
};

struct namer *namer_open(struct code_files *files)
{
    struct namer *namer = memory_calloc(1, sizeof *namer);
    namer->files = files;
    return namer;
}

static struct origin *origin_of(struct namer *namer, uint32_t module)
{
    while (namer->origin_count <= module)
        ARRAY_PUSH(namer->origins, namer->origin_count, (struct origin){0});
    return &namer->origins[module];
}

void namer_add_generated(struct namer *namer, uint32_t module, pid_t pid, uint32_t process)
{
    const struct sample_set *set = namer->files->set;
    struct origin *origin = origin_of(namer, module);
    if (!origin->map && process < set->process_count && set->processes[process].pid)
        origin->map = symbol_map_of_process(pid, set->processes[process].start);
}

/* On the namer's thread. */

static void name_plainly(struct batch *batch, struct request *request, const char *name,
                         const char *symbol)
{
    struct sample_source *source = arena_alloc(&batch->arena, 1, sizeof *source);
    *source = (struct sample_source){.name = arena_strdup(&batch->arena, name),
                                     .symbol = arena_strdup(&batch->arena, symbol),
                                     .file = ""};
    request->names.sources = source;
    request->names.source_count = 1;
}

static void name_from_map(struct batch *batch, struct request *request)
{
    static const char *const unnamed[] = {[SAMPLE_MODULE_ELF] = "[unknown code]",
                                          [SAMPLE_MODULE_KERNEL] = "[kernel]",
                                          [SAMPLE_MODULE_GENERATED] = "[generated code]",
                                          [SAMPLE_MODULE_HWPROF] = "[hwprof]"};
    struct symbol_map *map = request->origin.map;
    const char *name =
        map ? symbol_map_find(map, request->names.file_vaddr, &request->names.function_vaddr)
            : NULL;
    request->is_provisional = !name && map && request->kind == SAMPLE_MODULE_GENERATED;
    name_plainly(batch, request, name ?: unnamed[request->kind], name ?: "");
}

static void name_from_file(void *context)
{
    struct batch *batch = context;
    struct request *request = batch->current;
    struct code_file *file = request->origin.file;
    if (file->elf_to_name.elf) {
        struct elf_file elf = file->elf_to_name;
        file->elf_to_name = (struct elf_file){0};
        /* A container's debug files lie beside the file there. */
        bool is_rooted = file->open_path && strstr(file->open_path, "/root/");
        file->names = module_names_open(
            binary_adopt(&elf, is_rooted ? file->open_path : file->path), file->path);
    }
    if (!file->names)
        return;
    struct code_names found;
    module_names_find(file->names, request->names.file_vaddr, &found);
    struct sample_source *sources = arena_alloc(&batch->arena, found.count, sizeof *sources);
    for (size_t i = 0; i < found.count; i++) {
        const struct source_frame *frame = &found.frames[i];
        sources[i] = (struct sample_source){frame->name, frame->symbol ?: "", frame->file ?: "",
                                            frame->line, frame->start_line};
    }
    request->names.sources = sources;
    request->names.source_count = (uint32_t)found.count;
    request->names.function_vaddr = found.function_vaddr;
    if (found.is_selectable)
        measurable_ask(file, found.function_vaddr, sources[found.count - 1].symbol);
}

static void judge_file(void *file)
{
    measurable_judge(file);
}

static void *name_batch(void *context)
{
    struct batch *batch = context;
    struct request *end = batch->requests + batch->count;
    for (struct request *request = batch->requests; request < end; request++) {
        struct code_file *file = request->origin.file;
        batch->current = request;
        if (request->origin.map &&
            (request == batch->requests || request[-1].origin.map != request->origin.map))
            symbol_map_update(request->origin.map);
        if (!file) {
            name_from_map(batch, request);
            continue;
        }
        fault_guard_run(name_from_file, batch);
        if (!request->names.source_count) {
            AUTO_FREE char *name =
                memory_asprintf("[unknown code in %s]", text_basename(file->path));
            name_plainly(batch, request, name, "");
        }
    }
    for (struct request *request = batch->requests; request < end; request++) {
        struct code_file *file = request->origin.file;
        if (file && (request == batch->requests || request[-1].origin.file != file))
            fault_guard_run(judge_file, file);
        request->names.measurable = file && measurable_answer(file, request->names.function_vaddr);
    }
    return NULL;
}

/* On the thread that owns the set. */

static void add_request(struct namer *namer, uint32_t index)
{
    const struct sample_set *set = namer->files->set;
    const struct sample_location *location = &set->locations[index];
    enum sample_module_kind kind = set->modules[location->module].kind;
    struct origin *origin = origin_of(namer, location->module);
    if (kind == SAMPLE_MODULE_KERNEL && !origin->map)
        origin->map = symbol_map_of_kernel();
    const struct request request = {
        .location = index,
        .kind = kind,
        .origin = location->file_vaddr ? *origin : (struct origin){0}, /* 0 is an unknown address */
        .names = {.module = location->module, .file_vaddr = location->file_vaddr}};
    ARRAY_PUSH(namer->batch.requests, namer->batch.count, request);
}

static int by_module_and_address(const void *left, const void *right)
{
    const struct request *a = left, *b = right;
    return ORDER(a->names.module, b->names.module)
               ?: ORDER(a->names.file_vaddr, b->names.file_vaddr);
}

static void take_answers(struct namer *namer)
{
    struct batch *batch = &namer->batch;
    for (size_t i = 0; i < batch->count; i++) {
        const struct request *request = &batch->requests[i];
        sample_set_name(namer->files->set, request->location, &request->names);
        if (request->is_provisional)
            ARRAY_PUSH(namer->provisional, namer->provisional_count, request->location);
    }
    free(batch->requests);
    arena_free(&batch->arena);
    *batch = (struct batch){0};
}

static bool finish_batch(struct namer *namer, bool waits)
{
    if (namer->is_working &&
        (waits ? pthread_join(namer->thread, NULL) : pthread_tryjoin_np(namer->thread, NULL)) != 0)
        return false;
    namer->is_working = false;
    take_answers(namer);
    return true;
}

/* The thread takes none of the process's signals. */
static bool start_thread(struct namer *namer)
{
    pthread_attr_t attributes;
    sigset_t all;
    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
    pthread_attr_setsigmask_np(&attributes, &all);
    int status = pthread_create(&namer->thread, &attributes, name_batch, &namer->batch);
    pthread_attr_destroy(&attributes);
    return status == 0;
}

static void start_batch(struct namer *namer, bool repeats_provisional)
{
    const struct sample_set *set = namer->files->set;
    for (struct code_file *file = namer->files->by_key; file; file = file->hh.next) {
        struct origin *origin = file->is_hwprof ? NULL : origin_of(namer, file->module);
        if (origin && !origin->file)
            origin->file = file;
    }
    for (; namer->next_location < set->location_count; namer->next_location++)
        if (!set->locations[namer->next_location].source_count)
            add_request(namer, (uint32_t)namer->next_location);
    repeats_provisional |= namer->batch.count > 0;
    while (repeats_provisional && namer->provisional_count)
        add_request(namer, namer->provisional[--namer->provisional_count]);
    ARRAY_SORT(namer->batch.requests, namer->batch.count, by_module_and_address);
    namer->is_working = namer->batch.count && start_thread(namer);
    if (namer->batch.count && !namer->is_working)
        name_batch(&namer->batch);
}

void namer_run(struct namer *namer, bool waits)
{
    if (!finish_batch(namer, waits))
        return;
    start_batch(namer, waits);
    if (waits)
        finish_batch(namer, true);
}

void namer_collect(struct namer *namer)
{
    finish_batch(namer, false);
}

void namer_close(struct namer *namer)
{
    if (namer->is_working)
        pthread_join(namer->thread, NULL);
    for (struct code_file *file = namer->files->by_key; file; file = file->hh.next) {
        module_names_close(file->names);
        measurable_free(file);
    }
    for (size_t i = 0; i < namer->origin_count; i++)
        symbol_map_close(namer->origins[i].map);
    free(namer->batch.requests);
    arena_free(&namer->batch.arena);
    free(namer->origins);
    free(namer->provisional);
    free(namer);
}
