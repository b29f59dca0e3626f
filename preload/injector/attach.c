/* attach: adds the user's selectors to each of the targets.
 *
 * The first pass changes only the processes in which a selector matches, so that a typo changes
 * none. If there are any, a second pass takes in the others, which may yet load a library or
 * execute a program that matches. */
#include "preload/injector/injector.h"

#include "common/util/push.h"
#include "preload/injector/agent.h"
#include "preload/injector/change.h"
#include "preload/injector/detach.h"
#include "preload/injector/family.h"
#include "preload/injector/selection.h"
#include "preload/injector/start.h"

enum { MISSES_SHOWN = 10, ATTEMPTS_MAX = 20 };

struct attachment {
    struct selection_edit edit;
    struct run run;
    struct message configuration; /* empty until a session needs it */
    struct outcome {
        const char *selector;
        bool is_matched;
        char *explanation;
    } * outcomes; /* of the selectors that add */
    size_t outcome_count;
    bool has_matched, has_passed_over, takes_all;
};

/* Its loader has yet to map the library, which is about to do the same work. */
static bool is_about_to_preload(const struct process *process, enum agent_libc libc)
{
    AUTO_FREE char **environment = start_read_strings(process->live_tid, "environ");
    const char *preload = start_find_variable(environment, "LD_PRELOAD");
    for (size_t i = 0; i < process->mapping_count; i++)
        if (!strncmp(basename(process->mappings[i].path), "libc.so", strlen("libc.so")))
            return false;
    return agent_libc_preloads(libc) && preload && strstr(preload, "libhwprof.so");
}

static int start_attached(struct attachment *attachment, struct core *core,
                          const struct filters *filters, struct error *err)
{
    char program[64];
    enum agent_libc libc;
    snprintf(program, sizeof program, "/proc/%d/exe", core->process->live_tid);
    if (start_check_program(program, &libc, err) < 0)
        return err->code;
    if ((core->start && !core->is_injected) || is_about_to_preload(core->process, libc))
        return error_set(err, -EAGAIN, "it preloads libhwprof.so, which has not started in it");
    if (detach_finish_earlier(core, err) < 0 ||
        run_provide_monitor(&attachment->run, core->process, err) < 0 ||
        (!attachment->configuration.size &&
         run_configure(&attachment->run, environ, &attachment->configuration, err) < 0))
        return err->code;
    struct start start = {{libc, .is_attached = true},
                          &attachment->run,
                          filters,
                          environ,
                          .configuration = &attachment->configuration};
    return start_session(core, &start, err);
}

/* Returns whether any selector has matched. With none that adds, regions may still be measured. */
static bool note_outcomes(struct attachment *attachment, const struct change *change)
{
    bool has_matched = !attachment->outcome_count;
    for (size_t i = 0; i < attachment->outcome_count; i++) {
        struct outcome *outcome = &attachment->outcomes[i];
        const char *miss = change->misses[i];
        outcome->is_matched |= !miss;
        has_matched |= !miss;
        if (miss && !outcome->explanation)
            outcome->explanation = strdup(miss);
    }
    attachment->has_matched |= has_matched;
    return has_matched;
}

static void tell_new_selectors(const struct selectors *selectors, const struct core *core)
{
    for (size_t i = 0; core_has_session(core) && i < selectors->count; i++)
        if (!selection_has(core, selectors->items[i].text))
            tell("added %s", selectors->items[i].text);
}

static int add_selectors(struct attachment *attachment, struct core *core, struct message *request,
                         struct error *err)
{
    struct filters filters;
    struct change change = {0};
    bool is_new = !core_has_session(core);
    if (is_new) {
        message_put_number(request, false);
        message_put_number(request, 0);
    }
    int error = filters_check(&filters, core->process, NULL, err);
    bool may_borrow = !error;
    error = error ?: is_new ? start_attached(attachment, core, &filters, err) : 0;
    error = error ?: change_prepare(&change, core, request, attachment->outcome_count, err);
    bool is_wanted = !error && (note_outcomes(attachment, &change) || attachment->takes_all);
    if (is_wanted)
        error = change_commit(&change, is_new ? "attached" : "changed", err);
    else if (may_borrow)
        change_cancel(core);
    attachment->has_passed_over |= !error && !is_wanted;
    attachment->run.is_first &= !(is_new && is_wanted && !error);
    change_free(&change);
    filters_free(&filters);
    return error ?: is_wanted;
}

static int add_if_lacking(struct attachment *attachment, struct core *core, struct error *err)
{
    AUTO_MESSAGE struct message request = message_new(&message_libc, 0);
    if (!core_has_session(core) || selection_put_edited(core, &attachment->edit, &request) ||
        (!attachment->takes_all && !attachment->has_matched))
        return add_selectors(attachment, core, &request, err);
    return 0;
}

/* Until the loader has its hook, a library may be unloaded while the agent reads it. */
static int visit(struct core *core, void *context, struct error *err)
{
    struct attachment *attachment = context;
    if (!attachment->takes_all)
        tell_new_selectors(&attachment->edit.selectors, core);
    int result = -EFAULT;
    for (int attempt = 0; attempt < ATTEMPTS_MAX && result == -EFAULT; attempt++)
        result = add_if_lacking(attachment, core, err);
    return result;
}

static void say_misses(const struct attachment *attachment)
{
    size_t count = 0;
    for (size_t i = 0; i < attachment->outcome_count; i++) {
        const struct outcome *outcome = &attachment->outcomes[i];
        if (!outcome->is_matched && outcome->explanation && ++count <= MISSES_SHOWN)
            say("'%.200s' matches nothing%s%s", outcome->selector,
                *outcome->explanation ? ": " : "", outcome->explanation);
    }
    if (count > MISSES_SHOWN)
        say("%zu more selectors match nothing", count - MISSES_SHOWN);
}

static int attach_all(struct attachment *attachment, const struct targets *targets,
                      struct error *err)
{
    if (run_parse(&attachment->run, getenv(RUN_VARIABLE), err) < 0 ||
        selection_parse(&attachment->edit, EDIT_ADD, err) < 0)
        return err->code;
    for (size_t i = 0; i < attachment->edit.selectors.count; i++) {
        const struct selector *selector = &attachment->edit.selectors.items[i];
        if (!selector->excludes && TRY_PUSH(attachment->outcomes, attachment->outcome_count,
                                            (struct outcome){.selector = selector->text}) < 0)
            return error_set(err, -ENOMEM, "out of memory");
    }
    run_set_ancestor(&attachment->run, targets->pid);
    if (family_visit(targets, "attach to", visit, attachment, err) < 0)
        return err->code;
    attachment->takes_all = true;
    if (attachment->has_matched && attachment->has_passed_over &&
        family_visit(targets, "attach to", visit, attachment, err) < 0)
        say("%s", err->text);
    say_misses(attachment);
    return attachment->has_matched
               ? 0
               : error_set(err, -ENOENT, "nothing is attached, and process %d is as it was",
                           targets->pid);
}

int attach(const struct targets *targets, struct error *err)
{
    struct attachment attachment = {.configuration = message_new(&message_libc, 0)};
    int error = attach_all(&attachment, targets, err);
    for (size_t i = 0; i < attachment.outcome_count; i++)
        free(attachment.outcomes[i].explanation);
    free(attachment.outcomes);
    message_free(&attachment.configuration);
    selectors_free(&attachment.edit.selectors);
    return error;
}
