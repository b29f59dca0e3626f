/* process_memory: reads another process without stopping it. That takes the right to trace it. */
#pragma once
#include "common/elf/elf_file.h"

#include <sys/types.h>

/* Through any of its threads. Returns how many bytes it has read, which stops at a missing page. */
size_t process_memory_read(pid_t tid, uint64_t address, void *bytes, size_t size);

static inline bool process_memory_get(pid_t tid, uint64_t address, void *bytes, size_t size)
{
    return process_memory_read(tid, address, bytes, size) == size;
}

/* Puts an ELF file together from the segments that are loaded behind the header at `address`. It
 * has no sections. Returns NULL if there is none; the caller frees it. */
void *process_memory_copy_elf(pid_t tid, uint64_t address, size_t *size);
