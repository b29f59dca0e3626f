#include "analyzer/unwind/code_file.h"

#include "analyzer/unwind/process_memory.h"
#include "analyzer/util/procfs.h"
#include "analyzer/util/text.h"
#include "common/control/agent.h"
#include "common/util/util.h"

#include <inttypes.h>
#include <sys/auxv.h>
#include <sys/param.h>
#include <sys/stat.h>

enum { OPEN_FILES_MAX = 8192 }; /* each takes two of this process's mappings */

#define DELETED " (deleted)"
#define VDSO "[vdso]"

static struct code_file *known_file(struct code_files *files, const char *key)
{
    struct code_file *file;
    HASH_FIND_STR(files->by_key, key, file);
    return file;
}

static struct code_file *new_file(const char *key, const char *path)
{
    struct code_file *file = memory_calloc(1, sizeof *file);
    file->key = memory_strdup(key);
    file->path = memory_strdup(path);
    size_t length = strlen(path), stem = length - MIN(length, strlen(DELETED));
    if (!strcmp(path + stem, DELETED))
        file->path[stem] = '\0';
    file->is_hwprof = !strncmp(text_basename(path), "libhwprof", strlen("libhwprof"));
    return file;
}

static struct code_file *add_file(struct code_files *files, struct code_file *file)
{
    struct error ignored;
    if (!file->elf.elf || !file->elf_to_name.elf ||
        elf_file_check_loadable(&file->elf, &ignored) < 0) {
        elf_file_close(&file->elf);
        elf_file_close(&file->elf_to_name);
    }
    const struct sample_module module = {SAMPLE_MODULE_ELF, file->path, file->elf.build_id,
                                         SAMPLE_NONE};
    file->module = file->is_hwprof ? SAMPLE_NONE : sample_set_module(files->set, &module);
    HASH_ADD_KEYPTR(hh, files->by_key, file->key, strlen(file->key), file);
    return file;
}

/* Takes over `image`, which may be NULL. */
static struct code_file *add_image(struct code_files *files, const char *key, const char *path,
                                   void *image, size_t size)
{
    struct code_file *file = new_file(key, path);
    struct error ignored;
    if (image) {
        void *copy = memcpy(memory_calloc(1, size), image, size);
        elf_file_open_memory(&file->elf, image, size, &ignored);
        elf_file_open_memory(&file->elf_to_name, copy, size, &ignored);
    }
    return add_file(files, file);
}

/* Every 64-bit process has the same one, and all of its file is mapped. */
static struct code_file *add_vdso(struct code_files *files)
{
    const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    size_t size = header ? header->e_shoff + (size_t)header->e_shnum * header->e_shentsize : 0;
    return add_image(files, VDSO, VDSO, size ? memcpy(memory_calloc(1, size), header, size) : NULL,
                     size);
}

/* Overlay file systems may give a mapping another inode number than they give its file. */
static bool has_same_header(pid_t pid, const struct code_mapping *mapping, const char *path)
{
    char in_file[1024], in_memory[sizeof in_file]; /* with the build id */
    AUTO_FCLOSE FILE *file = fopen(path, "re");
    return file && fread(in_file, sizeof in_file, 1, file) == 1 &&
           process_memory_get(pid, mapping->start - mapping->file_offset, in_memory,
                              sizeof in_memory) &&
           !memcmp(in_file, in_memory, sizeof in_file);
}

/* A path that leads to the very file that is mapped, or NULL. The caller frees it. */
static char *locate(pid_t pid, const struct code_mapping *mapping, struct stat *status)
{
    AUTO_FREE char *named = procfs_reach(pid, mapping->path);
    AUTO_FREE char *program = memory_asprintf("/proc/%d/exe", pid);
    AUTO_FREE char *mapped = memory_asprintf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid,
                                             mapping->start, mapping->end);
    const char *paths[] = {named, mapping->path, program, mapped};
    for (size_t i = 0; i < (mapping->inode ? COUNT_OF(paths) : 1); i++)
        if (stat(paths[i], status) == 0 && (!mapping->inode || status->st_ino == mapping->inode))
            return memory_strdup(paths[i]);
    bool fits = stat(named, status) == 0 && S_ISREG(status->st_mode) &&
                has_same_header(pid, mapping, named);
    return fits ? memory_strdup(named) : NULL;
}

static struct code_file *find_gone(struct code_files *files, pid_t pid,
                                   const struct code_mapping *mapping)
{
    AUTO_FREE char *key = memory_asprintf("%" PRIu64 " %s", mapping->inode, mapping->path);
    struct code_file *file = known_file(files, key);
    if (file)
        return file;
    size_t size = 0;
    void *image = process_memory_copy_elf(pid, mapping->start - mapping->file_offset, &size);
    return add_image(files, key, mapping->path, image, size);
}

/* Compilers that run in a process often map their code twice, from a file that is only memory. */
static bool is_memory(const char *path)
{
    static const char *const prefixes[] = {"/memfd:", "/dev/zero", "/SYSV", "/anon_hugepage"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (!strncmp(path, prefixes[i], strlen(prefixes[i])))
            return true;
    return false;
}

static struct code_file *find_file(struct code_files *files, pid_t pid,
                                   const struct code_mapping *mapping)
{
    struct stat status;
    AUTO_FREE char *path = locate(pid, mapping, &status);
    if (!path)
        return find_gone(files, pid, mapping);
    AUTO_FREE char *key =
        memory_asprintf("%jx:%jx:%jx.%lx", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino,
                        (uintmax_t)status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
    struct code_file *file = known_file(files, key);
    if (file)
        return file;
    if (access(path, R_OK) != 0)
        return find_gone(files, pid, mapping);
    file = new_file(key, mapping->path);
    file->open_path = memory_strdup(path);
    struct error ignored;
    if (S_ISREG(status.st_mode) && HASH_COUNT(files->by_key) < OPEN_FILES_MAX) {
        elf_file_open(&file->elf, path, &ignored);
        elf_file_open(&file->elf_to_name, path, &ignored);
    }
    return add_file(files, file);
}

struct code_file *code_files_find(struct code_files *files, pid_t pid,
                                  const struct code_mapping *mapping)
{
    if (!strcmp(mapping->path, VDSO))
        return known_file(files, VDSO) ?: add_vdso(files);
    if (mapping->path[0] != '/' || mapping->path[1] == '/')
        return NULL;
    struct code_file *file = find_file(files, pid, mapping);
    return file->elf.elf || !is_memory(mapping->path) ? file : NULL;
}

struct code_file *code_files_find_injected(struct code_files *files, pid_t tid, uint64_t address)
{
    Elf64_Ehdr header;
    char version[sizeof PROTOCOL_VERSION];
    if (!process_memory_get(tid, address, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        !process_memory_get(tid, address + header.e_entry, version, sizeof version) ||
        memcmp(version, PROTOCOL_VERSION, sizeof version) != 0)
        return NULL;
    AUTO_FREE char *key = memory_asprintf(INJECTED_FILE " %" PRIx64, header.e_entry);
    struct code_file *file = known_file(files, key);
    size_t size = 0;
    void *image = file ? NULL : process_memory_copy_elf(tid, address, &size);
    return image ? add_image(files, key, INJECTED_FILE, image, size) : file;
}

uint64_t code_file_bias(const struct code_file *file, const struct code_mapping *mapping)
{
    uint64_t file_start = mapping->start - mapping->file_offset;
    uint64_t end_offset = mapping->end - file_start;
    for (size_t i = 0; i < file->elf.segment_count; i++) {
        const Elf64_Phdr *segment = &file->elf.segments[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
            segment->p_offset < end_offset &&
            mapping->file_offset < segment->p_offset + segment->p_filesz)
            return file_start + segment->p_offset - segment->p_vaddr;
    }
    return file_start;
}

void code_files_free(struct code_files *files)
{
    struct code_file *file = files->by_key;
    HASH_CLEAR(hh, files->by_key);
    while (file) {
        struct code_file *next = file->hh.next;
        elf_file_close(&file->elf);
        elf_file_close(&file->elf_to_name);
        free(file->key);
        free(file->path);
        free(file->open_path);
        free(file);
        file = next;
    }
}
