/* rules: has libunwind step the symbolic machine once, and reads an unwind rule off the result. */
#pragma once
#include "common/unwind/machine.h"

/* The rule for the instruction at `ip`. Sets *uses_ip if the table computes with the instruction
 * pointer, as a PLT's does, so that the next instruction of the same row may have another rule.
 * The rule `is_missing` where the table is broken, or finds the return address in a way that no
 * rule can express. */
struct unwind_rule rule_at(const struct unwind_sections *sections, uint64_t ip, bool *uses_ip);
