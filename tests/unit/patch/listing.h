/* listing: one instruction and the bytes that it must become. <cpu>/relocate.c has the table. */
#pragma once
#include <stddef.h>
#include <stdint.h>

/* The instruction is at file address 0x1000, and runs at 0x11000. */
enum { LISTING_VADDR = 0x1000, LISTING_BIAS = 0x10000, LISTING_MOVED = 0x20000 };

struct listing {
    const char *claim;
    const char *input, *expected; /* bytes, or whole words of 8 digits, in hexadecimal */
    int error;
    uint8_t scratch;
    uint64_t moved; /* where the copy runs, if not at LISTING_MOVED */
};

extern const struct listing listings[];
extern const size_t listing_count;
