#include "preload/host/glibc/agent.h"

#include "common/control/borrow.h"
#include "preload/code/address_map.h"
#include "preload/collect/wait_hooks.h"
#include "preload/host/glibc/modules/lock.h"
#include "preload/host/glibc/modules/reselect.h"
#include "preload/host/glibc/monitor/connection.h"
#include "preload/host/glibc/process.h"
#include "preload/host/glibc/side_stack.h"
#include "preload/host/glibc/variant.h"
#include "preload/os/lasting.h"
#include "preload/os/log.h"
#include "preload/os/syscall.h"
#include "preload/probe/open_calls.h"
#include "preload/probe/thunks.h"

#include <linux/close_range.h>
#include <string.h>
#include <time.h>

enum { CONTROL_BLOCK_BYTES = 2048, ERRAND_PATIENCE_NS = 500000000 };

LASTING struct agent_mailbox agent_mailbox;

/* As libc lays a thread out. */
static LASTING struct {
    _Alignas(64) char stack[SIDE_STACK_BYTES];
    char below_pointer[CONTROL_BLOCK_BYTES], control_block[CONTROL_BLOCK_BYTES];
} memory;

/* A reply that is too large for the mailbox, until the next job. */
static struct message large_reply;

static void keep_line(const char *line, size_t length)
{
    struct agent_status *status = &agent_mailbox.status;
    if (status->log_size + length > sizeof agent_mailbox.log)
        return;
    memcpy(agent_mailbox.log + status->log_size, line, length);
    status->log_size += length;
}

void agent_mark_thread(void)
{
    tls.in_library = 1;
    tls_publish();
    log_divert(keep_line);
}

static int serve(enum agent_job job, struct message *request, struct message *reply,
                 struct error *err)
{
    switch (job) {
    case JOB_START:
        return variant_start(request, err);
    case JOB_PREPARE:
        /* An empty table of its own, so that the host finds none of its numbers taken. */
        sys(close_range, 0, UINT32_MAX, CLOSE_RANGE_UNSHARE);
        return reselect_prepare(request, reply, err);
    case JOB_CANCEL:
        return reselect_cancel(err);
    case JOB_SWITCH:
        return reselect_switch(request, reply, err);
    case JOB_FINISH:
        return reselect_finish(request, reply, err);
    case JOB_RELEASE:
        return variant_release(reply, err);
    }
    return error_set(err, -EINVAL, "the injector has asked for an unknown job");
}

static void post_reply(struct message *reply)
{
    struct agent_status *status = &agent_mailbox.status;
    status->reply_size = reply->size;
    if (reply->size > sizeof agent_mailbox.request) {
        large_reply = *reply;
        status->reply = (uintptr_t)reply->bytes;
        return;
    }
    if (reply->size)
        memcpy(agent_mailbox.request, reply->bytes, reply->size);
    status->reply = (uintptr_t)agent_mailbox.request;
    message_free(reply);
}

/* Apart from run_job, since the thread pointer changes there. */
__attribute__((noinline)) static void work(void)
{
    struct agent_status *status = &agent_mailbox.status;
    agent_mark_thread();
    if (large_reply.bytes)
        message_free(&large_reply);
    struct message request = {.bytes = (uint8_t *)agent_mailbox.request,
                              .size = status->request_size};
    struct message reply = monitor_unconnected().message;
    struct error err;
    int result = serve(status->job, &request, &reply, &err);
    if (!result && reply.failed)
        result = error_set(&err, -ENOMEM, "it is out of memory");
    if (result) {
        message_reset(&reply, REPLY_FAILED);
        message_put_text(&reply, err.text);
    }
    post_reply(&reply);
    status->result = result;
}

_Noreturn static void run_job(void)
{
    uintptr_t pointer = (uintptr_t)memory.control_block;
    *(uintptr_t *)pointer = pointer;
    *(int32_t *)(pointer + ARCH_TID_SEARCH_FROM) = agent_mailbox.status.tid;
    if (variant_enter_agent()) {
        work();
        variant_leave_agent();
    }
    for (;;)
        arch_syscall(SYS_exit, (const long[6]){0});
}

static void run_errand(struct agent_errand *errand)
{
    if (errand->kind == ERRAND_ADOPT)
        process_adopt();
    else if (errand->kind == ERRAND_REMOVE_THUNKS)
        open_calls_remove_own_thunks(errand->calls, errand->count);
    else
        open_calls_update(errand->calls, errand->count, errand->sp);
    if (errand->kind == ERRAND_OPEN_CALLS)
        wait_hooks_begin_late(errand->system_call, errand->arguments, errand->sp);
    __atomic_store_n(&errand->progress, ERRAND_WAITING, __ATOMIC_SEQ_CST);
    sys(ppoll, 0, 0, (long)&(struct timespec){.tv_nsec = ERRAND_PATIENCE_NS});
    __atomic_store_n(&errand->progress, ERRAND_LEFT, __ATOMIC_SEQ_CST);
}

static int start_in_place(struct message *request, struct error *err)
{
    agent_mark_thread();
    return variant_start(request, err);
}

__attribute__((used)) const struct agent_interface agent_interface = {
    .version = PROTOCOL_VERSION,
    .mailbox = &agent_mailbox,
    .stack_end = memory.below_pointer,
    .thread_pointer = memory.control_block,
    .run_job = run_job,
    .run_errand = run_errand,
    .call_stub = borrow_call,
    .system_call_stub = borrow_system_call,
    .thunks = thunk_pool,
    .thunk_slots = thunk_slots,
    .thunk_count = THUNK_COUNT,
    .thunk_bytes = THUNK_BYTES,
    .thunk_return_offset = THUNK_RETURN_OFFSET,
    .phase = &fork_guard.phase,
    .modules_lock = &modules_lock_holder,
    .start_in_place = start_in_place,
    .origins = address_maps_published,
};
