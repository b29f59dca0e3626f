#include "analyzer/target/go_heap_layout.h"

#include "analyzer/util/memory.h"
#include "common/patch/arch.h"
#include "common/util/util.h"

#include <errno.h>
#include <string.h>

enum { STATIC_RATE_MINOR = 20, DEFAULT_RATE = 512 << 10 };

/* The fixed addresses that some code reads or writes, in its order. */
struct uses {
    uint64_t *addresses;
    size_t count;
};

static void add_uses(struct uses *uses, const struct module *module, const struct go_table *table,
                     const char *name)
{
    struct go_function function;
    if (!go_function_named(table, name, &function))
        return;
    struct bytes bytes = elf_file_loaded(&module->file, function.file_vaddr);
    uint64_t size = go_code_size(table, &function);
    const struct code_segment code = {.file_vaddr = function.file_vaddr,
                                      .bytes = bytes.data,
                                      .size = size < bytes.size ? size : bytes.size};
    struct instruction instruction;
    struct effects effects;
    for (uint64_t at = code.file_vaddr;
         at < code.file_vaddr + code.size && arch_decode_effects(&code, at, &instruction, &effects);
         at = instruction_end(&instruction))
        if (effects.slot)
            ARRAY_PUSH(uses->addresses, uses->count, effects.slot);
}

/* The one address that both use, or 0. *before gets the address that `second` uses before it. */
static uint64_t only_common(struct uses first, struct uses second, uint64_t *before)
{
    uint64_t common = 0;
    bool is_only = true;
    for (size_t s = 0; s < second.count; s++)
        for (size_t f = 0; f < first.count; f++)
            if (first.addresses[f] == second.addresses[s] && common != second.addresses[s]) {
                is_only &= !common;
                common = second.addresses[s];
                *before = s ? second.addresses[s - 1] : 0;
            }
    free(first.addresses);
    free(second.addresses);
    return is_only ? common : 0;
}

static void find_by_code(struct go_heap_layout *layout, const struct module *module,
                         const struct go_table *table)
{
    struct uses flush = {0}, insert = {0}, sample = {0}, start = {0};
    add_uses(&flush, module, table, "runtime.mProf_FlushLocked");
    add_uses(&insert, module, table, "runtime.stkbucket");
    layout->buckets = only_common(flush, insert, &(uint64_t){0});
    add_uses(&sample, module, table, "runtime.profilealloc");
    add_uses(&sample, module, table, "runtime.nextSample");
    add_uses(&start, module, table,
             table->minor < STATIC_RATE_MINOR ? "runtime.init" : "runtime.schedinit");
    layout->rate = only_common(sample, start, &layout->is_disabled);
}

static void find_by_symbols(struct go_heap_layout *layout, const struct module *module)
{
    struct symbol symbol;
    for (size_t position = 0; module_next_symbol(module, &position, &symbol);)
        if (strcmp(symbol.name, "runtime.mbuckets") == 0)
            layout->buckets = symbol.file_vaddr;
        else if (strcmp(symbol.name, "runtime.MemProfileRate") == 0)
            layout->rate = symbol.file_vaddr;
        else if (strcmp(symbol.name, "runtime.disableMemoryProfiling") == 0)
            layout->is_disabled = symbol.file_vaddr;
}

static bool is_whole(const struct go_heap_layout *layout)
{
    return layout->buckets && layout->rate && layout->is_disabled;
}

/* A variable that starts as 0 may have no bytes in the file. */
static uint64_t initial_value(const struct module *module, uint64_t file_vaddr, size_t size)
{
    struct bytes bytes = elf_file_loaded(&module->file, file_vaddr);
    uint64_t value = 0;
    if (bytes.size >= size)
        memcpy(&value, bytes.data, size);
    return value;
}

int go_heap_layout_find(struct go_heap_layout *layout, const struct module *module,
                        const struct go_table *table, struct error *err)
{
    const char *version = *table->version ? table->version : "an unknown release of Go";
    if (table->minor < GO_HEAP_OLDEST_MINOR || table->minor > GO_HEAP_NEWEST_MINOR)
        return error_set(err, -ENOTSUP, "it was built by %s, and hwprof knows Go 1.%d to 1.%d",
                         version, GO_HEAP_OLDEST_MINOR, GO_HEAP_NEWEST_MINOR);
    *layout = (struct go_heap_layout){0};
    find_by_symbols(layout, module);
    if (!is_whole(layout) && CPU_FOLLOWS_GO)
        find_by_code(layout, module, table);
    uint64_t is_disabled = initial_value(module, layout->is_disabled, 1);
    layout->linker_disabled = is_disabled;
    if (!is_whole(layout) || is_disabled > 1 || initial_value(module, layout->buckets, 8) ||
        initial_value(module, layout->rate, 8) !=
            (table->minor < STATIC_RATE_MINOR ? 0 : DEFAULT_RATE))
        return error_set(err, -ENOTSUP, "its runtime, %s, is not laid out as expected%s", version,
                         module_is_stripped(module) ? "; a build with symbols may work" : "");
    return 0;
}
