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

/* Enough for go_runtime_owns, in any version. */
struct go_runtime go_runtime_find(const struct go_table *table);

/* Fills in the rest. The error says why no Go function of the module can be measured. */
int go_runtime_verify(struct go_runtime *runtime, const struct go_table *table,
                      const struct module *module, const struct code_image *image,
                      struct error *err);

/* Whether a name is of the runtime's package, or of one that it calls where no goroutine runs. */
bool go_runtime_has_package_of(const char *name);

/* The same, but also for what the runtime defines under the name of another package. */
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
