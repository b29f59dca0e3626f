#include "preload/injector/agent.h"

#include "preload/injector/borrow.h"
#include "preload/injector/injector.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>

static bool post_job(struct core *core, enum agent_job job, const struct message *request)
{
    return process_write(core->process, CORE_MAILBOX(core, request), request->bytes,
                         request->size) &&
           CORE_SET(core, request_size, request->size) && CORE_SET(core, job, job) &&
           CORE_SET(core, result, -EINPROGRESS) && CORE_SET(core, log_size, 0);
}

/* Returns the new thread's id, or a negative errno. */
static long create_agent(const struct core *core, struct tracee *creator)
{
    const struct agent_interface *in = &core->interface;
    cpu_registers at_start = cpu_at_call((uint64_t)in->run_job, (uint64_t)in->stack_end);
    struct borrow_frame frame = cpu_borrow_frame(&at_start, BORROW_SIGNAL_MASK);
    struct borrowed_call call = {(uint64_t)in->system_call_stub, SYS_clone, .result = -ESRCH};
    cpu_clone_arguments(call.arguments, AGENT_CLONE_FLAGS, frame.address,
                        CORE_MAILBOX(core, status.tid), (uint64_t)in->thread_pointer);
    if (!process_write(core->process, frame.address, frame.words, frame.size))
        return -ESRCH;
    ptrace(PTRACE_SETOPTIONS, creator->tid, 0, TRACEE_OPTIONS | PTRACE_O_TRACECLONE);
    borrow(creator, &call);
    ptrace(PTRACE_SETOPTIONS, creator->tid, 0, TRACEE_OPTIONS);
    return call.new_thread ?: call.result < 0 ? call.result : -ESRCH;
}

/* Makes an agent that has faulted exit, so that the host never sees the signal. */
static void end_agent(const struct core *core, const struct tracee *agent)
{
    cpu_registers registers = agent->registers;
    cpu_enter_stub(&registers, (uint64_t)core->interface.system_call_stub, cpu_sp(&registers),
                   SYS_exit, (const uint64_t[6]){0});
    tracee_set_registers(agent, &registers);
}

/* Returns the signal of its fault, or 0. One that somebody has sent goes to a thread of the host.
 */
static int await_agent(const struct core *core, pid_t tid)
{
    struct tracee agent = {core->process, tid, .state = TRACEE_RUNNING};
    int fault = 0;
    tracee_await_stop(&agent, UINT64_MAX);
    for (int status, signal = 0; agent.state == TRACEE_STOPPED;) {
        tracee_resume(&agent, PTRACE_CONT, signal);
        if (!tracee_await_event(&agent, UINT64_MAX, &status))
            break;
        siginfo_t info;
        signal = tracee_signal_of(status);
        if (!signal || SIGNAL_BIT(signal) & BORROW_SIGNAL_MASK ||
            ptrace(PTRACE_GETSIGINFO, tid, 0, &info))
            continue;
        if (info.si_code <= 0) {
            tgkill(core->process->pid, core->process->live_tid, signal);
        } else {
            fault = signal;
            end_agent(core, &agent);
        }
        signal = 0;
    }
    return fault;
}

static void say_log(const struct core *core)
{
    AUTO_FREE char *log = process_copy(core->process, CORE_MAILBOX(core, log),
                                       core->status.log_size % (AGENT_LOG_BYTES + 1));
    for (char *rest = log, *line; (line = strsep(&rest, "\n")) && rest;)
        say("%s", strchr(line, ' ') ? strchr(line, ' ') + 1 : line); /* less its prefix */
}

static int take_reply(struct core *core, struct message *reply, struct error *err)
{
    message_reset(reply, 0);
    if (!core_refresh(core))
        return error_set(err, -ESRCH, "it has ended, or has executed another program");
    if (core->status.result == -EINPROGRESS)
        return proc_has_ended(core->process->live_tid)
                   ? error_set(err, -ESRCH, "it has ended")
                   : error_set(err, -ENOMEM, "it is out of memory, or is ending");
    say_log(core);
    AUTO_FREE void *bytes =
        process_copy(core->process, core->status.reply, core->status.reply_size);
    if (!bytes)
        return error_set(err, -ESRCH, "it has ended");
    message_put(reply, bytes, core->status.reply_size);
    if (core->status.result < 0)
        return error_set(err, (int)core->status.result, "%s", message_get_text(reply));
    return 0;
}

int agent_run(struct core *core, struct tracee *stopped, enum agent_job job,
              struct message *message, struct error *err)
{
    if (message->failed || message->size > AGENT_REQUEST_BYTES)
        return error_set(err, -E2BIG,
                         "the selectors are too many for a running process; use a glob");
    if (!post_job(core, job, message))
        return error_set(err, -ESRCH, "it has ended, or has executed another program");
    struct tracee own;
    if (!stopped && tracee_stop_any(&own, core->process, err) < 0)
        return err->code;
    long agent = create_agent(core, stopped ?: &own);
    if (!stopped)
        tracee_release(&own);
    if (agent > 0)
        tell_of_agent((pid_t)agent);
    if (agent == -EAGAIN)
        return error_set(err, -EUSERS,
                         "it cannot start the one thread that hwprof needs for a moment; raise its "
                         "limit on processes (ulimit -u, or TasksMax)");
    if (agent < 0)
        return error_set(err, (int)agent, "it cannot start a thread: %s", strerror((int)-agent));
    int fault = await_agent(core, (pid_t)agent);
    if (!fault)
        return take_reply(core, message, err);
    process_write(core->process, (uint64_t)core->interface.modules_lock, &(long){0}, sizeof(long));
    core_refresh(core);
    return error_set(err, -EFAULT,
                     "hwprof's thread in it got SIG%s, perhaps as a library was unloaded; the "
                     "process is unharmed, so try again",
                     sigabbrev_np(fault));
}

int agent_run_plain(struct core *core, enum agent_job job, struct message *reply, struct error *err)
{
    AUTO_MESSAGE struct message unwanted = message_new(&message_libc, 0);
    message_reset(reply ?: &unwanted, 0);
    return agent_run(core, NULL, job, reply ?: &unwanted, err);
}

size_t agent_send_errand(const struct core *core, struct tracee *thread,
                         enum agent_errand_kind kind, const struct agent_open_call *calls,
                         size_t count)
{
    static struct agent_errand errand;
    size_t sent = MIN(count, AGENT_OPEN_CALLS_MAX), done = 0;
    errand.progress = ERRAND_WORKING;
    errand.kind = kind;
    errand.count = (uint32_t)sent;
    errand.sp = cpu_sp(&thread->registers);
    errand.system_call = tracee_system_call(thread, errand.arguments);
    for (size_t i = 0; i < sent; i++)
        errand.calls[i] = calls[count - 1 - i];
    uint64_t address = CORE_MAILBOX(core, errand);
    size_t size = offsetof(struct agent_errand, calls) + sent * sizeof *calls;
    struct borrowed_call call = {(uint64_t)core->interface.call_stub,
                                 (uint64_t)core->interface.run_errand, .arguments = {address},
                                 .progress = CORE_MAILBOX(core, errand.progress)};
    if (!process_write(core->process, address, &errand, size) || !borrow(thread, &call) ||
        !process_read(core->process, address, &errand, size))
        return 0;
    for (size_t i = 0; i < sent; i++)
        done += errand.calls[i].is_done != 0;
    if (sent && !errand.calls[sent - 1].slot) {
        cpu_set_return_address(&thread->registers, errand.calls[sent - 1].return_address);
        tracee_set_registers(thread, &thread->registers);
    }
    return done;
}
