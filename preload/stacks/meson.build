preload_sources += files('readable.c', 'rules.c', 'stacks.c')

# For libhwprof-unwind.so, which the parent folder builds so that it lies beside libhwprof.so.
unwind_sources = files('unwind/machine.c', 'unwind/shims.c', 'unwind/unwind.c')
unwind_dep = declare_dependency(
  include_directories: [includes, include_directories('unwind/arch' / cpu)],
  dependencies: dependency('libunwind-generic'))
