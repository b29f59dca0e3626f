#include "preload/host/glibc/handover.h"

#include "common/control/agent.h"
#include "common/control/lineage.h"
#include "common/util/util.h"
#include "preload/arch/arch.h"
#include "preload/code/text.h"
#include "preload/host/glibc/agent.h"
#include "preload/host/glibc/monitor/connection.h"
#include "preload/host/glibc/monitor/launch.h"
#include "preload/host/glibc/run.h"
#include "preload/os/memory.h"
#include "preload/os/seccomp.h"
#include "preload/os/syscall.h"

#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

enum { PROGRAM_HEADERS_MAX = 16 };

/* Go's linker puts this at the start of the program's data. */
static bool has_build_info_of_go(const struct link_map *program)
{
    static const char magic[] = "\xff Go buildinf:";
    const Elf64_Phdr *segments = (const Elf64_Phdr *)getauxval(AT_PHDR);
    for (const Elf64_Phdr *at = segments; at < segments + getauxval(AT_PHNUM); at++)
        if (at->p_type == PT_LOAD && (at->p_flags & (PF_R | PF_W)) == (PF_R | PF_W) &&
            memmem((const void *)(program->l_addr + at->p_vaddr), MIN(at->p_filesz, PATH_MAX),
                   magic, strlen(magic)))
            return true;
    return false;
}

static uint64_t dynamic_value(const Elf64_Dyn *entry, int64_t tag)
{
    while (entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    return entry->d_tag == tag ? entry->d_un.d_val : 0;
}

/* The loader adds the load bias to the table's addresses, if it can write to the table. */
static bool imports_pthread_create(const struct link_map *program)
{
    static const char name[] = "pthread_create";
    uintptr_t strings = dynamic_value(program->l_ld, DT_STRTAB);
    strings += strings < program->l_addr ? program->l_addr : 0;
    return memmem((const void *)strings, dynamic_value(program->l_ld, DT_STRSZ), name, sizeof name);
}

bool handover_is_needed(void)
{
    const struct link_map *program = _r_debug.r_map;
    return ARCH_TID_OF_GO != 0 && program && program->l_ld && has_build_info_of_go(program) &&
           !imports_pthread_create(program);
}

/* The image imports nothing, so all of its relocations are relative. */
static void relocate(uintptr_t start, const Elf64_Dyn *dynamic)
{
    const Elf64_Rela *table = (const Elf64_Rela *)(start + dynamic_value(dynamic, DT_RELA));
    for (size_t i = 0; i < dynamic_value(dynamic, DT_RELASZ) / sizeof *table; i++)
        *(uintptr_t *)(start + table[i].r_offset) =
            ELF64_R_SYM(table[i].r_info) ? 0 : start + (uintptr_t)table[i].r_addend;
}

/* Anonymous memory after a page with no access, which is what the injector looks for. The code goes
 * in through /proc/self/mem where need be, since a process may forbid making memory executable. */
static const struct agent_interface *load_image(long fd, const Elf64_Ehdr *file,
                                                const Elf64_Phdr *segments)
{
    const Elf64_Phdr *segments_end = segments + file->e_phnum;
    size_t variables = SIZE_MAX, end = 0, dynamic = 0;
    for (const Elf64_Phdr *at = segments; at < segments_end; at++) {
        if (at->p_type == PT_LOAD && at->p_flags & PF_W)
            variables = MIN(variables, at->p_vaddr / memory_page_size * memory_page_size);
        end = at->p_type == PT_LOAD ? round_up(at->p_vaddr + at->p_memsz, memory_page_size) : end;
        dynamic = at->p_type == PT_DYNAMIC ? at->p_vaddr : dynamic;
    }
    long room = sys(mmap, 0, (long)(memory_page_size + end), PROT_READ | PROT_EXEC,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
    if (room < 0)
        return NULL;
    uintptr_t start = (uintptr_t)room + memory_page_size;
    bool is_loaded =
        dynamic && !sys(mprotect, room, (long)memory_page_size, PROT_NONE) &&
        !sys(mprotect, (long)(start + variables), (long)(end - variables), PROT_READ | PROT_WRITE);
    char *code = is_loaded ? memory_map(variables) : NULL;
    is_loaded = code;
    for (const Elf64_Phdr *at = segments; is_loaded && at < segments_end; at++) {
        uintptr_t place = (at->p_flags & PF_W ? start : (uintptr_t)code) + at->p_vaddr;
        is_loaded = at->p_type != PT_LOAD || sys(pread64, fd, (long)place, (long)at->p_filesz,
                                                 (long)at->p_offset) == (long)at->p_filesz;
    }
    struct code_writer writer = code_open();
    is_loaded = is_loaded && code_write(&writer, start, code, variables);
    code_close(&writer);
    if (code)
        memory_unmap(code, variables);
    if (!is_loaded) {
        sys(munmap, room, (long)(memory_page_size + end));
        return NULL;
    }
    relocate(start, (const Elf64_Dyn *)(start + dynamic));
    return (const struct agent_interface *)(start + file->e_entry);
}

static const struct agent_interface *load_core(struct error *err)
{
    char path[PATH_MAX + sizeof INJECTED_FILE];
    snprintf(path, sizeof path, "%.*s" INJECTED_FILE,
             (int)(strlen(monitor_path()) - strlen(MONITOR_FILE)), monitor_path());
    long fd = sys(openat, AT_FDCWD, (long)path, O_RDONLY | O_CLOEXEC);
    struct {
        Elf64_Ehdr file;
        Elf64_Phdr segments[PROGRAM_HEADERS_MAX];
    } head = {0};
    const struct agent_interface *core = NULL;
    if (fd >= 0 && sys(read, fd, (long)&head, sizeof head) == sizeof head &&
        !memcmp(head.file.e_ident, ELFMAG, SELFMAG) && head.file.e_phoff == sizeof head.file &&
        head.file.e_phnum <= PROGRAM_HEADERS_MAX)
        core = load_image(fd, &head.file, head.segments);
    if (fd >= 0)
        sys(close, fd);
    if (core && !strcmp(core->version, PROTOCOL_VERSION))
        return core;
    error_set(err, -ENOEXEC,
              "a Go program without cgo needs '%.500s', of the same version as libhwprof.so, and "
              "that cannot be loaded",
              path);
    return NULL;
}

static void count_filter(void *count, const void *code, size_t size)
{
    (void)code, (void)size;
    ++*(uint64_t *)count;
}

static void put_filter(void *request, const void *code, size_t size)
{
    message_put_number(request, size);
    message_put(request, code, size);
}

/* Without AT_BASE, so that the loader, which only starts the program, is not searched. */
static void put_auxiliary_vector(struct message *request)
{
    static const uint64_t types[] = {AT_PHDR,   AT_PHNUM,  AT_PAGESZ,      AT_HWCAP,
                                     AT_RANDOM, AT_EXECFN, AT_SYSINFO_EHDR};
    Elf64_auxv_t vector[COUNT_OF(types) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        vector[i] = (Elf64_auxv_t){types[i], .a_un.a_val = getauxval(types[i])};
    message_put_number(request, sizeof vector);
    message_put(request, vector, sizeof vector);
}

/* `first` may be NULL. Of two variables with one name, the core takes the first. */
static void put_texts(struct message *request, const char *first, char *const *texts)
{
    size_t count = 0;
    while (texts[count])
        count++;
    message_put_number(request, count + (first != NULL));
    if (first)
        message_put_text(request, first);
    for (size_t i = 0; i < count; i++)
        message_put_text(request, texts[i]);
}

static void put_request(struct message *request, char **arguments)
{
    struct agent_start how = {AGENT_LOADER_ONLY, .is_at_exec = true,
                              .environment = (uintptr_t)environ};
    message_put(request, &how, sizeof how);
    uint64_t filter_count = 0;
    seccomp_visit(count_filter, &filter_count);
    message_put_number(request, filter_count);
    seccomp_visit(put_filter, request);
    put_auxiliary_vector(request);
    put_texts(request, NULL, arguments);
    char setting[RUN_SETTING_BYTES];
    snprintf(setting, sizeof setting, "HWPROF_RUN=%s%s", run.is_first ? "+" : "",
             strchr(run_setting(), '=') + 1);
    put_texts(request, setting, environ);
}

int handover(char **arguments, struct error *err)
{
    if (!arch_can_read_thread_pointer(getauxval(AT_HWCAP2)))
        return error_set(err, -ENOTSUP,
                         "a Go program without cgo needs a CPU and a kernel with FSGSBASE");
    struct monitor_connection connection;
    int error = monitor_connect(&connection, err); /* the injected core cannot start a monitor */
    monitor_disconnect(&connection);
    const struct agent_interface *core = error ? NULL : load_core(err);
    if (!core)
        return err->code;
    struct message request = monitor_unconnected().message;
    put_request(&request, arguments);
    error = request.failed ? error_set(err, -ENOMEM, "out of memory")
                           : core->start_in_place(&request, err);
    message_free(&request);
    agent_mailbox.status.state = AGENT_HANDED_OVER;
    return error;
}
