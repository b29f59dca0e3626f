#include "analyzer/symbolize/symbolize.h"

#include "analyzer/recording/snapshot.h"
#include "analyzer/symbolize/module_names.h"
#include "analyzer/util/memory.h"
#include "analyzer/util/text.h"

#include <inttypes.h>

struct answer {
    UT_hash_handle hh;
    uint64_t file_vaddr;
    size_t count;
    char *address_name; /* of its one frame, when the module cannot be read */
    struct source_frame frames[];
};

struct known_module {
    UT_hash_handle hh;
    char *key;
    struct module_names *names; /* NULL when there is a `problem` */
    struct answer *answers;
    struct error problem;
};

struct symbolizer {
    struct known_module *modules;
};

struct symbolizer *symbolizer_open(void)
{
    return memory_calloc(1, sizeof(struct symbolizer));
}

static void module_free(struct known_module *module)
{
    struct answer *answer = module->answers;
    HASH_CLEAR(hh, module->answers);
    while (answer) {
        struct answer *next = answer->hh.next;
        free(answer->address_name);
        free(answer);
        answer = next;
    }
    module_names_close(module->names);
    free(module->key);
    free(module);
}

void symbolizer_close(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    struct known_module *module = symbolizer->modules;
    HASH_CLEAR(hh, symbolizer->modules);
    while (module) {
        struct known_module *next = module->hh.next;
        module_free(module);
        module = next;
    }
    free(symbolizer);
}

static struct known_module *module_get(struct symbolizer *symbolizer, const char *path,
                                       const char *build_id)
{
    char *key = memory_asprintf("%s:%s", build_id ? build_id : "", path ? path : "");
    struct known_module *module;
    HASH_FIND_STR(symbolizer->modules, key, module);
    if (module) {
        free(key);
        return module;
    }
    module = memory_calloc(1, sizeof *module);
    module->key = key;
    HASH_ADD_KEYPTR(hh, symbolizer->modules, key, strlen(key), module);
    struct binary *binary;
    if (!path)
        error_set(&module->problem, -1, "the code is in no module");
    else if (!build_id || !*build_id)
        error_set(&module->problem, -1, "it has no build id to know it by; link with --build-id");
    else if (binary_open(&binary, path, build_id, &module->problem) == 0)
        module->names = module_names_open(binary, path);
    return module;
}

static char *address_name(const char *path, uint64_t file_vaddr)
{
    if (!path && file_vaddr == SNAPSHOT_UNKNOWN_CALLERS)
        return memory_strdup("[unknown callers]");
    return memory_asprintf("%s%s0x%" PRIx64, path ? text_basename(path) : "", path ? "+" : "",
                           file_vaddr);
}

static struct answer *look_up(struct known_module *module, const char *path, uint64_t file_vaddr)
{
    struct code_names found = {.count = 1};
    if (module->names)
        module_names_find(module->names, file_vaddr, &found);
    struct answer *answer = memory_calloc(1, sizeof *answer + found.count * sizeof *found.frames);
    answer->file_vaddr = file_vaddr;
    answer->count = found.count;
    memcpy(answer->frames, found.frames, found.count * sizeof *found.frames);
    if (!module->names)
        answer->frames[0].name = answer->address_name = address_name(path, file_vaddr);
    return answer;
}

struct source_frames symbolize(struct symbolizer *symbolizer, const char *path,
                               const char *build_id, uint64_t file_vaddr)
{
    struct known_module *module = module_get(symbolizer, path, build_id);
    struct answer *answer;
    HASH_FIND(hh, module->answers, &file_vaddr, sizeof file_vaddr, answer);
    if (!answer) {
        answer = look_up(module, path, file_vaddr);
        HASH_ADD(hh, module->answers, file_vaddr, sizeof file_vaddr, answer);
    }
    return (struct source_frames){answer->frames, answer->count};
}

char *symbolize_variable(struct symbolizer *symbolizer, const char *path, const char *build_id,
                         uint64_t file_vaddr)
{
    struct known_module *module = module_get(symbolizer, path, build_id);
    uint64_t offset;
    const char *name =
        module->names ? module_names_find_variable(module->names, file_vaddr, &offset) : NULL;
    if (!name)
        return NULL;
    return offset ? memory_asprintf("%s+%" PRIu64, name, offset) : memory_strdup(name);
}

const char *symbolizer_problem(struct symbolizer *symbolizer, const char *path,
                               const char *build_id)
{
    const struct known_module *module = module_get(symbolizer, path, build_id);
    return module->names ? NULL : module->problem.text;
}
