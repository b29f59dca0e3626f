/* patch: decides how to replace a function's first instructions with a jump, and builds the bytes.
 * It works on plain buffers and touches no process. docs/patching.md describes the methods.
 *
 *     function:  jump to the entry stub     trampoline:  entry stub, which enters the probe
 *                rest of the function <-.                relocated instructions
 *                                       `--------------- jump back
 *
 * patch_plan finds every known way into the bytes to be overwritten (xrefs.h), and a route that
 * none of them runs into (strategy.h), using padding nearby if it must (space.h). It then checks
 * that the function tolerates a different return address (abi_check.h). patch_emit builds the bytes
 * once the trampoline's address is known (emit.h).
 *
 * Invariants: the image is untrusted and every read of it is bounds-checked; the writes of two
 * patches never overlap; the code is valid after each single write; and a function that cannot be
 * shown to be safe is refused, with a reason for the user. */
#pragma once
#include "common/util/span.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct code_segment {
    uint64_t file_vaddr, size;
    const uint8_t *bytes;
    bool executable;
};

/* A branch at `source` by which a call of `function` continues at the start of another patched
 * function, `target`. Once both are patched, the branch bypasses the target's probe. */
struct code_bypass {
    uint64_t source, target, function;
};

/* A slot of the GOT that holds a function of the same module, unless that is interposed. */
struct code_slot {
    uint64_t file_vaddr, target;
};

/* One module as its file has it. Nothing in it is trusted. */
struct code_image {
    const struct code_segment *segments; /* the loaded sections, or segments where there are none */
    size_t segment_count;
    const struct code_span *functions; /* from symbols and unwind tables; sorted, no start twice */
    size_t function_count;
    const uint64_t *entries; /* other ways into code: relocations, labels, landing pads; sorted */
    size_t entry_count;
    const uint64_t *caller_slots; /* of the GOT, for imports that look at their caller; sorted */
    size_t caller_slot_count;
    const struct code_slot *own_slots; /* sorted */
    size_t own_slot_count;
    const struct code_span *hashed; /* code that checks its own bytes, of which none may change */
    size_t hashed_count;
    const struct code_bypass *bypasses;
    size_t bypass_count;
    bool fixed_address; /* not position-independent, so data may hold plain code addresses */
    bool shadow_stack;  /* the process runs with one */
    bool follows_go;    /* more of its system calls matter; see system_calls.h */
};

enum patch_verdict {
    PATCH_MEASURE,    /* its entry and its exit can be probed */
    PATCH_ENTRY_ONLY, /* it must see its own return address and registers */
    PATCH_REFUSED,
};

enum {
    PATCH_WRITE_MAX = 32,
    PATCH_RELOCATED_MAX = 1024,
    PATCH_DETOUR_MAX = 4,
    PATCH_ORIGIN_MAX = 160
};

/* The part that a system call's patch has in following its waits; see wait_points.h. */
enum patch_wait {
    PATCH_WAIT_NONE,
    PATCH_WAIT_BEFORE, /* it runs its hook just before the instruction, whatever the number */
    PATCH_WAIT_AFTER,  /* `function` is the empty span just after such an instruction */
    PATCH_WAIT_TOO,    /* an ordinary patch of a system call, whose hook wants every number */
};

/* Of a selected function that begins with a system call that may wait; otherwise zeros. */
struct wrapped_call {
    uint16_t number;
    uint16_t end; /* of the system call's instruction, from the function's start */
};

/* The symbols by which a host's hooks ask for those patches, in libc too. */
#define HOOK_BEFORE_WAIT "before a system call"
#define HOOK_BEFORE_CANCELLABLE "before a cancellable system call"
#define HOOK_AFTER_WAIT "after a system call"

/* How one function is patched: what patch_plan passes to patch_emit. Offsets are from the
 * function's start. An island is unused space that holds a full jump for a short jump to reach; 0
 * means none. */
struct patch_route {
    uint16_t length; /* of the code that is relocated; 0 when there is no such route */
    uint16_t relocated_size;
    bool is_system_call; /* as in the patch */
    uint8_t wait;        /* likewise */
    uint8_t lead_in;     /* how far before a system call the relocated code starts */
    int16_t island;
    uint8_t evicted; /* the length of the code relocated to make that island, or 0 */
    bool one_instruction;
    uint8_t scratch; /* the register that jumps of long reach go through, or 0 */
    uint8_t detour_count;
    struct patch_detour { /* a branch into the relocated code, from code that stays */
        int32_t source;
        int16_t island;
    } detours[PATCH_DETOUR_MAX];
};

struct patch {
    struct code_span function; /* given by the caller; a size of 0 is unknown */
    enum patch_verdict verdict;
    const char *reason;      /* static text for the user; NULL with PATCH_MEASURE */
    uint32_t relocated_size; /* the most that patch_emit makes */
    bool one_instruction;    /* no thread can be halfway through what is overwritten */
    /* Given by the caller: `function` is a system call instruction. Only the wanted numbers go to
     * the entry stub, with the registers of the call; see arch_emit_system_call_check. */
    bool is_system_call;
    uint8_t wait;         /* given by the caller, with is_system_call: an enum patch_wait */
    bool follows_wrapper; /* given by the caller, with PATCH_WAIT_AFTER: it is of use alone too */
    struct patch_route near, far;
    uint64_t bypassed; /* the target of a bypass among the instructions that move, or 0 */
};

struct patch_write {
    uint64_t address;
    uint32_t size;
    uint8_t before[PATCH_WRITE_MAX], after[PATCH_WRITE_MAX];
};

/* How the registers of a thread in a patch's code differ from those at the original address. */
enum patch_state {
    PATCH_STATE_RELOCATED, /* not at all, and the original's bytes must not run: this is its copy */
    PATCH_STATE_SAME,      /* only in registers that are dead there */
    PATCH_STATE_PUSHED,    /* a relocated instruction has pushed something, and is not done yet */
    PATCH_STATE_STUB,      /* an entry stub has saved the registers that it borrows */
};

/* A thread in the `size` bytes at `address` is about to run the instruction at `original`. */
struct patch_origin {
    uint64_t address : 56, size : 8;
    uint64_t original : 56, state : 8; /* an enum patch_state */
};

struct patch_code {
    uint32_t relocated_size, write_count, origin_count;
    bool one_instruction; /* as in the patch, unless a far jump overwrites more */
    uint8_t relocated[PATCH_RELOCATED_MAX];
    /* To be written in order, once `relocated` is in place. The code is valid after each, and the
     * last one makes the patch live. */
    struct patch_write writes[2 * (PATCH_DETOUR_MAX + 1)];
    /* For `relocated`, except where a system call's patch has moved the stack pointer, and for
     * each written instruction that starts where the original does not: islands and the rest of a
     * far jump. In no order. */
    struct patch_origin origins[PATCH_ORIGIN_MAX];
};

/* Fills in `patches`, which are sorted by address with no function twice. Their writes do not
 * overlap. Returns 0 or -ENOMEM. */
int patch_plan(const struct code_image *image, struct patch *patches, size_t count);

/* Builds a planned patch, for a module at `load_bias` and a trampoline whose parts lie at
 * `entry_stub` and `relocated`. `relocated` is entered by an indirect call or jump. Returns -ERANGE
 * when they are too far from the function or from what it refers to. `bypassed_relocated` is the
 * `relocated` of the patch at patch->bypassed, or 0 if that has none. */
int patch_emit(const struct code_image *image, const struct patch *patch, uint64_t load_bias,
               uint64_t entry_stub, uint64_t relocated, uint64_t bypassed_relocated,
               struct patch_code *code);
