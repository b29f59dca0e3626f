/* body_name: the symbols under which a compiler puts code that the source has inside a function,
 * its owner: an async function's or a coroutine's body, and an OpenMP region.
 *
 *     rustc   app::serve::{{closure}}, app::serve::{closure#0}; an ordinary closure looks the same
 *     gcc     _ZN3app5serveEPZNS_5serveEiE21_ZN3app5serveEi.Frame.actor, work._omp_fn.0
 *     clang   _ZN3app5serveEi.resume, work.omp_outlined; before clang 17, .omp_outlined. */
#pragma once
#include "common/select/name.h"

enum body_kind {
    BODY_NONE,
    BODY_RUST_CLOSURE,
    BODY_GCC_COROUTINE,
    BODY_CLANG_COROUTINE,
    BODY_DESTROY, /* destroys a coroutine's frame */
    BODY_OPENMP,
};

/* Cheap: it demangles nothing. A cold part is no body. */
enum body_kind body_kind_of(const char *symbol);

/* Room for what body_owner_symbol gives. */
struct body_owner {
    char symbol[NAME_MANGLED_MAX + 1];
};

/* The owner's symbol, or for Rust the closure's own. NULL if `symbol` names no owner. */
const char *body_owner_symbol(const char *symbol, struct body_owner *room);

/* As name_parse, for the owner of a body. Returns false if `symbol` names none; a closure within a
 * closure does not. `room` must outlive the result. */
bool body_parse_owner(struct name *name, const char *symbol, struct body_owner *room);
