/* Go on AArch64 is read and sampled, and never patched. */
#include "common/go/arch.h"

const char *const arch_go_unsupported_cpu = "AArch64";

enum go_role arch_go_role(const struct instruction *instruction)
{
    (void)instruction;
    return GO_ROLE_NONE;
}

bool arch_go_is_movable(const struct instruction *instruction)
{
    (void)instruction;
    return false;
}

bool arch_go_tls_offset(const struct instruction *previous, const struct instruction *load,
                        int32_t *offset)
{
    (void)previous, (void)load;
    *offset = 0;
    return false;
}
