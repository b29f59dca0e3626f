#include "preload/arch/arch.h"

#include <asm/prctl.h>
#include <cpuid.h>
#include <sys/syscall.h>

/* In switch_stack.S. */
void arch_switch_stack(void (*work)(void *), void *context, void *stack_end, uint32_t xsave_bytes);

void arch_start(uint64_t hardware_capabilities)
{
    (void)hardware_capabilities; /* cpuid tells */
}

void arch_sync_code(uintptr_t address, size_t size)
{
    (void)address, (void)size; /* instruction fetch sees stores */
}

void arch_call_on_stack(void (*work)(void *), void *context, void *stack_end)
{
    enum { XSAVE_LEAF = 0xd, UNKNOWN = 1 };
    static uint32_t xsave_bytes = UNKNOWN; /* 0 when the CPU has only fxsave */
    if (xsave_bytes == UNKNOWN) {
        uint32_t a, b, c, d;
        __cpuid(1, a, b, c, d);
        b = 0;
        if (c & bit_OSXSAVE)
            __cpuid_count(XSAVE_LEAF, 0, a, b, c, d);
        xsave_bytes = b;
    }
    arch_switch_stack(work, context, stack_end, xsave_bytes);
}

uint64_t arch_tick_rate(void)
{
    return 0;
}

bool arch_has_shadow_stack(void)
{
    uintptr_t pointer = 0;
    __asm__ volatile("rdsspq %0" : "+r"(pointer)); /* does nothing without one */
    return pointer;
}

void arch_set_thread_pointer(uintptr_t pointer)
{
    arch_syscall(SYS_arch_prctl, (const long[6]){ARCH_SET_FS, (long)pointer});
}

uintptr_t arch_plain_address(uintptr_t stored)
{
    return stored;
}

uintptr_t arch_signed_address(uintptr_t plain, uintptr_t sp, bool with_key_b)
{
    (void)sp, (void)with_key_b;
    return plain;
}
