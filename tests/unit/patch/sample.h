/* sample: a function and its neighbours in assembly, and what the planner must make of it.
 * <cpu>/plan.c has the samples. Each is a module of its own, aligned to 16 bytes.
 * The 16 bytes before it, at a page's start, stand for the GOT's slot for dlsym. */
#pragma once
#include "common/patch/patch.h"

enum method { PLAIN, ISLAND, DETOUR, EVICTION };

struct sample {
    const char *claim;
    const uint32_t *layout; /* where each of its four parts starts, as an offset from here */
    const uint8_t *end;
    enum patch_verdict verdict;
    const char *reason; /* a part of it */
    enum method method;
    uint16_t length, far_length; /* of the code that moves; 0 is not checked */
    bool one_instruction;        /* false is not checked */
    bool no_far_route, shadow_stack;
    uint32_t entry; /* another way in, as an offset from the function */
};

/* `before` and `after` are functions too, and `gap` belongs to none. The label 10 is the function's
 * start, and 9 the start of `after`. What follows fills in struct sample. */
#define SAMPLE(name, before, function, gap, after, ...)                                            \
    __asm__(".pushsection .text\n.p2align 4\n.globl " #name ", " #name "_end\n" #name              \
            ": .long 16, 10f-" #name ", 7f-" #name ", 9f-" #name "\n" before "\n10:" function      \
            "\n7:" gap "\n9:" after "\n" #name "_end:\n.popsection");                              \
    extern const uint32_t name[];                                                                  \
    extern const uint8_t name##_end[];                                                             \
    __attribute__((constructor)) static void add_##name(void)                                      \
    {                                                                                              \
        sample_add((struct sample){#name, name, name##_end, __VA_ARGS__});                         \
    }

#define ALONE(name, function, ...) SAMPLE(name, "", function, "", "", __VA_ARGS__)
#define ENTRY_ONLY(why) .verdict = PATCH_ENTRY_ONLY, .reason = (why)
#define REFUSED(why) .verdict = PATCH_REFUSED, .reason = (why)

void sample_add(struct sample sample);
