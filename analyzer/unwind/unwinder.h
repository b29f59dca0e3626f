/* unwinder: what the parts of this folder share.
 *
 *     code_file.h      the files with code, each opened once
 *     address_space.h  where a process has them
 *     own_code.h       hwprof's thunks and trampolines in a process
 *     frame_table.h    from an address to its unwind rule, by libunwind
 *     places.h         the rule from any source, cached
 *     step.h           from a frame to its caller
 *     walk.c           from a sample to a stack in the set
 *     namer.h          names for the set's locations, on another thread */
#pragma once
#include "analyzer/unwind/code_file.h"

enum { KNOWN_STACKS = 1 << 13 };

/* The callers of a frame that an earlier sample had at this return address and stack pointer. */
struct known_stack {
    uint64_t space_id, sp, ip;
    uint32_t callers; /* a node */
};

struct unwinder {
    struct sample_set *set;
    struct code_files files;
    struct namer *namer;
    uint64_t space_count, sample_count;
    bool was_late;
    struct walk *walk; /* scratch; NULL until the first sample */
    struct known_stack known_stacks[KNOWN_STACKS];
};
