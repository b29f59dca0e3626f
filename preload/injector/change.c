#include "preload/injector/change.h"

#include "common/util/push.h"
#include "preload/injector/agent.h"
#include "preload/injector/injector.h"
#include "preload/injector/switch.h"

static bool has_own_session(const struct core *core)
{
    uint32_t phase = 0;
    process_read(core->process, (uint64_t)core->interface.phase, &phase, sizeof phase);
    return phase;
}

static int adopt(struct standstill *standstill, void *core, struct error *err)
{
    agent_send_errand(core, standstill_any_thread(standstill), ERRAND_ADOPT, NULL, 0);
    return has_own_session(core) ? 0 : error_set(err, -EAGAIN, "it has just been forked");
}

static int compare_functions(const void *first, const void *second)
{
    uint64_t a = ((const struct agent_function *)first)->start;
    uint64_t b = ((const struct agent_function *)second)->start;
    return (a > b) - (a < b);
}

static int read_plan(struct change *change, size_t new_count, struct error *err)
{
    struct message *reply = &change->reply;
    change->misses = calloc(new_count + 1, sizeof *change->misses);
    reply->failed |= !change->misses;
    for (size_t i = 0; i < new_count && !reply->failed; i++)
        change->misses[i] = message_get_text_or_null(reply);
    for (size_t left = message_get_count(reply); left && !reply->failed; left--) {
        const struct agent_function *function = message_get(reply, sizeof *function);
        if (function && function->site)
            reply->failed |= TRY_PUSH(change->added, change->added_count, *function) < 0;
        else
            change->removed_count++;
    }
    if (change->added)
        qsort(change->added, change->added_count, sizeof *change->added, compare_functions);
    return reply->failed ? error_set(err, -EBADMSG, "its reply is cut short") : 0;
}

int change_prepare(struct change *change, struct core *core, const struct message *request,
                   size_t new_count, struct error *err)
{
    *change = (struct change){core, .reply = message_new(&message_libc, 0)};
    if (!has_own_session(core) && standstill_run(core, NULL, 0, adopt, core, err) < 0)
        return err->code;
    message_put(&change->reply, request->bytes, request->size);
    change->reply.failed |= request->failed;
    return agent_run(core, NULL, JOB_PREPARE, &change->reply, err)
               ?: read_plan(change, new_count, err);
}

void change_free(struct change *change)
{
    if (change->core)
        message_free(&change->reply);
    free((void *)change->misses);
    free(change->added);
    *change = (struct change){0};
}

static bool needs_errand(const struct change *change, const struct stack *stack)
{
    return stack->call_count || (change->removed_count && (stack->thunk_count || !stack->is_whole));
}

/* Each thread goes on as soon as it can. Those that wait in a system call lose least by being
 * last. */
static int switch_selection(struct standstill *standstill, void *context, struct error *err)
{
    struct change *change = context;
    struct tracee *threads = standstill->stop.threads;
    if (switch_code(change->core, standstill, SWITCH_SELECTION, err) < 0)
        return err->code;
    for (size_t i = standstill->stop.count; i--;) {
        change->blind_count +=
            threads[i].state == TRACEE_STOPPED && !standstill->stacks[i].is_whole;
        if (!needs_errand(change, &standstill->stacks[i]))
            tracee_release(&threads[i]);
    }
    for (int are_waiting = 0; are_waiting <= 1; are_waiting++)
        for (size_t i = 0; i < standstill->stop.count; i++) {
            if (threads[i].state != TRACEE_STOPPED ||
                cpu_is_waiting(change->core->process, &threads[i].registers) != are_waiting)
                continue;
            const struct stack *stack = &standstill->stacks[i];
            change->blind_count +=
                agent_send_errand(change->core, &threads[i], ERRAND_OPEN_CALLS, stack->calls,
                                  stack->call_count) < stack->call_count;
            tracee_release(&threads[i]);
        }
    return 0;
}

/* Returns whether the process has loaded a library that the change has not seen, or an error. */
static int commit_once(struct change *change, struct message *finished, struct error *err)
{
    if (standstill_run(change->core, change->added, change->added_count, switch_selection, change,
                       err) < 0) {
        change_cancel(change->core);
        return err->code;
    }
    message_reset(finished, 0);
    message_put_number(finished, change->blind_count && change->added_count);
    return agent_run(change->core, NULL, JOB_FINISH, finished, err)
               ?: message_get_number(finished) != 0;
}

int change_commit(struct change *change, const char *outcome, struct error *err)
{
    struct core *core = change->core;
    AUTO_MESSAGE struct message finished = message_new(&message_libc, 0), again = finished;
    int result = commit_once(change, &finished, err);
    size_t added_count = change->added_count;
    message_put_number(&again, false);
    message_put_number(&again, UINT64_MAX);
    if (result > 0) { /* it came before the loader had its hook, so there is no third time */
        struct change late;
        result = change_prepare(&late, core, &again, 0, err) ?: commit_once(&late, &finished, err);
        added_count += late.added_count;
        change_free(&late);
    }
    if (result < 0)
        return result;
    tell("%s %d %zu %zu %s", outcome, core->process->pid, added_count, change->removed_count,
         message_get_text(&finished));
    return 0;
}

void change_cancel(struct core *core)
{
    struct error ignored;
    if (core->start && core_refresh(core) && core->status.state == AGENT_STARTED)
        agent_run_plain(core, JOB_RELEASE, NULL, &ignored);
    else if (core_has_session(core) && core->status.is_changing)
        agent_run_plain(core, JOB_CANCEL, NULL, &ignored);
}
