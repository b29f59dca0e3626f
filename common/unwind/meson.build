common_sources += files('machine.c', 'rules.c')
common_libraries += dependency('libunwind-generic')
