/* arch: what patching Go needs to know of the code that Go makes for a CPU. arch/<cpu>/ implements
 * it. */
#pragma once
#include "common/patch/arch.h"

/* NULL where Go functions can be measured; else the CPU's name. */
extern const char *const arch_go_unsupported_cpu;

enum go_role {
    GO_ROLE_NONE,
    GO_ROLE_RETURN,
    GO_ROLE_TABLE_JUMP,   /* through an array of addresses, for a switch */
    GO_ROLE_TAIL_JUMP,    /* through a register or a slot that a point leaves alone */
    GO_ROLE_UNKNOWN_JUMP, /* any other that is indirect */
    GO_ROLE_TAKES_ADDRESS,
    GO_ROLE_LOADS_G, /* from thread-local storage */
};

enum go_role arch_go_role(const struct instruction *instruction);

/* Whether it means the same, as one instruction, at another address. */
bool arch_go_is_movable(const struct instruction *instruction);

/* Where `load`, a GO_ROLE_LOADS_G, finds g in thread-local storage. `previous` may be what puts
 * that offset in a register. False unless it is a constant. */
bool arch_go_tls_offset(const struct instruction *previous, const struct instruction *load,
                        int32_t *offset);
