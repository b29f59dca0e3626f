/* The stubs that handle any call, by calling C. preload/probe/stubs.h says what each does. A stub's
 * frame is a `struct registers`:
 *
 *     176  x16, x17   pushed by the entry stub
 *     160  the flags, and in arch_point the address of the site
 *     144  x29, x30
 *     128  x18, x19
 *       0  x0 to x15 */
#include "preload/arch/aarch64/function.inc"
#include "preload/probe/arch/dwarf.inc"
#include "preload/probe/arch/offsets.h"

#define AT_X18 128
#define AT_X19 136
#define AT_X29 144
#define AT_X30 152
#define AT_FLAGS 160
#define AT_POINT 168
#define AT_X16 176
#define FRAME 192

.macro MOVE_SP bytes:vararg
    add sp, sp, #(\bytes)
    .cfi_adjust_cfa_offset -(\bytes)
.endm

.macro LOW_REGISTERS move
    \move x0, x1, [sp]
    \move x2, x3, [sp, #16]
    \move x4, x5, [sp, #32]
    \move x6, x7, [sp, #48]
    \move x8, x9, [sp, #64]
    \move x10, x11, [sp, #80]
    \move x12, x13, [sp, #96]
    \move x14, x15, [sp, #112]
.endm

.macro SAVE
    LOW_REGISTERS stp
    stp x18, x19, [sp, #AT_X18]
    stp x29, x30, [sp, #AT_X29]
    .cfi_rel_offset x19, AT_X19
    .cfi_rel_offset x30, AT_X30
    mrs x0, nzcv
    str x0, [sp, #AT_FLAGS]
.endm

.macro RESTORE
    ldr x0, [sp, #AT_FLAGS]
    msr nzcv, x0
    LOW_REGISTERS ldp
    ldp x18, x19, [sp, #AT_X18]
    ldr x30, [sp, #AT_X30]
    .cfi_restore x19
    .cfi_restore x30
.endm

    .text

/* x17 is the site. */
.macro ENTER name, work
FUNCTION \name
    .cfi_def_cfa_offset 16
    MOVE_SP -AT_X16
    SAVE
    mov x19, x17
    mov x0, x17
    mov x1, sp
    bl \work
    ldr x16, [x19, #SITE_RESUME]
    mov x17, x0
    RESTORE
    MOVE_SP AT_X16
    cbz x17, 1f
    mov x30, x17
    .cfi_remember_state
    .cfi_escape DW_CFA_expression, 30, 8, DW_OP_breg0 + 30, 0, DW_OP_dup, \
        DW_OP_plus_uconst, 12, DW_OP_deref_size, 4, DW_OP_plus /* in the thunk's slot */
    br x30
    .cfi_restore_state
1:  br x16
END \name
.endm

ENTER arch_enter, probe_enter
ENTER arch_enter_poll, polls_enter

/* x30 points at the thunk's second instruction. */
FUNCTION arch_exit
    .cfi_escape DW_CFA_expression, 30, 8, DW_OP_breg0 + 30, 0x7c /* -4 */, DW_OP_dup, \
        DW_OP_plus_uconst, 12, DW_OP_deref_size, 4, DW_OP_plus
    MOVE_SP -FRAME
    stp x16, x17, [sp, #AT_X16]
    ldr w16, [x30, #8]
    sub x17, x30, #4
    ldr x30, [x17, x16]
    .cfi_restore x30
    SAVE
    mov x0, sp
    bl probe_exit
    mov x16, x0
    RESTORE
    cbnz x16, 1f
    ldp x16, x17, [sp, #AT_X16]
    MOVE_SP FRAME
    ret
    .cfi_adjust_cfa_offset FRAME
1:  MOVE_SP FRAME
    br x16
END arch_exit

/* x17 is the site. While the function runs, the stack holds the hook, the token and x30. */
FUNCTION arch_hook
    .cfi_personality 0x1b, personality_of_hooks
    .cfi_def_cfa_offset 16
    MOVE_SP -AT_X16
    SAVE
    mov x19, x17
    mov x0, x17
    mov x1, sp
    bl hooks_before
    mov x16, x0
    mov x17, x19
    RESTORE
    cbnz x16, 1f
    ldr x16, [x17, #SITE_RESUME]
    MOVE_SP AT_X16
    br x16
    .cfi_adjust_cfa_offset AT_X16
1:  stp x17, x16, [sp, #AT_X16 - 16]
    ldp x16, x17, [sp, #AT_X16]
    stp x16, x17, [sp, #AT_X16 - 32]
    str x30, [sp, #AT_X16]
    .cfi_rel_offset x30, AT_X16
    ldr x17, [sp, #AT_X16 - 16]
    ldr x16, [x17, #SITE_HOOK] /* a detach may free the site while the function runs */
    str x16, [sp, #AT_X16 - 16]
    ldr x16, [x17, #SITE_RESUME]
    add sp, sp, #AT_X16 - 32
    .cfi_def_cfa_offset 32 /* as it will be once the entry stub has popped x16 and x17 */
    blr x16
    MOVE_SP -FRAME
    LOW_REGISTERS stp
    str x18, [sp, #AT_X18]
    stp x16, x17, [sp, #AT_X16]
    ldp x0, x2, [sp, #FRAME]
    mov x1, sp
    bl hooks_after
    LOW_REGISTERS ldp
    ldr x18, [sp, #AT_X18]
    ldp x16, x17, [sp, #AT_X16]
    ldr x30, [sp, #FRAME + 16]
    .cfi_restore x30
    MOVE_SP FRAME + 32
    ret
END arch_hook

/* x17 is the site. The patch has saved x8, and the answer goes back in it. */
FUNCTION arch_system_call
    .cfi_def_cfa_offset 16
    .cfi_undefined x30
    sub sp, sp, #AT_X16
    SAVE
    .cfi_undefined x30
    mov x19, x17
    mov x0, x17
    mov x1, sp
    bl hooks_system_call
    str x0, [sp, #64]
    ldr x16, [x19, #SITE_RESUME]
    RESTORE
    .cfi_undefined x30
    add sp, sp, #AT_X16
    br x16
END arch_system_call

/* x17 is the site. x30 is live, so the address to return to has the column of x16. */
FUNCTION arch_point
    .cfi_signal_frame
    .cfi_return_column 16
    .cfi_def_cfa_offset 16
    .cfi_escape DW_CFA_expression, 16, 2, DW_OP_breg0 + 17, SITE_ADDRESS
    MOVE_SP -AT_X16
    SAVE
    ldr x0, [x17, #SITE_ADDRESS]
    str x0, [sp, #AT_POINT]
    .cfi_rel_offset x16, AT_POINT
    mov x19, x17
    mov x0, x17
    mov x1, sp
    bl hooks_system_call
    mov x17, x19
    .cfi_escape DW_CFA_expression, 16, 2, DW_OP_breg0 + 17, SITE_ADDRESS
    RESTORE
    MOVE_SP AT_X16
    ldr x16, [x17, #SITE_RESUME]
    br x16
END arch_point

/* The dummy function for calibration. It runs the same instructions as a patched function. */
FUNCTION arch_dummy
    b 1f
1:  stp x16, x17, [sp, #-16]!
    adrp x17, arch_dummy_site /* which starts a page */
    ldr x16, [x17]
    br x16
END arch_dummy

FUNCTION arch_dummy_resume
    ldp x16, x17, [sp], #16
    adrp x16, arch_dummy_body /* these two in place of the landing instructions */
    ldr x16, [x16, #:lo12:arch_dummy_body]
    br x16
END arch_dummy_resume

FUNCTION arch_dummy_call
    b arch_dummy_step
END arch_dummy_call

FUNCTION arch_dummy_step
    b arch_dummy_return
END arch_dummy_step

FUNCTION arch_dummy_return
    ret
END arch_dummy_return

    .section .note.GNU-stack, "", %progbits
