#include "preload/go/points.h"

#include "preload/go/go.h"
#include "preload/go/hooks.h"

#include <string.h>

arch_stub arch_go_signal;

/*     movabs $target, %r13       for the signal handler, which has the C ABI, r11
 *     lea    1f(%rip), %r12      and r10
 *     jmp    *-tag(%r13)
 *  1: */
void go_emit_point(uint8_t *hole, enum go_point_kind kind, struct site *site)
{
    enum { TARGET_AT = 2, TAG_AT = 20 };
    static const uint8_t usual[GO_POINT_BYTES] =
        "\x49\xbd........\x4c\x8d\x25\x04\0\0\0\x41\xff\x65.",
                         of_signal[GO_POINT_BYTES] =
                             "\x49\xbb........\x4c\x8d\x15\x04\0\0\0\x41\xff\x63.";
    static const struct go_hook signal_hook = {.stub = arch_go_signal};

    const void *object = site;
    enum go_target_tag tag = kind == GO_POINT_ENTRY  ? GO_TARGET_ENTRY
                             : kind == GO_POINT_EXIT ? GO_TARGET_EXIT
                                                     : GO_TARGET_HOOK;
    if (tag == GO_TARGET_HOOK)
        object = kind == GO_HOOK_SIGNAL ? &signal_hook : &go_hooks[kind];
    else
        site->stub = arch_go_point;
    memcpy(hole, kind == GO_HOOK_SIGNAL ? of_signal : usual, GO_POINT_BYTES);
    memcpy(hole + TARGET_AT, &(uintptr_t){(uintptr_t)object + tag}, sizeof(uintptr_t));
    hole[TAG_AT] = (uint8_t)-tag;
}
