/* init: the library's constructor. It reads the settings and patches what is loaded, before any
 * constructor of the host runs.
 *
 * This folder connects the core, which calls no libc, to a process that runs on glibc. It learns of
 * the host's forks, threads and dlopens through hooks/, has modules/ patch each module with a plan
 * from the monitor, and reaches libc from the probe and the hooks through side_stack.h. */
#include "preload/host/glibc/agent.h"
#include "preload/host/glibc/configure.h"
#include "preload/host/glibc/handover.h"
#include "preload/host/glibc/hooks/inline_calls.h"
#include "preload/host/glibc/identity.h"
#include "preload/host/glibc/inherited_filter.h"
#include "preload/host/glibc/log_line.h"
#include "preload/host/glibc/modules/misses.h"
#include "preload/host/glibc/modules/modules.h"
#include "preload/host/glibc/modules/selectors.h"
#include "preload/host/glibc/modules/unwind_rules.h"
#include "preload/host/glibc/monitor/launch.h"
#include "preload/host/glibc/process.h"
#include "preload/host/glibc/run.h"
#include "preload/host/glibc/side_stack.h"
#include "preload/host/glibc/signals/signals.h"
#include "preload/os/clock.h"
#include "preload/os/own_stack.h"
#include "preload/probe/tls.h"
#include "preload/recording/event_set.h"
#include "preload/recording/notes.h"

#include <errno.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>

/* Warnings from reading the settings, kept until the recording exists. */
static struct {
    const char *texts[40];
    size_t count;
} warnings;

static void warn(const char *text)
{
    if (warnings.count < COUNT_OF(warnings.texts))
        warnings.texts[warnings.count++] = memory_keep_text(text);
}

static void give_up(struct error *err)
{
    configure_defaults();
    error_prefix(err, "nothing is measured");
    warn(err->text);
}

static void read_settings(void)
{
    struct error err;
    if (configure(warn, &err) < 0) {
        give_up(&err);
        return;
    }
    misses_open();
    if (current_recording()->settings.stacks_one_in && unwind_rules_start(&err) < 0) {
        current_recording()->settings.stacks_one_in = 0;
        error_prefix(&err, "no stacks are taken");
        warn(err.text);
    }
}

static void start(void *argv)
{
    const char *selectors = getenv("HWPROF_FUNCS") ?: "";
    arch_start(getauxval(AT_HWCAP));
    memory_page_size = getauxval(AT_PAGESZ);
    own_stack_start(getauxval(AT_RANDOM)); /* bytes that the kernel left above the first frame */
    own_stack_top();
    clock_start();
    process_start();
    run_join(getenv(RUN_VARIABLE), getenv("HWPROF_OUTPUT"));
    char **after_arguments = argv;
    while (*after_arguments++)
        continue;
    run_export(after_arguments);
    identity_remember(argv, selectors);
    monitor_find();
    struct error err;
    if (!handover_is_needed())
        read_settings();
    else if (handover(argv, &err) < 0)
        give_up(&err);
    else
        return;
    log_start(current_recording()->settings.quiet, run.log);
    event_set_sort(current_events());
    if (run.is_first || !selectors_are_known()) {
        bool recording = process_open_recording();
        for (size_t i = 0; i < warnings.count; i++)
            notes_warn(current_recording(), NULL, warnings.texts[i]);
        if (!recording)
            return;
    }
    if (!selectors_are_known())
        return;
    modules_start();
    agent_mailbox.status.run_setting = (uintptr_t)run_setting();
    agent_mailbox.status.state = AGENT_AWAKE;
}

/* Initialises the host's allocator on the host's own stack. The loader calls that allocator for us
 * later, and a sanitizer's, which starts up on its first call, takes the stack that it then runs on
 * for the main thread's. AddressSanitizer also aborts if a named library precedes it and so might
 * replace its functions. This library replaces none, so it hides its name for the moment.
 * glibc's own allocator is left alone: it calls getrandom, which a filter may forbid. */
static void wake_allocator(void)
{
    extern void *__libc_malloc(size_t size);
    void *(*volatile hosts_malloc)(size_t) = malloc;
    if (hosts_malloc == __libc_malloc)
        return;
    struct link_map *self = _r_debug.r_map;
    while (self && self->l_ld != _DYNAMIC)
        self = self->l_next;
    if (!self)
        return;
    char *name = self->l_name;
    int host_errno = errno;
    self->l_name = name + strlen(name);
    signal_fence();
    void *volatile block = malloc(1);
    free(block);
    signal_fence();
    self->l_name = name;
    errno = host_errno;
}

/* The library is linked with -z initfirst, so not even libc has set `environ` yet. */
__attribute__((constructor)) static void on_load(int argc, char **argv, char **envp)
{
    (void)argc;
    if (!environ)
        environ = envp;
    /* A set-user-ID program must not write files where its caller says. */
    if (!environ || getauxval(AT_SECURE))
        return;
    wake_allocator();
    run_heed_filters(getenv(RUN_VARIABLE));
    inherited_filter_try();
    run_on_side_stack(start, argv);
    signals_start();
    inline_calls_fail_safe();
}
