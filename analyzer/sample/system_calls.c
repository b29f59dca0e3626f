#include "analyzer/sample/system_calls.h"

#include "analyzer/sample/system_call_list.h"
#include "common/util/util.h"

#include <sys/syscall.h>

#define SYSTEM_CALL(name) [SYS_##name] = #name,
static const char *const names[] = {SYSTEM_CALL_LIST};

const char *system_call_name(int32_t number)
{
    return (size_t)number < COUNT_OF(names) && names[number] ? names[number] : "";
}
