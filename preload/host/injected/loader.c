/* The loader's list is the one that it keeps for debuggers, in glibc and musl alike. It is read
 * from the loader's hook, whose caller has the loader's lock, or by the agent, which that hook
 * waits for. Before there is a hook, the injector catches the agent's fault. */
#include "preload/host/glibc/modules/loader.h"

#include "preload/host/glibc/own_image.h"
#include "preload/host/injected/injected.h"
#include "preload/os/memory.h"
#include "preload/os/syscall.h"

#include <string.h>
#include <sys/auxv.h>

static struct dl_phdr_info program;
static const Elf64_Dyn *debug_entry; /* NULL in a program with no libraries */

/* NULL until the loader has loaded the program's libraries. */
static const struct r_debug *loader_state(void)
{
    return debug_entry ? (const struct r_debug *)debug_entry->d_un.d_ptr : NULL;
}

static const Elf64_Phdr *segment_of(const struct dl_phdr_info *module, uint32_t type)
{
    for (size_t i = 0; i < module->dlpi_phnum; i++)
        if (module->dlpi_phdr[i].p_type == type)
            return &module->dlpi_phdr[i];
    return NULL;
}

void loader_start(void)
{
    uintptr_t headers = getauxval(AT_PHDR);
    program = (struct dl_phdr_info){.dlpi_name = "",
                                    .dlpi_phdr = (const Elf64_Phdr *)headers,
                                    .dlpi_phnum = (uint16_t)getauxval(AT_PHNUM)};
    const Elf64_Phdr *own = segment_of(&program, PT_PHDR), *first = segment_of(&program, PT_LOAD);
    program.dlpi_addr =
        own ? headers - own->p_vaddr : headers - headers % memory_page_size - first->p_vaddr;
    const Elf64_Phdr *dynamic = segment_of(&program, PT_DYNAMIC);
    if (!dynamic || !segment_of(&program, PT_INTERP))
        return;
    const Elf64_Dyn *found = NULL;
    bool has_libraries = false; /* else the loader has at most libhwprof.so, and libc for that */
    for (const Elf64_Dyn *entry = (const void *)(program.dlpi_addr + dynamic->p_vaddr);
         entry->d_tag != DT_NULL; entry++) {
        found = entry->d_tag == DT_DEBUG ? entry : found;
        has_libraries |= entry->d_tag == DT_NEEDED;
    }
    debug_entry = has_libraries ? found : NULL;
}

const struct r_debug_extended *loader_other_namespaces(void)
{
    const struct r_debug *state = loader_state();
    return state && state->r_version >= 2 ? ((const struct r_debug_extended *)state)->r_next : NULL;
}

bool loader_is_consistent(void)
{
    return !debug_entry || (loader_state() && loader_state()->r_state == RT_CONSISTENT);
}

bool loader_is_program(void)
{
    return false;
}

/* Linkers put a library's ELF header at its address 0. */
static struct dl_phdr_info module_at(uintptr_t address, const char *name)
{
    const Elf64_Ehdr *file = (const void *)address;
    return (struct dl_phdr_info){address, name, (const void *)(address + file->e_phoff),
                                 .dlpi_phnum = file->e_phnum};
}

struct dl_phdr_info loader_own_module(void)
{
    return module_at(own_image().start, INJECTED_FILE);
}

/* It cannot tell whether a module was unloaded, so each call says that one was. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's names are reserved
int dl_iterate_phdr(int (*visit)(struct dl_phdr_info *, size_t, void *), void *context)
{
    program.dlpi_subs++;
    struct dl_phdr_info info = loader_own_module();
    int result = visit(&program, sizeof info, context) ?: visit(&info, sizeof info, context);
    uintptr_t loader = getauxval(AT_BASE);
    if (!result && loader) {
        const char *path =
            (const char *)program.dlpi_addr + segment_of(&program, PT_INTERP)->p_vaddr;
        info = module_at(loader, path);
        result = visit(&info, sizeof info, context);
    }
    const struct link_map *map = loader_state() ? loader_state()->r_map : NULL;
    while (!result && map && (map = map->l_next)) {
        if (map->l_addr == loader || sys_try_read(map->l_addr) ||
            memcmp((void *)map->l_addr, ELFMAG, SELFMAG) != 0)
            continue;
        info = module_at(map->l_addr, map->l_name);
        result = visit(&info, sizeof info, context);
    }
    return result;
}
