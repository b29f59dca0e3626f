/* A file is a header, the three arrays of the index, and each function's name and file. */
#include "analyzer/source/index_cache.h"

#include "common/util/util.h"

#include <sys/stat.h>

/* Raise the number when an index comes to mean something else. */
#define MAGIC "hwprof index 2"

struct header {
    struct identity {
        char magic[16];
        uint64_t record_size, file_size, debug_file_size;
    } identity;
    uint64_t function_count, body_count, span_count;
};

static struct identity identity_of(const struct binary *binary)
{
    return (struct identity){MAGIC, sizeof(struct source_function), binary->module.file.whole.size,
                             binary->module.debug.file.whole.size};
}

/* NULL when there is no place for it. The caller frees the path. */
static char *cache_path(const struct binary *binary, bool makes_folders)
{
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    AUTO_FREE char *parent =
        cache && *cache ? memory_strdup(cache) : memory_asprintf("%s/.cache", home ?: "");
    AUTO_FREE char *folder = memory_asprintf("%s/hwprof", parent);
    if (!*binary->module.file.build_id || *parent != '/' || (!home && !cache))
        return NULL;
    /* Under sudo, the home may be another user's. */
    struct stat status;
    if (stat(parent, &status) < 0 && (!home || stat(home, &status) < 0))
        return NULL;
    if (status.st_uid != geteuid())
        return NULL;
    if (makes_folders) {
        mkdir(parent, 0700);
        mkdir(folder, 0700);
    }
    return memory_asprintf("%s/%s.index", folder, binary->module.file.build_id);
}

static void write_array(FILE *out, const void *array, size_t count, size_t size)
{
    if (count)
        fwrite(array, size, count, out);
}

void index_cache_store(const struct binary *binary, const struct function_index *index)
{
    AUTO_FREE char *path = cache_path(binary, true);
    AUTO_FREE char *draft = path ? memory_asprintf("%s.%d", path, getpid()) : NULL;
    FILE *out = draft ? fopen(draft, "wxe") : NULL;
    if (!out)
        return;
    const struct header header = {identity_of(binary), index->function_count, index->body_count,
                                  index->span_count};
    write_array(out, &header, 1, sizeof header);
    write_array(out, index->functions, index->function_count, sizeof *index->functions);
    write_array(out, index->bodies, index->body_count, sizeof *index->bodies);
    write_array(out, index->spans, index->span_count, sizeof *index->spans);
    for (size_t i = 0; i < index->function_count; i++)
        fprintf(out, "%s%c%s%c", index->functions[i].name, 0, index->functions[i].file, 0);
    bool failed = ferror(out);
    if (fclose(out) != 0 || failed || rename(draft, path) < 0)
        unlink(draft);
}

/* NULL when the file is too short. */
static void *read_array(FILE *in, uint64_t count, size_t size, size_t file_size)
{
    void *array = count <= file_size / size ? memory_calloc(count, size) : NULL;
    if (array && fread(array, size, count, in) == count)
        return array;
    free(array);
    return NULL;
}

static bool read_functions(struct function_index *index, FILE *in, size_t file_size)
{
    char *texts = arena_alloc(&index->arena, file_size - (size_t)ftell(in) + 1, 1);
    struct bytes rest = {(uint8_t *)texts, fread(texts, 1, file_size - (size_t)ftell(in), in)};
    for (size_t i = 0; i < index->function_count; i++) {
        struct source_function *function = &index->functions[i];
        function->name = bytes_take_string(&rest);
        if (!rest.size)
            return false;
        function->file = bytes_take_string(&rest);
        for (size_t h = 0; h < SOURCE_INLINE_CALLERS_MAX; h++)
            if (function->inline_callers[h] >= index->function_count)
                return false;
    }
    for (size_t i = 0; i < index->body_count; i++)
        if (index->bodies[i].function >= index->function_count)
            return false;
    return true;
}

struct function_index *index_cache_load(const struct binary *binary)
{
    AUTO_FREE char *path = cache_path(binary, false);
    AUTO_FCLOSE FILE *in = path ? fopen(path, "re") : NULL;
    const struct identity identity = identity_of(binary);
    struct header header;
    struct stat status;
    if (!in || fstat(fileno(in), &status) < 0 || fread(&header, sizeof header, 1, in) != 1 ||
        memcmp(&header.identity, &identity, sizeof identity) != 0)
        return NULL;
    size_t size = (size_t)status.st_size;
    struct function_index *index = memory_calloc(1, sizeof *index);
    index->function_count = header.function_count;
    index->body_count = header.body_count;
    index->span_count = header.span_count;
    index->functions = read_array(in, header.function_count, sizeof *index->functions, size);
    index->bodies = read_array(in, header.body_count, sizeof *index->bodies, size);
    index->spans = read_array(in, header.span_count, sizeof *index->spans, size);
    if (!index->functions || !index->bodies || !index->spans || !read_functions(index, in, size)) {
        function_index_free(index);
        return NULL;
    }
    function_index_finish(index);
    return index;
}
