#include "preload/injector/tracee.h"

#include "common/control/tracer_name.h"
#include "preload/injector/refusal.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

enum { SEIZE_PATIENCE_S = 10, LOOK_AGAIN_NS = 20 * NS_PER_MS };

static sigset_t child_signal;

void tracees_start(void)
{
    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    sigprocmask(SIG_SETMASK, &child_signal, NULL);
    prctl(PR_SET_TIMERSLACK, 1);
}

static bool is_held_by_sampler(pid_t tid)
{
    AUTO_FREE char *status = proc_read(tid, "status", NULL);
    pid_t tracer = (pid_t)strtol(proc_field(status, "TracerPid"), NULL, 10);
    AUTO_FREE char *name = tracer ? proc_read(tracer, "comm", NULL) : NULL;
    return name && !strcmp(name, TRACER_THREAD_NAME "\n");
}

/* One look does not rule hwprof's sampler out. It may have let go since the refusal, and while it
 * takes hold or lets go, the kernel names the thread's parent as its tracer. */
static int seize(pid_t tid)
{
    enum { NAP_NS = 100 * NS_PER_US, UNEXPLAINED_IN_A_ROW_MAX = 8 };
    uint64_t deadline_ns = now_ns() + SEIZE_PATIENCE_S / 2 * NS_PER_SECOND;
    for (int unexplained = 0; ptrace(PTRACE_SEIZE, tid, 0, TRACEE_OPTIONS); nap_ns(NAP_NS)) {
        int cause = errno;
        if (cause != EPERM || now_ns() > deadline_ns)
            return cause;
        unexplained = is_held_by_sampler(tid) ? 0 : unexplained + 1;
        if (unexplained > UNEXPLAINED_IN_A_ROW_MAX)
            return cause;
    }
    return 0;
}

/* An exec waits until we have reaped the threads that it has killed, and meanwhile holds a lock
 * that seizing needs. Only our own end resolves that. */
int tracee_seize(struct tracee *tracee, const struct process *process, pid_t tid, struct error *err)
{
    *tracee = (struct tracee){process, .tid = tid};
    alarm(SEIZE_PATIENCE_S);
    int cause = seize(tid);
    alarm(0);
    if (cause)
        return refusal_explain(tid, cause, err);
    tracee->state = TRACEE_RUNNING;
    return 0;
}

void tracee_interrupt(struct tracee *tracee)
{
    if (tracee->state == TRACEE_RUNNING && !tracee->is_interrupted)
        tracee->waiting_call = cpu_note_waiting_call(tracee->tid);
    tracee->is_interrupted = true;
    if (tracee->state != TRACEE_GONE)
        ptrace(PTRACE_INTERRUPT, tracee->tid, 0, 0);
}

/* The end of a process's first thread is not reported while it has others. */
bool tracee_await_event(struct tracee *tracee, uint64_t deadline_ns, int *status)
{
    while (tracee->state == TRACEE_RUNNING) {
        pid_t found = waitpid(tracee->tid, status, __WALL | WNOHANG);
        if (found) {
            tracee->is_interrupted = false;
            tracee->state = found > 0 && WIFSTOPPED(*status) ? TRACEE_STOPPED : TRACEE_GONE;
            break;
        }
        uint64_t now = now_ns();
        if (now >= deadline_ns)
            break;
        struct timespec rest = {.tv_nsec = (long)MIN(deadline_ns - now, LOOK_AGAIN_NS)};
        if (sigtimedwait(&child_signal, NULL, &rest) < 0 && rest.tv_nsec == LOOK_AGAIN_NS &&
            tracee->tid == tracee->process->pid && proc_has_ended(tracee->tid))
            tracee->state = TRACEE_GONE;
    }
    return tracee->state == TRACEE_STOPPED;
}

void tracee_resume(struct tracee *tracee, enum __ptrace_request request, int signal)
{
    if (tracee->state != TRACEE_STOPPED)
        return;
    ptrace(request, tracee->tid, 0, signal);
    tracee->state = TRACEE_RUNNING;
}

int tracee_signal_of(int status)
{
    return status >> 16 || WSTOPSIG(status) == TRACEE_AT_SYSTEM_CALL ? 0 : WSTOPSIG(status);
}

bool tracee_set_registers(const struct tracee *tracee, const cpu_registers *registers)
{
    return !ptrace(PTRACE_SETREGSET, tracee->tid, NT_PRSTATUS,
                   &(struct iovec){(void *)registers, sizeof *registers});
}

void tracee_reload(struct tracee *tracee)
{
    struct iovec where = {&tracee->registers, sizeof tracee->registers};
    if (!ptrace(PTRACE_GETREGSET, tracee->tid, NT_PRSTATUS, &where) &&
        cpu_restart_interrupted(tracee->tid, &tracee->waiting_call, &tracee->registers))
        tracee_set_registers(tracee, &tracee->registers);
}

/* After a stop, a wait with a timeout goes on as restart_syscall. Each stop notes what it was. */
long tracee_system_call(const struct tracee *tracee, long arguments[6])
{
    static struct timed_wait {
        pid_t tid;
        uint64_t pc;
        long number;
    } earlier[1024];
    if (!cpu_is_waiting(tracee->process, &tracee->registers))
        return -1;
    struct timed_wait now = {tracee->tid, cpu_pc(&tracee->registers),
                             cpu_system_call(&tracee->registers, arguments)};
    struct timed_wait *noted = &earlier[(size_t)now.tid % COUNT_OF(earlier)];
    if (now.number != SYS_restart_syscall)
        *noted = now;
    return noted->tid == now.tid && noted->pc == now.pc ? noted->number : -1;
}

/* An interrupt's stop comes before any signal, also before that of an instruction which has just
 * faulted. That signal must find the thread where it is, and not in a borrowed call. */
static bool has_pending_fault(const struct tracee *tracee)
{
    enum { SIGNALS_MAX = 8 };
    siginfo_t pending[SIGNALS_MAX];
    struct __ptrace_peeksiginfo_args which = {.nr = SIGNALS_MAX};
    long count = cpu_is_waiting(tracee->process, &tracee->registers)
                     ? 0
                     : ptrace(PTRACE_PEEKSIGINFO, tracee->tid, &which, pending);
    for (long i = 0; i < count; i++)
        if (pending[i].si_code > 0 && SIGNAL_BIT(pending[i].si_signo) & FAULT_SIGNALS &&
            !(SIGNAL_BIT(pending[i].si_signo) & tracee_signal_mask(tracee)))
            return true;
    return false;
}

/* Any stop cancels an interrupt that is pending, so each other kind asks for a new one. */
bool tracee_await_stop(struct tracee *tracee, uint64_t deadline_ns)
{
    for (int status; tracee->state == TRACEE_RUNNING;) {
        if (!tracee_await_event(tracee, deadline_ns, &status))
            break;
        if (status >> 16 == PTRACE_EVENT_STOP) {
            tracee_reload(tracee);
            tracee_system_call(tracee, (long[6]){0});
            if (WSTOPSIG(status) != SIGTRAP || !has_pending_fault(tracee))
                break;
            tracee_resume(tracee, PTRACE_CONT, 0);
            continue;
        }
        tracee_interrupt(tracee);
        tracee_resume(tracee, PTRACE_CONT, tracee_signal_of(status));
    }
    return tracee->state != TRACEE_RUNNING;
}

bool tracee_stop(struct tracee *tracee)
{
    tracee_interrupt(tracee);
    tracee_resume(tracee, PTRACE_CONT, 0);
    tracee_await_stop(tracee, UINT64_MAX);
    return tracee->state == TRACEE_STOPPED;
}

/* A thread that sleeps stops at once, and is not missed. Without one, each attempt has another. */
static pid_t choose_thread(const struct process *process, size_t attempt, size_t *count)
{
    enum { LOOKS_MAX = 16 };
    AUTO_FREE pid_t *tids = proc_list(process->pid, count);
    pid_t chosen = 0;
    bool is_running = false;
    for (size_t i = 0; i < *count && (i < LOOKS_MAX || !chosen); i++) {
        pid_t tid = tids[(attempt + i) % *count];
        char state = proc_state(tid);
        if (state == 'S')
            return tid;
        if ((state == 'R' && !is_running) || (!chosen && state != 'Z' && state != 'X'))
            chosen = tid;
        is_running |= state == 'R';
    }
    return chosen;
}

/* It looks for one that waits in a system call: a goroutine that runs may have no room on its stack
 * for the frame of a borrowed call. */
int tracee_stop_any(struct tracee *tracee, const struct process *process, struct error *err)
{
    enum { PATIENCE_S = 10, PASSED_OVER_MAX = 32 };
    uint64_t deadline = now_ns() + PATIENCE_S * NS_PER_SECOND;
    size_t attempts = 0, count;
    for (pid_t tid; (tid = choose_thread(process, attempts++, &count)) && now_ns() < deadline;) {
        int error = tracee_seize(tracee, process, tid, err);
        if (error && error != -ESRCH)
            return error;
        tracee_interrupt(tracee);
        if (!tracee_await_stop(tracee, deadline))
            return error_set(err, -ETIMEDOUT,
                             "its thread %d does not stop: it is frozen, or waits for a device",
                             tid);
        if (tracee->state == TRACEE_STOPPED && attempts < MIN(count, PASSED_OVER_MAX) &&
            !cpu_is_waiting(process, &tracee->registers))
            tracee_release(tracee);
        if (tracee->state == TRACEE_STOPPED && !process_has_executed(process))
            return 0;
        if (tracee->state == TRACEE_STOPPED) {
            tracee_release(tracee);
            return error_set(err, -ESTALE, "it has executed another program");
        }
    }
    return error_set(err, -ESRCH, "it has ended");
}

uint64_t tracee_signal_mask(const struct tracee *tracee)
{
    uint64_t mask = 0;
    ptrace(PTRACE_GETSIGMASK, tracee->tid, sizeof mask, &mask);
    return mask;
}

bool tracee_set_signal_mask(const struct tracee *tracee, uint64_t mask)
{
    return !ptrace(PTRACE_SETSIGMASK, tracee->tid, sizeof mask, &mask);
}

/* A thread that is killed while it is stopped has to be reaped. */
void tracee_release(struct tracee *tracee)
{
    if (tracee->state != TRACEE_STOPPED)
        return;
    tracee->state = ptrace(PTRACE_DETACH, tracee->tid, 0, 0) ? TRACEE_RUNNING : TRACEE_GONE;
    int status;
    tracee_await_event(tracee, now_ns() + LOOK_AGAIN_NS, &status);
    tracee->state = TRACEE_GONE;
}
