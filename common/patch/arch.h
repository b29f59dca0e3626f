/* arch: all that the patch planner knows of a CPU. arch/<cpu>/ implements it, on plain buffers.
 * Its cpu.h gives these, and `struct encoding`, which only that folder reads:
 *
 *     CPU_ALIGNMENT        of an instruction
 *     CPU_JUMP_SIZE        the jump that reaches a near trampoline
 *     CPU_SHORT_JUMP_SIZE  a smaller one that reaches CPU_SHORT_REACH bytes either way, or 0
 *     CPU_FAR_JUMP_SIZE    a larger one that needs a scratch register, or 0
 *     CPU_RETURN_SLOT      how many bytes a call pushes
 *     CPU_INSTRUCTION_MAX  the size of the longest instruction
 *     CPU_SYSTEM_CALL_SIZE, and CPU_SYSTEM_CALL_NUMBER, the register that has the call's number
 *     CPU_SECOND_ARGUMENT  the register that has a function's
 *     CPU_SYSTEM_CALL_REGISTERS  a mask of that one and of those with the arguments */
#pragma once
#include "common/patch/assembly.h"
#include "common/patch/patch.h"

#ifdef __aarch64__
#include "common/patch/arch/aarch64/cpu.h"
#else
#include "common/patch/arch/x86_64/cpu.h"
#endif

enum flow {
    FLOW_NEXT,
    FLOW_BRANCH, /* to the target or to the next instruction */
    FLOW_JUMP,
    FLOW_CALL,
    FLOW_STOP, /* a return or a trap */
};

struct instruction {
    uint64_t file_vaddr;
    const uint8_t *bytes;
    uint8_t size;
    enum flow flow;
    bool direct;     /* it passes control to `target` */
    bool filler;     /* of a kind that assemblers and linkers pad with */
    bool landing;    /* endbr64, bti or the like: indirect calls must find it in place */
    bool waits;      /* a system call: a thread may stay there, or be cancelled there */
    uint64_t target; /* if not direct: an address that it names, or may name; else 0 */
    struct encoding encoding;
};

static inline uint64_t instruction_end(const struct instruction *instruction)
{
    return instruction->file_vaddr + instruction->size;
}

static inline bool instruction_continues(const struct instruction *instruction)
{
    return instruction->flow != FLOW_JUMP && instruction->flow != FLOW_STOP;
}

/* A value in terms of the stack or frame pointer before the instruction. */
struct stack_value {
    enum stack_base { BASE_NONE, BASE_STACK, BASE_FRAME, BASE_UNKNOWN } base;
    int64_t offset;
};

/* What an instruction does to the state that abi_check.h tracks. For a call: once it has
 * returned. */
struct effects {
    /* Of the link register, where there is one. To store it on the stack is to save it. */
    bool reads_link, saves_link, writes_link;
    struct stack_value stack, frame; /* the pointers' new values; BASE_NONE leaves them */
    struct stack_value access;       /* memory that it reads or writes */
    uint32_t access_size;
    uint64_t slot; /* a fixed address that it reads or is about to, or 0 */
    bool forks;    /* it prepares a vfork, whose child returns first, on the same stack */
};

/* Decoding. Both return false where `code` holds no whole instruction that the decoder knows. A
 * newer CPU may still run those bytes, so a caller must assume the worst of them. */

bool arch_decode(const struct code_segment *code, uint64_t file_vaddr, struct instruction *out);
bool arch_decode_effects(const struct code_segment *code, uint64_t file_vaddr,
                         struct instruction *out, struct effects *effects);

/* What an instruction writes to the general registers. The masks have a bit for each register
 * number. */
struct assignment {
    uint32_t writes;
    uint32_t source; /* the register whose low 32 bits it copies, or 0 */
    bool is_move;    /* it replaces one register by a constant, a copy, an address or a load */
    bool is_constant;
    uint64_t constant;
};

/* An unknown instruction writes every register. */
struct assignment arch_decode_assignment(const struct code_segment *code, uint64_t file_vaddr);

/* What the instruction calls or names, as a number that another compilation of the same source into
 * this module would share: an address, or as much of one as it shows. 0 if there is none. */
uint64_t arch_fingerprint(const struct code_segment *code, const struct instruction *instruction);

/* Whether this is where signal handlers return to. Unwinders know that code by its bytes. */
bool arch_is_signal_return(const struct code_segment *code, uint64_t file_vaddr);

/* A register that far jumps may use in this function, or 0. */
uint8_t arch_find_scratch(const struct code_segment *code, struct code_span function);

/* Scanning: a search of raw bytes, with false positives but no false negatives. */

struct scan {
    uint64_t low, size; /* targets outside are of no interest */
    /* The instruction that covers `position` may name `target`. Positions ascend. */
    void (*suspect)(struct scan *scan, uint64_t position, uint64_t target);
    /* Likewise, and `base` may be a table of 32-bit offsets from itself. May be NULL. */
    void (*table)(struct scan *scan, uint64_t position, uint64_t base);
};

/* For all but short branches. With `fixed_address`, a constant may be an address too. */
void arch_scan(const struct code_segment *code, bool fixed_address, struct scan *scan);
void arch_scan_short(const struct code_segment *code, struct scan *scan);

/* The first address from `from` on with the bytes of a system call, or else the end of `code`. */
uint64_t arch_find_system_call(const struct code_segment *code, uint64_t from);

/* Emitting. How many bytes each makes never depends on an address. */

/* Appends code that does what `instruction` does at `load_bias`, except that a direct one goes to
 * `destination`. A call leaves its original return address. */
void arch_relocate(struct assembly *out, const struct instruction *instruction, uint64_t load_bias,
                   uint64_t destination);

/* What an indirect call or jump may land on. */
void arch_emit_landing(struct assembly *out);

/* Undoes the effect of a landing instruction, if it has one. */
void arch_emit_undo(struct assembly *out, const struct instruction *landing);

/* Of CPU_JUMP_SIZE, or of CPU_FAR_JUMP_SIZE when `out` has a scratch register. */
void arch_emit_jump(struct assembly *out, uint64_t destination);

/* A direct call, of CPU_JUMP_SIZE. */
void arch_emit_call(struct assembly *out, uint64_t destination);

/* As arch_emit_jump, to a place in the function that has no landing instruction. */
void arch_emit_jump_back(struct assembly *out, uint64_t destination);

/* Of CPU_SHORT_JUMP_SIZE. With `branch`, it is that short branch with another destination. */
void arch_emit_short_jump(struct assembly *out, const struct instruction *branch,
                          uint64_t destination);

/* Goes before a system call. For one of system_calls_wanted it steps over the red zone and jumps to
 * `entry_stub`. Any other number falls through, with no store and no live register changed. With
 * `takes_all`, every number is wanted. */
void arch_emit_system_call_check(struct assembly *out, const struct code_image *image,
                                 bool takes_all, uint64_t entry_stub);

/* Where the entry stub returns to. It continues at `after` if the stub has made the call, which it
 * signals by a nonzero rcx or x8, and otherwise at `call`. */
void arch_emit_system_call_resume(struct assembly *out, uint64_t call, uint64_t after);
