# Each folder adds to these two lists.
common_sources = files('base/error.c')
common_libraries = []
subdir('select')
subdir('symbols')
subdir('events')
subdir('patch')
subdir('plan')
subdir('window')

common_dep = declare_dependency(
  link_with: static_library('common', common_sources,
    include_directories: includes, dependencies: common_libraries, pic: true),
  include_directories: includes,
  dependencies: common_libraries)
