#include "analyzer/source/runtime_names.h"

#include "common/select/syntax.h"

bool runtime_name_is_std(const char *name)
{
    return syntax_starts_with(name, "std::") || syntax_starts_with(name, "core::") ||
           syntax_starts_with(name, "alloc::");
}

bool runtime_name_is_go(const char *name)
{
    return syntax_starts_with(name, "runtime.") || syntax_starts_with(name, "runtime/") ||
           syntax_starts_with(name, "internal/");
}
