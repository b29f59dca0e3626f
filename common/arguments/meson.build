common_sources += files('abi.c', 'parameters.c', 'resolve.c', 'types.c', 'arch' / cpu / 'abi.c')
common_libraries += [dependency('libdw')]
