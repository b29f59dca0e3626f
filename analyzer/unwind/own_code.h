/* own_code: hwprof's thunks and trampolines in a process that is measured while it is sampled.
 *
 * A thunk stands for a return address, and a trampoline for instructions of a function. The core
 * publishes both in its agent_interface. They are read from the live process, and kept, since its
 * last samples are unwound after it has ended. It starts as {0}. */
#pragma once
#include "common/control/agent.h"
#include "common/patch/patch.h"

#include <sys/types.h>

struct address_space;
struct code_region;

struct own_code {
    uint64_t interface_address; /* 0 until `interface` has been read */
    struct agent_interface interface;
    uint64_t sought_ns, origins_read_ns;
    struct origin_table *tables;
    size_t table_count;
    struct known_thunk *thunks;
};

/* Whether an address within `core`, a region of hwprof's file, is in a thunk. If so, it sets the
 * offset within that, and its return address, which is 0 when it cannot be read. */
bool own_code_find_thunk(struct own_code *own, pid_t tid, const struct code_region *core,
                         uint64_t address, uint64_t *offset, uint64_t *return_address);

/* For an address that is in no file: what it stands for if it is in a trampoline, or NULL. It may
 * find that a region of `space` is the injected core, and give that its file. */
const struct patch_origin *own_code_find_origin(struct address_space *space, pid_t tid,
                                                uint64_t address);

void own_code_free(struct own_code *own);
