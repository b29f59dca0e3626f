/* runtime_names: tells the functions of a language's runtime and standard library by their names.
 * match_is_runtime tells the C and C++ runtimes by their files. */
#pragma once
#include <stdbool.h>

/* In the crates std, core or alloc, or in C++'s namespace std. */
bool runtime_name_is_std(const char *name);

/* In Go's runtime, or in an internal package of its standard library. */
bool runtime_name_is_go(const char *name);
