/* The macros that the stubs share. A stub's frame is a `struct registers`:
 *
 *     88  return address
 *     80  r11    a head has put it here, below the stack pointer
 *     72  rax
 *     64  rbx
 *     56  rbp
 *     48  r10
 *      0  rdi, rsi, rdx, rcx, r8, r9
 */
#define AT_RDI 0
#define AT_RSI 8
#define AT_RDX 16
#define AT_RCX 24
#define AT_R8 32
#define AT_R9 40
#define AT_R10 48
#define AT_RBP 56
#define AT_RBX 64
#define AT_RAX 72
#define AT_R11 80
#define AT_RETURN 88

#define DWARF_RBX 3
#define DWARF_RIP 16

.macro LABEL name
    .globl \name
    .hidden \name
    .type \name, @function
\name:
.endm

.macro FUNCTION name
    .p2align 6
    LABEL \name
    .cfi_startproc
.endm

.macro END name
    .cfi_endproc
    .size \name, . - \name
.endm

.macro PERSONALITY routine
    .cfi_personality 0x1b, \routine /* pc-relative, 32 bits */
.endm

.macro MOVE_SP bytes:vararg
    lea \bytes(%rsp), %rsp
    .cfi_adjust_cfa_offset -(\bytes)
.endm

/* All but r11 and rbx. */
.macro SAVE
    mov %rdi, AT_RDI(%rsp)
    mov %rsi, AT_RSI(%rsp)
    mov %rdx, AT_RDX(%rsp)
    mov %rcx, AT_RCX(%rsp)
    mov %r8, AT_R8(%rsp)
    mov %r9, AT_R9(%rsp)
    mov %r10, AT_R10(%rsp)
    mov %rbp, AT_RBP(%rsp)
    mov %rax, AT_RAX(%rsp)
.endm

.macro RESTORE
    mov AT_RDI(%rsp), %rdi
    mov AT_RSI(%rsp), %rsi
    mov AT_RDX(%rsp), %rdx
    mov AT_RCX(%rsp), %rcx
    mov AT_R8(%rsp), %r8
    mov AT_R9(%rsp), %r9
    mov AT_R10(%rsp), %r10
    mov AT_RAX(%rsp), %rax
.endm

/* For an unwinder: the caller's rbx, and its return address, are in the ticket that rbx points at. */
.macro CFI_RBX_IN_TICKET
    .cfi_escape 0x10, DWARF_RBX, 2, 0x70 + DWARF_RBX, TICKET_RECORD /* expression: breg */
.endm

.macro CFI_RETURN_IN_TICKET
    .cfi_escape 0x10, DWARF_RIP, 2, 0x70 + DWARF_RBX, TICKET_RETURN_ADDRESS
.endm

.macro CFI_START_IN_TICKET
    .cfi_startproc
    .cfi_def_cfa_offset 0
    CFI_RBX_IN_TICKET
    CFI_RETURN_IN_TICKET
.endm

/* The return address has left the stack, and this call puts ours in its place. So arguments on the
 * stack stay where they are, and calls and returns stay paired for the CPU. An exception lands
 * where the call returns. What follows finds the return address on the stack again.
 *
 * The call's first byte has no personality: a cancellation that comes there must not land. */
.macro CALL_FUNCTION call, return
    LABEL \call
    CFI_START_IN_TICKET
    .byte 0x41 /* call *SITE_RESUME(%r11) */
    .cfi_endproc
    CFI_START_IN_TICKET
    PERSONALITY unwind_measured_call
    .byte 0xff, 0x53, SITE_RESUME
    LABEL \return
    push TICKET_RETURN_ADDRESS(%rbx)
    .cfi_endproc
    .cfi_startproc
    CFI_RBX_IN_TICKET
.endm
