analyzer_sources += files('binary.c', 'lines.c', 'symbolize.c')
analyzer_libraries += dependency('libdw')
