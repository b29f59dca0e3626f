/* libraries: what the loader would make of a file, found without running any of the file's code. */
#pragma once
#include "common/elf/elf_file.h"

struct libraries {
    char **paths; /* in the loader's order */
    size_t count;
};

typedef __attribute__((format(printf, 1, 2))) void libraries_warn(const char *format, ...);

/* The libraries that `file`, which is at `path`, loads at its start. Missing ones go to `warn`.
 * Of a musl program, only the C library. */
struct libraries libraries_find(const struct elf_file *file, const char *path,
                                libraries_warn *warn);

/* Those that a running process has loaded, plugins included, and its program, which the caller
 * frees. The paths lead to the files from here. */
int libraries_of_process(struct libraries *libraries, char **program, int pid, libraries_warn *warn,
                         struct error *err);
void libraries_free(struct libraries *libraries);

/* Whether it is a program that runs without the loader, so that nothing can be preloaded. */
bool libraries_are_static(const struct elf_file *file);

/* Whether it is a program that musl's loader runs. */
bool libraries_are_musl(const struct elf_file *file);

/* A plan_request's resolve_ifunc, whose context is the module's path. It can ask the resolvers of
 * the libraries that hwprof itself has loaded, such as the C library. */
uint64_t libraries_resolve_ifunc(void *path, uint64_t resolver_file_vaddr);
