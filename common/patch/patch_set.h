/* patch_set: all that a host needs to patch one module, as plain data with no pointer in it. The
 * planner builds it for the addresses at which the module and its trampolines lie, and the host
 * applies it; see preload/code/patches.h.
 *
 * A function's trampoline is the probe's entry stub, the hook's, and the relocated instructions.
 * Each stub falls through to what follows. The image has a hole for each, which the host fills in.
 * A Go function has no stubs; its holes are the set's `go_points`. */
#pragma once
#include "common/patch/async_role.h"
#include "common/patch/go_points.h"
#include "common/patch/patch.h"

enum patch_function_flags {
    PATCH_SELECTED = 1,
    PATCH_NAMED = 2,
    PATCH_SPLIT = 4,
    PATCH_COUNT_ONLY = 8,       /* the probe must leave its return address alone */
    PATCH_ONE_INSTRUCTION = 16, /* no thread can be halfway through what is overwritten */
    PATCH_GO = 32,
    PATCH_GO_PROBED = 64,  /* it has a GO_POINT_ENTRY */
    PATCH_GO_HOOKED = 128, /* it has a point of a GO_HOOK kind */
};

/* Texts are offsets into the set's `texts`, whose first is empty. */
struct patch_function {
    uint64_t file_vaddr;
    uint32_t size, flags;
    uint32_t name, symbol;
    uint32_t reason; /* why it has no patch, or no hook, or is only counted */
    int32_t hook;    /* the index of the hook that names it, or -1 */
    int32_t whole;   /* for a part, the index of the function whose calls it counts as, or -1 */
    /* Offsets into the image. A stub that it does not have is empty. */
    uint32_t probe_stub, hook_stub, relocated;
    uint32_t overwritten;              /* how many of its first bytes may be relocated */
    uint32_t first_write, write_count; /* none when it is not patched */
    struct async_role async;
    struct wrapped_call wrapped;
    uint32_t arguments; /* where its struct arguments lies among the texts, unaligned; or 0 */
};

struct patch_set_counts {
    uint64_t trampolines; /* their address, or 0 */
    uint32_t functions, writes, origins, image_bytes, text_bytes, go_points;
    struct go_layout go_layout;
};

/* A view of a set's arrays, wherever they lie. */
struct patch_set {
    struct patch_set_counts counts;
    struct patch_function *functions; /* by address */
    struct patch_write *writes;
    struct patch_origin *origins;
    struct go_point *go_points;
    uint8_t *image;
    char *texts;
};
