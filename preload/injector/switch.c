#include "preload/injector/switch.h"

#include "common/util/push.h"
#include "common/util/util.h"
#include "preload/injector/agent.h"
#include "preload/injector/rewrite.h"

/* A place where the host will go on: a thread's pc, or one in a signal frame. */
struct resumption {
    struct tracee *thread; /* NULL for a signal frame */
    uint64_t place, pc;
};

struct resumptions {
    struct resumption *items;
    size_t count;
};

static bool list_resumptions(struct resumptions *list, const struct standstill *standstill)
{
    int error = 0;
    for (size_t i = 0; i < standstill->stop.count; i++) {
        struct tracee *thread = &standstill->stop.threads[i];
        const struct stack *stack = &standstill->stacks[i];
        if (thread->state != TRACEE_STOPPED)
            continue;
        error |= TRY_PUSH(list->items, list->count,
                          (struct resumption){thread, .pc = cpu_pc(&thread->registers)});
        for (const struct signal_return *signal = stack->signals;
             signal < END_OF(stack->signals, stack->signal_count); signal++)
            if (signal->is_sure || !standstill->insists)
                error |= TRY_PUSH(list->items, list->count,
                                  (struct resumption){NULL, signal->place, signal->pc});
    }
    return !error;
}

/* A thread in a module's code may stand in bytes that are about to change, so it moves before they
 * do. One in an old trampoline is safe there, and may move to bytes that have yet to be restored.
 */
static void move(const struct process *process, const struct resumptions *list,
                 const uint64_t *wanted, bool from_trampolines)
{
    for (size_t i = 0; i < list->count; i++) {
        const struct resumption *item = &list->items[i];
        const struct mapping *source = process_mapping_at(process, item->pc);
        if (wanted[i] == item->pc || from_trampolines != (!source || !*source->path))
            continue;
        if (item->thread) {
            cpu_move(&item->thread->registers, wanted[i]);
            tracee_set_registers(item->thread, &item->thread->registers);
        } else {
            process_write(process, item->place, &wanted[i], sizeof *wanted);
        }
    }
}

int switch_code(struct core *core, struct standstill *standstill, enum agent_switch_kind kind,
                struct error *err)
{
    struct resumptions list = {0};
    bool is_listed = list_resumptions(&list, standstill);
    AUTO_FREE struct resumption *items = list.items;
    AUTO_FREE uint64_t *masks = calloc(list.count + 1, sizeof *masks);
    if (!is_listed || !masks)
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it does not see AUTO_FREE
        return error_set(err, -ENOMEM, "out of memory");
    AUTO_MESSAGE struct message message = message_new(&message_libc, 0);
    struct agent_switch how = {kind, standstill->insists, (uint32_t)list.count,
                               (uint32_t)list.count};
    message_put(&message, &how, sizeof how);
    for (size_t i = 0; i < list.count; i++) {
        message_put_number(&message, items[i].pc);
        masks[i] = items[i].thread ? tracee_signal_mask(items[i].thread) : 0;
    }
    message_put(&message, masks, list.count * sizeof *masks);
    if (agent_run(core, standstill_any_thread(standstill), JOB_SWITCH, &message, err) < 0)
        return err->code;
    const uint64_t *wanted = message_get(&message, list.count * sizeof *wanted);
    const uint64_t *wanted_masks = message_get(&message, list.count * sizeof *wanted_masks);
    if (message.failed)
        return error_set(err, -EBADMSG, "its reply is cut short");
    move(core->process, &list, wanted, false);
    rewrite_groups(core->process, &message);
    move(core->process, &list, wanted, true);
    for (size_t i = 0; i < list.count; i++)
        if (items[i].thread && wanted_masks[i] != masks[i])
            tracee_set_signal_mask(items[i].thread, wanted_masks[i]);
    CORE_SET(core, is_changing, false);
    return 0;
}
