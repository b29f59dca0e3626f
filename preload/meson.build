# Each folder adds to one of these lists. The core's come in the order of their layers.
core_sources = files('../common/control/cbpf.c', '../common/control/gap.c')
preloaded_core_sources = []
preloaded_sources = []
injected_sources = []
host_sources = files(
  '../common/control/file_name.c',
  '../common/control/message.c', '../common/plan/advice.c', '../common/select/selector_file_open.c',
  '../common/util/error.c', '../common/control/command.c', '../common/control/observe.c',
  '../common/elf/arch' / cpu / 'machine.c', '../common/control/arch' / cpu / 'borrow.S')
subdir('arch')
subdir('os')
subdir('recording')
subdir('counters')
subdir('code')
subdir('unwind')
subdir('probe')
subdir('collect')
subdir('session')
subdir('go')
subdir('host/glibc')
subdir('host/injected')
subdir('injector')

# The probe runs between a caller and its callee, where every register is live and libc may be
# patched. So the compiler may use no vector register and add no call.
probe_flags = ['-mgeneral-regs-only', '-fno-stack-protector', '-U_FORTIFY_SOURCE']
probe_flags += cpu == 'aarch64' ? ['-mno-outline-atomics'] : []

# The library is never built with a sanitizer, whose runtime the host does not have.
library_options = ['b_sanitize=none', 'b_coverage=false']
library_link_flags = ['-Wl,-z,now', '-Wl,-z,nodelete', '-Wl,--exclude-libs,ALL']
# The injector finds its way in by the entry point.
library_link_flags += ['-Wl,-e,agent_interface']

core = static_library('core', core_sources, preloaded_core_sources,
  include_directories: includes,
  c_args: probe_flags,
  override_options: library_options + ['optimization=2'],
  pic: true)

# This link fails if the core imports anything from libc.
shared_library('core-alone',
  link_whole: core,
  link_args: ['-nostdlib', '-Wl,-z,defs', '-lgcc'],
  override_options: library_options)

libhwprof = shared_library('hwprof', host_sources, preloaded_sources, text_sources,
  include_directories: includes,
  c_args: probe_flags,
  link_whole: core,
  link_args: library_link_flags + ['-Wl,-z,initfirst'],
  override_options: library_options + ['optimization=2'],
  install: true)

# What only the preloaded library calls falls away, and with it the need for libc.
shared_library('hwprof-injected', core_sources, host_sources, injected_sources, text_sources,
  include_directories: includes,
  c_args: probe_flags + ['-DHWPROF_INJECTED', '-ffunction-sections'],
  link_args: library_link_flags + ['-nostdlib', '-Wl,-z,defs', '-Wl,-z,norelro', '-Wl,-Bsymbolic',
    '-Wl,--gc-sections', '-Wl,--eh-frame-hdr', '-Wl,-T,' + injected_script, '-lgcc'],
  link_depends: injected_script,
  override_options: library_options + ['optimization=2'],
  install: true)

executable('hwprof-monitor', 'monitor/main.c', monitor_sources,
  dependencies: [common_dep, monitor_libraries],
  install: true,
  install_dir: get_option('libdir'))

executable('hwprof-injector', injector_sources, '../common/control/arch' / cpu / 'borrow.S',
  dependencies: [common_dep, dependency('libdw')],
  install: true,
  install_dir: get_option('libdir'))
