# The parent folder builds the program, so that it lies beside libhwprof.so.
monitor_sources = files(
  'configure.c', 'connection.c', 'follow_exec.c', 'host_file.c', 'hosts.c', 'mapped_file.c',
  'output.c', 'perf_groups.c', 'readings.c', 'reminder.c', 'tasks.c',
  'watch.c', 'planning.c', 'selection.c', 'server.c')
monitor_libraries = [dependency('threads')]

monitor_sources += files('unwind/table.c')

monitor_sources += files('fold/choice.c', 'fold/folding.c', 'fold/listing.c', 'fold/replace.c',
  'mentions.c')
monitor_libraries += recording_dep
