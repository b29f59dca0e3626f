analyzer_sources += files('binary.c', 'lines.c', 'symbolize.c')
analyzer_libraries += [dependency('libdw'), cc.find_library('iberty')]
# libiberty has an xcalloc too; ours comes first.
analyzer_libraries += declare_dependency(link_args: '-Wl,--allow-multiple-definition')
