#include "preload/probe/stubs.h"

#include <string.h>

arch_stub *arch_use_fast_path(unsigned counters, unsigned first_event)
{
    (void)counters, (void)first_event; /* AArch64 has no assembly fast path */
    return arch_enter;
}

void arch_leave_fast_path(void)
{
}

/*              stp  x16, x17, [sp, #-16]!
 *              ldr  x17, site
 *              ldr  x16, [x17]
 *              br   x16
 *     site:    .quad
 *     resume:  bti  jc
 *              ldp  x16, x17, [sp], #16 */
struct entry_stub arch_emit_entry_stub(uint8_t *code, const struct site *site, int skip_index)
{
    (void)skip_index; /* the probe counts it down */
    uintptr_t address = (uintptr_t)site;
    const uint32_t words[] = {0xa9bf47f0, 0x58000071,        0xf9400230,
                              0xd61f0200, (uint32_t)address, (uint32_t)(address >> 32),
                              0xd50324df, 0xa8c147f0};
    memcpy(code, words, sizeof words);
    return (struct entry_stub){.size = sizeof words, .resume = 6 * sizeof *words};
}

bool arch_entry_stub_skips(void)
{
    return false;
}

void arch_emit_nops(uint8_t *code, size_t size)
{
    const uint32_t nop = 0xd503201f;
    for (size_t at = 0; at < size; at += sizeof nop)
        memcpy(code + at, &nop, sizeof nop);
}
