#include "common/patch/prologue.h"

bool prologue_open(struct prologue *prologue, const struct code_segment *code, uint64_t start)
{
    prologue->code = code;
    prologue->start = prologue->site = prologue->end = start;
    prologue->count = 0;
    if (!prologue_extend(prologue, start + 1))
        return false;
    if (prologue->instructions[0].landing)
        prologue->site = prologue->end;
    return true;
}

bool prologue_extend(struct prologue *prologue, uint64_t end)
{
    while (prologue->end < end) {
        struct instruction *next = &prologue->instructions[prologue->count];
        if (prologue->count == PROLOGUE_INSTRUCTIONS_MAX ||
            !arch_decode(prologue->code, prologue->end, next))
            return false;
        prologue->end = instruction_end(next);
        prologue->count++;
    }
    return true;
}

int prologue_find(const struct prologue *prologue, uint64_t file_vaddr)
{
    for (size_t i = 0; i < prologue->count; i++)
        if (prologue->instructions[i].file_vaddr == file_vaddr)
            return (int)i;
    return -1;
}

bool prologue_is_one_instruction(const struct prologue *prologue, uint32_t size)
{
    size_t next = prologue->site == prologue->start ? 1 : 2;
    return next >= prologue->count ||
           prologue->instructions[next].file_vaddr >= prologue->site + size;
}
