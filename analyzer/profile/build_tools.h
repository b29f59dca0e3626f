/* build_tools: leaves the build out of a profile of `cargo run`, `cargo test` or `cargo bench`.
 *
 * The user of those commands asks about the program that cargo starts. Left out are cargo itself,
 * the compiler, build scripts, and all that those two start, such as the linker. A tool that the
 * user's own program starts stays. `cargo build` is profiled whole, as is a compiler on its own. */
#pragma once
#include "analyzer/recording/gather.h"

/* Takes such processes from the snapshots and from their samples, and adds a warning that names
 * them. */
void build_tools_leave_out(struct gather *found);
