#include "preload/arch/arch.h"

#include <sys/auxv.h>

bool arch_has_sve; /* for vectors.S */

void arch_start(uint64_t hardware_capabilities)
{
    arch_has_sve = hardware_capabilities & HWCAP_SVE;
}

void arch_sync_code(uintptr_t address, size_t size)
{
    __builtin___clear_cache((char *)address, (char *)address + size);
}

uint64_t arch_tick_rate(void)
{
    uint64_t rate;
    __asm__("mrs %0, cntfrq_el0" : "=r"(rate));
    return rate;
}

bool arch_has_shadow_stack(void)
{
    register uint64_t absent __asm__("x16") = 1;
    __asm__("hint #40" : "+r"(absent)); /* chkfeat, for the guarded control stack */
    return !absent;
}

void arch_set_thread_pointer(uintptr_t pointer)
{
    __asm__ volatile("msr tpidr_el0, %0" : : "r"(pointer) : "memory");
}

uintptr_t arch_plain_address(uintptr_t stored)
{
    enum { ADDRESS_BITS = 48 };
    return stored & ((1ULL << ADDRESS_BITS) - 1);
}

/* Both instructions do nothing on a CPU without pointer authentication. */
uintptr_t arch_signed_address(uintptr_t plain, uintptr_t sp, bool with_key_b)
{
    register uintptr_t x17 __asm__("x17") = plain, x16 __asm__("x16") = sp;
    if (with_key_b)
        __asm__("hint #10" : "+r"(x17) : "r"(x16)); /* pacib1716 */
    else
        __asm__("hint #8" : "+r"(x17) : "r"(x16)); /* pacia1716 */
    return x17;
}
