/* signing: what an unwind table says of AArch64's signed return addresses.
 *
 * An address itself does not tell. A signature has only a few bits, so it may be all zeros, or the
 * same for both keys. */
#pragma once
#include "common/control/agent.h"
#include "common/util/span.h"

#include <stddef.h>

struct elf_file;

/* The parts of a file's code in which the return address is signed, sorted. */
struct signed_code {
    struct signed_span {
        struct code_span code;
        enum signing signing;
    } * spans;
    size_t count;
};

/* Returns 0 or -ENOMEM. The caller frees `spans` in either case. */
int signing_read(struct signed_code *signed_code, const struct elf_file *file);
enum signing signing_at(const struct signed_code *signed_code, uint64_t file_vaddr);

/* Turns each DW_CFA_AARCH64_negate_ra_state in a copy of .eh_frame into a DW_CFA_nop.
 *
 * libunwind 1.6 refuses a table that has one, and guesses the caller. Our walkers clear the
 * signature of every return address, so they need not be told. */
void signing_hide(void *frames, size_t size, uint64_t address);
