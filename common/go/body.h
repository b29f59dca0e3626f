/* body: the instructions of one compiled Go function, with every way into each. Go's compiler puts
 * no data among them, and only its jump tables hold addresses inside a function. */
#pragma once
#include "common/go/arch.h"
#include "common/go/patch.h"

enum { GO_NO_TARGET = UINT32_MAX };

struct go_step {
    struct instruction instruction;
    uint32_t offset;
    uint32_t target;  /* the index of the step that it branches to, or GO_NO_TARGET */
    uint32_t sources; /* how many branches to it stay where they are */
    enum go_role role;
    bool is_pinned; /* it is reached by its address: from a caller, a table or the runtime */
    bool is_exit, is_movable;
    bool continues; /* to the next step; a call counts as returning */
    /* The route. */
    bool is_moved, needs_long_door;
    uint32_t island;
};

struct go_body {
    struct go_step *steps;
    uint32_t count, capacity;
    uint32_t code_size, padded_size;
    uint32_t check_count; /* how many of the first steps are the stack check */
    bool is_leaf;         /* it makes no call, and only its entry is pinned */
    const char *why_no_exits;
};

/* Returns 0 or -ENOMEM. On success, *reason is NULL or why the function must be left alone. */
int go_body_read(struct go_body *body, const struct code_image *image,
                 const struct go_patch_request *request, const char **reason);
