/* symbol_map: names for code that is in no file, from the text files that list it: /proc/kallsyms,
 * and the /tmp/perf-PID.map that runtimes write for perf. A map serves one thread at a time. */
#pragma once
#include <stdint.h>
#include <sys/types.h>

struct symbol_map;

/* Both start empty. `start_ticks` is field 22 of /proc/PID/stat. The process should be alive. */
__attribute__((returns_nonnull)) struct symbol_map *symbol_map_of_kernel(void);
__attribute__((returns_nonnull)) struct symbol_map *symbol_map_of_process(pid_t pid,
                                                                          uint64_t start_ticks);
void symbol_map_close(struct symbol_map *map);

/* Reads what has been added to the file. It passes over a process's file that is older than the
 * process, or that belongs to neither its user nor root. */
void symbol_map_update(struct symbol_map *map);

/* NULL if nothing is listed there. Where entries overlap, the latest counts. The name lasts as long
 * as the map. */
const char *symbol_map_find(const struct symbol_map *map, uint64_t address, uint64_t *start);
