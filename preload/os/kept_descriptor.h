/* kept_descriptor: descriptors that the library keeps open in the host. The host may close one and
 * reuse its number at any time, so its owner must check what it is before each use. Safe in the
 * probe. */
#pragma once
#include <stdbool.h>

/* Duplicates `fd` to a high number that the host is unlikely to reach. Returns 0 if the library
 * already holds as many descriptors as it may. */
int kept_descriptor_take(int fd);

/* Closes it only if it `is_ours` still. */
void kept_descriptor_release(int fd, bool is_ours);
