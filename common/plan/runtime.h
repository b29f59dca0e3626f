/* runtime: languages whose runtimes walk or move their own stack frames, and where a module has
 * their code. */
#pragma once
#include "common/go/pclntab.h"
#include "common/patch/patch.h"

enum runtime { RUNTIME_GO = 1, RUNTIME_V8 = 2, RUNTIME_OCAML = 4, RUNTIME_HASKELL = 8 };

struct runtimes {
    unsigned found;            /* a mask */
    struct code_span *foreign; /* the code of Go or of V8's builtins; sorted; free() it */
    size_t foreign_count;
};

/* `go` is the module's table, which may be empty. Returns 0 or -ENOMEM. */
int runtimes_find(struct runtimes *runtimes, const struct module *module,
                  const struct go_table *go);

/* Why code at this address must be left alone, or NULL. */
const char *runtimes_why_foreign(const struct runtimes *runtimes, uint64_t file_vaddr);

/* For advice in a module's own terms. A module that mixes languages goes by the one of `main`. */
enum source_language { SOURCE_C_OR_CXX, SOURCE_RUST, SOURCE_GO };
enum source_language runtime_language(const struct module *module);
