/* operands: tells a function's name from a recording's, for commands that take both. */
#pragma once
#include <stdbool.h>

/* Whether `word` is a pid, a recording or a folder, where a selector was expected. */
bool operand_is_target(const char *word);
