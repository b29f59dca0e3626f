/* address_space: where one process has its code. unwind.h has the rest of the interface. */
#pragma once
#include "analyzer/unwind/own_code.h"
#include "analyzer/unwind/unwinder.h"

struct code_region {
    uint64_t start, end;
    struct code_file *file; /* NULL for code that is in no file */
    uint64_t bias;
    uint64_t file_start, inode; /* where offset 0 would lie; these tell that it is unchanged */
};

struct address_space {
    struct unwinder *unwinder;
    uint64_t id;
    pid_t pid;
    uint32_t process;
    uint32_t generated_module;   /* SAMPLE_NONE until it is needed */
    struct code_region *regions; /* by address */
    size_t region_count;
    bool is_told; /* of its mappings */
    uint64_t maps_read_ns, maps_cost_ns;
    struct own_code own;
};

/* NULL if no code is there. The result lasts until the mappings change. */
const struct code_region *address_space_find(const struct address_space *space, uint64_t address);

/* For an address space that is not told of its mappings: reads them again if they are old, or
 * sooner once an address `is_missing`. Returns whether it did. */
bool address_space_refresh(struct address_space *space, bool is_missing);

uint32_t address_space_generated_module(struct address_space *space);
