/* fips: whether a Go program may run in FIPS mode, in which its cryptographic module hashes its own
 * code at the start. Any doubt counts as yes. */
#pragma once
#include "common/elf/elf_file.h"

/* Whether the program has the mode as its default, as from GOFIPS140 or a //go:debug line. */
bool go_fips_is_default(const struct elf_file *file);

/* Whether a process's environment, or the machine, asks for the mode. `pid` is as in /proc. */
bool go_fips_is_asked_for(int pid);
