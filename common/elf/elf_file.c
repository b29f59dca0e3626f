#include "common/elf/elf_file.h"

#include "common/elf/arch.h"
#include "common/util/util.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <sys/stat.h>

static void set_build_id(struct elf_file *file, const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        snprintf(file->build_id + 2 * i, 3, "%02x", bytes[i]);
}

/* Before Go 1.24, its linker writes only a note of its own, which ends in a hash of the file. */
static void read_go_build_id(struct elf_file *file)
{
    enum { NAME_BYTES = 4, HASH_BYTES = 20 };
    struct bytes note = elf_file_section_named(file, ".note.go.buildid").bytes;
    Elf64_Nhdr header;
    if (!bytes_element(note, 0, &header, sizeof header) || header.n_descsz < HASH_BYTES)
        return;
    struct bytes hash =
        bytes_slice(note, sizeof header + NAME_BYTES + header.n_descsz - HASH_BYTES, HASH_BYTES);
    set_build_id(file, hash.data, hash.size);
}

static void read_build_id(struct elf_file *file, uint64_t offset, uint64_t size, uint64_t alignment)
{
    if (*file->build_id || !bytes_slice(file->whole, offset, size).size)
        return;
    Elf_Data *notes = elf_getdata_rawchunk(file->elf, (int64_t)offset, size,
                                           alignment == 8 ? ELF_T_NHDR8 : ELF_T_NHDR);
    GElf_Nhdr note;
    for (size_t at = 0, name, id; notes && (at = gelf_getnote(notes, at, &note, &name, &id));) {
        const uint8_t *bytes = notes->d_buf;
        if (note.n_type != NT_GNU_BUILD_ID || note.n_namesz != sizeof ELF_NOTE_GNU ||
            memcmp(bytes + name, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) || note.n_descsz > BUILD_ID_MAX)
            continue;
        set_build_id(file, bytes + id, note.n_descsz);
    }
}

/* A debug file's segments need not say where its notes are, and a program need have no sections. */
static void find_build_id(struct elf_file *file)
{
    struct bytes named = elf_file_section_named(file, ".note.gnu.build-id").bytes;
    if (named.size)
        read_build_id(file, (uint64_t)(named.data - file->whole.data), named.size, 4);
    for (size_t i = 0; i < file->segment_count; i++) {
        const Elf64_Phdr *segment = &file->segments[i];
        if (segment->p_type == PT_NOTE)
            read_build_id(file, segment->p_offset, segment->p_filesz, segment->p_align);
    }
    if (!*file->build_id)
        read_go_build_id(file);
}

static int read_headers(struct elf_file *file, struct error *err)
{
    if (!file->elf)
        return error_set(err, -ENOEXEC, "it is damaged (%s)", elf_errmsg(-1));
    file->whole.data = (const uint8_t *)elf_rawfile(file->elf, &file->whole.size);
    if (elf_kind(file->elf) != ELF_K_ELF) {
        bool script = file->whole.size > 2 && !memcmp(file->whole.data, "#!", 2);
        return error_set(err, -ENOEXEC,
                         script ? "it is a script; name the program that it runs"
                                : "it is not an ELF program or shared library");
    }
    if (!file->whole.data)
        return error_set(err, -ENOMEM, "there is no room to map it; see ulimit -v");
    file->header = elf64_getehdr(file->elf);
    if (!file->header || file->header->e_machine != arch_elf_machine ||
        file->header->e_ident[EI_DATA] != ELFDATA2LSB)
        return error_set(err, -ENOEXEC, "it is built for another CPU, or for 32 bits");
    if (file->header->e_phoff % sizeof(uint64_t) || file->header->e_shoff % sizeof(uint64_t) ||
        elf_getshdrnum(file->elf, &file->section_count) < 0)
        file->section_count = 0;
    if (file->header->e_phoff % sizeof(uint64_t) || !(file->segments = elf64_getphdr(file->elf)) ||
        elf_getphdrnum(file->elf, &file->segment_count) < 0 ||
        file->segment_count > ELF_SEGMENTS_MAX)
        file->segment_count = 0;
    find_build_id(file);
    return 0;
}

static int finish_opening(struct elf_file *file, struct error *err)
{
    int result = read_headers(file, err);
    if (result < 0)
        elf_file_close(file);
    return result;
}

int elf_file_open(struct elf_file *file, const char *path, struct error *err)
{
    *file = (struct elf_file){0};
    struct stat status;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 || fstat(fd, &status) < 0)
        return error_set(err, -errno, "%s", strerrordesc_np(errno));
    if (!S_ISREG(status.st_mode) || !status.st_size)
        return error_set(err, -ENOEXEC, "it is %s",
                         S_ISDIR(status.st_mode)   ? "a directory"
                         : S_ISREG(status.st_mode) ? "empty"
                                                   : "not a regular file");
    elf_version(EV_CURRENT);
    file->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    int result = finish_opening(file, err);
    if (result == 0)
        elf_cntl(file->elf, ELF_C_FDDONE);
    return result;
}

int elf_file_open_memory(struct elf_file *file, void *memory, size_t size, struct error *err)
{
    elf_version(EV_CURRENT);
    *file = (struct elf_file){.elf = elf_memory(memory, size), .memory = memory};
    return finish_opening(file, err);
}

void elf_file_close(struct elf_file *file)
{
    elf_end(file->elf);
    free(file->memory);
    *file = (struct elf_file){0};
}

int elf_file_check_loadable(const struct elf_file *file, struct error *err)
{
    if (file->header->e_type != ET_EXEC && file->header->e_type != ET_DYN)
        return error_set(err, -ENOEXEC, "it is %s; name a linked program or shared library",
                         file->header->e_type == ET_CORE ? "a core dump" : "an object file");
    if (elf_file_section_named(file, ".text").type == SHT_NOBITS)
        return error_set(err, -ENOEXEC,
                         "it is a debug file, with no code; name the program that it belongs to");
    if (!elf_file_segment(file, PT_LOAD))
        return error_set(err, -ENOEXEC, "it is damaged or truncated: it has no segment to load");
    for (size_t i = 0; i < file->segment_count; i++) {
        const Elf64_Phdr *segment = &file->segments[i];
        if (segment->p_type == PT_LOAD && segment->p_filesz &&
            !bytes_slice(file->whole, segment->p_offset, segment->p_filesz).size)
            return error_set(err, -ENOEXEC, "it is truncated: segment %zu ends past its %zu bytes",
                             i, file->whole.size);
    }
    return 0;
}

struct elf_section elf_file_section(const struct elf_file *file, size_t index)
{
    GElf_Shdr header;
    size_t names;
    if (index >= file->section_count || !gelf_getshdr(elf_getscn(file->elf, index), &header) ||
        elf_getshdrstrndx(file->elf, &names) < 0)
        return (struct elf_section){.name = ""};
    bool plain = header.sh_type != SHT_NOBITS && !(header.sh_flags & SHF_COMPRESSED);
    return (struct elf_section){
        .name = elf_strptr(file->elf, names, header.sh_name) ?: "",
        .type = header.sh_type,
        .link = header.sh_link,
        .flags = header.sh_flags,
        .file_vaddr = header.sh_addr,
        .bytes = bytes_slice(file->whole, header.sh_offset, plain ? header.sh_size : 0),
    };
}

static struct elf_section find_section(const struct elf_file *file, const char *name, uint32_t type)
{
    for (size_t i = 1; i < file->section_count; i++) {
        struct elf_section section = elf_file_section(file, i);
        if (name ? !strcmp(section.name, name) : section.type == type)
            return section;
    }
    return (struct elf_section){.name = ""};
}

struct elf_section elf_file_section_named(const struct elf_file *file, const char *name)
{
    return find_section(file, name, SHT_NULL);
}

struct elf_section elf_file_section_of_type(const struct elf_file *file, uint32_t type)
{
    return find_section(file, NULL, type);
}

struct bytes elf_file_debug_section(const struct elf_file *file, const char *name)
{
    for (size_t i = 1; i < file->section_count; i++) {
        struct elf_section section = elf_file_section(file, i);
        if (strcmp(section.name, name) != 0)
            continue;
        Elf_Scn *handle = elf_getscn(file->elf, i);
        if (section.flags & SHF_COMPRESSED && elf_compress(handle, 0, 0) < 0)
            break;
        const Elf_Data *data = elf_getdata(handle, NULL);
        if (data && data->d_buf)
            return (struct bytes){data->d_buf, data->d_size};
    }
    return (struct bytes){0};
}

const Elf64_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type)
{
    for (size_t i = 0; i < file->segment_count; i++)
        if (file->segments[i].p_type == type)
            return &file->segments[i];
    return NULL;
}

static const Elf64_Phdr *segment_at(const struct elf_file *file, uint64_t file_vaddr)
{
    for (size_t i = 0; i < file->segment_count; i++) {
        const Elf64_Phdr *segment = &file->segments[i];
        if (segment->p_type == PT_LOAD && file_vaddr - segment->p_vaddr < segment->p_filesz)
            return segment;
    }
    return NULL;
}

struct bytes elf_file_loaded(const struct elf_file *file, uint64_t file_vaddr)
{
    const Elf64_Phdr *segment = segment_at(file, file_vaddr);
    if (!segment)
        return (struct bytes){0};
    return bytes_from(bytes_slice(file->whole, segment->p_offset, segment->p_filesz),
                      file_vaddr - segment->p_vaddr);
}

bool elf_file_is_code(const struct elf_file *file, uint64_t file_vaddr)
{
    const Elf64_Phdr *segment = segment_at(file, file_vaddr);
    return segment && segment->p_flags & PF_X;
}

uint64_t elf_file_dynamic(const struct elf_file *file, int64_t tag)
{
    const Elf64_Phdr *segment = elf_file_segment(file, PT_DYNAMIC);
    struct bytes table = segment ? elf_file_loaded(file, segment->p_vaddr) : (struct bytes){0};
    Elf64_Dyn entry;
    for (size_t i = 0; bytes_element(table, i, &entry, sizeof entry) && entry.d_tag; i++)
        if (entry.d_tag == tag)
            return entry.d_un.d_val;
    return 0;
}

struct bytes elf_file_dynamic_table(const struct elf_file *file, int64_t address_tag,
                                    int64_t size_tag)
{
    return bytes_slice(elf_file_loaded(file, elf_file_dynamic(file, address_tag)), 0,
                       elf_file_dynamic(file, size_tag));
}
