/* collectors: garbage collectors that look for pointers in registers and on stacks. A measured call
 * keeps one of its caller's registers in its ticket, so such a collector would free a live object.
 * Boehm's does search the first tickets, which lie in the library's data. */
#include "preload/hooks/hooks.h"

#include "preload/modules/module.h"
#include "preload/probe/ticket.h"

static void found_collector(struct module *module, uintptr_t address)
{
    (void)module, (void)address;
    module_distrust_all("the program's garbage collector would not see a register that a measured "
                        "call keeps, so calls are counted and not measured");
}

static void found_boehm(struct module *module, uintptr_t address)
{
    (void)module, (void)address;
    ticket_keep_in_data();
}

static uintptr_t before_ignoring_libraries(struct registers *registers)
{
    if ((int)arch_argument(registers, 0))
        found_collector(NULL, 0);
    return 0;
}

const struct hook hooks_of_collectors[] = {
    {.symbol = "ruby_init_stack", .found = found_collector},
    {.symbol = "JSGarbageCollect", .found = found_collector}, /* JavaScriptCore */
    {.symbol = "mono_gc_collect", .found = found_collector},
    {.symbol = "Fgarbage_collect", .found = found_collector}, /* Emacs */
    {.symbol = "_d_allocmemory", .found = found_collector},   /* D */
    {.symbol = "GC_gcollect", .found = found_boehm},
    {.symbol = "GC_set_no_dls", .before = before_ignoring_libraries},
    {0},
};
