/* text: allocates pages for trampolines, and writes to read-only code. Only on the side stack. */
#pragma once
#include "preload/code/module_map.h"

/* Maps executable, never writable pages as near to a module as possible. Size 0 on failure. */
struct code_range code_reserve(struct code_range near, size_t size);

struct code_writer {
    int fd;
};

struct code_writer code_open(void);
void code_close(struct code_writer *writer);

/* Writes through /proc/self/mem, which works also where no memory may be made executable, as under
 * systemd's MemoryDenyWriteExecute. */
bool code_write_by_kernel(struct code_writer *writer, uintptr_t address, const void *bytes,
                          size_t size);

/* The same. Without that file, it makes the pages writable for a moment, and then read-only. */
bool code_write(struct code_writer *writer, uintptr_t address, const void *bytes, size_t size);

/* For code that other threads may be running: they see all of the bytes, at most eight, or none.
 * The kernel's copy makes no such promise, so the page must become writable for a moment. Returns
 * false, with nothing written, where that is refused or one store cannot do it. */
bool code_write_at_once(uintptr_t address, const void *bytes, size_t size);
