/* arch: the registers, system calls and counters of a CPU. arch/<cpu>/ implements it.
 *
 * Its cpu.h gives `struct registers`, which a stub saves and restores around C code. That has at
 * least `base` (rbx, x19), `frame` (rbp, x29) and `return_address`. With it come:
 *
 *     arch_argument(registers, n)   an integer argument, and arch_result() the integer result
 *     arch_set_argument(registers, n, value), and arch_set_result(registers, result)
 *     arch_syscall_arguments(registers, args)   those of a system call; it returns the number
 *     arch_caller_sp(registers)     the stack pointer once the call has returned
 *     arch_call_sp(registers)       the stack pointer at the call's entry, and again at its exit
 *     arch_caller_sp_in_thunk(address, sp)
 *     arch_interrupted_address(context)   where a signal handler returns to
 *     arch_syscall(number, args)    a raw system call
 *     arch_read_counter(index)      a hardware counter, by its page's index less one, after a fence
 *     arch_thread_pointer()         also while it is 0; on x86-64 it needs FSGSBASE
 *     ARCH_TID_SEARCH_FROM, _TO     from where, down to where, libc may keep a thread's id near it
 *     ARCH_CALL_PUSHES_ADDRESS      whether the return address lies at arch_call_sp()
 *     ARCH_REACH                    how far a trampoline may lie from its function
 *     ARCH_JUMP_BYTES               of a jump that is one instruction
 *     ARCH_CODE_STORE_BYTES         running threads see a store to code whole, if it lies within an
 *                                   aligned block of this size; 0 if the CPU makes no such promise
 *     ARCH_ENTRY_STUB_MAX           the most that arch_emit_entry_stub makes
 *     ARCH_ENTRY_STUB_SAVE_SIZE     of its first instruction, which saves the borrowed registers
 *     ARCH_ENTRY_STUB_RESUME_SIZE   of its last part, which restores them
 *     ARCH_USER_READ_CONFIG1        what an event needs in config1 for user reads
 *     ARCH_CLOCK_SOURCE             the kernel's name for the CPU's clock; "" if it is always sound
 *     ARCH_AUDIT                    the architecture as seccomp filters see it */
#pragma once
#ifdef __aarch64__
#include "preload/arch/aarch64/cpu.h"
#else
#include "preload/arch/x86_64/cpu.h"
#endif

#include <stdbool.h>
#include <stddef.h>

typedef void arch_stub(void);

/* Takes AT_HWCAP. Before any other function here. */
void arch_start(uint64_t hardware_capabilities);

/* Makes new code visible to instruction fetch. */
void arch_sync_code(uintptr_t address, size_t size);

/* Calls `work` on the stack that ends at `stack_end`, and keeps the vector registers. */
void arch_call_on_stack(void (*work)(void *), void *context, void *stack_end);

/* Ticks a second of HWP_CLOCK_CPU, or 0 if the CPU does not say. */
uint64_t arch_tick_rate(void);

bool arch_has_shadow_stack(void);

void arch_set_thread_pointer(uintptr_t pointer);

/* A return address as a function has stored it may be signed, with the `sp` of its call. The first
 * drops the signature, and the second adds one. */
uintptr_t arch_plain_address(uintptr_t stored);
uintptr_t arch_signed_address(uintptr_t plain, uintptr_t sp, bool with_key_b);
