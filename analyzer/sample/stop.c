#include "analyzer/sample/stop.h"

#include "analyzer/util/memory.h"
#include "common/util/util.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <sys/xattr.h>

enum { AT_SYSTEM_CALL = SIGTRAP | 0x80, MEMORY_DEVICES = 1, LARGEST_TRANSFER = 0x7ffff000 };

int stop_begin(struct stop *stop)
{
    long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC;
    if (ptrace(PTRACE_SEIZE, stop->id.tid, 0, options) < 0)
        return -errno;
    ptrace(PTRACE_INTERRUPT, stop->id.tid, 0, 0);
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
    if (!is_read ||
        !registers_read_call(stop->id.tid, &stop->registers, &stop->earlier, &stop->call))
        stop->call = (struct system_call){.number = -1};
    return is_read && is_interrupt(status) && !stop->call.will_restart &&
           stop->call.result != -EINTR;
}

static bool blocks(const struct stop *stop)
{
    char name[32], text[128];
    snprintf(name, sizeof name, "fdinfo/%d", (int)stop->call.arguments[0]);
    task_read(stop->id, name, text, sizeof text);
    const char *flags = strstr(text, "flags:");
    return flags && !(strtoul(flags + strlen("flags:"), NULL, 8) & O_NONBLOCK);
}

static char *path_of_descriptor(const struct stop *stop)
{
    return memory_asprintf("/proc/%d/fd/%d", stop->id.tid, (int)stop->call.arguments[0]);
}

static struct stat status_of_descriptor(const struct stop *stop)
{
    AUTO_FREE char *path = path_of_descriptor(stop);
    struct stat file = {0};
    stat(path, &file);
    return file;
}

static bool is_stream_socket(const struct stop *stop)
{
    AUTO_FREE char *path = path_of_descriptor(stop);
    char protocol[32] = "";
    getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1);
    return !strncmp(protocol, "TCP", strlen("TCP")) || !strcmp(protocol, "UNIX-STREAM");
}

/* The argument that is the call's buffer. The size follows it. */
static size_t buffer_argument(const struct system_call *call)
{
    return call->number != SYS_getrandom;
}

/* Whether the call would have transferred all that it was given, but for the stop. */
static bool is_cut_short(const struct stop *stop)
{
    const struct system_call *call = &stop->call;
    if (call->result <= 0 || call->result >= LARGEST_TRANSFER ||
        (uint64_t)call->result >= call->arguments[buffer_argument(call) + 1])
        return false;
    struct stat file;
    switch (call->number) {
    case SYS_getrandom:
        return true;
    case SYS_read: /* of /dev/zero or /dev/urandom */
        if (call->result % getpagesize())
            return false;
        file = status_of_descriptor(stop);
        return S_ISCHR(file.st_mode) && major(file.st_rdev) == MEMORY_DEVICES;
    case SYS_write:
        return !S_ISREG(status_of_descriptor(stop).st_mode) && blocks(stop);
    case SYS_sendto:
        return !(call->arguments[3] & MSG_DONTWAIT) && blocks(stop);
    case SYS_recvfrom:
        return (call->arguments[3] & (MSG_WAITALL | MSG_DONTWAIT | MSG_PEEK)) == MSG_WAITALL &&
               is_stream_socket(stop) && blocks(stop);
    default:
        return false;
    }
}

static void transfer_rest(struct stop *stop)
{
    struct system_call rest = stop->call;
    rest.arguments[buffer_argument(&rest)] += (uint64_t)rest.result;
    rest.arguments[buffer_argument(&rest) + 1] -= (uint64_t)rest.result;
    struct user_regs_struct registers = stop->registers;
    registers_make_call(&registers, &rest, 0);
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

/* Puts the registers back as they were at the return of the thread's own call, with the bytes that
 * have been transferred since. Returns false if the rest was cut short in its turn: the stop that
 * tells why comes next. */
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
    return status != AT_SYSTEM_CALL || stop->is_hurried || !is_cut_short(stop);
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
    } else if (!stop->is_hurried && is_cut_short(stop) && (!signal || is_ignored(stop, signal))) {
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
    struct task_status pending;
    if (finish_transfer(stop, status) || !task_read_status(tid, &pending) ||
        !pending.pending_signals)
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
