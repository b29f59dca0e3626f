#include "preload/code/text.h"

#include "preload/arch/arch.h"
#include "preload/os/memory.h"
#include "preload/os/syscall.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

enum { LOWEST_ADDRESS = 1 << 16, STEP_MIN = 1 << 16 };

static uintptr_t map_near(uintptr_t hint, size_t size, struct code_range near, bool must_be_near)
{
    long pages =
        sys(mmap, (long)hint, (long)size, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    if (pages < 0)
        return 0;
    uintptr_t start = (uintptr_t)pages;
    uintptr_t span = MAX(start + size, near.start + near.size) - MIN(start, near.start);
    if (!must_be_near || span <= ARCH_REACH || start == hint)
        return start;
    memory_unmap((void *)start, size);
    return 0;
}

/* Below the module first, as the program's heap grows up from its end. For the same reason, the
 * search above it starts far away. */
struct code_range code_reserve(struct code_range near, size_t size)
{
    size = round_up(size, memory_page_size);
    uintptr_t low = near.start - near.start % memory_page_size, start = 0;
    for (uintptr_t gap = size; !start && gap < ARCH_REACH / 2 && gap + LOWEST_ADDRESS <= low;
         gap += MAX(gap / 4, STEP_MIN))
        start = map_near(low - round_up(gap, memory_page_size), size, near, true);
    for (uintptr_t gap = ARCH_REACH - size; !start && gap > near.size && gap <= ARCH_REACH;
         gap -= ARCH_REACH / 64)
        start = map_near(low + gap - gap % memory_page_size, size, near, true);
    if (!start)
        start = map_near(0, size, near, false);
    return (struct code_range){start, start ? size : 0};
}

struct code_writer code_open(void)
{
    return (struct code_writer){
        (int)sys(openat, AT_FDCWD, (long)"/proc/self/mem", O_RDWR | O_CLOEXEC)};
}

void code_close(struct code_writer *writer)
{
    if (writer->fd >= 0)
        sys(close, writer->fd);
    writer->fd = -1;
}

/* The pages stay executable throughout, since they may be running, and a refusal changes nothing.
 */
static bool write_unprotected(uintptr_t address, const void *bytes, size_t size)
{
    uintptr_t first = address - address % memory_page_size;
    long length = (long)(address + size - first);
    if (sys(mprotect, (long)first, length, PROT_READ | PROT_WRITE | PROT_EXEC))
        return false;
    memcpy((void *)address, bytes, size);
    sys(mprotect, (long)first, length, PROT_READ | PROT_EXEC);
    return true;
}

bool code_write_by_kernel(struct code_writer *writer, uintptr_t address, const void *bytes,
                          size_t size)
{
    if (writer->fd < 0 ||
        sys(pwrite64, writer->fd, (long)bytes, (long)size, (long)address) != (long)size)
        return false;
    arch_sync_code(address, size);
    return true;
}

bool code_write(struct code_writer *writer, uintptr_t address, const void *bytes, size_t size)
{
    if (code_write_by_kernel(writer, address, bytes, size))
        return true;
    if (!write_unprotected(address, bytes, size))
        return false;
    arch_sync_code(address, size);
    return true;
}

bool code_write_at_once(uintptr_t address, const void *bytes, size_t size)
{
    enum { BLOCK = ARCH_CODE_STORE_BYTES ?: 1 };
    typedef uint64_t __attribute__((aligned(1), may_alias)) code_word;
    uintptr_t block_end = address - address % BLOCK + BLOCK;
    if (!ARCH_CODE_STORE_BYTES || size > sizeof(code_word) || address + size > block_end)
        return false;
    /* A program that changes its own code has made the page writable, and it must stay so. */
    long page = (long)(address - address % memory_page_size), length = (long)memory_page_size;
    long error = sys_try_write(block_end - BLOCK);
    if (error &&
        (error != -EFAULT || sys(mprotect, page, length, PROT_READ | PROT_WRITE | PROT_EXEC)))
        return false;
    uintptr_t start = MIN(address, block_end - sizeof(code_word));
    uint64_t word = *(volatile code_word *)start;
    memcpy((char *)&word + (address - start), bytes, size);
    *(volatile code_word *)start = word;
    if (error)
        sys(mprotect, page, length, PROT_READ | PROT_EXEC);
    arch_sync_code(address, size);
    return true;
}
