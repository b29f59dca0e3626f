/* regions: the library's side of include/hwprof.h. Safe in the probe. */
#pragma once
#include "preload/probe/site.h"

/* Both do nothing for NULL. */
void regions_begin(struct site *site);
void regions_end(struct site *site);
