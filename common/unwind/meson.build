common_sources += files('machine.c', 'rules.c', 'signing.c')
common_libraries += dependency('libunwind-generic')
