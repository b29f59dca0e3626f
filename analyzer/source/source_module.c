#include "analyzer/source/source_module.h"

#include "analyzer/source/go_inlining.h"
#include "analyzer/source/index_cache.h"
#include "analyzer/source/lines.h"
#include "common/go/pclntab.h"
#include "common/plan/layout.h"
#include "common/select/match.h"
#include "common/util/util.h"

#include <errno.h>
#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* held while a program is open */
static struct source_module *known_modules;

struct source_program *source_program_open(void)
{
    pthread_mutex_lock(&lock);
    return memory_calloc(1, sizeof(struct source_program));
}

void source_program_close(struct source_program *program)
{
    for (size_t m = 0; m < program->module_count; m++)
        source_files_clear(&program->modules[m].module->files);
    arena_free(&program->arena);
    free(program->modules);
    free(program);
    pthread_mutex_unlock(&lock);
}

static void forget(struct source_module *module)
{
    caveats_forget(module);
    inlined_everywhere_forget(module);
    go_inlining_forget(module);
    free(module->merges);
    free(module->erased);
    free(module->guests);
    lines_close(module->lines);
    source_files_clear(&module->files);
    function_index_free(module->index);
    layout_free(&module->image);
    binary_close(module->binary);
    arena_free(&module->arena);
    *module = (struct source_module){.path = module->path,
                                     .real_path = module->real_path,
                                     .build_id = module->build_id,
                                     .next = module->next};
}

static uint64_t written_ns(const struct stat *status)
{
    return (uint64_t)status->st_mtim.tv_sec * 1000000000 + (uint64_t)status->st_mtim.tv_nsec;
}

/* A mapped file stays readable when another takes its name, as in an upgrade, but not when it is
 * overwritten in place. */
static bool is_stale(const struct source_module *module, const struct stat *now)
{
    const struct stat *then = &module->status;
    if (now->st_dev != then->st_dev || now->st_ino != then->st_ino)
        return !module->binary || !*module->build_id;
    return now->st_size != then->st_size || written_ns(now) != written_ns(then);
}

void source_program_add(struct source_program *program, const char *path, const char *build_id,
                        uint64_t ran_unix_ns)
{
    struct source_module *module = known_modules;
    while (module && (strcmp(module->path, path) != 0 || strcmp(module->build_id, build_id) != 0))
        module = module->next;
    if (!module) {
        module = memory_calloc(1, sizeof *module);
        *module = (struct source_module){.path = memory_strdup(path),
                                         .real_path = realpath(path, NULL),
                                         .build_id = memory_strdup(build_id),
                                         .next = known_modules};
        known_modules = module;
    }
    struct stat status;
    if (stat(path, &status) < 0)
        status = (struct stat){0};
    if (is_stale(module, &status)) {
        forget(module);
        module->status = status;
        module->files.built = status.st_mtime;
    }
    module->is_runtime = match_is_runtime(path);
    ARRAY_PUSH(program->modules, program->module_count,
               (struct program_module){module, !*build_id && written_ns(&status) > ran_unix_ns});
}

const char *source_module_keep(struct source_module *module, char *text)
{
    const char *kept = text ? arena_strdup(&module->arena, text) : NULL;
    free(text);
    return kept;
}

const struct binary *source_module_binary(struct source_module *module)
{
    if (module->opened)
        return module->binary;
    module->opened = true;
    struct error err;
    if (binary_open(&module->binary, module->path, module->build_id, &err) < 0)
        module->problem = err.code == -ENOENT   ? "is not on this machine"
                          : err.code == -ESTALE ? "is now another build"
                                                : "cannot be read";
    else if (layout_read(&module->image, &module->binary->module) < 0)
        memory_exhausted();
    return module->binary;
}

static struct function_index *build_index(const struct binary *binary)
{
    enum { CACHED_FUNCTIONS_MIN = 20000 };
    struct function_index *index = function_index_build(binary);
    /* What is missing now may be there the next time. */
    if (index && !index->gap && index->function_count >= CACHED_FUNCTIONS_MIN)
        index_cache_store(binary, index);
    return index;
}

/* Its DWARF is large and compressed, and says nothing that go_inlining.c does not know. */
static bool is_all_go(const struct elf_file *file)
{
    return go_is_in_file(file) && !elf_file_section_named(file, ".eh_frame").type;
}

const struct function_index *source_module_index(struct source_module *module)
{
    if (!module->indexed && source_module_binary(module) &&
        !is_all_go(&module->binary->module.file))
        module->index = index_cache_load(module->binary) ?: build_index(module->binary);
    module->indexed = true;
    return module->index;
}
