/* cpu: AArch64, as preload/arch/arch.h asks for it. */
#pragma once
#include <linux/audit.h>
#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

#define ARCH_REACH 0x7f00000L
#define ARCH_CLOCK_SOURCE ""
#define ARCH_AUDIT AUDIT_ARCH_AARCH64
enum {
    ARCH_CALL_PUSHES_ADDRESS = false,
    ARCH_JUMP_BYTES = 4,
    ARCH_CODE_STORE_BYTES = 0, /* only a branch or a nop may replace a branch */
    ARCH_ENTRY_STUB_MAX = 32,
    ARCH_ENTRY_STUB_SAVE_SIZE = 4,
    ARCH_ENTRY_STUB_RESUME_SIZE = 8,
    ARCH_POINT_BORROWS_REGISTERS = true,
    ARCH_USER_READ_CONFIG1 = 2,
    ARCH_TID_OF_GO = 0, /* Go sets no thread pointer */
    ARCH_TID_SEARCH_FROM = -8,
    ARCH_TID_SEARCH_TO = -0x800
};

struct registers {
    uintptr_t x[16];
    uintptr_t x18, base, frame, return_address;
    uintptr_t flags, point; /* `point` only in arch_point: the site's address */
    uintptr_t x16, x17;
};

struct point_origin {
    uintptr_t pc, sp, link;
};

static inline struct point_origin arch_point_origin(const struct registers *registers)
{
    return (struct point_origin){registers->point, (uintptr_t)(registers + 1),
                                 registers->return_address};
}

static inline uintptr_t arch_argument(const struct registers *registers, unsigned n)
{
    return registers->x[n];
}

static inline void arch_set_argument(struct registers *registers, unsigned n, uintptr_t value)
{
    registers->x[n] = value;
}

static inline uintptr_t arch_result(const struct registers *registers)
{
    return registers->x[0];
}

static inline void arch_set_result(struct registers *registers, uintptr_t result)
{
    registers->x[0] = result;
}

static inline long arch_syscall_arguments(const struct registers *registers, long args[6])
{
    for (unsigned i = 0; i < 6; i++)
        args[i] = (long)registers->x[i];
    return (int)registers->x[8];
}

/* The same once the call has returned. The first is lost, and -1 is no descriptor or address. */
static inline void arch_syscall_arguments_after(const struct registers *registers, long args[6])
{
    arch_syscall_arguments(registers, args);
    args[0] = -1;
}

static inline uintptr_t arch_caller_sp(const struct registers *registers)
{
    return (uintptr_t)(registers + 1);
}

static inline uintptr_t arch_call_sp(const struct registers *registers)
{
    return arch_caller_sp(registers);
}

/* For a thread that a signal has interrupted in a thunk. */
static inline uintptr_t arch_caller_sp_in_thunk(uintptr_t address, uintptr_t sp)
{
    return address % 16 ? sp : sp + 2 * sizeof(uintptr_t);
}

static inline uintptr_t arch_interrupted_address(const ucontext_t *context)
{
    return (uintptr_t)context->uc_mcontext.pc;
}

static inline bool arch_can_read_thread_pointer(uint64_t more_capabilities)
{
    (void)more_capabilities;
    return true;
}

static inline uintptr_t arch_thread_pointer(void)
{
    uintptr_t pointer;
    __asm__ volatile("mrs %0, tpidr_el0" : "=r"(pointer));
    return pointer;
}

/* It keeps the SVE registers, which the kernel does not. */
long arch_syscall(long number, const long args[6]);

/* Each counter has a register of its own, which only an instruction of its own can name. */
uint64_t arch_read_counter(uint32_t index);
