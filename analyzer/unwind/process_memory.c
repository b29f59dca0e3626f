#include "analyzer/unwind/process_memory.h"

#include "analyzer/util/memory.h"

#include <sys/param.h>
#include <sys/uio.h>

enum { IMAGE_BYTES_MAX = 512 << 20 };

size_t process_memory_read(pid_t tid, uint64_t address, void *bytes, size_t size)
{
    const struct iovec here = {bytes, size}, there = {(void *)address, size};
    ssize_t count = process_vm_readv(tid, &here, 1, &there, 1, 0);
    return count < 0 ? 0 : (size_t)count;
}

void *process_memory_copy_elf(pid_t tid, uint64_t address, size_t *size)
{
    Elf64_Ehdr header;
    Elf64_Phdr segments[ELF_SEGMENTS_MAX];
    if (!process_memory_get(tid, address, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phnum > ELF_SEGMENTS_MAX ||
        !process_memory_get(tid, address + header.e_phoff, segments,
                            header.e_phnum * sizeof *segments))
        return NULL;
    uint64_t bias = address;
    *size = sizeof header;
    for (const Elf64_Phdr *at = segments; at < segments + header.e_phnum; at++) {
        if (at->p_type != PT_LOAD)
            continue;
        if (at->p_offset > IMAGE_BYTES_MAX || at->p_filesz > IMAGE_BYTES_MAX - at->p_offset)
            return NULL;
        if (!at->p_offset)
            bias = address - at->p_vaddr;
        *size = MAX(*size, at->p_offset + at->p_filesz);
    }
    char *image = memory_calloc(1, *size);
    for (const Elf64_Phdr *at = segments; at < segments + header.e_phnum; at++)
        if (at->p_type == PT_LOAD)
            process_memory_read(tid, bias + at->p_vaddr, image + at->p_offset, at->p_filesz);
    header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
    memcpy(image, &header, sizeof header);
    return image;
}
