/* call_graph: which functions a function may call, by its machine code.
 *
 * Only functions that a selector can name are given. Stripped code and the .cold and .part pieces
 * of a function are seen through: what they call counts as called by their caller. All results live
 * as long as the graph, which serves one thread. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct call_graph;

struct graph_function {
    const char *selector;      /* NULL for code that is seen through */
    struct graph_module *home; /* NULL for one that is known only by the name in a relocation */
    uint64_t file_vaddr, size;
    bool is_library; /* as call_graph_is_library says; its callees are not given */
};

struct graph_callees {
    const struct graph_function **functions; /* nearest first */
    size_t count;
    bool has_indirect; /* it also calls through pointers */
};

/* Files are also sought in the root of `pid`. */
__attribute__((returns_nonnull)) struct call_graph *call_graph_open(int pid);
void call_graph_close(struct call_graph *graph);

/* The function that starts there, or NULL, as when the file cannot be read. */
const struct graph_function *call_graph_find(struct call_graph *graph, const char *path,
                                             const char *build_id, uint64_t file_vaddr);

/* The same for any address in the function. */
const struct graph_function *call_graph_find_around(struct call_graph *graph, const char *path,
                                                    const char *build_id, uint64_t file_vaddr);

const struct graph_callees *call_graph_callees(struct call_graph *graph,
                                               const struct graph_function *function);

/* Guesses at what `caller` calls through pointers: the functions of its module that data points to,
 * as a virtual table does, and then the others; each by their distance from it. The caller frees
 * the array. */
const struct graph_function **call_graph_guess(struct call_graph *graph,
                                               const struct graph_function *caller, size_t most,
                                               size_t *count);

/* The selector that the graph gives a symbol, or a Go function's name. NULL if none will do. The
 * caller frees it. */
char *call_graph_selector(const char *symbol);

/* Whether it is in a C or C++ runtime, or in a package by which Go programs reach the system. */
bool call_graph_is_library(const char *module_path, const char *symbol);
