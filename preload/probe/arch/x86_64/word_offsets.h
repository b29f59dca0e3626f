/* word_offsets: for the variant of the assembly fast path that keeps one argument. arguments.c
 * asserts each of them. */
#pragma once

#define SITE_ARGUMENTS 32
#define ARGUMENTS_SAVED_OFFSET 0
#define ARGUMENTS_WORD_MASK 8
#define FRAME_KEPT_WORD 208
#define FRAME_KEEPS_WORD 1024
#define FUNCTION_VALUES 56
#define VALUES_OTHERS 8
#define VALUES_SLOTS 16
#define VALUES_SLOT_MASK (511 * 16)
#define VALUES_HASH 0x61c88647
#define VALUES_HASH_SHIFT (23 - 4)
#define SLOT_WORD 0
#define SLOT_ROW 8
#define SLOT_BYTES 16
#define ROW_NODE 0
#define ROW_ON_CPU 64
