#include "analyzer/symbolize/binary.h"

#include "common/base/util.h"

#include <elfutils/libdwfl.h>
#include <errno.h>
#include <libiberty/libiberty.h>
#include <string.h>

struct binary {
    Dwfl *dwfl;
    Dwfl_Module *module;
};

static const Dwfl_Callbacks local_files = {.find_debuginfo = dwfl_build_id_find_debuginfo};

static int has_build_id(Dwfl_Module *module, const char *build_id)
{
    const unsigned char *bytes;
    GElf_Addr address;
    int size = dwfl_module_build_id(module, &bytes, &address);
    if (size <= 0 || !build_id || strlen(build_id) != 2 * (size_t)size)
        return 0;
    for (size_t i = 0; i < (size_t)size; i++) {
        char digits[3];
        snprintf(digits, sizeof digits, "%02x", bytes[i]);
        if (memcmp(digits, build_id + 2 * i, 2) != 0)
            return 0;
    }
    return 1;
}

int binary_open(struct binary **binary, const char *path, const char *build_id, struct error *err)
{
    Dwfl *dwfl = dwfl_begin(&local_files);
    Dwfl_Module *module = dwfl_report_elf(dwfl, path, path, -1, 0, true);
    dwfl_report_end(dwfl, NULL, NULL);
    if (!module || !has_build_id(module, build_id)) {
        dwfl_end(dwfl);
        return error_set(err, -ENOENT, "no file here has the recorded build id");
    }
    *binary = xmalloc(sizeof **binary);
    **binary = (struct binary){dwfl, module};
    return 0;
}

void binary_close(struct binary *binary)
{
    if (binary)
        dwfl_end(binary->dwfl);
    free(binary);
}

Elf *binary_debug_elf(const struct binary *binary)
{
    Dwarf_Addr bias;
    return dwarf_getelf(dwfl_module_getdwarf(binary->module, &bias));
}

const char *binary_symbol_at(const struct binary *binary, uint64_t file_vaddr)
{
    return dwfl_module_addrname(binary->module, file_vaddr);
}
