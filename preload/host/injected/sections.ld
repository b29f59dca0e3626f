/* Adds to the linker's own script what the injected core needs to know of its image. */
SECTIONS {
    thread_locals : ALIGN(16) {
        PROVIDE_HIDDEN(thread_locals_start = .);
        KEEP(*(thread_locals))
        PROVIDE_HIDDEN(thread_locals_end = .);
    }
} INSERT AFTER .data;

SECTIONS {
    .bss.lasting : ALIGN(64) {
        PROVIDE_HIDDEN(lasting_start = .);
        *(.bss.lasting)
    }
} INSERT AFTER .bss;

ASSERT(SIZEOF(thread_locals) <= 592, "raise VARIABLES_BYTES in preload/os/thread_local.c, and this")
