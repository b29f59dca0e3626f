#include "common/go/runtime.h"

#include "common/go/arch.h"
#include "common/go/types.h"
#include "common/patch/image.h"
#include "common/util/util.h"

static bool starts_with(const char *text, const char *prefix)
{
    return !strncmp(text, prefix, strlen(prefix));
}

static const char *file_of(const struct go_table *table, const struct go_function *function)
{
    struct go_frame frame;
    go_frames_at(table, function, function->file_vaddr, &frame, 1);
    return frame.file;
}

static struct bytes folder_of(const char *file)
{
    const char *slash = strrchr(file, '/');
    return (struct bytes){(const uint8_t *)file, slash ? (size_t)(slash - file) : 0};
}

/* The linker picks the offset, and runtime.morestack starts by using it. */
static bool read_tls_offset(const struct go_table *table, const struct code_image *image,
                            int32_t *offset)
{
    enum { STEPS_MAX = 4 };
    struct go_function function;
    struct instruction previous, step;
    if (!go_function_named(table, "runtime.morestack", &function))
        return false;
    const struct code_segment *code = image_code(image, function.file_vaddr);
    uint64_t at = function.file_vaddr;
    for (size_t i = 0; code && i < STEPS_MAX && arch_decode(code, at, &step); i++) {
        if (arch_go_role(&step) == GO_ROLE_LOADS_G)
            return arch_go_tls_offset(i ? &previous : NULL, &step, offset);
        at = instruction_end(&step);
        previous = step;
    }
    return false;
}

/* Returns what is not as the core expects it, or NULL. */
static const char *read_layout(struct go_layout *layout, const struct go_table *table,
                               const struct module *module, const struct code_image *image)
{
    struct go_field g[] = {{.name = "stack"}, {.name = "m"}, {.name = "goid"}};
    struct go_field stack[] = {{.name = "hi"}}, m[] = {{.name = "g0"}};
    struct go_field gobuf[] = {{.name = "sp"}, {.name = "g"}};
    struct go_function preempt;
    if (!go_struct_fields(table, module, "runtime.g", g, COUNT_OF(g)) ||
        !go_struct_fields(table, module, "runtime.stack", stack, COUNT_OF(stack)) ||
        g[0].offset + stack[0].offset != GO_G_STACK_HI || g[1].offset != GO_G_M ||
        g[2].offset > UINT16_MAX)
        return "the layout of runtime.g";
    if (!go_struct_fields(table, module, "runtime.m", m, COUNT_OF(m)) || m[0].offset != GO_M_G0)
        return "the layout of runtime.m";
    if (!go_struct_fields(table, module, "runtime.gobuf", gobuf, COUNT_OF(gobuf)) ||
        gobuf[0].offset != GO_GOBUF_SP || gobuf[1].offset != GO_GOBUF_G)
        return "the layout of runtime.gobuf";
    if (!read_tls_offset(table, image, &layout->g_tls_offset))
        return "where a thread keeps its goroutine";
    if (!go_function_named(table, "runtime.asyncPreempt", &preempt))
        return "how it preempts goroutines";
    layout->async_preempt = preempt.file_vaddr;
    layout->async_preempt_end = preempt.file_vaddr + preempt.size;
    layout->goid_offset = (uint32_t)g[2].offset;
    layout->minor_version = table->minor;
    return NULL;
}

struct go_runtime go_runtime_find(const struct go_table *table)
{
    struct go_function start;
    return go_function_named(table, "runtime.main", &start)
               ? (struct go_runtime){.folder = folder_of(file_of(table, &start))}
               : (struct go_runtime){0};
}

int go_runtime_verify(struct go_runtime *runtime, const struct go_table *table,
                      const struct module *module, const struct code_image *image,
                      struct error *err)
{
    struct go_function first, last;
    if (arch_go_unsupported_cpu)
        return error_set(err, -ENOTSUP, "hwprof cannot measure the calls of Go functions on %s",
                         arch_go_unsupported_cpu);
    if (table->minor < GO_MINOR_OLDEST || table->minor > GO_MINOR_NEWEST)
        return error_set(err, -ENOTSUP,
                         "it was built by %s, and hwprof can measure calls only in Go 1.%d to 1.%d",
                         table->minor ? table->version : "an unknown version of Go",
                         GO_MINOR_OLDEST, GO_MINOR_NEWEST);
    const char *unknown = read_layout(&runtime->layout, table, module, image);
    if (unknown)
        return error_set(err, -ENOTSUP, "hwprof cannot verify %s in this program's runtime (%s)",
                         unknown, table->version);
    if (go_function_named(table, "go:textfipsstart", &first) &&
        go_function_named(table, "go:textfipsend", &last))
        runtime->hashed = (struct code_span){first.file_vaddr, last.file_vaddr - first.file_vaddr};
    runtime->has_specialized_malloc =
        go_function_named(table, "runtime.mallocgcSmallNoScanSC2", &first);
    return 0;
}

bool go_runtime_has_package_of(const char *name)
{
    static const char *const packages[] = {"runtime.",
                                           "runtime/internal/",
                                           "runtime/cgo.",
                                           "internal/runtime/",
                                           "internal/abi.",
                                           "internal/bytealg.",
                                           "internal/cpu.",
                                           "internal/byteorder.",
                                           "internal/strconv.",
                                           "internal/chacha8rand.",
                                           "internal/goarch.",
                                           "internal/godebugs.",
                                           "internal/stringslite."};
    for (size_t i = 0; i < COUNT_OF(packages); i++)
        if (starts_with(name, packages[i]))
            return true;
    return false;
}

bool go_runtime_owns(const struct go_runtime *runtime, const struct go_table *table,
                     const struct go_function *function)
{
    if (go_runtime_has_package_of(function->name))
        return true;
    /* Such as time.Sleep and sync.runtime_Semacquire. */
    struct bytes folder = folder_of(file_of(table, function));
    return folder.size && folder.size == runtime->folder.size &&
           !memcmp(folder.data, runtime->folder.data, folder.size);
}

const char *go_runtime_why_refused(const struct go_runtime *runtime,
                                   const struct go_function *function)
{
    if (function->flags & GO_FUNCTION_ASSEMBLY)
        return "it is written in Go's assembly language, and need not keep to Go's calling "
               "convention; select a function that calls it";
    if (function->flags & (GO_FUNCTION_TOP_FRAME | GO_FUNCTION_WRITES_SP))
        return "it switches stacks";
    if (span_holds(runtime->hashed, function->file_vaddr))
        return "it is in Go's FIPS module, and the program may run in FIPS mode, which hashes that "
               "code and panics if it has changed; select a function that calls it";
    if (starts_with(function->name, "syscall.forkAndExecInChild"))
        return "a child process runs it on its parent's stack";
    return NULL;
}

static bool is_allocator(const struct go_runtime *runtime, const char *name)
{
    if (!runtime->has_specialized_malloc)
        return !strcmp(name, "mallocgc");
    /* Not their closures, nor the helper that one of them calls. */
    return (starts_with(name, "mallocgcTiny") || starts_with(name, "mallocgcSmall") ||
            starts_with(name, "mallocgcLarge")) &&
           !strchr(name, '.') && !strstr(name, "Reuse");
}

struct go_hooks go_runtime_hooks_of(const struct go_runtime *runtime,
                                    const struct go_function *function)
{
    static const struct {
        const char *name;
        struct go_hooks hooks;
    } hooked[] = {
        {"sigtramp", {.at_entry = 1 << GO_HOOK_SIGNAL}},
        {"gogo", {.at_entry = 1 << GO_HOOK_RESUME}},
        {"asyncPreempt2", {.at_exit = 1 << GO_HOOK_PREEMPTED}},
        {"casgstatus", {.at_entry = 1 << GO_HOOK_STATUS}},
        {"preemptPark", {.at_entry = 1 << GO_HOOK_PREEMPT}},
        {"coroswitch_m", {.at_entry = 1 << GO_HOOK_COROUTINE}},
        {"reentersyscall", {.at_entry = 1 << GO_HOOK_SYSCALL_ENTER}},
        {"entersyscallblock", {.at_entry = 1 << GO_HOOK_SYSCALL_ENTER}},
        {"exitsyscall", {.at_entry = 1 << GO_HOOK_SYSCALL_EXIT}},
        {"gcAssistAlloc", {1 << GO_HOOK_ASSIST_ENTER, 1 << GO_HOOK_ASSIST_EXIT}},
        {"semacquire1", {1 << GO_HOOK_LOCK_ENTER, 1 << GO_HOOK_LOCK_EXIT}},
        {"gopark", {.at_entry = 1 << GO_HOOK_PARK}},
        {"chanparkcommit", {.at_entry = 1 << GO_HOOK_PARKED_CHANNEL}},
        {"selparkcommit", {.at_entry = 1 << GO_HOOK_PARKED_CHANNEL}},
        {"resetForSleep", {.at_entry = 1 << GO_HOOK_PARKED_SLEEP}},
        {"netpollblockcommit", {.at_entry = 1 << GO_HOOK_PARKED_POLL}},
    };
    if (function->flags & GO_FUNCTION_WRAPPER)
        return (struct go_hooks){0};
    if (runtime->layout.minor_version < GO_FIRST_MINOR_WITH_SYSCALL_IN_GO) {
        if (!strcmp(function->name, "runtime.reentersyscall"))
            return (struct go_hooks){.at_entry = 1 << GO_HOOK_SYSCALL_ENTER | 1 << GO_HOOK_SYSCALL};
    } else if (!strcmp(function->name, "syscall.Syscall") ||
               !strcmp(function->name, "syscall.Syscall6")) {
        return (struct go_hooks){.at_entry = 1 << GO_HOOK_SYSCALL};
    }
    if (!strcmp(function->name, "sync.runtime_notifyListWait"))
        return (struct go_hooks){1 << GO_HOOK_LOCK_ENTER, 1 << GO_HOOK_LOCK_EXIT};
    if (!starts_with(function->name, "runtime."))
        return (struct go_hooks){0};
    const char *name = function->name + strlen("runtime.");
    for (size_t i = 0; i < COUNT_OF(hooked); i++)
        if (!strcmp(name, hooked[i].name))
            return hooked[i].hooks;
    if (!strcmp(name, runtime->layout.minor_version < 22 ? "goexit0" : "gdestroy"))
        return (struct go_hooks){.at_entry = 1 << GO_HOOK_END};
    return (struct go_hooks){.at_entry = is_allocator(runtime, name) << GO_HOOK_ALLOCATE};
}
