/* compact: a finished recording of any number of processes, as `hwprof save` writes it and as ended
 * children are folded into.
 *
 * It holds their snapshots, not their files. What a snapshot says of open calls and of old readings
 * was worked out when it was taken, so a report of the file has the figures and marks of that
 * moment. The file begins with an ordinary header, by which it is found and told from others.
 *
 *     hwp_header, hwp_compact, strings, ring chunks (each deflated), the body (see packing.h) */
#pragma once
#include "analyzer/recording/snapshot.h"

/* What the file's own header says. */
struct compact_label {
    uint64_t run_id, start_unix_ns;
    uint32_t flags;
    const char *program, *lineage;
};

/* Fills the empty file at `fd`; `path` is for messages. `with_rings` copies the records that the
 * snapshots' files hold now. No other thread may use the snapshots meanwhile. */
int compact_write(int fd, const char *path, const struct compact_label *label,
                  const struct snapshots *list, bool with_rings, struct error *err);

/* Puts such a file, with the rings, in the place of the one at `path`, in one step. A file that
 * exists keeps its owner and mode. */
int compact_replace(const char *path, const struct compact_label *label,
                    const struct snapshots *list, struct error *err);

/* As snapshots_read, for a file whose `header` has HWP_HEADER_COMPACT. */
int compact_read(struct snapshots *list, int fd, const char *path, const struct hwp_header *header,
                 unsigned parts, struct error *err);
