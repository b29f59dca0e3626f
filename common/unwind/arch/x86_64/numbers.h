/* numbers: what libunwind calls the registers of x86-64. */
#pragma once
#include <libunwind.h>

enum {
    NUMBER_SP = UNW_X86_64_RSP,
    NUMBER_IP = UNW_X86_64_RIP,
    NUMBER_POINTER = UNW_X86_64_RBP,
    NUMBER_BASE = UNW_X86_64_RBX,
    NUMBER_LINK = -1,
    NUMBER_PROBE_LINK = UNW_X86_64_R12,
    NUMBER_SCRATCH = UNW_X86_64_R11, /* no function saves it, and a signal frame does */
};

enum { CPU_SIGNS_RETURN_ADDRESSES = 0 };
