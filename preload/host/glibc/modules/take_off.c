#include "preload/host/glibc/modules/take_off.h"

#include "preload/code/site_table.h"
#include "preload/code/text.h"
#include "preload/host/glibc/agent.h"
#include "preload/host/glibc/modules/lock.h"
#include "preload/host/glibc/side_stack.h"
#include "preload/host/glibc/threads.h"
#include "preload/os/seccomp.h"
#include "preload/os/syscall.h"
#include "preload/recording/notes.h"

#include <linux/futex.h>
#include <string.h>
#include <sys/mman.h>

struct job {
    struct recording *recording;
    struct site *site;
    bool is_settled;
};

static bool may_unprotect;

void take_off_prepare(void)
{
    may_unprotect =
        ARCH_CODE_STORE_BYTES != 0 &&
        seccomp_survives(SYS_futex,
                         (const long[6]){0, FUTEX_WAKE_OP_PRIVATE}) && /* sys_try_write */
        seccomp_survives(SYS_mprotect, (const long[6]){0, 0, PROT_READ | PROT_WRITE | PROT_EXEC});
}

static bool restore(const struct patch_write *jump)
{
    if (memcmp((const void *)jump->address, jump->after, jump->size) != 0)
        return false; /* a debugger has a breakpoint there */
    bool is_written = false;
    if (host_thread_count() == 1) {
        struct code_writer writer = code_open();
        is_written = code_write_by_kernel(&writer, jump->address, jump->before, jump->size);
        code_close(&writer);
    }
    return is_written ||
           (may_unprotect && code_write_at_once(jump->address, jump->before, jump->size));
}

static void take_off_parts(const struct site *whole)
{
    SITE_TABLE_FOR_EACH (part, &whole->module->sites)
        if (part->whole == whole && part->jump && restore(part->jump))
            part->jump = NULL;
}

static void take_off_function(struct recording *recording, struct site *site)
{
    static bool has_warned;
    const struct patch_write *jump = site->jump;
    site->jump = NULL;
    site->flags |= HWP_FUNCTION_TAKEN_OFF; /* first, as another thread may fork at any moment */
    if (!restore(jump)) {
        site->flags &= ~(uint32_t)HWP_FUNCTION_TAKEN_OFF;
        notes_warn(recording, &has_warned,
                   "the budget may not hold: counting alone costs more, and the probes of some hot "
                   "functions cannot be taken off safely; leave those out with !");
        return;
    }
    site_note_taken_off(recording, site, clock_now());
    if (site->flags & HWP_FUNCTION_SPLIT)
        take_off_parts(site);
}

/* Signals are blocked, so no handler runs half of a jump or leaves with the lock. */
static void run_job(void *context)
{
    struct job *job = context;
    if (!modules_lock_for_agent(false))
        return;
    job->is_settled = !agent_mailbox.status.is_changing;
    if (job->is_settled && site_can_be_taken_off(job->site))
        take_off_function(job->recording, job->site);
    modules_unlock();
}

bool take_off(struct thread *thread, struct site *site)
{
    struct job job = {thread->recording, site, false};
    run_on_stack(thread->side_stack_end, run_job, &job);
    return job.is_settled;
}
