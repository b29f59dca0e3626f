#include "preload/collect/wait_hooks.h"

#include "common/patch/patch.h"
#include "preload/code/module_map.h"
#include "preload/collect/stacks.h"
#include "preload/os/safe_read.h"
#include "preload/os/syscall.h"
#include "preload/probe/call_tree.h"
#include "preload/probe/fork_guard.h"
#include "preload/probe/slow_path.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>

enum {
    SIGNAL_FRAME_BYTES_MIN = 1024,
    AFTER_WAIT_BYTES = WAIT_SCRATCH_BYTES - sizeof(struct hwp_wait)
};
_Static_assert(AFTER_WAIT_BYTES >= HWP_STACK_DEPTH * sizeof(uint64_t), "a stack fits");

/* NULL unless the caller is the measured thread itself, outside the probe. */
static struct thread *own_thread(void)
{
    if (fork_guard_phase() != PHASE_MEASURING)
        return NULL;
    struct thread *thread = tls.thread;
    bool is_own = thread && thread->events->waits && !tls.in_library && !thread_is_busy(thread) &&
                  (!tls.sharing || sys(gettid, 0) == tls.owner_tid);
    return is_own ? thread : NULL;
}

static bool has_switched(struct thread *thread)
{
    struct sched *sched = &thread->meter.sched;
    if (sched->page)
        return *sched->word != sched->seen;
    uint64_t now = clock_now();
    uint64_t since = MAX(thread->meter.stored->raw[0], thread->waits.checked_ticks);
    bool is_long_gap = now - since > sched->setup->switch_min;
    if (is_long_gap && sched_has_switched(sched))
        return true;
    /* The question cannot block, and its own length must not cause the next. */
    thread->waits.checked_ticks = is_long_gap ? clock_now() : now;
    return false;
}

/* A task that a raw clone has started may share the thread's variables. */
static bool needs_reading(struct thread *thread)
{
    if (!thread_has_open_calls(thread) ||
        (*thread->meter.control == thread->meter.stored->control &&
         (thread_is_paused(thread) || !has_switched(thread))))
        return false;
    long tid = sys(gettid, 0);
    return tid < 0 || tid == thread->tid;
}

/* Whether a call at `sp` is made by a signal handler that has interrupted `outer`. Otherwise the
 * thread has left `outer` in a way that no hook has seen. */
static bool interrupts(const struct wait_call *outer, uintptr_t sp)
{
    stack_t stack = {0};
    return outer->rule && (sp + SIGNAL_FRAME_BYTES_MIN <= outer->sp ||
                           (!sys(sigaltstack, 0, (long)&stack) && stack.ss_flags & SS_ONSTACK &&
                            outer->sp - (uintptr_t)stack.ss_sp >= stack.ss_size));
}

static void begin(struct thread *thread, const struct wait_call *call)
{
    struct thread_waits *waits = &thread->waits;
    thread_claim(thread);
    if (thread->runs_goroutines || !interrupts(&waits->call, call->sp))
        waits_leave_calls(thread);
    if (needs_reading(thread)) {
        slow_path_begin(thread, 0);
        slow_path_end(thread);
    }
    if (waits->call.rule && !waits->interrupted.rule)
        waits->interrupted = waits->call;
    waits_enter_call(thread, call);
    thread_release(thread);
}

void wait_hooks_begin(long number, const long args[WAIT_ARGUMENTS])
{
    enum wait_rule rule = wait_kind_rule(number, args);
    if (rule == WAIT_EPOLL_CHANGE) {
        wait_kind_change_epoll(args);
        return;
    }
    struct thread *thread = rule ? own_thread() : NULL;
    if (rule == WAIT_EPOLL_CREATE && (!thread || thread->runs_goroutines))
        wait_kind_forget_epolls();
    if (thread)
        begin(thread, &(struct wait_call){rule, (int32_t)number,
                                          .args = {args[0], args[1], args[2], args[3]},
                                          .sp = (uintptr_t)__builtin_frame_address(0)});
}

void wait_hooks_begin_late(long number, const long args[WAIT_ARGUMENTS], uintptr_t sp)
{
    enum wait_rule rule = wait_kind_rule(number, args);
    struct thread *thread = rule ? own_thread() : NULL;
    if (thread && !thread->waits.call.rule)
        begin(thread, &(struct wait_call){rule, (int32_t)number,
                                          .args = {args[0], args[1], args[2], args[3]}, .sp = sp});
}

/* ---- Which lock, which file and where ---- */

static void keep_path(struct hwp_wait *wait, const char *path, size_t length)
{
    size_t cut = distance(sizeof wait->file - 1, length);
    memcpy(wait->file, path + cut, length - cut);
    wait->file[length - cut] = '\0';
    wait->flags |= cut ? HWP_WAIT_FILE_CUT : 0;
}

/* Returns its length, or 0. */
static size_t read_path(uint64_t address, char *path)
{
    struct readable known = {0};
    uint64_t word;
    for (size_t length = 0; length < AFTER_WAIT_BYTES; length++, address++) {
        if ((!length || address % sizeof word == 0) &&
            !safe_read(&known, address - address % sizeof word, &word))
            break;
        if (!(path[length] = (char)(word >> address % sizeof word * 8)))
            return length;
    }
    return 0;
}

static void name_file(struct hwp_wait *wait, const struct wait_call *call, char *path)
{
    int fd = wait_kind_descriptor(call);
    long length = 0;
    if (call->rule == WAIT_PATH || call->rule == WAIT_PATH_AT) {
        length = (long)read_path((uint64_t)call->args[call->rule == WAIT_PATH_AT], path);
        fd = call->rule == WAIT_PATH_AT ? (int)call->args[0] : -1; /* as for fstat */
    }
    if (!length && fd >= 0 && wait->kind != HWP_WAIT_NET) {
        char link[SYS_DESCRIPTOR_PATH_BYTES];
        sys_descriptor_path(link, "fd", (uint32_t)fd);
        length = sys(readlinkat, AT_FDCWD, (long)link, (long)path, AFTER_WAIT_BYTES);
    }
    if (length > 0 && length < AFTER_WAIT_BYTES)
        keep_path(wait, path, (size_t)length);
}

void wait_hooks_take_stack(const struct thread *thread, struct hwp_wait *wait,
                           const struct walk_origin *origin)
{
    uint64_t *addresses = (uint64_t *)(thread->wait_scratch + sizeof *wait);
    struct walk_origin short_walk = *origin;
    short_walk.depth_max = HWP_WAIT_DEPTH;
    bool is_cut;
    wait->depth =
        (uint16_t)(thread->probe->take_stack ? stacks_walk(&short_walk, addresses, &is_cut) : 0);
    memcpy(wait->stack, addresses, wait->depth * sizeof *addresses);
}

static struct hwp_wait *describe(struct thread *thread, const struct walk_origin *origin)
{
    const struct wait_call *call = &thread->waits.call;
    struct hwp_wait *wait = (struct hwp_wait *)thread->wait_scratch;
    *wait = (struct hwp_wait){.ticks = call->blocked_ticks,
                              .lock = call->rule == WAIT_FUTEX_WAIT ? (uint64_t)call->args[0] : 0,
                              .count = 1,
                              .system_call = call->number,
                              .kind = (uint8_t)call->kind};
    name_file(wait, call, (char *)(wait + 1));
    wait_hooks_take_stack(thread, wait, origin);
    return wait;
}

/* ---- After the call ---- */

struct thread *wait_hooks_waiting_thread(void)
{
    struct thread *thread = own_thread();
    return thread && thread->waits.call.rule ? thread : NULL;
}

void wait_hooks_end(struct thread *thread, const struct walk_origin *origin,
                    void (*keep)(void *context, struct hwp_wait *wait), void *context)
{
    const struct wait_call *call = &thread->waits.call;
    if (!call->blocked_ticks && !needs_reading(thread)) {
        waits_return_from_call(thread);
        return;
    }
    slow_path_begin(thread, 0);
    if (call->blocked_ticks)
        keep(context, describe(thread, origin));
    waits_return_from_call(thread);
    slow_path_end(thread);
}

static void keep_for_thread(void *context, struct hwp_wait *wait)
{
    struct thread *thread = context;
    if (thread->top == thread->frames)
        return;
    wait->node = thread->top->node_ref;
    wait_log_add(&thread->waits.log, wait, thread->meter.stored->value[0], thread->top->start[0]);
}

static uintptr_t before_wait(struct registers *registers)
{
    long args[6], number = arch_syscall_arguments(registers, args);
    wait_hooks_begin(number, args);
    return 0;
}

static uintptr_t before_cancellable(struct registers *registers)
{
    long args[WAIT_ARGUMENTS];
    for (unsigned i = 0; i < WAIT_ARGUMENTS; i++)
        args[i] = (long)arch_argument(registers, 2 + i);
    wait_hooks_begin((int)arch_argument(registers, 1), args);
    return 0;
}

/* A measured wrapper has no hook before its system call. Its entry has seen to it that the thread
 * had not been switched out since its last reading, so the call can still be announced now. */
static void announce_wrapped_call(const struct registers *registers)
{
    struct thread *thread = own_thread();
    if (!thread || thread->waits.call.rule || thread->top == thread->frames)
        return;
    thread_claim(thread);
    const struct site *site = thread->top->function->site;
    if (site->wrapped.number && arch_point_origin(registers).pc == site->module->load_bias +
                                                                       site->file_vaddr +
                                                                       site->wrapped.end) {
        long args[6];
        arch_syscall_arguments_after(registers, args);
        enum wait_rule rule = wait_kind_rule(site->wrapped.number, args);
        if (rule && rule != WAIT_EPOLL_CHANGE && rule != WAIT_EPOLL_CREATE)
            waits_enter_call(thread,
                             &(struct wait_call){rule, site->wrapped.number,
                                                 .args = {args[0], args[1], args[2], args[3]},
                                                 .sp = (uintptr_t)registers});
    }
    thread_release(thread);
}

static uintptr_t after_wait(struct registers *registers)
{
    announce_wrapped_call(registers);
    struct thread *thread = wait_hooks_waiting_thread();
    struct wait_call *call = thread ? &thread->waits.call : NULL;
    /* A signal handler comes here too, after a call that cannot wait and was not announced. */
    if (!call || __builtin_labs((long)(call->sp - (uintptr_t)registers)) >= SIGNAL_FRAME_BYTES_MIN)
        return 0;
    thread_claim(thread);
    call->result = (long)arch_result(registers);
    call->has_returned = true;
    if (call->rule == WAIT_EPOLL_CREATE && call->result >= 0)
        wait_kind_create_epoll((uint32_t)call->result);
    struct point_origin point = arch_point_origin(registers);
    wait_hooks_end(thread,
                   &(struct walk_origin){.pc = point.pc,
                                         .sp = point.sp,
                                         .frame = registers->frame,
                                         .base = registers->base,
                                         .link = point.link},
                   keep_for_thread, thread);
    thread_release(thread);
    return 0;
}

const struct hook hooks_of_waits[] = {
    {HOOK_BEFORE_WAIT, NULL, before_wait, .stub = arch_point},
    {HOOK_BEFORE_CANCELLABLE, NULL, before_cancellable, .stub = arch_point},
    {HOOK_AFTER_WAIT, NULL, after_wait, .stub = arch_point},
    {0},
};
