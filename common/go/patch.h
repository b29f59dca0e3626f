/* patch: puts the points of common/patch/go_points.h into one Go function. It works on plain
 * buffers. docs/patching.md describes the method.
 *
 * Go finds a frame's layout by its return address, so no call may move. Instead, the instructions
 * around the entry and around each exit *move* to a trampoline, where the points lie between them.
 * Wherever code that stays can reach an instruction that has moved, a *door* is written over it: a
 * jump to its copy, or a short jump to an *island* that holds such a jump.
 *
 *     function:  door ----------------> trampoline:  cmp 16(%r14),%rsp; jbe grow
 *                push %rbp <-------.                 entry point
 *                ...                `--------------- jump back
 *                call work
 *                door ---------------------------->  add $24,%rsp; pop %rbp
 *     grow:      call morestack                      exit point
 *                jmp function                        ret
 *
 * body.h decodes the function and finds every way into its instructions, route.h picks those that
 * move, and emit.c builds the bytes. A patch writes only to its own function and that function's
 * padding, so patches never meet. The code is valid only once all of its writes are made.
 *
 * The PATCH_STATE_RELOCATED origin of an instruction is the one place that is equivalent to its
 * original address, so it precedes any point there. The rest of that point, and the copy that
 * follows it, are PATCH_STATE_SAME: a goroutine that was preempted there would pass the point
 * twice. */
#pragma once
#include "common/go/values.h"
#include "common/patch/go_points.h"
#include "common/patch/patch.h"

struct go_patch_request {
    struct code_span function; /* with as much of its padding as may be written to */
    struct go_values frame_sizes;
    uint32_t deferreturn;
    uint32_t entry_points, exit_points; /* masks of enum go_point_kind */
    bool is_assembly; /* only its first instructions are read, and it gets no exit points */
    bool needs_stack_check;
};

/* An instruction that moves. Offsets are from the function's entry, and `copy` from the start of
 * the trampoline. */
struct go_move {
    uint32_t offset, copy, island;
    uint8_t door_size; /* 0 for none; a short one has an island */
    bool is_exit;
};

struct go_patch {
    uint64_t file_vaddr;
    uint32_t entry_points, exit_points; /* those that it has */
    uint32_t check_size;                /* of the stack check, or 0 */
    uint32_t trampoline_size, move_count;
    struct go_move *moves; /* by offset; free() it */
    /* Static text: why it has no entry points, or else no exit points. */
    const char *reason;
};

/* Memory that one function after another is planned in. NULL when out of memory. */
struct go_body *go_body_new(void);
void go_body_free(struct go_body *body);

/* Returns 0 or -ENOMEM. Of the image it needs the segments, and the entries in this function. */
int go_patch_plan(struct go_body *body, const struct code_image *image,
                  const struct go_patch_request *request, struct go_patch *patch);

/* What patches have added so far. The arrays start as NULL and grow by TRY_PUSH. */
struct go_output {
    uint8_t *image;
    uint64_t image_address, load_bias;
    struct patch_write *writes;
    struct patch_origin *origins;
    struct go_point *points;
    size_t write_count, origin_count, point_count;
};

/* Builds the trampoline at `offset` in the image, and appends the rest. The last write is the
 * entry's. Returns 0, or with nothing appended -ENOMEM, or -ERANGE if the image is out of reach. */
int go_patch_emit(const struct code_image *image, const struct go_patch *patch, uint32_t function,
                  uint32_t offset, struct go_output *output);
