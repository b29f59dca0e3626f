#include "preload/host/glibc/modules/plan_request.h"

#include "common/elf/arch.h"
#include "preload/code/text.h"
#include "preload/go/go.h"
#include "preload/host/glibc/hooks/hooks.h"
#include "preload/host/glibc/modules/loader.h"
#include "preload/host/glibc/modules/selectors.h"
#include "preload/host/glibc/process.h"
#include "preload/host/glibc/variant.h"
#include "preload/os/syscall.h"

#include <fcntl.h>
#include <string.h>

/* Once a plan has a coroutine, the allocator is watched in the modules that are planned later. */
static bool has_coroutines;

struct asking {
    const struct loaded *loaded;
    struct module_plan *plan;
};

static void answer(void *context, struct message *question)
{
    const struct asking *asking = context;
    const struct loaded *loaded = asking->loaded;
    uint64_t asked = message_get_number(question), result = 0;
    if (question->type == QUESTION_IFUNC && loaded_has_code(loaded, loaded->load_bias + asked, 1)) {
        uintptr_t target = (uintptr_t)arch_call_ifunc_resolver(loaded->load_bias + asked);
        result = loaded_has_code(loaded, target, 1) ? target - loaded->load_bias : 0;
    } else if (question->type == QUESTION_RESERVE) {
        asking->plan->trampolines = code_reserve(loaded_extent(loaded), asked);
        result = asking->plan->trampolines.start;
    }
    message_reset(question, REPLY_DONE);
    message_put_number(question, result);
}

static uint32_t stub_bytes(bool counts_down)
{
    uint8_t code[ARCH_ENTRY_STUB_MAX];
    return arch_emit_entry_stub(code, NULL, counts_down ? 0 : -1).size;
}

static void put_hooks(struct message *request)
{
    size_t count = hooks_count();
    message_put_number(request, count);
    for (size_t i = 0; i < count; i++) {
        const struct hook *hook = hooks_at(i);
        message_put_text(request, hook->symbol);
        bool is_of_libc = hook->module && !strcmp(hook->module, HOOK_LIBC);
        message_put_text(request, is_of_libc ? variant_libc_pattern() : hook->module);
        message_put_number(request, (hook->software_counters & HOOK_HEAP ? PLAN_HOOK_OF_HEAP : 0) |
                                        (hook->before ? PLAN_HOOK_PATCHED : 0) |
                                        (hook->after ? PLAN_HOOK_SEES_RETURN : 0));
    }
}

/* The program's file may have been replaced or deleted since it started. */
static long open_module(const struct loaded *loaded, const char *path)
{
    long flags = O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
    long fd = loaded->is_program && !loader_is_program()
                  ? sys(openat, AT_FDCWD, (long)"/proc/self/exe", flags)
                  : -1;
    return fd >= 0 ? fd : sys(openat, AT_FDCWD, (long)path, flags);
}

/* An upgrade may have replaced the file of a library that was loaded long ago. Its first bytes hold
 * its headers and its build id. */
static bool is_mapped_file(const struct loaded *loaded, long fd)
{
    char head[1024];
    uintptr_t start = loaded_extent(loaded).start;
    long size = sys(pread64, fd, (long)head, sizeof head);
    return size > 0 && (start % memory_page_size || !memcmp(head, (void *)start, (size_t)size));
}

static long open_by_monitor(struct monitor_connection *connection, const struct loaded *loaded)
{
    struct error ignored;
    message_put_number(monitor_begin(connection, REQUEST_MAPPED_FILE), loaded_extent(loaded).start);
    if (monitor_ask(connection, &ignored))
        return -1;
    long fd = connection->message.fd;
    connection->message.fd = -1;
    return fd;
}

/* Not const: the host fills in the image's holes in place. */
static void *get_array(struct message *reply, size_t count, size_t element_size)
{
    return (void *)message_get(reply, count * element_size);
}

static void get_plan(struct module_plan *plan)
{
    struct message *reply = &plan->reply;
    struct patch_set *set = &plan->set;
    plan->build_id = message_get_text(reply);
    plan->unseen_heap = message_get_text_or_null(reply);
    plan->foreign_count = message_get_count(reply);
    plan->foreign = get_array(reply, plan->foreign_count, sizeof *plan->foreign);
    selectors_get_matches(reply);
    const struct patch_set_counts *counts = message_get(reply, sizeof *counts);
    if (!counts)
        return;
    set->counts = *counts;
    set->functions = get_array(reply, counts->functions, sizeof *set->functions);
    set->writes = get_array(reply, counts->writes, sizeof *set->writes);
    set->origins = get_array(reply, counts->origins, sizeof *set->origins);
    set->go_points = get_array(reply, counts->go_points, sizeof *set->go_points);
    set->image = get_array(reply, counts->image_bytes, 1);
    set->texts = get_array(reply, counts->text_bytes, 1);
    for (uint32_t i = 0; !reply->failed && i < counts->functions; i++)
        has_coroutines |= set->functions[i].async.kind == ASYNC_GCC_BODY ||
                          set->functions[i].async.kind == ASYNC_CLANG_BODY;
}

int plan_request(struct monitor_connection *connection, const struct loaded *loaded,
                 const char *path, enum plan_moment moment, struct module_plan *plan,
                 struct error *err)
{
    *plan = (struct module_plan){0};
    long fd = open_module(loaded, path);
    if (moment == PLAN_WHILE_RUNNING && (fd < 0 || !is_mapped_file(loaded, fd))) {
        if (fd >= 0)
            sys(close, fd);
        fd = open_by_monitor(connection, loaded);
        if (fd < 0)
            return error_set(err, -ESTALE,
                             "'%s' has been replaced since it was loaded, or is out of reach; root "
                             "can still read it",
                             path);
    }
    if (fd < 0)
        return error_set(err, (int)fd, "cannot open '%s': %s", path, strerrordesc_np((int)-fd));
    /* A core that is injected at an exec comes before any relocation. */
    bool is_relocated = moment == PLAN_WHILE_RUNNING || (moment == PLAN_AT_START && !IS_INJECTED);
    struct message *request = monitor_begin(connection, REQUEST_PLAN);
    struct plan_options options = {loaded->load_bias,
                                   stub_bytes(current_recording()->settings.budget_ppm),
                                   stub_bytes(false),
                                   arch_has_shadow_stack(),
                                   .can_resolve_ifuncs = is_relocated,
                                   .go_hooks = go_hooks_wanted(),
                                   .has_coroutines = has_coroutines};
    request->fd = (int)fd;
    selectors_put(request);
    selectors_put_module(request, path, loaded->is_program);
    message_put(request, &options, sizeof options);
    put_hooks(request);

    struct asking asking = {loaded, plan};
    connection->answer = answer;
    connection->context = &asking;
    int error = monitor_ask(connection, err);
    connection->answer = NULL;
    connection->context = NULL;
    if (!error) {
        plan->reply = monitor_take_reply(connection);
        get_plan(plan);
        if (plan->reply.failed)
            error = error_set(err, -EBADMSG, "the monitor's plan for '%s' is cut short", path);
    }
    if (error)
        plan_request_free(plan);
    return error;
}

void plan_request_free(struct module_plan *plan)
{
    if (plan->trampolines.size)
        memory_unmap((void *)plan->trampolines.start, plan->trampolines.size);
    if (plan->reply.bytes)
        message_free(&plan->reply);
    *plan = (struct module_plan){0};
}
