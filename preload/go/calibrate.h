/* calibrate: measures what the Go probe adds to a call, on a made-up goroutine. */
#pragma once

/* Fills in go_state.overheads. The caller is on the side stack. */
void go_calibrate(void);
