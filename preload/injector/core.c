#include "preload/injector/core.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

enum { HEAD_BYTES = 1024 }; /* these hold the headers and the build id */

const char *core_neighbour(const char *name)
{
    static char path[2 * PATH_MAX];
    char own[PATH_MAX] = "";
    if (readlink("/proc/self/exe", own, sizeof own - 1) < 0)
        return name;
    snprintf(path, sizeof path, "%.*s%s", (int)(basename(own) - own), own, name);
    return path;
}

const struct elf_file *core_file(struct error *err)
{
    static struct elf_file file;
    if (file.elf)
        return &file;
    const char *path = core_neighbour(INJECTED_FILE);
    if (elf_file_open(&file, path, err) < 0) {
        error_prefix(err, INJECTED_FILE " must lie beside libhwprof.so: '%.400s'", path);
        return NULL;
    }
    return &file;
}

bool core_refresh(struct core *core)
{
    return process_read(core->process, CORE_MAILBOX(core, status), &core->status,
                        sizeof core->status);
}

static bool is_preloaded_library(const struct mapping *mapping)
{
    return !strncmp(basename(mapping->path), "libhwprof.so", strlen("libhwprof.so"));
}

/* Whether a core's image starts at this mapping. Its version is not checked. */
static bool read_core(struct core *core, const struct mapping *mapping)
{
    union {
        Elf64_Ehdr header;
        char bytes[HEAD_BYTES];
    } head;
    *core = (struct core){core->process, mapping->start, .is_injected = !*mapping->path};
    if (mapping->offset ||
        !(core->is_injected ? mapping->is_code : is_preloaded_library(mapping)) ||
        !process_read(core->process, mapping->start, &head, sizeof head) ||
        memcmp(head.bytes, ELFMAG, SELFMAG) != 0 ||
        !process_read(core->process, core->start + head.header.e_entry, &core->interface,
                      sizeof core->interface))
        return false;
    const struct mapping *code =
        process_mapping_at(core->process, (uint64_t)core->interface.run_job);
    core->code_start = code ? code->start : 0;
    core->code_end = code ? code->end : 0;
    struct error ignored;
    const struct elf_file *file = core_file(&ignored);
    core->is_our_build = file && !memcmp(file->whole.data, head.bytes, sizeof head.bytes);
    return !core->is_injected || (code == mapping && core_refresh(core));
}

static int await_earlier_agent(struct core *core, struct error *err)
{
    enum { PATIENCE_S = 60 };
    uint64_t deadline = now_ns() + PATIENCE_S * NS_PER_SECOND;
    while (core_refresh(core) && core->status.tid &&
           process_find_thread(core->process, core->status.tid)) {
        if (now_ns() > deadline)
            return error_set(err, -EBUSY, "an earlier attach is still at work in it; try again");
        nap_ns(NS_PER_MS);
    }
    return core_refresh(core) ? 0 : error_set(err, -ESRCH, "it has ended");
}

static bool is_out_of_use(struct core *core)
{
    return core->is_injected ? !core->is_our_build && core->status.state == AGENT_ASLEEP
                             : core_refresh(core) && core->status.state == AGENT_HANDED_OVER;
}

int core_find(struct core *core, struct process *process, struct error *err)
{
    core->process = process;
    for (size_t i = 0; i < process->mapping_count; i++) {
        if (!read_core(core, &process->mappings[i]) || is_out_of_use(core))
            continue;
        if (strncmp(core->interface.version, PROTOCOL_VERSION, sizeof core->interface.version) != 0)
            return error_set(err, -EPROTO,
                             "it has another version of hwprof in it; use that one, or restart it");
        return await_earlier_agent(core, err);
    }
    *core = (struct core){.process = process};
    return 0;
}

uint64_t core_see_through_thunk(const struct core *core, uint64_t address)
{
    const struct agent_interface *in = &core->interface;
    uint64_t offset = address - (uint64_t)in->thunks, original = 0;
    if (offset < in->thunk_count * in->thunk_bytes &&
        offset % in->thunk_bytes == in->thunk_return_offset)
        process_read(core->process,
                     (uint64_t)in->thunk_slots + offset / in->thunk_bytes * sizeof original,
                     &original, sizeof original);
    return original;
}
