/* A function whose DWARF has lines and no parameters. Both CPUs have these instructions. */
    .text
    .globl in_assembly
    .type in_assembly, %function
in_assembly:
    .rept 16
    nop
    .endr
    ret
    .size in_assembly, . - in_assembly
    .section .note.GNU-stack, "", %progbits
