#include "preload/injector/arch/cpu.h"

#include <asm/hwcap2.h>
#include <errno.h>
#include <linux/audit.h>
#include <stddef.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <ucontext.h>

enum { SYSCALL_BYTES = 2, RED_ZONE = 128, INTERRUPTS_ENABLED = 0x202, USER_CODE_SEGMENT = 0x33 };

/* The kernel's own results, which it turns into a restart or into EINTR on the way out. */
enum { ERESTARTSYS = 512, ERESTARTNOINTR, ERESTARTNOHAND, ERESTART_RESTARTBLOCK = 516 };

const unsigned cpu_dwarf_sp = 7, cpu_regset_lost_in_calls = 0;
const uint32_t cpu_audit_arch = AUDIT_ARCH_X86_64;

const char *cpu_refusal(void)
{
    return getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE
               ? NULL
               : "this CPU or kernel lacks FSGSBASE; start the program under hwprof record";
}

static long result_of_call(const cpu_registers *registers)
{
    return (long)registers->orig_rax >= 0 ? (long)registers->rax : 0;
}

static bool will_restart(const cpu_registers *registers)
{
    long error = -result_of_call(registers);
    return (error >= ERESTARTSYS && error <= ERESTARTNOHAND) || error == ERESTART_RESTARTBLOCK;
}

uint64_t cpu_pc(const cpu_registers *registers)
{
    return registers->rip - (will_restart(registers) ? SYSCALL_BYTES : 0);
}

void cpu_move(cpu_registers *registers, uint64_t pc)
{
    registers->rip += pc - cpu_pc(registers);
}

uint64_t cpu_sp(const cpu_registers *registers)
{
    return registers->rsp;
}

struct frame_registers cpu_frame_registers(const cpu_registers *registers)
{
    const cpu_registers *r = registers;
    return (struct frame_registers){{r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi, r->rbp, r->rsp,
                                     r->r8, r->r9, r->r10, r->r11, r->r12, r->r13, r->r14, r->r15,
                                     r->rip},
                                    cpu_pc(r)};
}

uint64_t cpu_return_address(const cpu_registers *registers)
{
    (void)registers;
    return 0;
}

void cpu_set_return_address(cpu_registers *registers, uint64_t address)
{
    (void)registers, (void)address;
}

bool cpu_is_waiting(const struct process *process, const cpu_registers *registers)
{
    (void)process;
    return will_restart(registers);
}

long cpu_system_call(const cpu_registers *registers, long arguments[6])
{
    const cpu_registers *r = registers;
    memcpy(arguments, (uint64_t[6]){r->rdi, r->rsi, r->rdx, r->r10, r->r8, r->r9}, sizeof(long[6]));
    return (long)r->orig_rax;
}

struct waiting_call cpu_note_waiting_call(pid_t tid)
{
    (void)tid;
    return (struct waiting_call){0};
}

/* If a handler does run, the call still fails. close has closed, whatever it returns. */
bool cpu_restart_interrupted(pid_t tid, const struct waiting_call *call, cpu_registers *registers)
{
    (void)tid, (void)call;
    if (result_of_call(registers) != -EINTR || registers->orig_rax == SYS_close)
        return false;
    registers->rax = (uint64_t)-ERESTARTNOHAND;
    return true;
}

struct borrow_frame cpu_borrow_frame(const cpu_registers *registers, uint64_t signal_mask)
{
    enum { WORDS = 13 };
    const cpu_registers *r = registers;
    uint64_t rax = !will_restart(r)                              ? r->rax
                   : result_of_call(r) == -ERESTART_RESTARTBLOCK ? SYS_restart_syscall
                                                                 : r->orig_rax;
    return (struct borrow_frame){r->rsp - RED_ZONE - WORDS * sizeof(uint64_t),
                                 WORDS * sizeof(uint64_t),
                                 {signal_mask, rax, r->rbx, r->rcx, r->rdx, r->rsi, r->rdi, r->r8,
                                  r->r9, r->r10, r->r11, r->eflags, cpu_pc(r)}};
}

void cpu_enter_stub(cpu_registers *registers, uint64_t stub, uint64_t sp, uint64_t what,
                    const uint64_t arguments[6])
{
    registers->rip = stub;
    registers->rsp = sp;
    registers->rax = what;
    registers->orig_rax = UINT64_MAX;
    registers->rdi = arguments[0];
    registers->rsi = arguments[1];
    registers->rdx = arguments[2];
    registers->r10 = arguments[3];
    registers->r8 = arguments[4];
    registers->r9 = arguments[5];
}

cpu_registers cpu_at_call(uint64_t function, uint64_t stack_end)
{
    return (cpu_registers){.rip = function,
                           .rsp = stack_end - sizeof(uint64_t),
                           .eflags = INTERRUPTS_ENABLED,
                           .orig_rax = UINT64_MAX};
}

void cpu_clone_arguments(uint64_t arguments[6], uint64_t flags, uint64_t sp, uint64_t tid_word,
                         uint64_t thread_pointer)
{
    memcpy(arguments, (uint64_t[6]){flags, sp, tid_word, tid_word, thread_pointer},
           sizeof(uint64_t[6]));
}

uint64_t cpu_call_sp(uint64_t cfa)
{
    return cfa - sizeof(uint64_t);
}

bool cpu_can_sign_addresses(void)
{
    return false;
}

uint64_t cpu_plain_address(uint64_t return_address)
{
    return return_address;
}

bool cpu_is_signal_return(const struct process *process, uint64_t address)
{
    static const char wanted[] = "\x48\xc7\xc0\x0f\0\0\0\x0f\x05"; /* mov $15, %rax; syscall */
    char code[sizeof wanted - 1];
    return process_read(process, address, code, sizeof code) && !memcmp(code, wanted, sizeof code);
}

bool cpu_read_signal_frame(const void *bytes, struct frame_registers *registers, size_t *pc_offset)
{
    enum { FLAGS_END = 8 };
    static const int by_dwarf_number[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                          REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                          REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    const ucontext_t *context = bytes;
    const greg_t *saved = context->uc_mcontext.gregs;
    if (!context->uc_flags || context->uc_flags >= FLAGS_END || context->uc_link ||
        (uint16_t)saved[REG_CSGSFS] != USER_CODE_SEGMENT)
        return false;
    for (size_t i = 0; i < COUNT_OF(by_dwarf_number); i++)
        registers->of[i] = (uint64_t)saved[by_dwarf_number[i]];
    registers->pc = (uint64_t)saved[REG_RIP];
    *pc_offset = offsetof(ucontext_t, uc_mcontext.gregs[REG_RIP]);
    return true;
}
