/* signing: hides from libunwind that a function signs its return address.
 *
 * libunwind 1.6 refuses a table that says so, and guesses the caller. Our walkers clear the
 * signature of every return address, so they need not be told. */
#pragma once
#include <stddef.h>
#include <stdint.h>

/* Turns each DW_CFA_AARCH64_negate_ra_state in a copy of .eh_frame into a DW_CFA_nop. */
void signing_hide(void *frames, size_t size, uint64_t address);
