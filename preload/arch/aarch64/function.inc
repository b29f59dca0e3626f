/* How a function in assembly starts and ends. These files carry no note for BTI, so the library's
 * own pages are never guarded. */

.macro FUNCTION name
    .p2align 4
    .globl \name
    .hidden \name
    .type \name, %function
\name:
    .cfi_startproc
.endm

.macro END name
    .cfi_endproc
    .size \name, . - \name
.endm
