/* go_code: the Go functions of a module in its plan. Their names come from Go's own table, and
 * their patches from common/go/patch.h. The module's C code is planned as any other is. */
#pragma once
#include "common/go/runtime.h"
#include "common/plan/plan.h"

struct go_code {
    struct go_table table; /* empty for a module without Go, or with a table that cannot be read */
    struct go_runtime runtime;
    struct error refusal; /* why no Go function can be measured; its code is 0 if they can */
};

/* Returns 0 or -ENOMEM. Close it either way. */
int go_code_open(struct go_code *go, const struct module *module);
void go_code_close(struct go_code *go);

/* Sets `refusal`, or what patching needs of the runtime. The image needs its segments. */
void go_code_verify(struct go_code *go, const struct module *module, const struct code_image *image,
                    bool is_program);

/* Whether an ELF symbol is that of a Go function or a mark of Go's linker, and not of C code. */
bool go_code_owns_symbol(const struct go_code *go, const struct symbol *symbol);

/* The C functions that Go's own linker has listed in the table, which a stripped file names nowhere
 * else. Start with `position` 0. */
bool go_code_next_c_symbol(const struct go_code *go, size_t *position, struct symbol *symbol);

/* Adds the bounds of the table's functions to those of the image. Returns 0 or -ENOMEM. */
int go_code_add_bounds(const struct go_code *go, struct code_image *image, bool is_stripped);

/* How a function can be selected. */
enum go_standing {
    GO_BY_ANY_SELECTOR,
    GO_BY_NAME_AS_RUNTIME,
    GO_BY_NAME_AS_ASSEMBLY, /* and then it is refused, with the reason */
};

enum go_standing go_code_standing(const struct go_code *go, const struct go_function *function);

/* Adds the hooks that the request wants, if any Go function is selected, and plans each Go
 * function's patch. The other patches must be planned by then. Returns 0 or -ENOMEM. */
int go_code_plan(struct go_code *go, struct plan *plan, const struct plan_request *request);
