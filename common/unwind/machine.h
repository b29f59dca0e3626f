/* machine: a symbolic thread for libunwind to step.
 *
 * Its IP and its unwind tables are real. Every other register holds a symbol: an address that no
 * process has, far from any other symbol. Loading from near a symbol gives a new symbol. So each
 * register after a step tells which register or load it came from, and by what offset. */
#pragma once
#include "common/control/unwind_rule.h"

#ifdef __aarch64__
#include "common/unwind/arch/aarch64/numbers.h"
#else
#include "common/unwind/arch/x86_64/numbers.h"
#endif

/* A copy of what lies at `address` in the host. */
struct section {
    uint64_t address, size;
    const void *bytes;
};

struct unwind_sections {
    struct section header, frames; /* a usable .eh_frame_hdr, and .eh_frame */
    unw_addr_space_t space;
    bool is_of_probe; /* FRAME_LINK is then where the probe for Go keeps its return address */
};

enum { MACHINE_MOST_LOADS = 16 };

/* Symbols below FRAME_REGISTERS are those registers. */
enum { SYMBOL_NONE = -1, SYMBOL_OTHER_REGISTER = FRAME_REGISTERS, SYMBOL_FIRST_LOAD };

struct machine {
    const struct unwind_sections *sections;
    uint64_t ip;
    uint64_t low_bits;                  /* of every symbol */
    uint64_t loads[MACHINE_MOST_LOADS]; /* the address that each was loaded from */
    int load_count;
    unsigned reads, stray_reads; /* of memory; a stray one is outside the sections */
    bool has_read_ip;
};

/* A symbol plus an offset. */
struct term {
    int symbol;
    int32_t offset;
};

/* Returns NULL when out of memory. */
unw_addr_space_t machine_address_space(void);

/* Puts the machine at `ip`, and gives a cursor on it. */
bool machine_start(struct machine *machine, unw_cursor_t *cursor,
                   const struct unwind_sections *sections, uint64_t ip, uint64_t low_bits);

/* libunwind's number for a frame_register; -1 where the CPU has none. */
int machine_number(const struct machine *machine, int name);

struct term machine_term(const struct machine *machine, uint64_t value);
