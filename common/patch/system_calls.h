/* system_calls: finds the system call instructions that may be prctl or seccomp.
 *
 * Such a call may install a seccomp filter, and afterwards any system call with which the library
 * could detect that might kill the host. So each is patched, as a `struct patch` with
 * is_system_call.
 *
 * Go also starts processes, executes programs and exits without libc, whose hooks would tell of
 * that. So in an image with `follows_go`, those system calls are wanted too. */
#pragma once
#include "common/patch/patch.h"

/* Gives the numbers of the system calls that must reach a hook, and returns how many they are. */
size_t system_calls_wanted(const struct code_image *image, const uint32_t **numbers);

/* Whether any code has the bytes of a system call instruction. It needs only the segments. */
bool system_calls_may_exist(const struct code_image *image);

/* Whether a system call is at `file_vaddr` whose number may be one for which `is_wanted` holds. If
 * it is that of libc's function for cancellable system calls, *cancellable is that function up to
 * there; see wait_points.h. Otherwise it is empty. */
bool system_calls_may_be(const struct code_image *image, const struct code_segment *code,
                         uint64_t file_vaddr, bool (*is_wanted)(uint32_t number),
                         struct code_span *cancellable);

/* The number of the system call at `file_vaddr`, if the code from `start` runs straight to it and
 * sets a constant. Otherwise 0. */
uint32_t system_calls_number_from(const struct code_image *image, uint64_t start,
                                  uint64_t file_vaddr);

/* Lists them by address. The caller frees *calls. Returns 0 or -ENOMEM. */
int system_calls_find(const struct code_image *image, struct code_span **calls, size_t *count);
