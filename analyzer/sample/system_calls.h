/* system_calls: the names of this machine's system calls. */
#pragma once
#include <stdint.h>

/* "" for -1, and for a number that is newer than the headers that hwprof was built with. */
const char *system_call_name(int32_t number);
