/* Gives each function its verdict. The methods go from the cheapest at run time to the most
 * expensive. Each is tried on every function before the next, so that no function loses its own
 * padding to another's island. */
#include "common/patch/abi_check.h"
#include "common/patch/arch.h"
#include "common/patch/bypass.h"
#include "common/patch/image.h"
#include "common/patch/prologue.h"
#include "common/patch/strategy.h"
#include "common/util/util.h"

#include <stdlib.h>

static struct code_span extent_of(const struct code_image *image, const struct patch *patch)
{
    return image_extent(image, image_code(image, patch->function.file_vaddr), patch->function);
}

static const char *why_untouchable(const struct code_image *image, uint64_t start)
{
    const struct code_segment *code = image_code(image, start);
    if (!code || start % CPU_ALIGNMENT)
        return "its address is not that of code";
    if (image_is_hashed(image, (struct code_span){start, CPU_JUMP_SIZE}))
        return "it is in a FIPS module, whose integrity check hashes its own code and aborts if "
               "that has changed";
    if (arch_is_signal_return(code, start))
        return "signal handlers return through it, and unwinders know it by its bytes";
    return NULL;
}

/* Takes the bytes that a function's jump of `size` would overwrite. Returns how many, or 0. */
static uint16_t reserve_entry(struct space *space, const struct patch *patch, uint32_t size)
{
    uint64_t start = patch->function.file_vaddr;
    struct prologue prologue;
    if (!size || patch->is_system_call || patch->verdict == PATCH_REFUSED ||
        !prologue_open(&prologue, image_code(space->image, start), start) ||
        !prologue_extend(&prologue, prologue.site + size))
        return 0;
    struct code_span span = {start, prologue.end - start};
    if (!space_is_free(space, span))
        return 0;
    space_mark(space, span, true);
    return (uint16_t)span.size;
}

static bool is_wait_point(const struct patch *patch)
{
    return patch->wait == PATCH_WAIT_BEFORE || patch->wait == PATCH_WAIT_AFTER;
}

static bool needs_system_call_route(const struct patch *patch)
{
    return patch->is_system_call && !is_wait_point(patch) && !patch->near.length &&
           patch->verdict != PATCH_REFUSED;
}

/* A missed seccomp filter can kill the host, so system calls are routed before functions. They
 * leave each function room for a plain jump if they can, or else for a short one. */
static int find_system_call_routes(struct space *space, struct patch *patches, size_t count)
{
    static const uint32_t jump_sizes[] = {CPU_JUMP_SIZE, CPU_SHORT_JUMP_SIZE, 0};
    for (size_t pass = 0; pass < COUNT_OF(jump_sizes); pass++) {
        size_t first = 0;
        while (first < count && !needs_system_call_route(&patches[first]))
            first++;
        if (first == count)
            break;
        uint16_t *reserved = calloc(count, sizeof *reserved);
        if (!reserved)
            return -ENOMEM;
        for (size_t i = 0; i < count; i++)
            reserved[i] = reserve_entry(space, &patches[i], jump_sizes[pass]);
        for (struct patch *patch = patches + first; patch < patches + count; patch++)
            if (needs_system_call_route(patch))
                patch->reason = route_find_system_call(space, patch->function, &patch->near);
        for (size_t i = 0; i < count; i++)
            if (reserved[i])
                space_mark(space, (struct code_span){patches[i].function.file_vaddr, reserved[i]},
                           false);
        free(reserved);
    }
    return 0;
}

static void find_near_routes(struct space *space, struct patch *patches, size_t count)
{
    for (enum route_method method = 0; method < ROUTE_METHOD_COUNT; method++)
        for (struct patch *patch = patches; patch < patches + count; patch++) {
            if (patch->near.length || patch->verdict == PATCH_REFUSED || patch->is_system_call)
                continue;
            const char *reason =
                route_find(space, extent_of(space->image, patch), method, 0, &patch->near);
            /* Report why the plain method failed, which is the reason that a user can
             * understand. */
            if (method == ROUTE_PLAIN)
                patch->reason = reason;
        }
}

/* The patch just after the system call of `before`, or NULL. */
static struct patch *find_after(struct patch *before, const struct patch *end)
{
    uint64_t address = before->function.file_vaddr + before->function.size;
    for (struct patch *it = before + 1; it < end && it->function.file_vaddr <= address; it++)
        if (it->wait == PATCH_WAIT_AFTER && it->function.file_vaddr == address)
            return it;
    return NULL;
}

/* They get the room that the functions have left. Only pairs are kept, except in a wrapper. */
static void find_wait_routes(struct space *space, struct patch *patches, size_t count)
{
    struct patch *end = patches + count;
    for (enum route_method method = 0; method < ROUTE_METHOD_COUNT; method++)
        for (struct patch *patch = patches; patch < end; patch++)
            if (is_wait_point(patch) && !patch->near.length && patch->verdict != PATCH_REFUSED)
                patch->reason = route_find_wait(space, patch->function,
                                                (enum patch_wait)patch->wait, method, &patch->near);
    for (struct patch *patch = patches; patch < end; patch++) {
        if (patch->wait != PATCH_WAIT_BEFORE && patch->wait != PATCH_WAIT_TOO)
            continue;
        struct patch *after = find_after(patch, end);
        bool is_paired = after && after->near.length && patch->near.length;
        if (is_paired && patch->wait == PATCH_WAIT_TOO)
            patch->near.wait = PATCH_WAIT_TOO; /* its code only gets shorter */
        if (!is_paired && after && !after->follows_wrapper)
            after->near.length = 0;
        if (!is_paired && patch->wait == PATCH_WAIT_BEFORE)
            patch->near.length = 0;
    }
}

/* For a trampoline beyond the reach of one jump. It must fit beside every other patch's near route,
 * as each patch is emitted on its own. */
static void find_far_route(struct space *space, struct patch *patch)
{
    struct code_span function = extent_of(space->image, patch);
    uint8_t scratch = arch_find_scratch(image_code(space->image, function.file_vaddr), function);
    if (!scratch || space->image->shadow_stack)
        return;
    struct code_span own = {function.file_vaddr, patch->near.length};
    space_mark(space, own, false);
    if (route_find(space, function, ROUTE_LOOP, scratch, &patch->far))
        space_mark(space, own, true);
}

static void conclude(struct space *space, struct abi_walk *walk, struct patch *patch)
{
    if (!patch->near.length) {
        patch->verdict = PATCH_REFUSED;
        return;
    }
    if (!patch->is_system_call)
        find_far_route(space, patch);
    patch->one_instruction = patch->near.one_instruction;
    patch->relocated_size = patch->near.relocated_size > patch->far.relocated_size
                                ? patch->near.relocated_size
                                : patch->far.relocated_size;
    if (!patch->is_system_call)
        patch->verdict =
            abi_check(walk, space->image, extent_of(space->image, patch), &patch->reason);
}

int patch_plan(const struct code_image *image, struct patch *patches, size_t count)
{
    for (struct patch *patch = patches; patch < patches + count; patch++) {
        const char *reason = why_untouchable(image, patch->function.file_vaddr);
        *patch = (struct patch){.function = patch->function,
                                .verdict = reason ? PATCH_REFUSED : PATCH_MEASURE,
                                .reason = reason,
                                .is_system_call = patch->is_system_call,
                                .wait = patch->wait,
                                .follows_wrapper = patch->follows_wrapper};
    }
    struct references references;
    struct space space = {0};
    struct abi_walk *walk = abi_walk_new();
    int error = references_find(image, patches, count, &references);
    if (!error)
        error = walk ? space_open(&space, image, &references) : -ENOMEM;
    if (!error)
        error = find_system_call_routes(&space, patches, count);
    if (!error) {
        find_near_routes(&space, patches, count);
        find_wait_routes(&space, patches, count);
        for (size_t i = 0; i < count; i++)
            conclude(&space, walk, &patches[i]);
        bypass_plan(&space, patches, count);
    }
    space_close(&space);
    free(references.items);
    free(walk);
    return error;
}
