/* The planner refuses Go functions on this CPU, so no point is ever emitted. */
#include "preload/go/go.h"

bool (*go_signal_filter)(int signal, siginfo_t *info, ucontext_t *context);

uint32_t go_hooks_wanted(void)
{
    return 0;
}

const char *go_start(const struct go_layout *layout)
{
    (void)layout;
    return "Go functions are measured only on x86-64";
}

// NOLINTNEXTLINE(readability-non-const-parameter): x86-64 writes to the hole
void go_emit_point(uint8_t *hole, enum go_point_kind kind, struct site *site)
{
    (void)hole, (void)kind, (void)site;
}
