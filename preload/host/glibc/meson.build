host_sources += files(
  'agent.c', 'ancestors.c', 'configure.c', 'create_file.c', 'earlier_commands.c', 'identity.c',
  'log_line.c', 'process.c', 'run.c', 'side_stack.c', 'threads.c',
  'arch' / cpu / 'abi.c', 'arch' / cpu / 'wrappers.S')
preloaded_sources += files(
  'api.c', 'handover.c', 'inherited_filter.c', 'init.c', 'libgcc.c', 'preloaded.c', 'thread_end.c')
subdir('events')
subdir('hooks')
subdir('modules')
subdir('monitor')
subdir('signals')
