/* runtime: what patching needs to know of the Go runtime in a program: whether it is one that the
 * core can follow, which functions belong to it, and where its hooks go. */
#pragma once
#include "common/go/pclntab.h"
#include "common/patch/go_points.h"
#include "common/patch/patch.h"

enum { GO_MINOR_OLDEST = 17, GO_MINOR_NEWEST = 26 };

struct go_runtime {
    struct go_layout layout; /* with the file's own addresses */
    struct bytes folder;     /* of the runtime's source files */
    struct code_span hashed; /* the FIPS module, which may check its own bytes */
    bool has_specialized_malloc;
};

/* Fills in `runtime` as far as it can, and fails unless the layout is verified. The error says why
 * no Go function of the module can be measured. */
int go_runtime_read(struct go_runtime *runtime, const struct go_table *table,
                    const struct module *module, const struct code_image *image, struct error *err);

/* Whether the function is the runtime's, under any name, or in a package that the runtime calls
 * where no goroutine runs. */
bool go_runtime_owns(const struct go_runtime *runtime, const struct go_table *table,
                     const struct go_function *function);

/* Why a function must not be measured, whatever its code is; or NULL. */
const char *go_runtime_why_refused(const struct go_runtime *runtime,
                                   const struct go_function *function);

/* Masks of enum go_point_kind. */
struct go_hooks {
    uint32_t at_entry, at_exit;
};

struct go_hooks go_runtime_hooks_of(const struct go_runtime *runtime,
                                    const struct go_function *function);
