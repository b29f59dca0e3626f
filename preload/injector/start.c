#include "preload/injector/start.h"

#include "preload/injector/agent.h"
#include "preload/injector/inject.h"

#include <errno.h>
#include <string.h>

enum { ARGUMENT_BYTES_MAX = 64 << 10 };

int start_check_program(const char *path, enum agent_libc *libc, struct error *err)
{
    struct elf_file file = {0};
    if (cpu_refusal())
        return error_set(err, -ENOTSUP, "%s", cpu_refusal());
    if (elf_file_open(&file, path, err) < 0)
        return error_prefix(err, "its program");
    const Elf64_Phdr *interpreter = elf_file_segment(&file, PT_INTERP);
    struct bytes loader =
        interpreter ? elf_file_loaded(&file, interpreter->p_vaddr) : (struct bytes){0};
    const char *loader_path = bytes_take_string(&loader);
    *libc = !interpreter ? AGENT_STATIC
            : strstr(loader_path ?: "", "ld-musl") ? AGENT_MUSL
            : elf_file_dynamic(&file, DT_NEEDED) ? AGENT_GLIBC
                                                 : AGENT_LOADER_ONLY;
    elf_file_close(&file);
    return 0;
}

char **start_read_strings(pid_t id, const char *name)
{
    size_t size = 0, count = 0;
    AUTO_FREE char *text = proc_read(id, name, &size);
    for (size_t at = 0; at < size; at += strlen(text + at) + 1)
        count++;
    char **strings = calloc(1, (count + 1) * sizeof *strings + size + 1);
    if (!strings || !size)
        return strings;
    char *next = memcpy(strings + count + 1, text, size);
    for (size_t i = 0; i < count; i++, next += strlen(next) + 1)
        strings[i] = next;
    return strings;
}

char *start_find_variable(char *const *environment, const char *name)
{
    size_t length = strlen(name);
    for (char *const *variable = environment; variable && *variable; variable++)
        if (!strncmp(*variable, name, length) && (*variable)[length] == '=')
            return *variable + length + 1;
    return NULL;
}

/* A server that has set its title leaves many empty ones at the end. */
static void put_arguments(struct message *request, const struct process *process)
{
    char **arguments = start_read_strings(process->live_tid, "cmdline");
    size_t count = 0;
    for (size_t i = 0; arguments && arguments[i] && arguments[i] - *arguments < ARGUMENT_BYTES_MAX;
         i++)
        count = *arguments[i] && strlen(arguments[i]) < ARGUMENT_BYTES_MAX ? i + 1 : count;
    message_put_number(request, count);
    for (size_t i = 0; i < count; i++)
        message_put_text(request, arguments[i]);
    free((void *)arguments);
}

/* Of two variables with one name, the core takes the first. */
static void put_environment(struct message *request, const char *run_setting,
                            char *const *environment)
{
    size_t count = 1;
    for (char *const *variable = environment; *variable; variable++)
        count += monitor_wants_variable(*variable);
    message_put_number(request, count);
    message_put_text(request, run_setting);
    for (char *const *variable = environment; *variable; variable++)
        if (monitor_wants_variable(*variable))
            message_put_text(request, *variable);
}

int start_session(struct core *core, const struct start *start, struct error *err)
{
    const struct process *process = core->process;
    AUTO_FREE char *status = proc_read(process->live_tid, "status", NULL);
    AUTO_FREE char *setting = run_setting(start->run, process);
    if (!process->auxiliary_size || !setting)
        return error_set(err, -ESRCH, "it has ended");
    struct agent_start how = start->how;
    how.has_all_filters = start->filters->are_all;
    how.locks_memory = strtol(proc_field(status, "VmLck"), NULL, 10);
    AUTO_MESSAGE struct message request = message_new(&message_libc, 0);
    message_put(&request, &how, sizeof how);
    filters_put(start->filters, &request);
    message_put_number(&request, process->auxiliary_size);
    message_put(&request, process->auxiliary_vector, process->auxiliary_size);
    put_arguments(&request, process);
    put_environment(&request, setting, start->environment);
    message_put(&request, start->configuration->bytes, start->configuration->size);
    return inject(core, start->stopped, err)
               ?: agent_run(core, start->stopped, JOB_START, &request, err);
}
