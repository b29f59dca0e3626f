#include "common/plan/callees.h"

#include "common/elf/relocations.h"
#include "common/patch/image.h"
#include "common/plan/arch.h"
#include "common/util/push.h"

enum { PLT_STEPS_MAX = 4 };

struct named_address {
    uint64_t file_vaddr;
    const char *symbol;
};

static int by_named_address(const void *left, const void *right)
{
    const struct named_address *a = left, *b = right;
    return a->file_vaddr < b->file_vaddr ? -1 : a->file_vaddr != b->file_vaddr;
}

static const char *name_among(const struct named_address *names, size_t count, uint64_t file_vaddr)
{
    size_t i = sorted_below(names, count, sizeof *names, file_vaddr);
    return i < count && names[i].file_vaddr == file_vaddr ? names[i].symbol : NULL;
}

static void sort_names(struct callees *callees)
{
    if (callees->name_count)
        qsort(callees->names, callees->name_count, sizeof *callees->names, by_named_address);
}

int callees_open(struct callees *callees, const struct module *module,
                 const struct code_image *image)
{
    *callees = (struct callees){.image = image};
    size_t position = 0;
    for (struct symbol symbol; module_next_symbol(module, &position, &symbol);)
        if (symbol.kind == SYMBOL_FUNCTION &&
            TRY_PUSH(callees->names, callees->name_count,
                     (struct named_address){symbol.file_vaddr, symbol.name}) < 0)
            return -ENOMEM;
    sort_names(callees);
    size_t functions = callees->name_count;
    struct relocations relocations = relocations_open(module);
    for (struct relocation slot; relocations_next(&relocations, &slot);) {
        const char *symbol =
            slot.symbol ?: name_among(callees->names, functions, slot.target_file_vaddr);
        if (symbol && TRY_PUSH(callees->names, callees->name_count,
                               (struct named_address){slot.place_file_vaddr, symbol}) < 0)
            return -ENOMEM;
    }
    sort_names(callees);
    return 0;
}

void callees_close(struct callees *callees)
{
    free(callees->names);
}

static const char *name_at(const struct callees *callees, uint64_t file_vaddr)
{
    const char *symbol = name_among(callees->names, callees->name_count, file_vaddr);
    if (symbol || !file_vaddr)
        return symbol;
    /* A slot that the linker has filled in, as in a program that is not position-independent. */
    const struct code_segment *data = image_segment(callees->image, file_vaddr);
    const uint8_t *word = data && !data->executable ? segment_bytes(data, file_vaddr, 8) : NULL;
    return word ? name_among(callees->names, callees->name_count,
                             load32(word) | (uint64_t)load32(word + 4) << 32)
                : NULL;
}

static const char *name_behind_plt(const struct callees *callees, uint64_t at)
{
    const struct code_segment *code = image_code(callees->image, at);
    struct address_parts parts = {0};
    struct instruction instruction = {0};
    for (int step = 0; code && step < PLT_STEPS_MAX && instruction.flow == FLOW_NEXT &&
                       arch_decode(code, at, &instruction);
         step++, at = instruction_end(&instruction)) {
        uint64_t slot = arch_address_named(&parts, &instruction);
        if (slot)
            return name_at(callees, slot);
    }
    return NULL;
}

bool callees_any(const struct callees *callees, struct code_span function,
                 bool (*visit)(const struct callee *callee, void *context), void *context)
{
    const struct code_segment *code = image_code(callees->image, function.file_vaddr);
    struct address_parts parts = {0};
    struct instruction instruction;
    for (uint64_t at = function.file_vaddr;
         code && span_holds(function, at) && arch_decode(code, at, &instruction);
         at = instruction_end(&instruction)) {
        uint64_t named = arch_address_named(&parts, &instruction);
        struct callee callee = {.file_vaddr = instruction.direct ? instruction.target : named,
                                .is_called = instruction.flow != FLOW_NEXT};
        if (callee.file_vaddr ? span_holds(function, callee.file_vaddr)
                              : instruction.flow != FLOW_CALL)
            continue;
        callee.symbol = name_at(callees, callee.file_vaddr);
        if (!callee.symbol && instruction.direct)
            callee.symbol = name_behind_plt(callees, callee.file_vaddr);
        callee.symbol = callee.symbol ?: "";
        if (visit(&callee, context))
            return true;
    }
    return false;
}
