common_sources += files('debug_file.c', 'elf_file.c', 'layout.c', 'module.c', 'unwind_table.c')
common_libraries += [dependency('libelf'), dependency('liblzma')]
