/* machine: the pieces that random programs are made of, and a way to run one. <cpu>/machine.c
 * implements it with encodings of its own, so that it shares no mistake with the planner. */
#pragma once
#include "common/patch/assembly.h"

enum piece_kind {
    PIECE_COMPUTE, /* on registers and flags */
    PIECE_MEMORY,  /* names `data` relative to the program counter */
    PIECE_BRANCH,  /* to `target`, on some condition */
    PIECE_LOOP,    /* to `target`, while fuel lasts */
    PIECE_JUMP,    /* to `target` */
    PIECE_CALL,    /* of `target`, whose address is also in the state and in the word at `data` */
    PIECE_COUNT,   /* adds 1 to the word at `data`, and leaves the state as it is */
    PIECE_LANDING,
    PIECE_RETURN,
    PIECE_LEAF, /* adds its return address to the state, and returns from a PIECE_CALL */
    PIECE_FILLER,
};

/* Appends a piece. `choice` picks its form and operands, and alone decides its size. */
void machine_put(struct assembly *out, enum piece_kind kind, uint32_t choice, uint64_t target,
                 uint64_t data);

struct machine_state {
    uint64_t registers[4], vector[2], flags, fuel, callee;
};

void machine_run(struct machine_state *state, uint64_t function);
