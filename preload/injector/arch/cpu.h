/* cpu: the registers of a stopped thread. arch/<cpu>/ implements it. */
#pragma once
#include "preload/injector/process.h"

#include <sys/user.h>

enum { CPU_DWARF_REGISTERS = 33, CPU_FRAME_WORDS_MAX = 24, CPU_SIGNAL_FRAME_BYTES = 608 };

/* As ptrace gives them. */
typedef struct user_regs_struct cpu_registers;

/* By their numbers in DWARF. */
struct frame_registers {
    uint64_t of[CPU_DWARF_REGISTERS];
    uint64_t pc;
};

extern const unsigned cpu_dwarf_sp;
extern const uint32_t cpu_audit_arch;

/* Why this machine cannot run the injected core, or NULL. */
const char *cpu_refusal(void);

/* Where the thread will go on, which is at its system call if that is to be restarted. */
uint64_t cpu_pc(const cpu_registers *registers);
void cpu_move(cpu_registers *registers, uint64_t pc);
uint64_t cpu_sp(const cpu_registers *registers);
struct frame_registers cpu_frame_registers(const cpu_registers *registers);

/* The link register. A CPU that has none gives 0. */
uint64_t cpu_return_address(const cpu_registers *registers);
void cpu_set_return_address(cpu_registers *registers, uint64_t address);

/* Whether it was stopped while it waited in a system call. */
bool cpu_is_waiting(const struct process *process, const cpu_registers *registers);

/* The number and the arguments of that system call. */
long cpu_system_call(const cpu_registers *registers, long arguments[6]);

/* The system call that a thread waits in, for a CPU on which a stop loses its first argument. */
struct waiting_call {
    bool is_known;
    uint64_t sleeps; /* how often the thread has given up its CPU so far */
    uint64_t number, arguments[6], sp, pc;
};

/* Just before the thread is interrupted. */
struct waiting_call cpu_note_waiting_call(pid_t tid);

/* If the stop has made a system call fail with EINTR, has that call made again. Returns whether it
 * has changed the registers. */
bool cpu_restart_interrupted(pid_t tid, const struct waiting_call *call, cpu_registers *registers);

/* The regset of the registers that a system call does not keep, or 0. */
extern const unsigned cpu_regset_lost_in_calls;

/* What the stubs of common/control/borrow.h take from the stack, to go on with `registers`. */
struct borrow_frame {
    uint64_t address;
    size_t size;
    uint64_t words[CPU_FRAME_WORDS_MAX];
};

struct borrow_frame cpu_borrow_frame(const cpu_registers *registers, uint64_t signal_mask);

/* `what` is the number of the system call, or the function. */
void cpu_enter_stub(cpu_registers *registers, uint64_t stub, uint64_t sp, uint64_t what,
                    const uint64_t arguments[6]);

/* For a new thread that is to call `function`. */
cpu_registers cpu_at_call(uint64_t function, uint64_t stack_end);

/* `tid_word` gets the thread's id, and is cleared at its end. */
void cpu_clone_arguments(uint64_t arguments[6], uint64_t flags, uint64_t sp, uint64_t tid_word,
                         uint64_t thread_pointer);

/* What the probe takes for a call's stack pointer. */
uint64_t cpu_call_sp(uint64_t cfa);

/* Whether a function on this machine can sign its return address. */
bool cpu_can_sign_addresses(void);

/* A return address without its signature. */
uint64_t cpu_plain_address(uint64_t return_address);

/* Whether signal handlers return through this code. */
bool cpu_is_signal_return(const struct process *process, uint64_t address);

/* `bytes` are the CPU_SIGNAL_FRAME_BYTES at the stack pointer with which a handler would return.
 * If they look like a signal frame, gives its registers and where in it the pc lies. */
bool cpu_read_signal_frame(const void *bytes, struct frame_registers *registers, size_t *pc_offset);
