# Each folder adds to these two lists. The folders come in the order of their layers, after util/
# and recording/, which the monitor shares.
analyzer_sources = files('util/background.c', 'util/json_values.c')
analyzer_libraries = [recording_dep, common_dep, dependency('jansson'), cc.find_library('m')]
subdir('source')
subdir('symbolize')
subdir('profile')
subdir('target')
subdir('unwind')
subdir('sample')
subdir('stats')
subdir('output')
subdir('cmd')

analyzer_dep = declare_dependency(
  link_with: static_library('analyzer', analyzer_sources, dependencies: analyzer_libraries),
  dependencies: analyzer_libraries)

hwprof = executable('hwprof', 'cmd/main.c', dependencies: analyzer_dep, install: true)
