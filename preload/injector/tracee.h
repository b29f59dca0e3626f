/* tracee: one thread under ptrace.
 *
 * A stop makes some system calls fail with EINTR, such as epoll_wait and a read with a timeout.
 * Each of those is restarted, with its whole timeout. Signals are passed on as they come. */
#pragma once
#include "preload/injector/arch/cpu.h"

#include <signal.h>
#include <sys/ptrace.h>

#define SIGNAL_BIT(signal) (1ULL << ((signal)-1))
#define FAULT_SIGNALS                                                                              \
    (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE) |          \
     SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS))

enum tracee_state { TRACEE_GONE, TRACEE_RUNNING, TRACEE_STOPPED };

struct tracee {
    const struct process *process;
    pid_t tid;
    enum tracee_state state;
    bool is_interrupted; /* since its last stop */
    struct waiting_call waiting_call;
    cpu_registers registers; /* while it is stopped */
    uint64_t turns;          /* on a CPU, when it was last nudged */
    bool has_moved;          /* between its last two stops */
    unsigned generated_code_stops;
};

enum { TRACEE_OPTIONS = PTRACE_O_TRACESYSGOOD, TRACEE_AT_SYSTEM_CALL = 0x80 | 5 /* SIGTRAP */ };

/* Before any thread is traced. */
void tracees_start(void);

/* The thread runs on. One that has ended gives -ESRCH. */
int tracee_seize(struct tracee *tracee, const struct process *process, pid_t tid,
                 struct error *err);

/* Asks it to stop, and waits for that. The second returns false at the deadline, and true also for
 * a thread that is gone. */
void tracee_interrupt(struct tracee *tracee);
bool tracee_await_stop(struct tracee *tracee, uint64_t deadline_ns);

/* Both, for a thread whose stop cannot take long. Returns false if it is gone. */
bool tracee_stop(struct tracee *tracee);

/* Seizes and stops one thread of the process, preferably one that is asleep. */
int tracee_stop_any(struct tracee *tracee, const struct process *process, struct error *err);

/* Waits for its next stop of any kind, and gives the status. Returns false at the deadline, and for
 * a thread that is gone. */
bool tracee_await_event(struct tracee *tracee, uint64_t deadline_ns, int *status);

/* `request` is PTRACE_CONT or PTRACE_SYSCALL. */
void tracee_resume(struct tracee *tracee, enum __ptrace_request request, int signal);

/* The signal that a status holds back, or 0. */
int tracee_signal_of(int status);

/* Reads the registers at a stop, and has an interrupted system call restarted. */
void tracee_reload(struct tracee *tracee);

/* The system call that a stopped thread was waiting in, or -1. */
long tracee_system_call(const struct tracee *tracee, long arguments[6]);

bool tracee_set_registers(const struct tracee *tracee, const cpu_registers *registers);
uint64_t tracee_signal_mask(const struct tracee *tracee);
bool tracee_set_signal_mask(const struct tracee *tracee, uint64_t mask);

/* Lets a stopped thread go. One that has yet to stop stays seized until the injector ends. */
void tracee_release(struct tracee *tracee);
