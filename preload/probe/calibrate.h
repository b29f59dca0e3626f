/* calibrate: measures the probe's own share of each counter, by measuring calls of known cost. */
#pragma once

/* Fills in meter_shares and each source's figures. Once, aside, on a thread with no measured call.
 */
void calibrate(void);
