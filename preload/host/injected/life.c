#include "preload/host/glibc/variant.h"

#include "preload/collect/heap_balance.h"
#include "preload/host/glibc/agent.h"
#include "preload/host/glibc/configure.h"
#include "preload/host/glibc/hooks/inline_calls.h"
#include "preload/host/glibc/identity.h"
#include "preload/host/glibc/log_line.h"
#include "preload/host/glibc/modules/loader.h"
#include "preload/host/glibc/modules/misses.h"
#include "preload/host/glibc/modules/modules.h"
#include "preload/host/glibc/modules/reselect.h"
#include "preload/host/glibc/modules/unwind_rules.h"
#include "preload/host/glibc/process.h"
#include "preload/host/glibc/run.h"
#include "preload/host/glibc/signals/action.h"
#include "preload/host/glibc/signals/mask.h"
#include "preload/host/glibc/signals/signals.h"
#include "preload/host/injected/injected.h"
#include "preload/os/clock.h"
#include "preload/os/own_stack.h"
#include "preload/os/seccomp.h"
#include "preload/probe/open_calls.h"
#include "preload/recording/notes.h"

#include <linux/close_range.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

/* The linker gives these. */
extern char __bss_start[] __attribute__((visibility("hidden")));
extern char lasting_start[] __attribute__((visibility("hidden")));

/* Only x86-64 needs one. */
extern const char arch_signal_restorer[] __attribute__((weak, visibility("hidden")));

static enum agent_libc libc;
static struct module *closed_modules; /* signal handlers no longer find these */

/* musl's loader would fail on the library, so the injector has taken it out of LD_PRELOAD. */
bool variant_passes_on_preload(void)
{
    return !run.is_attached && libc != AGENT_MUSL;
}

const char *variant_libc_pattern(void)
{
    return libc == AGENT_GLIBC ? HOOK_LIBC : libc == AGENT_MUSL ? "ld-musl-*" : NULL;
}

bool variant_enter_agent(void)
{
    return true;
}

void variant_leave_agent(void)
{
}

/* The injector writes the variables that have initial values. Whole pages are dropped, and so cost
 * no memory until they are used again. */
static void zero_variables(void)
{
    uintptr_t start = (uintptr_t)__bss_start, end = (uintptr_t)lasting_start;
    uintptr_t first_page = round_up(start, MEMORY_PAGE_MAX),
              last_page = end - end % MEMORY_PAGE_MAX;
    if (sys(madvise, (long)first_page, (long)(last_page - first_page), MADV_DONTNEED))
        last_page = first_page;
    memset((void *)start, 0, first_page - start);
    memset((void *)last_page, 0, end - last_page);
}

static void *keep_bytes(struct message *request)
{
    size_t size = message_get_number(request);
    const void *bytes = message_get(request, size);
    void *copy = bytes ? memory_keep(size) : NULL;
    return copy ? memcpy(copy, bytes, size) : NULL;
}

static char **keep_texts(struct message *request)
{
    size_t count = message_get_count(request);
    char **texts = memory_keep((count + 1) * sizeof *texts);
    for (size_t i = 0; texts && i < count; i++)
        texts[i] = (char *)memory_keep_text(message_get_text(request));
    return texts;
}

static void take_filters(struct message *request)
{
    for (size_t left = message_get_count(request); left; left--) {
        size_t size = message_get_number(request);
        struct sock_fprog program = {(unsigned short)(size / sizeof *program.filter),
                                     (struct sock_filter *)message_get(request, size)};
        seccomp_add(&program);
    }
}

static void wrap_signal_actions(void)
{
    action_set_restorer((uintptr_t)arch_signal_restorer);
    struct signal_action action;
    for (int signal = 1; signals_are_wrapped && signal < NSIG; signal++)
        if (action_swap(signal, NULL, &action) && action_wrap_again(signal, &action))
            action_swap(signal, &action, NULL);
}

static void unwrap_signal_actions(void)
{
    struct signal_action action;
    for (int signal = 1; signals_are_wrapped && signal < NSIG; signal++)
        if (action_swap(signal, NULL, &action) && action_unwrap(&action))
            action_swap(signal, &action, NULL);
}

static void warn(const char *text)
{
    if (run.is_first && process_open_recording())
        notes_warn(current_recording(), NULL, text);
}

/* The core's own `environ` is a copy. */
static void pass_run_on(char **programs_environment)
{
    char **own = environ;
    environ = programs_environment ?: own;
    run_export(NULL);
    environ = own;
}

static void publish_inheritance(void)
{
    struct agent_status *status = &agent_mailbox.status;
    status->settings = run.is_attached ? (uintptr_t)&current_recording()->settings : 0;
    status->events = (uintptr_t)&current_events()->list;
    status->run_setting = (uintptr_t)run_setting();
    status->selector_text = (uintptr_t)identity_add_selectors("");
}

static void start_at_exec(void)
{
    log_start(current_recording()->settings.quiet || run.is_attached, run.log);
    log_divert(NULL);
    if (run.is_first && !process_open_recording())
        return;
    modules_start();
    wrap_signal_actions();
    inline_calls_fail_safe();
    agent_mailbox.status.state = AGENT_AWAKE;
}

int variant_start(struct message *request, struct error *err)
{
    const struct agent_start *start = message_get(request, sizeof *start);
    zero_variables(); /* the child of a fork may have got them half set */
    memory_avoids_locking = start && start->locks_memory;
    take_filters(request);
    agent_mailbox.status.state = AGENT_STARTED;
    const Elf64_auxv_t *vector = keep_bytes(request);
    char **arguments = keep_texts(request), **environment = keep_texts(request);
    if (!start || !vector || !arguments || !environment)
        return error_set(err, -ENOMEM, "it is out of memory");
    if (!start->is_at_exec)
        sys(close_range, 0, UINT32_MAX, CLOSE_RANGE_UNSHARE);
    if (start->has_all_filters)
        seccomp_skip_trials();
    libc = start->libc;
    libc_start(vector, environment);
    arch_start(getauxval(AT_HWCAP));
    memory_page_size = getauxval(AT_PAGESZ);
    own_stack_start(getauxval(AT_RANDOM)); /* bytes that the kernel left above the first frame */
    clock_start();
    process_start();
    run_join(getenv(RUN_VARIABLE), getenv("HWPROF_OUTPUT"));
    run.is_attached = start->is_attached;
    pass_run_on((char **)start->environment);
    identity_remember(arguments, getenv("HWPROF_FUNCS") ?: "");
    bool has_configuration = request->read_at < request->size;
    if ((has_configuration ? configure_take_reply(request, warn, err) : configure(warn, err)) < 0)
        return err->code;
    misses_open();
    if (current_recording()->settings.stacks_one_in && unwind_rules_start(err) < 0)
        return err->code;
    event_set_sort(current_events());
    publish_inheritance();
    if (start->is_at_exec) {
        start_at_exec();
    } else {
        loader_start();
        balance_give_up();
    }
    return 0;
}

static void note_unwinding(void *is_unwinding, uintptr_t distance)
{
    const struct probe_locals *locals = thread_local_add(&probe_locals, distance);
    *(bool *)is_unwinding |= locals->unwinding.exception != NULL;
}

bool variant_is_busy(void)
{
    bool is_unwinding = false;
    thread_local_visit(note_unwinding, &is_unwinding);
    return is_unwinding;
}

static void end_session(void)
{
    for (const struct thread *thread = probe_current->threads; thread; thread = thread->next)
        if (thread->life != LIFE_ENDED)
            open_calls_remove_thunks(thread);
    process_detach();
    unwrap_signal_actions();
    thread_local_reset();
    agent_mark_thread();
}

void variant_switch(enum agent_switch_kind kind, uint64_t *masks, size_t mask_count)
{
    uint32_t *state = &agent_mailbox.status.state;
    bool wakes = kind == SWITCH_SELECTION && *state == AGENT_STARTED;
    bool ends = kind != SWITCH_SELECTION && *state == AGENT_AWAKE;
    for (size_t i = 0; signals_are_wrapped && i < mask_count; i++)
        masks[i] = wakes ? mask_encode(masks[i]) : ends ? mask_decode(masks[i]) : masks[i];
    if (wakes)
        wrap_signal_actions();
    if (ends)
        end_session();
    *state = kind == SWITCH_SELECTION ? AGENT_AWAKE : AGENT_CLOSING;
    if (kind == SWITCH_OFF && module_list) {
        closed_modules = module_list;
        module_list = NULL;
    }
}

int variant_release(struct message *reply, struct error *err)
{
    (void)err;
    char path[PATH_MAX] = "";
    if (probe_current) {
        if (agent_mailbox.status.state == AGENT_STARTED)
            process_detach();
        if (current_recording()->state == HWP_STATE_DETACHED)
            memcpy(path, current_recording()->file.path, sizeof path);
        process_release();
    }
    reselect_release();
    for (struct module *module = closed_modules ?: module_list; module; module = module->next)
        module_code_free(&module->code);
    module_list = NULL;
    seccomp_forget(); /* the injector has checked the system calls that are left */
    memory_unmap_all();
    zero_variables();
    agent_mailbox.status.state = AGENT_ASLEEP;
    agent_mailbox.status.is_changing = false;
    agent_mailbox.status.selection_size = 0;
    message_put_text(reply, path);
    return 0;
}
