/* patient: the child that `hwprof doctor` runs under the library, which is hwprof itself. */
#pragma once

/* `hwprof doctor PATIENT_OPTION FILE` runs it. */
#define PATIENT_OPTION "--as-patient"
#define PATIENT_FUNCTION "hwprof_patient_call"

/* Calls PATIENT_FUNCTION for some 50 ms, and writes to `path`, as one double, the nanoseconds that
 * a call took beyond those of a twin that is not selected. Returns the exit status. */
int patient_run(const char *path);
