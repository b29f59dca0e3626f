#include "analyzer/source/call_graph.h"

#include "analyzer/source/binary.h"
#include "analyzer/source/machine_code.h"
#include "analyzer/source/runtime_names.h"
#include "analyzer/util/memory.h"
#include "common/go/pclntab.h"
#include "common/patch/image.h"
#include "common/plan/callees.h"
#include "common/plan/layout.h"
#include "common/select/match.h"
#include "common/select/name.h"
#include "common/select/syntax.h"
#include "common/util/util.h"

#include <sys/param.h>

enum { MOST_SEEN_THROUGH = 200, MOST_CALLEES = 200 };

struct vertex {
    struct graph_function function;
    UT_hash_handle hh; /* by address; one with no `home`, by selector */
    bool is_pointed_to;
    struct graph_callees *callees;
    const struct vertex *reached_from; /* the start of the latest walk that met it */
};

struct graph_module {
    struct graph_module *next;
    const char *path;
    struct binary *binary; /* NULL if it cannot be read */
    struct code_image image;
    struct callees names;
    struct go_table go;
    struct vertex *vertices;
    bool has_all_vertices;
};

struct call_graph {
    int pid;
    struct graph_module *modules;
    struct vertex *imports;
    struct arena arena;
};

static bool starts_with_any(const char *text, const char *const *prefixes)
{
    while (*prefixes && !syntax_starts_with(text, *prefixes))
        prefixes++;
    return *prefixes;
}

bool call_graph_is_library(const char *module_path, const char *symbol)
{
    static const char *const packages[] = {"syscall.", "os.", "time.", "sync.", "sync/", NULL};
    return match_is_runtime(module_path) || runtime_name_is_go(symbol) ||
           starts_with_any(symbol, packages);
}

/* Every Go function calls into the runtime, for the most part where no probe may go. */
static bool is_inside_go(const char *name)
{
    static const char *const inside[] = {"type:", "type..", "go:", "gcWriteBarrier", NULL};
    static const char *const entries[] = {"runtime.chanrecv",
                                          "runtime.chansend",
                                          "runtime.selectgo",
                                          "runtime.growslice",
                                          "internal/sync.(*Mutex).lockSlow",
                                          "internal/poll.(*FD).",
                                          NULL};
    return (runtime_name_is_go(name) || starts_with_any(name, inside)) &&
           !starts_with_any(name, entries);
}

char *call_graph_selector(const char *symbol)
{
    static const char identifier[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    int stem = (int)name_measure(symbol).stem;
    if (!stem || strpbrk(symbol, "\"\n") || is_inside_go(symbol))
        return NULL;
    bool is_c = !name_is_mangled(symbol) && strspn(symbol, identifier) >= (size_t)stem;
    return memory_asprintf(is_c ? "::%.*s" : "\"%.*s\"", stem, symbol);
}

struct call_graph *call_graph_open(int pid)
{
    struct call_graph *graph = memory_calloc(1, sizeof *graph);
    graph->pid = pid;
    return graph;
}

void call_graph_close(struct call_graph *graph)
{
    for (struct graph_module *module = graph->modules; module; module = module->next) {
        HASH_CLEAR(hh, module->vertices);
        go_table_close(&module->go);
        callees_close(&module->names);
        layout_free(&module->image);
        binary_close(module->binary);
    }
    HASH_CLEAR(hh, graph->imports);
    arena_free(&graph->arena);
    free(graph);
}

static struct graph_module *module_at(struct call_graph *graph, const char *path,
                                      const char *build_id)
{
    struct graph_module *module = graph->modules;
    while (module && strcmp(module->path, path) != 0)
        module = module->next;
    if (module)
        return module;
    module = arena_alloc(&graph->arena, 1, sizeof *module);
    *module = (struct graph_module){graph->modules, .path = arena_strdup(&graph->arena, path)};
    graph->modules = module;
    AUTO_FREE char *rooted = memory_asprintf("/proc/%d/root%s", graph->pid, path);
    AUTO_FREE char *running = memory_asprintf("/proc/%d/exe", graph->pid);
    struct error ignored;
    if (binary_open(&module->binary, rooted, build_id, &ignored) < 0 &&
        binary_open(&module->binary, path, build_id, &ignored) < 0 &&
        (!*build_id || binary_open(&module->binary, running, build_id, &ignored) < 0))
        return module;
    const struct module *file = &module->binary->module;
    if (layout_read(&module->image, file) < 0 ||
        callees_open(&module->names, file, &module->image) < 0)
        memory_exhausted();
    if (go_table_open(&module->go, file, &ignored) < 0)
        module->go.function_count = 0;
    return module;
}

static const char *keep_selector(struct call_graph *graph, const char *symbol)
{
    AUTO_FREE char *selector = call_graph_selector(symbol);
    return selector ? arena_strdup(&graph->arena, selector) : NULL;
}

/* The size of the function that starts there, or 0. A piece of a function gets no name. */
static uint64_t describe(const struct graph_module *module, uint64_t file_vaddr,
                         const char **symbol)
{
    struct go_function go;
    if (module->go.function_count && go_function_at(&module->go, file_vaddr, &go) &&
        !(go.flags & GO_FUNCTION_NOT_GO)) {
        *symbol = go.name;
        return go.file_vaddr == file_vaddr ? go_code_size(&module->go, &go) : 0;
    }
    const struct code_segment *code = image_code(&module->image, file_vaddr);
    if (!code)
        return 0;
    struct code_span span = image_function_before(&module->image, code, file_vaddr);
    struct symbol_range symbols = binary_symbols_starting(module->binary, file_vaddr);
    *symbol = symbols.first < symbols.end ? symbols.end[-1].name : "";
    if (strstr(*symbol, ".cold") || strstr(*symbol, ".part."))
        *symbol = "";
    return span.file_vaddr == file_vaddr ? image_extent(&module->image, code, span).size : 0;
}

static struct vertex *vertex_at(struct call_graph *graph, struct graph_module *module,
                                uint64_t file_vaddr)
{
    struct vertex *vertex;
    HASH_FIND(hh, module->vertices, &file_vaddr, sizeof file_vaddr, vertex);
    const char *symbol = "";
    uint64_t size = vertex || !module->binary ? 0 : describe(module, file_vaddr, &symbol);
    if (!size)
        return vertex;
    vertex = arena_alloc(&graph->arena, 1, sizeof *vertex);
    vertex->function = (struct graph_function){keep_selector(graph, symbol), module, file_vaddr,
                                               size, call_graph_is_library(module->path, symbol)};
    HASH_ADD(hh, module->vertices, function.file_vaddr, sizeof file_vaddr, vertex);
    return vertex;
}

static struct vertex *import_named(struct call_graph *graph, const char *symbol)
{
    AUTO_FREE char *selector = call_graph_selector(symbol);
    struct vertex *vertex = NULL;
    if (selector)
        HASH_FIND_STR(graph->imports, selector, vertex);
    if (vertex || !selector)
        return vertex;
    vertex = arena_alloc(&graph->arena, 1, sizeof *vertex);
    vertex->function.selector = arena_strdup(&graph->arena, selector);
    HASH_ADD_KEYPTR(hh, graph->imports, vertex->function.selector, strlen(selector), vertex);
    return vertex;
}

const struct graph_function *call_graph_find(struct call_graph *graph, const char *path,
                                             const char *build_id, uint64_t file_vaddr)
{
    struct vertex *vertex = vertex_at(graph, module_at(graph, path, build_id), file_vaddr);
    return vertex ? &vertex->function : NULL;
}

const struct graph_function *call_graph_find_around(struct call_graph *graph, const char *path,
                                                    const char *build_id, uint64_t file_vaddr)
{
    const struct graph_module *module = module_at(graph, path, build_id);
    const struct code_segment *code =
        module->binary ? image_code(&module->image, file_vaddr) : NULL;
    struct go_function go;
    if (!code)
        return NULL;
    uint64_t start = module->go.function_count && go_function_at(&module->go, file_vaddr, &go)
                         ? go.file_vaddr
                         : image_function_before(&module->image, code, file_vaddr).file_vaddr;
    const struct graph_function *function = call_graph_find(graph, path, build_id, start);
    return function && file_vaddr - start < function->size ? function : NULL;
}

/* ---- Direct calls ---- */

struct walk {
    struct call_graph *graph;
    struct vertex *start;
    const struct graph_function **named, **unnamed;
    size_t named_count, unnamed_count;
};

static bool visit(const struct callee *callee, void *context)
{
    struct walk *walk = context;
    struct vertex *vertex = vertex_at(walk->graph, walk->start->function.home, callee->file_vaddr);
    /* An entry of the PLT may have an unwind table, and so pass for stripped code. */
    if (callee->is_called && *callee->symbol && (!vertex || !vertex->function.selector) &&
        !binary_symbol_at(walk->start->function.home->binary, callee->file_vaddr))
        vertex = import_named(walk->graph, callee->symbol);
    if (!vertex || vertex->reached_from == walk->start)
        return false;
    vertex->reached_from = walk->start;
    if (vertex->function.selector)
        ARRAY_PUSH(walk->named, walk->named_count, &vertex->function);
    else if (!vertex->function.is_library)
        ARRAY_PUSH(walk->unnamed, walk->unnamed_count, &vertex->function);
    return false;
}

static bool calls_indirectly(const struct code_image *image, struct code_span code)
{
    struct code_calls found = code_find_calls(image, code);
    AUTO_FREE struct code_call *calls = found.calls;
    for (size_t i = 0; i < found.count; i++)
        if (!calls[i].target)
            return true;
    return false;
}

const struct graph_callees *call_graph_callees(struct call_graph *graph,
                                               const struct graph_function *function)
{
    struct vertex *start = (struct vertex *)function;
    if (start->callees)
        return start->callees;
    struct graph_callees *callees = start->callees = arena_alloc(&graph->arena, 1, sizeof *callees);
    if (!function->home || function->is_library)
        return callees;
    struct walk walk = {graph, .start = start};
    start->reached_from = start;
    ARRAY_PUSH(walk.unnamed, walk.unnamed_count, function);
    for (size_t i = 0;
         i < MIN(walk.unnamed_count, MOST_SEEN_THROUGH) && (!i || walk.named_count < MOST_CALLEES);
         i++) {
        const struct code_span code = {walk.unnamed[i]->file_vaddr, walk.unnamed[i]->size};
        callees_any(&function->home->names, code, visit, &walk);
        callees->has_indirect =
            callees->has_indirect || calls_indirectly(&function->home->image, code);
    }
    callees->functions = arena_alloc(&graph->arena, walk.named_count, sizeof(void *));
    for (; callees->count < walk.named_count; callees->count++)
        callees->functions[callees->count] = walk.named[callees->count];
    free(walk.named);
    free(walk.unnamed);
    return callees;
}

/* ---- Calls through pointers ---- */

/* A relocation's addend is such a word too. The symbol table has every exported function's. */
static void mark_pointed_to(struct graph_module *module, const struct code_segment *data)
{
    if (data->executable || !segment_is_sound(data) ||
        data->bytes == module->binary->module.dynamic.symbols.data)
        return;
    for (uint64_t at = -data->file_vaddr % 8, word; at + sizeof word <= data->size; at += 8) {
        memcpy(&word, data->bytes + at, sizeof word);
        struct vertex *vertex = NULL;
        if (word && word <= UINT32_MAX)
            HASH_FIND(hh, module->vertices, &word, sizeof word, vertex);
        if (vertex)
            vertex->is_pointed_to = true;
    }
}

static void add_all_vertices(struct call_graph *graph, struct graph_module *module)
{
    struct go_function go;
    for (size_t i = 0; i < module->go.function_count; i++)
        if (go_function_by_index(&module->go, i, &go))
            vertex_at(graph, module, go.file_vaddr);
    for (size_t i = 0; i < module->binary->function_count; i++)
        vertex_at(graph, module, module->binary->functions[i].file_vaddr);
    for (size_t i = 0; i < module->image.segment_count; i++)
        mark_pointed_to(module, &module->image.segments[i]);
    module->has_all_vertices = true;
}

struct guess {
    const struct vertex *vertex;
    uint64_t distance;
};

static int likeliest_first(const void *left, const void *right)
{
    const struct guess *a = left, *b = right;
    return ORDER(b->vertex->is_pointed_to, a->vertex->is_pointed_to)
               ?: ORDER(a->distance, b->distance);
}

const struct graph_function **call_graph_guess(struct call_graph *graph,
                                               const struct graph_function *caller, size_t most,
                                               size_t *count)
{
    struct graph_module *module = caller->home;
    if (!module->has_all_vertices)
        add_all_vertices(graph, module);
    AUTO_FREE struct guess *guesses = NULL;
    size_t all = 0;
    for (const struct vertex *vertex = module->vertices; vertex; vertex = vertex->hh.next) {
        uint64_t here = caller->file_vaddr, there = vertex->function.file_vaddr;
        if (vertex->function.selector && !vertex->function.is_library)
            ARRAY_PUSH(guesses, all, (struct guess){vertex, MAX(here, there) - MIN(here, there)});
    }
    ARRAY_SORT(guesses, all, likeliest_first);
    *count = MIN(all, most);
    const struct graph_function **functions = memory_calloc(*count, sizeof(void *));
    for (size_t i = 0; i < *count; i++)
        functions[i] = &guesses[i].vertex->function;
    return functions;
}
