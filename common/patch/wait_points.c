#include "common/patch/wait_points.h"

#include "common/patch/image.h"
#include "common/patch/sweep.h"
#include "common/patch/system_calls.h"
#include "common/util/push.h"
#include "common/util/wait_rules.h"

struct search {
    struct scan scan; /* first, so that its callback finds the rest */
    struct sweep sweep;
    struct wait_site *sites;
    size_t count;
    int error;
};

static void add(struct search *search, struct code_span instruction, bool is_call)
{
    search->error =
        search->error
            ?: TRY_PUSH(search->sites, search->count, (struct wait_site){instruction, is_call});
}

static void check_call(struct scan *scan, uint64_t position, uint64_t target)
{
    struct search *search = (struct search *)scan;
    const struct instruction *call = &search->sweep.last;
    if (sweep_to(&search->sweep, position) && call->flow == FLOW_CALL && call->direct &&
        call->target == target &&
        (!search->count ||
         search->sites[search->count - 1].instruction.file_vaddr != call->file_vaddr))
        add(search, (struct code_span){call->file_vaddr, call->size}, true);
}

static void add_calls_of(struct search *search, const struct code_image *image,
                         const struct code_segment *code, struct code_span function)
{
    search->scan =
        (struct scan){.low = function.file_vaddr, .size = function.size, .suspect = check_call};
    search->sweep = (struct sweep){.image = image, .code = code};
    arch_scan(code, false, &search->scan);
}

static bool may_wait(uint32_t number)
{
    return wait_rule_of(number) != WAIT_NEVER;
}

int wait_points_find(const struct code_image *image, struct wait_site **sites, size_t *count)
{
    struct search search = {0};
    for (const struct code_segment *code = image->segments;
         code < image->segments + image->segment_count; code++) {
        if (!code->executable || !segment_is_sound(code))
            continue;
        for (uint64_t at = code->file_vaddr;
             (at = arch_find_system_call(code, at)) < segment_end(code);
             at += CPU_SYSTEM_CALL_SIZE) {
            struct code_span cancellable;
            if (!system_calls_may_be(image, code, at, may_wait, &cancellable))
                continue;
            if (cancellable.size)
                add_calls_of(&search, image, code, cancellable);
            else
                add(&search, (struct code_span){at, CPU_SYSTEM_CALL_SIZE}, false);
        }
    }
    *sites = search.sites;
    *count = search.count;
    return search.error;
}
