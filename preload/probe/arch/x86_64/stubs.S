/* The stubs that handle any call, by calling C. preload/probe/stubs.h says what each does. */
#include "preload/probe/arch/dwarf.inc"
#include "preload/probe/arch/offsets.h"
#include "preload/probe/arch/x86_64/frame.inc"

    .text

/* r11 is the site. */
.macro ENTER name, work
FUNCTION \name
    MOVE_SP -AT_RETURN
    SAVE
    mov %rbx, AT_RBX(%rsp)
    .cfi_rel_offset %rbx, AT_RBX
    mov %r11, %rbx
    mov %r11, %rdi
    mov %rsp, %rsi
    call \work
    mov %rbx, %r11
    mov AT_RBX(%rsp), %rbx
    .cfi_restore %rbx
    mov %rax, AT_RBX(%rsp)
    test %rax, %rax
    RESTORE
    MOVE_SP AT_RETURN
    jz 1f
    .cfi_remember_state
    CALL_BY_THUNK (AT_RBX - AT_RETURN)
    .cfi_restore_state
1:  jmp *SITE_RESUME(%r11)
END \name
.endm

ENTER arch_enter, probe_enter
ENTER arch_enter_poll, polls_enter
ENTER arch_enter_stale, fast_asm_enter_stale

/* The return address is back on the stack. The word below it becomes the second argument of `work`:
 * the assembly fast path leaves the time there. */
.macro EXIT name, work
FUNCTION \name
    MOVE_SP -AT_RETURN
    SAVE
    mov AT_R11(%rsp), %rsi
    mov %r11, AT_R11(%rsp)
    mov %rbx, AT_RBX(%rsp)
    mov %rsp, %rdi
    call \work
    mov %rax, %r11
    RESTORE
    test %r11, %r11
    jnz 1f
    mov AT_R11(%rsp), %r11
    MOVE_SP AT_RETURN
    ret
    .cfi_adjust_cfa_offset AT_RETURN
1:  MOVE_SP AT_RETURN
    jmp *%r11
END \name
.endm

EXIT arch_exit, probe_exit
EXIT arch_exit_slow, fast_asm_exit_slow

/* r11 is the site. While the function runs, the stack holds the hook, the token and a spare word. */
FUNCTION arch_hook
    PERSONALITY personality_of_hooks
    MOVE_SP -AT_RETURN
    SAVE
    mov %rbx, AT_RBX(%rsp)
    .cfi_rel_offset %rbx, AT_RBX
    mov %r11, %rbx
    mov %r11, %rdi
    mov %rsp, %rsi
    call hooks_before
    mov %rbx, %r11
    mov AT_RBX(%rsp), %rbx
    .cfi_restore %rbx
    mov %rax, AT_RBX(%rsp)
    test %rax, %rax
    RESTORE
    jnz 1f
    MOVE_SP AT_RETURN
    jmp *SITE_RESUME(%r11)
    .cfi_adjust_cfa_offset AT_RETURN
1:  mov %r11, AT_RAX(%rsp)
    mov AT_R11(%rsp), %r11
    mov %r11, AT_RBX - 16(%rsp) /* where the entry stub reloads it from, after the call */
    mov AT_RAX(%rsp), %r11
    mov %rax, AT_RDI(%rsp)
    mov SITE_HOOK(%r11), %rax /* a detach may free the site while the function runs */
    mov %rax, AT_RAX(%rsp)
    mov AT_RDI(%rsp), %rax
    MOVE_SP AT_RBX
    call *SITE_RESUME(%r11)
    MOVE_SP -AT_RETURN - 8
    SAVE
    mov %r11, AT_R11(%rsp)
    mov AT_RETURN + 16(%rsp), %rdi
    mov %rsp, %rsi
    mov AT_RETURN + 8(%rsp), %rdx
    call hooks_after
    RESTORE
    mov AT_R11(%rsp), %r11
    MOVE_SP AT_RETURN + 32
    ret
END arch_hook

/* r11 is the site. The patch has stepped over the red zone, and the stack may have any alignment.
 * It holds the flags, rbp, the site and then a frame. The answer goes back in rcx. */
FUNCTION arch_system_call
    .cfi_undefined %rip
    pushfq
    push %rbp
    mov %rsp, %rbp
    push %r11
    sub $AT_RETURN + 8, %rsp
    and $-16, %rsp
    SAVE
    cld
    mov %r11, %rdi
    mov %rsp, %rsi
    call hooks_system_call
    mov %rax, AT_RCX(%rsp)
    RESTORE
    mov -8(%rbp), %r11
    leave
    popfq
    jmp *SITE_RESUME(%r11)
END arch_system_call

/* r11 is the site, and is free here. The stack holds the red zone, the site's address, the flags, rbp,
 * the site and then a frame, whose return address is the place of that rbp; see arch_point_origin. */
FUNCTION arch_point
    .cfi_signal_frame
    .cfi_def_cfa_offset 0
    .cfi_escape DW_CFA_expression, DWARF_RIP, 2, DW_OP_breg0 + 11, SITE_ADDRESS
    MOVE_SP -128
    push SITE_ADDRESS(%r11)
    .cfi_adjust_cfa_offset 8
    .cfi_offset %rip, -136
    pushfq
    .cfi_adjust_cfa_offset 8
    push %rbp
    .cfi_adjust_cfa_offset 8
    .cfi_offset %rbp, -152
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    push %r11
    sub $AT_RETURN + 8, %rsp
    and $-16, %rsp
    SAVE
    mov %rbx, AT_RBX(%rsp)
    mov %rbp, AT_RETURN(%rsp)
    mov (%rbp), %rax
    mov %rax, AT_RBP(%rsp)
    cld
    mov %r11, %rdi
    mov %rsp, %rsi
    call hooks_system_call
    RESTORE
    mov -8(%rbp), %r11
    leave
    .cfi_def_cfa %rsp, 144
    .cfi_restore %rbp
    popfq
    .cfi_adjust_cfa_offset -8
    .cfi_escape DW_CFA_expression, DWARF_RIP, 2, DW_OP_breg0 + 11, SITE_ADDRESS
    MOVE_SP 136
    jmp *SITE_RESUME(%r11)
END arch_point

/* The dummy function for calibration. It runs the same instructions as a patched function. */
FUNCTION arch_dummy
    jmp 1f
1:  mov %r11, -8(%rsp)
    lea arch_dummy_site(%rip), %r11
    jmp *(%r11)
END arch_dummy

FUNCTION arch_dummy_resume
    mov -8(%rsp), %r11
    endbr64
    jmp *arch_dummy_body(%rip)
END arch_dummy_resume

FUNCTION arch_dummy_call
    call arch_dummy_return
    ret
END arch_dummy_call

FUNCTION arch_dummy_return
    ret
END arch_dummy_return

    .section .note.GNU-stack, "", @progbits
