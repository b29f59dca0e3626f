/* This kernel sets a thread up for the restart of its system call before it stops it. */
#include "preload/injector/arch/cpu.h"

#include <elf.h>
#include <errno.h>
#include <linux/audit.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>

enum { NUMBER = 8, LINK = 30, SP = 31, INSTRUCTION_BYTES = 4, ADDRESS_BITS = 48 };

#define SVC 0xd4000001U
#define MOV_X8_SIGRETURN 0xd2801168U
#define BRANCH_TYPE (3ULL << 10)

const unsigned cpu_dwarf_sp = SP, cpu_regset_lost_in_calls = NT_ARM_SVE;
const uint32_t cpu_audit_arch = AUDIT_ARCH_AARCH64;

const char *cpu_refusal(void)
{
    return NULL;
}

uint64_t cpu_pc(const cpu_registers *registers)
{
    return registers->pc;
}

void cpu_move(cpu_registers *registers, uint64_t pc)
{
    registers->pc = pc;
    registers->pstate &= ~BRANCH_TYPE;
}

uint64_t cpu_sp(const cpu_registers *registers)
{
    return registers->sp;
}

struct frame_registers cpu_frame_registers(const cpu_registers *registers)
{
    struct frame_registers frame = {.of[SP] = registers->sp, .pc = registers->pc};
    memcpy(frame.of, registers->regs, sizeof registers->regs);
    return frame;
}

uint64_t cpu_return_address(const cpu_registers *registers)
{
    return registers->regs[LINK];
}

void cpu_set_return_address(cpu_registers *registers, uint64_t address)
{
    registers->regs[LINK] = address;
}

static uint32_t instruction_at(const struct process *process, uint64_t address)
{
    uint32_t instruction = 0;
    process_read(process, address, &instruction, sizeof instruction);
    return instruction;
}

bool cpu_is_waiting(const struct process *process, const cpu_registers *registers)
{
    return instruction_at(process, registers->pc) == SVC;
}

long cpu_system_call(const cpu_registers *registers, long arguments[6])
{
    memcpy(arguments, registers->regs, sizeof(long[6]));
    return (long)registers->regs[NUMBER];
}

static uint64_t count_sleeps(pid_t tid)
{
    AUTO_FREE char *status = proc_read(tid, "status", NULL);
    return strtoull(proc_field(status, "voluntary_ctxt_switches"), NULL, 10);
}

struct waiting_call cpu_note_waiting_call(pid_t tid)
{
    struct waiting_call call = {.sleeps = count_sleeps(tid)};
    AUTO_FREE char *line = proc_read(tid, "syscall", NULL);
    char *at = line;
    call.is_known = at && *at >= '0' && *at <= '9';
    if (!call.is_known)
        return call;
    call.number = strtoull(at, &at, 10);
    for (size_t i = 0; i < COUNT_OF(call.arguments); i++)
        call.arguments[i] = strtoull(at, &at, 16);
    call.sp = strtoull(at, &at, 16);
    call.pc = strtoull(at, &at, 16);
    return call;
}

/* The result has overwritten the first argument. The one that was noted holds only if the thread
 * has gone to sleep just once since, for the stop. */
bool cpu_restart_interrupted(pid_t tid, const struct waiting_call *call, cpu_registers *registers)
{
    if ((long)registers->regs[0] != -EINTR || !call->is_known || call->number == SYS_close ||
        registers->regs[NUMBER] != call->number || registers->sp != call->sp ||
        registers->pc != call->pc ||
        memcmp(registers->regs + 1, call->arguments + 1, 5 * sizeof *call->arguments) != 0 ||
        count_sleeps(tid) > call->sleeps + 1)
        return false;
    registers->regs[0] = call->arguments[0];
    registers->pc -= INSTRUCTION_BYTES;
    return true;
}

struct borrow_frame cpu_borrow_frame(const cpu_registers *registers, uint64_t signal_mask)
{
    const unsigned long long *x = registers->regs;
    struct borrow_frame frame = {
        .size = sizeof frame.words,
        .words = {
            signal_mask,      0,    x[0],  x[1],  x[2],  x[3],  x[4],  x[5],  x[6],  x[7],  x[8],
            registers->pc,    x[9], x[10], x[11], x[12], x[13], x[14], x[15], x[17], x[18], x[LINK],
            registers->pstate}};
    frame.address = registers->sp - frame.size;
    return frame;
}

void cpu_enter_stub(cpu_registers *registers, uint64_t stub, uint64_t sp, uint64_t what,
                    const uint64_t arguments[6])
{
    cpu_move(registers, stub);
    registers->sp = sp;
    registers->regs[NUMBER] = what;
    memcpy(registers->regs, arguments, sizeof(uint64_t[6]));
}

cpu_registers cpu_at_call(uint64_t function, uint64_t stack_end)
{
    return (cpu_registers){.pc = function, .sp = stack_end};
}

void cpu_clone_arguments(uint64_t arguments[6], uint64_t flags, uint64_t sp, uint64_t tid_word,
                         uint64_t thread_pointer)
{
    memcpy(arguments, (uint64_t[6]){flags, sp, tid_word, thread_pointer, tid_word},
           sizeof(uint64_t[6]));
}

uint64_t cpu_call_sp(uint64_t cfa)
{
    return cfa;
}

bool cpu_can_sign_addresses(void)
{
    return getauxval(AT_HWCAP) & HWCAP_PACA;
}

uint64_t cpu_plain_address(uint64_t return_address)
{
    return return_address & ((1ULL << ADDRESS_BITS) - 1);
}

bool cpu_is_signal_return(const struct process *process, uint64_t address)
{
    return instruction_at(process, address) == MOV_X8_SIGRETURN &&
           instruction_at(process, address + INSTRUCTION_BYTES) == SVC;
}

bool cpu_read_signal_frame(const void *bytes, struct frame_registers *registers, size_t *pc_offset)
{
    struct signal_frame {
        siginfo_t info;
        ucontext_t context;
    };
#define IN_FRAME(member) offsetof(struct signal_frame, context.uc_mcontext.member)
    const char *frame = bytes;
    const struct _aarch64_ctx first_record = {FPSIMD_MAGIC, sizeof(struct fpsimd_context)};
    _Static_assert(IN_FRAME(__reserved) + sizeof first_record <= CPU_SIGNAL_FRAME_BYTES, "size");
    if (memcmp(frame + IN_FRAME(__reserved), &first_record, sizeof first_record) != 0)
        return false;
    memcpy(registers->of, frame + IN_FRAME(regs), (SP + 1) * sizeof *registers->of);
    memcpy(&registers->pc, frame + IN_FRAME(pc), sizeof registers->pc);
    *pc_offset = IN_FRAME(pc);
    return true;
}
