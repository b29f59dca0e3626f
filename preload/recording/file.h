/* file: the recording on disk. The process keeps no descriptor of it, only the mapping, which also
 * holds the lock that tells other processes that it is live. */
#pragma once
#include "common/base/error.h"

#include <stdbool.h>
#include <stdint.h>

/* Creates this process's file and opens the arena on it. The file gets its name only once it has a
 * header, so that a kill leaves none that does not open. Only aside. */
int file_create(bool paused, struct error *err);

/* NULL when there is none. */
const char *file_path(void);

/* The rest is safe in the probe. */

/* Whether the path is known to lead elsewhere now, or nowhere. */
bool file_is_lost(void);

/* Cuts the unused end off the file, after which the arena has no room, until file_extend. */
void file_cut(void);
void file_extend(void);

/* In the child of a fork. file_detach keeps its stores out of the parent's file, and file_forget
 * leaves it with no recording. */
void file_detach(void);
void file_forget(void);
