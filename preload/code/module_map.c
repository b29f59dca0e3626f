#include "preload/code/module_map.h"

#include "preload/os/list.h"
#include "preload/os/memory.h"
#include "preload/recording/recording.h"

struct module *module_list;

/* The program is last in the list, and each module before it is a cache miss for the slow path. No
 * other module can ever take its addresses. */
const struct module *module_find(uintptr_t address)
{
    static const struct module *known_program;
    const struct module *module = LIST_FIRST(&module_list);
    const struct module *program = __atomic_load_n(&known_program, __ATOMIC_ACQUIRE);
    if (module && program && code_range_has(&program->extent, address))
        return program;
    while (module && !code_range_has(&module->extent, address))
        module = module->next;
    if (module && module->is_program)
        __atomic_store_n(&known_program, module, __ATOMIC_RELEASE);
    return module;
}

bool module_is_trusted(uintptr_t return_address)
{
    const struct module *module = module_find(return_address);
    for (size_t i = 0; module && i < module->trusted_count; i++)
        if (code_range_has(&module->trusted[i], return_address))
            return true;
    return false;
}

void module_code_free(struct module_code *code)
{
    if (code->trampolines.size)
        memory_unmap((void *)code->trampolines.start, code->trampolines.size);
    code->trampolines.size = 0;
    address_map_clear(&code->addresses);
    patches_forget(&code->patches);
    patches_forget(&code->unwinder_patches);
}

void module_record(struct recording *recording, struct module *module)
{
    bool is_known = module->listed.ref;
    if (!recording->header ||
        (is_known && (!module->extent.size || module->listed.load_bias == module->load_bias)))
        return;
    struct hwp_module *stored = recording_alloc(recording, sizeof *stored);
    if (!stored)
        return;
    if (!is_known) {
        module->listed.path = recording_text(recording, module->path);
        module->listed.build_id = recording_text(recording, module->build_id);
    }
    *stored = (struct hwp_module){.path = module->listed.path,
                                  .build_id = module->listed.build_id,
                                  .load_bias = module->load_bias,
                                  .start = module->extent.start,
                                  .end = module->extent.start + module->extent.size,
                                  .load_ticks = module->load_ticks};
    module->listed.ref = recording_ref(recording, stored);
    module->listed.load_bias = module->load_bias;
    LIST_PUSH(&recording->header->modules, stored, module->listed.ref);
}

void modules_record_again(struct recording *recording)
{
    for (struct module *module = module_list; module; module = module->next) {
        module->listed.ref = 0;
        module_record(recording, module);
    }
}
