/* types: the layout of a Go program's structs, from the type descriptors that reflection and the
 * collector use. Stripping leaves those. From Go 1.17 on. */
#pragma once
#include "common/go/pclntab.h"

struct go_field {
    const char *name; /* given by the caller */
    uint64_t offset;
};

/* Fills in the offsets of fields of the struct `type`, such as "runtime.g". False unless the
 * program describes that struct, and it has them all. */
bool go_struct_fields(const struct go_table *table, const struct module *module, const char *type,
                      struct go_field *fields, size_t count);
