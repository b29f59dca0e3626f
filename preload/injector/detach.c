#include "preload/injector/detach.h"

#include "common/util/push.h"
#include "preload/injector/agent.h"
#include "preload/injector/change.h"
#include "preload/injector/family.h"
#include "preload/injector/filters.h"
#include "preload/injector/selection.h"
#include "preload/injector/switch.h"
#include "preload/injector/thunk_removal.h"

enum {
    UNWINDING_NS = 2 * NS_PER_MS,
    REST_NS = 10 * NS_PER_MS,
    CORE_FRAMES_PATIENCE_NS = 500 * NS_PER_MS
};

struct closing {
    struct core *core;
    struct running_thread {
        pid_t tid;
        uint64_t cpu_ns;
    } * running; /* at the first stop */
    size_t running_count;
    uint64_t deadline_ns;
    bool keeps_hooks; /* a thread has a frame of the core, which an unwinder must be able to pass */
    bool is_forced;   /* the hooks will be back in a moment */
};

static int switch_off(struct core *core, struct standstill *standstill, struct error *err)
{
    if (switch_code(core, standstill, SWITCH_OFF, err) < 0)
        return err->code;
    CORE_SET(core, state, AGENT_CLOSED);
    return 0;
}

static int end_session(struct standstill *standstill, void *context, struct error *err)
{
    struct closing *closing = context;
    if (switch_code(closing->core, standstill, SWITCH_TO_UNWINDERS, err) < 0)
        return err->code;
    bool needs_hooks = false;
    for (size_t i = 0; i < standstill->stop.count; i++) {
        struct tracee *thread = &standstill->stop.threads[i];
        if (thread->state != TRACEE_STOPPED)
            continue;
        struct stack *stack = &standstill->stacks[i];
        needs_hooks |= !stack->is_whole || stack->is_unwinding || stack->has_core_frames;
        needs_hooks |= !thunks_remove(stack, closing->core, thread);
        if (!cpu_is_waiting(thread->process, &thread->registers))
            (void)TRY_PUSH(
                closing->running, closing->running_count,
                (struct running_thread){thread->tid, proc_schedstat(thread->tid).cpu_ns});
    }
    return needs_hooks ? 0 : switch_off(closing->core, standstill, err);
}

/* An unwinder may have read a thunk's address just before the first stop. The rest keeps the two
 * stops from adding up to one. */
static void await_unwinders(const struct closing *closing)
{
    uint64_t deadline = now_ns() + NS_PER_SECOND;
    nap_ns(REST_NS);
    for (size_t i = 0; i < closing->running_count; i++) {
        const struct running_thread *thread = &closing->running[i];
        while (proc_state(thread->tid) == 'R' && now_ns() < deadline &&
               proc_schedstat(thread->tid).cpu_ns < thread->cpu_ns + UNWINDING_NS)
            nap_ns(NS_PER_MS);
    }
}

static int remove_hooks(struct standstill *standstill, void *context, struct error *err)
{
    struct closing *closing = context;
    closing->keeps_hooks = false;
    for (size_t i = 0; i < standstill->stop.count && !closing->is_forced; i++) {
        struct tracee *thread = &standstill->stop.threads[i];
        struct stack *stack = &standstill->stacks[i];
        if (thread->state != TRACEE_STOPPED)
            continue;
        if (stack->is_whole && !stack->is_unwinding)
            thunks_remove(stack, closing->core, thread);
        bool needs_hooks =
            stack->has_core_frames || thunks_may_remain(stack, closing->core, thread);
        closing->keeps_hooks |= needs_hooks;
        standstill->needs_rest |=
            needs_hooks && cpu_is_waiting(thread->process, &thread->registers);
    }
    if (closing->keeps_hooks)
        return now_ns() < closing->deadline_ns
                   ? error_set(err, -EAGAIN, "a thread of it is in a call that hwprof has wrapped")
                   : 0;
    return switch_off(closing->core, standstill, err);
}

/* Gives the reply to JOB_RELEASE, unless the hooks have to stay. */
static int close_session(struct core *core, bool is_forced, struct message *released,
                         struct error *err)
{
    struct closing closing = {core, .is_forced = is_forced};
    int error = 0;
    if (core->status.state == AGENT_AWAKE || core->status.state == AGENT_CLOSING)
        error = standstill_run(core, NULL, 0, end_session, &closing, err);
    if (!error && core->status.state == AGENT_CLOSING) {
        await_unwinders(&closing);
        closing.deadline_ns = now_ns() + CORE_FRAMES_PATIENCE_NS;
        error = standstill_run(core, NULL, 0, remove_hooks, &closing, err);
    }
    free(closing.running);
    if (!error && closing.keeps_hooks)
        say("process %d is no longer measured, but a thread of it is still in a call that hwprof "
            "has wrapped, so two hooks for unwinders stay; a later detach removes them",
            core->process->pid);
    return error || closing.keeps_hooks ? error : agent_run_plain(core, JOB_RELEASE, released, err);
}

/* A fork may have copied the core in the midst of a job, and then its variables cannot be trusted.
 * It has no patch in these states, so a little memory is all that is lost. */
static bool drop_if_torn(struct core *core)
{
    bool is_torn = core->status.tid &&
                   (core->status.state == AGENT_STARTED || core->status.state == AGENT_CLOSED);
    if (is_torn)
        CORE_SET(core, state, AGENT_ASLEEP);
    return is_torn;
}

int detach_finish_earlier(struct core *core, struct error *err)
{
    return !core->start || core->status.state == AGENT_ASLEEP || drop_if_torn(core)
               ? 0
               : close_session(core, true, NULL, err);
}

struct detachment {
    struct selection_edit edit;
    bool has_found, has_removed;
};

static int detach_all(struct core *core, struct error *err)
{
    AUTO_MESSAGE struct message released = message_new(&message_libc, 0);
    if (close_session(core, false, &released, err) < 0)
        return err->code;
    tell("detached %d 0 0 %s", core->process->pid, message_get_text(&released));
    return true;
}

static int remove_selectors(struct core *core, const struct message *request, struct error *err)
{
    struct change change;
    int error = change_prepare(&change, core, request, 0, err);
    if (error)
        change_cancel(core);
    error = error ?: change_commit(&change, "changed", err);
    bool has_removed = change.removed_count;
    change_free(&change);
    return error ?: has_removed;
}

static int visit(struct core *core, void *context, struct error *err)
{
    struct detachment *detachment = context;
    bool ends_session = core->is_injected && detachment->edit.kind == EDIT_REMOVE &&
                        !detachment->edit.selectors.count;
    if (ends_session ? core->status.state == AGENT_ASLEEP || drop_if_torn(core)
                     : !core_has_session(core))
        return 0;
    detachment->has_found = true;
    AUTO_MESSAGE struct message request = message_new(&message_libc, 0);
    if (!ends_session && !selection_put_edited(core, &detachment->edit, &request))
        return 0;
    struct filters filters;
    int result = filters_check(&filters, core->process, NULL, err);
    filters_free(&filters);
    result = result ?: ends_session ? detach_all(core, err) : remove_selectors(core, &request, err);
    detachment->has_removed |= result > 0;
    return result < 0 ? result : true;
}

int detach(const struct targets *targets, bool takes_back, struct error *err)
{
    struct detachment detachment = {0};
    int error = selection_parse(&detachment.edit, takes_back ? EDIT_TAKE_BACK : EDIT_REMOVE, err)
                    ?: family_visit(targets, "detach from", visit, &detachment, err);
    if (!error && !detachment.has_found)
        error = error_set(err, -ENOENT, "nothing is attached to process %d", targets->pid);
    if (!error && !takes_back && !detachment.has_removed && detachment.edit.selectors.count)
        error =
            error_set(err, -ENOENT, "no function that is measured in process %d matches '%.200s'",
                      targets->pid, getenv("HWPROF_FUNCS"));
    selectors_free(&detachment.edit.selectors);
    return error;
}
