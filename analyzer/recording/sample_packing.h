/* sample_packing: a set of stack samples within the body of a compact recording. */
#pragma once
#include "analyzer/recording/packer.h"

/* *set may be NULL. One that is read lies in the packer's arena, whole. Its indexes are checked,
 * and it is neither to be added to nor freed. */
void sample_packing(struct packer *packer, struct sample_set **set);
