/* cpu: x86-64, as preload/arch/arch.h asks for it. */
#pragma once
#include <asm/hwcap2.h>
#include <linux/audit.h>
#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

#define ARCH_REACH 0x7f000000L
#define ARCH_CLOCK_SOURCE "tsc"
#define ARCH_AUDIT AUDIT_ARCH_X86_64
enum {
    ARCH_CALL_PUSHES_ADDRESS = true,
    ARCH_JUMP_BYTES = 5,
    ARCH_CODE_STORE_BYTES = 16,
    ARCH_ENTRY_STUB_MAX = 64,
    ARCH_ENTRY_STUB_SAVE_SIZE = 5,
    ARCH_ENTRY_STUB_RESUME_SIZE = 5,
    ARCH_POINT_BORROWS_REGISTERS = false,
    ARCH_USER_READ_CONFIG1 = 0,
    ARCH_TID_OF_GO = -72,         /* m.procid, where Go has pointed FS into m.tls */
    ARCH_TID_SEARCH_FROM = 0x2d0, /* glibc's place */
    ARCH_TID_SEARCH_TO = 0
};

struct registers {
    uintptr_t arguments[6]; /* rdi, rsi, rdx, rcx, r8, r9 */
    uintptr_t r10, frame, base, rax, r11;
    uintptr_t return_address;
};

struct point_origin {
    uintptr_t pc, sp, link;
};

static inline uintptr_t arch_argument(const struct registers *registers, unsigned n)
{
    return registers->arguments[n];
}

static inline void arch_set_argument(struct registers *registers, unsigned n, uintptr_t value)
{
    registers->arguments[n] = value;
}

static inline uintptr_t arch_result(const struct registers *registers)
{
    return registers->rax;
}

static inline void arch_set_result(struct registers *registers, uintptr_t result)
{
    registers->rax = result;
}

static inline long arch_syscall_arguments(const struct registers *registers, long args[6])
{
    for (unsigned i = 0; i < 6; i++)
        args[i] = (long)(i == 3 ? registers->r10 : registers->arguments[i]);
    return (int)registers->rax;
}

/* The same once the call has returned. Only its number is lost. */
static inline void arch_syscall_arguments_after(const struct registers *registers, long args[6])
{
    arch_syscall_arguments(registers, args);
}

static inline uintptr_t arch_caller_sp(const struct registers *registers)
{
    return (uintptr_t)(registers + 1);
}

static inline uintptr_t arch_call_sp(const struct registers *registers)
{
    return (uintptr_t)&registers->return_address;
}

static inline struct point_origin arch_point_origin(const struct registers *registers)
{
    enum { ADDRESS = 2, RED_ZONE_END = 19 }; /* words above the stub's saved rbp */
    const uintptr_t *saved = (const uintptr_t *)registers->return_address;
    return (struct point_origin){.pc = saved[ADDRESS], .sp = (uintptr_t)&saved[RED_ZONE_END]};
}

/* For a thread that a signal has interrupted in a thunk. */
static inline uintptr_t arch_caller_sp_in_thunk(uintptr_t address, uintptr_t sp)
{
    enum { AFTER_PUSH = 10 };
    return address % 16 >= AFTER_PUSH ? sp + sizeof(uintptr_t) : sp;
}

static inline uintptr_t arch_interrupted_address(const ucontext_t *context)
{
    return (uintptr_t)context->uc_mcontext.gregs[REG_RIP];
}

/* Takes AT_HWCAP2. */
static inline bool arch_can_read_thread_pointer(uint64_t more_capabilities)
{
    return more_capabilities & HWCAP2_FSGSBASE;
}

static inline uintptr_t arch_thread_pointer(void)
{
    uintptr_t pointer;
    __asm__ volatile("rdfsbase %0" : "=r"(pointer));
    return pointer;
}

static inline long arch_syscall(long number, const long args[6])
{
    register long r10 __asm__("r10") = args[3];
    register long r8 __asm__("r8") = args[4];
    register long r9 __asm__("r9") = args[5];
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(args[0]), "S"(args[1]), "d"(args[2]), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

static inline uint64_t arch_read_counter(uint32_t index)
{
    uint32_t low, high;
    __asm__ volatile("lfence; rdpmc" : "=a"(low), "=d"(high) : "c"(index) : "memory");
    return (uint64_t)high << 32 | low;
}
