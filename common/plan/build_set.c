#include "common/plan/build_set.h"

#include "common/util/push.h"
#include "common/util/util.h"

#include <string.h>
#include <sys/param.h>

enum { TRAMPOLINE_ALIGNMENT = 16 };

struct builder {
    struct patch_set *set;
    const struct plan *plan;
    const struct build_request *request;
    FILE *texts;
    bool *is_built; /* by function */
    size_t write_count, origin_count, point_count;
    int error;
    struct patch_code code;
};

static uint32_t probe_stub_bytes(const struct build_request *request,
                                 const struct plan_function *function)
{
    if (async_is_watched(function->async))
        return function->patch.verdict == PATCH_MEASURE ? request->probe_stub_bytes : 0;
    return function->selected && function->patch.verdict != PATCH_REFUSED
               ? request->probe_stub_bytes
               : 0;
}

static uint32_t hook_stub_bytes(const struct build_request *request,
                                const struct plan_function *function)
{
    const struct plan_hook *hook = function->hook < 0 ? NULL : &request->hooks[function->hook];
    enum patch_verdict worst = hook && hook->sees_return ? PATCH_MEASURE : PATCH_ENTRY_ONLY;
    return hook && hook->is_patched && function->patch.verdict <= worst ? request->hook_stub_bytes
                                                                        : 0;
}

static size_t room_for(const struct build_request *request, const struct plan_function *function)
{
    if (function->is_go)
        return roundup(function->go.trampoline_size, TRAMPOLINE_ALIGNMENT);
    size_t stubs = (size_t)probe_stub_bytes(request, function) + hook_stub_bytes(request, function);
    return stubs ? roundup(stubs + function->patch.relocated_size, TRAMPOLINE_ALIGNMENT) : 0;
}

size_t build_set_room(const struct plan *plan, const struct build_request *request)
{
    size_t room = 0;
    for (size_t i = 0; i < plan->function_count; i++)
        room += room_for(request, &plan->functions[i]);
    return room;
}

static uint32_t add_text(const struct builder *builder, const char *text)
{
    long at = text && *text ? ftell(builder->texts) : 0;
    if (at)
        fwrite(text, 1, strlen(text) + 1, builder->texts);
    return (uint32_t)at;
}

static uint32_t add_arguments(const struct builder *builder, const struct plan_function *function)
{
    struct arguments *const *all = builder->request->arguments;
    const struct arguments *arguments = all ? all[function - builder->plan->functions] : NULL;
    long at = arguments ? ftell(builder->texts) : 0;
    if (at)
        fwrite(arguments, sizeof *arguments, 1, builder->texts);
    return (uint32_t)at;
}

static struct patch_function describe(const struct builder *builder,
                                      const struct plan_function *function)
{
    const struct plan *plan = builder->plan;
    const struct patch *patch = &function->patch;
    const struct plan_function *whole =
        function->counted_as ? plan_function_at(plan, function->counted_as) : NULL;
    uint32_t symbol = add_text(builder, function->symbol);
    bool has_own_name = function->name && strcmp(function->name, function->symbol);
    return (struct patch_function){
        .file_vaddr = patch->function.file_vaddr,
        .size = (uint32_t)patch->function.size,
        .flags = (function->selected ? PATCH_SELECTED : 0) | (function->named ? PATCH_NAMED : 0) |
                 (function->split ? PATCH_SPLIT : 0) | (function->is_go ? PATCH_GO : 0) |
                 (patch->verdict == PATCH_ENTRY_ONLY ? PATCH_COUNT_ONLY : 0),
        .name = has_own_name ? add_text(builder, function->name) : symbol,
        .symbol = symbol,
        .reason = add_text(builder, patch->reason),
        .arguments = add_arguments(builder, function),
        .hook = function->hook,
        .async = function->async,
        .wrapped = function->wrapped,
        .whole = whole ? (int32_t)(whole - plan->functions) : -1,
        .overwritten = MAX(patch->near.length, patch->far.length)};
}

static void keep_code(struct builder *builder, struct patch_function *built)
{
    struct patch_set *set = builder->set;
    const struct patch_code *code = &builder->code;
    memcpy(set->image + built->relocated, code->relocated, code->relocated_size);
    set->counts.image_bytes =
        roundup(built->relocated + code->relocated_size, TRAMPOLINE_ALIGNMENT);
    built->flags |= code->one_instruction ? PATCH_ONE_INSTRUCTION : 0;
    built->first_write = (uint32_t)builder->write_count;
    built->write_count = code->write_count;
    for (uint32_t i = 0; i < code->write_count && !builder->error; i++)
        builder->error = TRY_PUSH(set->writes, builder->write_count, code->writes[i]);
    for (uint32_t i = 0; i < code->origin_count && !builder->error; i++)
        builder->error = TRY_PUSH(set->origins, builder->origin_count, code->origins[i]);
}

static const char OUT_OF_REACH[] = "there is no free memory near enough to it for a trampoline";

static void build_go(struct builder *builder, const struct go_patch *patch,
                     struct patch_function *built)
{
    struct patch_set *set = builder->set;
    struct go_output output = {set->image,
                               set->counts.trampolines,
                               builder->request->load_bias,
                               set->writes,
                               set->origins,
                               set->go_points,
                               builder->write_count,
                               builder->origin_count,
                               builder->point_count};
    int error = go_patch_emit(&builder->plan->image, patch, (uint32_t)(built - set->functions),
                              set->counts.image_bytes, &output);
    set->writes = output.writes;
    set->origins = output.origins;
    set->go_points = output.points;
    if (error) {
        builder->error = error == -ENOMEM ? error : 0;
        built->reason = add_text(builder, OUT_OF_REACH);
        return;
    }
    uint32_t kinds = patch->entry_points | patch->exit_points;
    built->flags |= (kinds & 1 << GO_POINT_ENTRY ? PATCH_GO_PROBED : 0) |
                    (kinds & ~(1U << GO_POINT_ENTRY | 1U << GO_POINT_EXIT) ? PATCH_GO_HOOKED : 0);
    built->probe_stub = built->hook_stub = built->relocated = set->counts.image_bytes;
    built->overwritten = built->size;
    built->first_write = (uint32_t)builder->write_count;
    built->write_count = (uint32_t)(output.write_count - builder->write_count);
    set->counts.image_bytes += roundup(patch->trampoline_size, TRAMPOLINE_ALIGNMENT);
    builder->write_count = output.write_count;
    builder->origin_count = output.origin_count;
    builder->point_count = output.point_count;
}

/* A part is built before a function whose relocated instructions branch into the part's. Each part
 * is more deeply split than the code that branches to it, so the recursion ends. */
static const struct patch_function *build(struct builder *builder,
                                          const struct plan_function *function)
{
    const struct build_request *request = builder->request;
    size_t index = (size_t)(function - builder->plan->functions);
    struct patch_function *built = &builder->set->functions[index];
    if (builder->is_built[index])
        return built;
    builder->is_built[index] = true;
    *built = describe(builder, function);
    uint64_t base = builder->set->counts.trampolines, bypassed = 0;
    if (!room_for(request, function))
        return built;
    if (!base) {
        built->reason =
            add_text(builder, "there is no executable memory to be had for a trampoline");
        return built;
    }
    if (function->is_go) {
        build_go(builder, &function->go, built);
        return built;
    }
    const struct plan_function *part =
        function->patch.bypassed ? plan_function_at(builder->plan, function->patch.bypassed) : NULL;
    if (part && probe_stub_bytes(request, part) && build(builder, part)->write_count)
        bypassed = base + build(builder, part)->relocated;

    built->probe_stub = builder->set->counts.image_bytes;
    built->hook_stub = built->probe_stub + probe_stub_bytes(request, function);
    built->relocated = built->hook_stub + hook_stub_bytes(request, function);
    if (patch_emit(&builder->plan->image, &function->patch, request->load_bias,
                   base + built->probe_stub, base + built->relocated, bypassed, &builder->code) ||
        builder->code.relocated_size > function->patch.relocated_size)
        built->reason = add_text(builder, OUT_OF_REACH);
    else
        keep_code(builder, built);
    return built;
}

int build_set(struct patch_set *set, const struct plan *plan, const struct build_request *request,
              uint64_t trampolines)
{
    *set = (struct patch_set){.counts = {trampolines, .functions = (uint32_t)plan->function_count},
                              .functions = calloc(plan->function_count + 1, sizeof *set->functions),
                              .image = calloc(build_set_room(plan, request) + 1, 1)};
    size_t text_bytes = 0;
    AUTO_FREE bool *is_built = calloc(plan->function_count + 1, sizeof *is_built);
    FILE *texts =
        set->functions && set->image && is_built ? open_memstream(&set->texts, &text_bytes) : NULL;
    if (!texts)
        return -ENOMEM; // NOLINT(clang-analyzer-unix.Malloc): it does not see AUTO_FREE
    struct builder builder = {set, plan, request, texts, .is_built = is_built};
    fputc('\0', texts);
    for (size_t i = 0; i < plan->function_count && !builder.error; i++)
        build(&builder, &plan->functions[i]);
    bool has_all_texts = !ferror(texts);
    has_all_texts &= !fclose(texts);
    set->counts.writes = (uint32_t)builder.write_count;
    set->counts.origins = (uint32_t)builder.origin_count;
    set->counts.go_points = (uint32_t)builder.point_count;
    set->counts.go_layout = plan->go_layout;
    set->counts.go_layout.async_preempt += request->load_bias;
    set->counts.go_layout.async_preempt_end += request->load_bias;
    set->counts.text_bytes = (uint32_t)text_bytes;
    return has_all_texts ? builder.error : -ENOMEM;
}

void build_set_free(struct patch_set *set)
{
    free(set->functions);
    free(set->writes);
    free(set->origins);
    free(set->go_points);
    free(set->image);
    free(set->texts);
}
