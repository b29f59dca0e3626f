analyzer_sources += files('inlined.c', 'libraries.c', 'list.c', 'print.c')
analyzer_libraries += dependency('libdw')
