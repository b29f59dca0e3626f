/* log: a write-ahead log with group commit. Any thread may append; one background thread writes
 * whatever has gathered and syncs it, as BlueStore's _kv_sync_thread does. */
#pragma once
#include <stddef.h>

struct log;

/* Takes over `fd`. Like every function here, it ends the program on failure. */
struct log *log_open(int fd);

/* Waits only when the disk has fallen a whole batch behind. `size` is at most 64 KiB. */
void log_append(struct log *log, const void *record, size_t size);

/* Returns once all that was appended is on disk. */
void log_close(struct log *log);
