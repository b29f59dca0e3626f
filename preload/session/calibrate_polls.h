/* calibrate_polls: measures what the fast path of polls adds to their time, as calibrate.h does for
 * calls. The dummy function plays a Rust future and a C++ coroutine, with one poll, two and many.
 */
#pragma once
#include "preload/probe/state.h"

/* Fills in probe->polls, unless there is no room. Call it on the side stack, after calibrate. */
void calibrate_polls(struct probe *probe);
