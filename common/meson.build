if cpu == 'x86_64' and cc.has_header('Zydis/Zydis.h')
  # Zydis has no pkg-config file on Debian, so its header is asked for the version.
  zydis_major = cc.compute_int('ZYDIS_VERSION_MAJOR(ZYDIS_VERSION)', low: 0, high: 64,
    prefix: '#include <Zydis/Zydis.h>')
  if zydis_major < 4
    error('hwprof needs Zydis 4 or later, as in Debian 12 and Ubuntu 24.04; this is Zydis',
      zydis_major)
  endif
endif

# Each folder adds to these two lists.
common_sources = files('util/error.c', 'util/near_miss.c')
common_libraries = []
subdir('select')
subdir('elf')
subdir('go')
subdir('config')
subdir('patch')
subdir('arguments')
subdir('plan')
subdir('control')
subdir('unwind')

common_dep = declare_dependency(
  link_with: static_library('common', common_sources,
    include_directories: includes, dependencies: common_libraries, pic: true),
  include_directories: includes,
  dependencies: common_libraries)
