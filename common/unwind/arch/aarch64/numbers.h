/* numbers: what libunwind calls the registers of AArch64. */
#pragma once
#include <libunwind.h>

enum {
    NUMBER_SP = UNW_AARCH64_SP,
    NUMBER_IP = UNW_AARCH64_PC,
    NUMBER_POINTER = UNW_AARCH64_X29,
    NUMBER_BASE = UNW_AARCH64_X19,
    NUMBER_LINK = UNW_AARCH64_X30,
    NUMBER_PROBE_LINK = UNW_AARCH64_X30,
    NUMBER_SCRATCH = UNW_AARCH64_X17, /* no function saves it, and a signal frame does */
};

enum { CPU_SIGNS_RETURN_ADDRESSES = 1 };
