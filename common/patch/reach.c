#include "common/patch/reach.h"

#include "common/patch/arch.h"
#include "common/patch/image.h"

/* Where the unbroken run of instructions that leads to `file_vaddr` starts. False if none does. */
static bool find_run(const struct code_segment *code, uint64_t start, uint64_t file_vaddr,
                     uint64_t *run)
{
    struct instruction instruction;
    uint64_t at = *run = start;
    while (at < file_vaddr && arch_decode(code, at, &instruction)) {
        at = instruction_end(&instruction);
        if (!instruction_continues(&instruction))
            *run = at;
    }
    return at == file_vaddr;
}

bool reach_is_code(const struct code_image *image, uint64_t file_vaddr)
{
    const struct code_segment *code = image_code(image, file_vaddr);
    if (!code)
        return false;
    struct code_span function = image_function_before(image, code, file_vaddr);
    uint64_t run;
    if (!span_holds(function, file_vaddr) || !find_run(code, function.file_vaddr, file_vaddr, &run))
        return false;
    if (run == function.file_vaddr)
        return true;

    struct code_span leads = {run, file_vaddr + 1 - run};
    struct instruction instruction;
    for (uint64_t at = function.file_vaddr;
         span_holds(function, at) && arch_decode(code, at, &instruction);
         at = instruction_end(&instruction))
        if (instruction.direct && !span_holds(leads, at) && span_holds(leads, instruction.target))
            return true;
    return false;
}
