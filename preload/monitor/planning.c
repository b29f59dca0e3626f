/* planning: makes the patch set of a host's module, and explains the selectors that match nothing.
 */
#include "common/plan/arguments.h"
#include "common/plan/build_set.h"
#include "common/plan/planner.h"
#include "common/util/util.h"
#include "preload/monitor/monitor.h"
#include "preload/monitor/selection.h"
#include "preload/monitor/tasks.h"

#include <malloc.h>

enum { HOOKS_MAX = 1024, STUB_BYTES_MAX = 256, LARGE_MODULE_BYTES = 8 << 20 };

static uint64_t ask_number(const struct connection *connection, enum message_type type,
                           uint64_t number)
{
    struct message question = message_new(&message_libc, type);
    message_put_number(&question, number);
    connection_ask(connection, &question);
    number = message_get_number(&question);
    message_free(&question);
    return number;
}

static uint64_t resolve_ifunc(void *connection, uint64_t resolver_file_vaddr)
{
    return ask_number(connection, QUESTION_IFUNC, resolver_file_vaddr);
}

static size_t get_hooks(struct message *request, struct plan_hook hooks[HOOKS_MAX])
{
    size_t count = message_get_count(request);
    request->failed |= count > HOOKS_MAX;
    for (size_t i = 0; i < count && !request->failed; i++) {
        hooks[i] = (struct plan_hook){.symbol = message_get_text(request)};
        hooks[i].module = message_get_text_or_null(request);
        uint64_t flags = message_get_number(request);
        hooks[i].is_of_heap = flags & PLAN_HOOK_OF_HEAP;
        hooks[i].is_patched = flags & PLAN_HOOK_PATCHED;
        hooks[i].sees_return = flags & PLAN_HOOK_SEES_RETURN;
    }
    return count;
}

static void put_matches(struct message *reply, struct planner *planner)
{
    size_t count = 0;
    for (size_t i = 0; i < planner_selector_count(planner); i++)
        count += planner_selector_matched(planner, i) || planner_selector_excluded(planner, i);
    message_put_number(reply, count);
    for (size_t i = 0; i < planner_selector_count(planner); i++) {
        bool is_matched = planner_selector_matched(planner, i);
        if (!is_matched && !planner_selector_excluded(planner, i))
            continue;
        message_put_number(reply, i);
        message_put_text(reply, is_matched ? NULL : planner_explain_miss(planner, i));
    }
}

static void put_set(struct message *reply, const struct patch_set *set)
{
    const struct patch_set_counts *counts = &set->counts;
    message_put(reply, counts, sizeof *counts);
    message_put(reply, set->functions, counts->functions * sizeof *set->functions);
    message_put(reply, set->writes, counts->writes * sizeof *set->writes);
    message_put(reply, set->origins, counts->origins * sizeof *set->origins);
    message_put(reply, set->go_points, counts->go_points * sizeof *set->go_points);
    message_put(reply, set->image, counts->image_bytes);
    message_put(reply, set->texts, counts->text_bytes);
}

static void plan_module(const struct connection *connection, struct planner *planner,
                        const struct plan_request *module, const struct plan_options *options,
                        struct message *reply)
{
    struct plan *plan;
    struct error err;
    if (planner_plan(planner, module, &plan, &err) < 0) {
        reply_failure(reply, "%s", err.text);
        return;
    }
    message_put_text(reply, plan->build_id);
    message_put_text(reply, plan->unseen_heap);
    message_put_number(reply, plan->foreign_count);
    message_put(reply, plan->foreign, plan->foreign_count * sizeof *plan->foreign);
    put_matches(reply, planner);

    struct arguments **arguments = arguments_plan(planner, module, plan);
    struct build_request request = {options->load_bias, options->probe_stub_bytes,
                                    options->hook_stub_bytes, module->hooks, arguments};
    size_t room = build_set_room(plan, &request);
    struct patch_set set;
    if (build_set(&set, plan, &request, room ? ask_number(connection, QUESTION_RESERVE, room) : 0))
        reply->failed = true;
    else
        put_set(reply, &set);
    build_set_free(&set);
    arguments_free(arguments, plan);
    plan_free(plan);
}

static int proc_pid_of(const struct connection *connection)
{
    struct tasks tasks;
    tasks_open(&tasks, connection->peer.pid);
    int pid = tasks.proc_pid ?: -1;
    tasks_close(&tasks);
    return pid;
}

void serve_plan(const struct connection *connection, struct message *request, struct message *reply)
{
    struct selection selection = selection_take(request);
    struct plan_hook hooks[HOOKS_MAX];
    struct plan_request module = {.hooks = hooks, .context = (void *)connection};
    selection_get_module(request, &module);
    const struct plan_options *options = message_get(request, sizeof *options);
    module.hook_count = get_hooks(request, hooks);
    request->failed |= !selection.planner || !options || request->fd < 0 ||
                       (options->probe_stub_bytes | options->hook_stub_bytes) >= STUB_BYTES_MAX;
    if (options && !request->failed) {
        char passed_file[64];
        snprintf(passed_file, sizeof passed_file, "/proc/self/fd/%d", request->fd);
        module.open_path = access(passed_file, F_OK) ? NULL : passed_file;
        module.go_hooks = options->go_hooks;
        module.proc_pid = module.is_program ? proc_pid_of(connection) : -1;
        selection.planner->has_coroutines = options->has_coroutines;
        module.shadow_stack = options->shadow_stack;
        module.resolve_ifunc = options->can_resolve_ifuncs ? resolve_ifunc : NULL;
        plan_module(connection, selection.planner, &module, options, reply);
    }
    selection_give_back(&selection);
    if (lseek(request->fd, 0, SEEK_END) > LARGE_MODULE_BYTES)
        malloc_trim(0);
}

void serve_explain(const struct connection *connection, struct message *request,
                   struct message *reply)
{
    (void)connection;
    struct selection selection = selection_take(request);
    request->failed |= !selection.planner;
    for (size_t left = message_get_count(request); left && !request->failed; left--) {
        struct plan_request module = {0};
        selection_get_module(request, &module);
        reply->failed |= !planner_note_module(selection.planner, &module);
    }
    for (size_t left = message_get_count(request); left && !request->failed; left--) {
        uint64_t index = message_get_number(request);
        request->failed |= index >= planner_selector_count(selection.planner);
        if (!request->failed)
            message_put_text(reply, planner_explain_miss(selection.planner, index));
    }
    selection_give_back(&selection);
}
