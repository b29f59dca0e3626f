/* wait_points: finds the system calls that may wait, for the waits events.
 *
 * Each gets two patches, which run a hook just before it and just after it. The system call itself
 * stays at its address, so a thread that waits is in the host's own code: for its signal handlers,
 * for pthread_cancel, for a debugger and for a detach. A system call that cannot have both patches
 * has neither, and its waits count as "other".
 *
 * A *wrapper*, such as flock, begins with its system call. Once it is selected, its own patch takes
 * the room of the first. The measured call's entry then stands for the first hook.
 *
 * musl, and glibc from 2.41 on, make each cancellable system call in one small function, and cancel
 * a thread only if a signal finds it there. So that function is left alone, and the calls of it are
 * patched instead. */
#pragma once
#include "common/patch/patch.h"

struct wait_site {
    struct code_span instruction;
    bool is_call; /* of that function: the number and the arguments follow its first argument */
};

/* Lists them in no order. The caller frees *sites. Returns 0 or -ENOMEM. */
int wait_points_find(const struct code_image *image, struct wait_site **sites, size_t *count);
