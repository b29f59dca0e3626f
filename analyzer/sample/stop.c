#include "analyzer/sample/stop.h"

#include "common/util/util.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/xattr.h>

enum { AT_SYSTEM_CALL = SIGTRAP | 0x80 };

int stop_begin(struct stop *stop)
{
    long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC;
    if (ptrace(PTRACE_SEIZE, stop->id.tid, 0, options) < 0)
        return -errno;
    /* Seizing waits for an exec that is under way, which gives the thread its process's id. */
    if (ptrace(PTRACE_INTERRUPT, stop->id.tid, 0, 0) < 0 &&
        !ptrace(PTRACE_INTERRUPT, stop->id.pid, 0, 0))
        stop->id.tid = stop->id.pid;
    stop->phase = STOP_AWAITED;
    return 0;
}

/* Fails for a 32-bit program. */
static bool get_registers(pid_t tid, struct user_regs_struct *registers)
{
    struct iovec where = {registers, sizeof *registers};
    return !ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &where) &&
           where.iov_len == sizeof *registers;
}

static void set_registers(pid_t tid, struct user_regs_struct *registers)
{
    ptrace(PTRACE_SETREGSET, tid, NT_PRSTATUS, &(struct iovec){registers, sizeof *registers});
}

static int event_of(int status)
{
    return status >> 8;
}

/* The signal that the thread was about to take, or 0. */
static int signal_of(int status)
{
    return event_of(status) || status == AT_SYSTEM_CALL ? 0 : status;
}

static bool is_interrupt(int status)
{
    return status == (PTRACE_EVENT_STOP << 8 | SIGTRAP);
}

bool stop_read(struct stop *stop, int status)
{
    if (stop->phase != STOP_AWAITED)
        return false;
    bool is_read = get_registers(stop->id.tid, &stop->registers);
    if (!is_read || !registers_read_call(stop->id, &stop->registers, &stop->call))
        stop->call = (struct system_call){.number = -1};
    return is_read && is_interrupt(status) && !stop->call.will_restart &&
           stop->call.result != -EINTR;
}

static bool find_rest(struct stop *stop)
{
    return !stop->is_hurried &&
           transfer_find_rest(stop->id, &stop->call, registers_sp(&stop->registers), &stop->rest);
}

static void transfer_rest(struct stop *stop)
{
    struct user_regs_struct registers = stop->registers;
    registers_make_call(&registers, &stop->rest.call, 0);
    set_registers(stop->id.tid, &registers);
    ptrace(PTRACE_SYSCALL, stop->id.tid, 0, 0);
    stop->phase = STOP_ENTERING;
}

/* A traced thread is woken even by a signal that it ignores. */
static bool is_ignored(const struct stop *stop, int signal)
{
    struct task_status status;
    uint64_t bit = UINT64_C(1) << (signal - 1);
    bool by_default =
        signal == SIGCHLD || signal == SIGWINCH || signal == SIGURG || signal == SIGCONT;
    return task_read_status(stop->id.tid, &status) &&
           (status.ignored_signals & bit || (by_default && !(status.caught_signals & bit)));
}

static bool has_pending_signal(const struct stop *stop)
{
    struct task_status status;
    return task_read_status(stop->id.tid, &status) && status.pending_signals;
}

/* Puts the registers back as they were at the return of the thread's own call, with what has been
 * transferred since. Returns false if the transfer has to go on. If a signal has cut the rest short
 * in its turn, the stop that tells which comes next. */
static bool finish_transfer(struct stop *stop, int status)
{
    struct user_regs_struct now;
    int64_t result = 0;
    if (stop->phase == STOP_TRANSFERRING && status == AT_SYSTEM_CALL &&
        get_registers(stop->id.tid, &now))
        result = registers_result(&now);
    stop->call.result += result > 0 ? result : 0;
    registers_set_result(&stop->registers, stop->call.result);
    set_registers(stop->id.tid, &stop->registers);
    bool goes_on = result > 0 ? (uint64_t)result == stop->rest.amount || has_pending_signal(stop)
                              : result == -EINTR || registers_is_restart(result);
    return !goes_on || !find_rest(stop);
}

/* Whether the exec that the thread has just made would have given it privileges. */
static bool has_missed_privileges(pid_t tid)
{
    char path[64];
    struct stat file;
    snprintf(path, sizeof path, "/proc/%d/exe", tid);
    return geteuid() && !stat(path, &file) &&
           (file.st_mode & (S_ISUID | S_ISGID) ||
            getxattr(path, "security.capability", NULL, 0) > 0);
}

/* The new program has not run yet, so its stack still has what execve needs. */
static void execute_again(struct stop *stop)
{
    enum { VDSO_BYTES = 16384 };
    pid_t tid = stop->id.tid;
    Elf64_auxv_t vector[64] = {0};
    uint64_t path = 0, vdso = 0, count;
    task_read(stop->id, "auxv", (char *)vector, sizeof vector);
    for (size_t i = 0; i < COUNT_OF(vector); i++) {
        path = vector[i].a_type == AT_EXECFN ? vector[i].a_un.a_val : path;
        vdso = vector[i].a_type == AT_SYSINFO_EHDR ? vector[i].a_un.a_val : vdso;
    }
    char code[VDSO_BYTES];
    const char *instruction = memmem(code, task_read_memory(tid, vdso, code, sizeof code),
                                     registers_call_instruction, registers_call_instruction_bytes);
    if (!path || !instruction || !get_registers(tid, &stop->registers))
        return;
    uint64_t sp = registers_sp(&stop->registers);
    if (task_read_memory(tid, sp, &count, sizeof count) != sizeof count)
        return;
    const struct system_call exec = {
        SYS_execve, .arguments = {path, sp + sizeof count, sp + (count + 2) * sizeof count}};
    registers_make_call(&stop->registers, &exec, vdso + (uint64_t)(instruction - code));
    set_registers(tid, &stop->registers);
}

/* Each returns whether the thread stays traced, and has been resumed. */
static bool mend_first_stop(struct stop *stop, int status)
{
    pid_t tid = stop->id.tid;
    int signal = signal_of(status);
    if (event_of(status) == PTRACE_EVENT_EXEC && has_missed_privileges(tid)) {
        /* Registers can be changed only once execve has returned. */
        stop->phase = STOP_EXECUTED;
        return !ptrace(PTRACE_SYSCALL, tid, 0, 0);
    }
    if (stop->call.number < 0 || (!is_interrupt(status) && !signal))
        return false;
    /* close has closed, whatever it returns, and rt_sigreturn returns an earlier call's result. */
    if (stop->call.result == -EINTR && stop->call.number != SYS_close &&
        stop->call.number != SYS_rt_sigreturn) {
        registers_restart(&stop->registers, &stop->call);
        set_registers(tid, &stop->registers);
    } else if ((!signal || is_ignored(stop, signal)) && find_rest(stop)) {
        transfer_rest(stop);
        return true;
    }
    return false;
}

static bool mend_transfer(struct stop *stop, int status)
{
    pid_t tid = stop->id.tid;
    int signal = signal_of(status);
    if (stop->phase == STOP_ENTERING && status == AT_SYSTEM_CALL) {
        stop->phase = STOP_TRANSFERRING;
        ptrace(PTRACE_SYSCALL, tid, 0, 0);
        if (stop->is_hurried)
            ptrace(PTRACE_INTERRUPT, tid, 0, 0);
        return true;
    }
    if (stop->phase == STOP_ENTERING && !stop->is_hurried &&
        (is_interrupt(status) || (signal && is_ignored(stop, signal))))
        return !ptrace(PTRACE_SYSCALL, tid, 0, 0);
    if (finish_transfer(stop, status))
        return false;
    transfer_rest(stop);
    return true;
}

void stop_end(struct stop *stop, int status)
{
    bool stays_traced = false;
    if (stop->phase == STOP_AWAITED)
        stays_traced = mend_first_stop(stop, status);
    else if (stop->phase != STOP_EXECUTED)
        stays_traced = mend_transfer(stop, status);
    else if (status == AT_SYSTEM_CALL)
        execute_again(stop);
    /* A thread that is killed while it is stopped stays traced, and has to be reaped. */
    if (!stays_traced && !ptrace(PTRACE_DETACH, stop->id.tid, 0, signal_of(status)))
        stop->phase = STOP_NONE;
}

void stop_hurry(struct stop *stop)
{
    if (stop->phase == STOP_TRANSFERRING && !stop->is_hurried)
        ptrace(PTRACE_INTERRUPT, stop->id.tid, 0, 0);
    stop->is_hurried = true;
}
