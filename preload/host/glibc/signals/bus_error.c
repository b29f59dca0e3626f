#include "preload/host/glibc/signals/bus_error.h"

#include "preload/host/glibc/signals/action.h"
#include "preload/host/glibc/signals/mask.h"
#include "preload/os/syscall.h"
#include "preload/session/session.h"

/* The child of a fork reads its parent's recording until it has one of its own. */
static bool survive_fault_in_recording(uintptr_t address)
{
    struct session *session = session_current();
    return recording_survive_fault(&session->recording, address) ||
           (session->parent && recording_survive_fault(&session->parent->recording, address));
}

/* The kernel forces a fault on a thread that blocks or ignores it, by the default action. */
static bool is_fault(const siginfo_t *info)
{
    return info->si_code > 0 && info->si_code != BUS_MCEERR_AO;
}

static void block_after_return(ucontext_t *context)
{
    if (context)
        MASK_IN(&context->uc_sigmask) |= MASK_OF(SIGBUS);
}

static bool send_to_thread(const siginfo_t *info)
{
    long pid = sys(getpid, 0), tid = sys(gettid, 0);
    return !sys(rt_tgsigqueueinfo, pid, tid, SIGBUS, (long)info) || !sys(tgkill, pid, tid, SIGBUS);
}

/* The kernel takes another sender's details only under the caller's own thread id. The signal still
 * goes to the whole process. */
static bool send_to_process(const siginfo_t *info)
{
    return !sys(rt_sigqueueinfo, sys(gettid, 0), SIGBUS, (long)info) ||
           !sys(kill, sys(getpid, 0), SIGBUS);
}

static void block_now(void)
{
    sys(rt_sigprocmask, SIG_BLOCK, (long)&(uint64_t){MASK_OF(SIGBUS)}, 0, sizeof(uint64_t));
}

/* The signal arrives as the wrapper returns, so a core dump has the interrupted registers. Where a
 * seccomp filter forbids that, a fault happens again while it is blocked. */
static void take_default_action(const siginfo_t *info, ucontext_t *context)
{
    if (!is_fault(info) && sys(getpid, 0) == 1)
        return; /* the first process of a namespace gets only the signals that it handles */
    if (context)
        block_now();
    if (action_swap(SIGBUS, &(struct signal_action){0}, NULL) && send_to_thread(info))
        return;
    if (!is_fault(info))
        sys(exit_group, 128 + SIGBUS);
    block_after_return(context);
}

/* During sigsuspend or ppoll, the context has the mask from before that call, and the thread has
 * the one that let the signal in. */
static bool should_be_blocked(const ucontext_t *context)
{
    uint64_t mask;
    return context && mask_hides_bus_error(MASK_IN(&context->uc_sigmask)) &&
           (!mask_swap(NULL, &mask) || mask_hides_bus_error(mask & ~MASK_OF(SIGBUS)));
}

/* The thread blocks SIGBUS for real, until the host next sets its mask. */
static void keep_pending(const siginfo_t *info, ucontext_t *context)
{
    block_now();
    block_after_return(context);
    if (info->si_code == SI_TKILL || info->si_code > 0)
        send_to_thread(info);
    else
        send_to_process(info);
}

/* Does what SA_RESETHAND does. Returns false if another thread has had the one call. */
static bool reset_handler(ucontext_t *context)
{
    struct signal_action action, old;
    if (action_swap(SIGBUS, NULL, &action)) {
        action_unwrap(&action);
        action.handler = (uintptr_t)SIG_DFL;
        action_wrap_again(SIGBUS, &action);
        if (action_swap(SIGBUS, &action, &old)) {
            action_unwrap(&old);
            return old.handler != (uintptr_t)SIG_DFL;
        }
    }
    block_after_return(context); /* under a seccomp filter: the next fault kills all the same */
    return true;
}

bool bus_error_is_for_handler(unsigned wrapper, const siginfo_t *info, ucontext_t *context)
{
    static const siginfo_t unknown = {.si_signo = SIGBUS, .si_code = SI_TKILL};
    info = info ? info : &unknown;
    if (is_fault(info) && survive_fault_in_recording((uintptr_t)info->si_addr))
        return false;
    uintptr_t handler = action_handler(wrapper);
    bool is_blocked = should_be_blocked(context);
    if (is_blocked && !is_fault(info)) {
        keep_pending(info, context);
        return false;
    }
    if (handler == (uintptr_t)SIG_IGN && !is_fault(info))
        return false;
    if (!is_blocked && handler > (uintptr_t)SIG_IGN &&
        (!context || !action_is_one_shot(wrapper) || reset_handler(context)))
        return true;
    take_default_action(info, context);
    return false;
}

bool bus_error_is_for_go(int signal, siginfo_t *info, ucontext_t *context)
{
    (void)context;
    return signal != SIGBUS || !info || !is_fault(info) ||
           !survive_fault_in_recording((uintptr_t)info->si_addr);
}
