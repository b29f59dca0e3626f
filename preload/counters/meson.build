core_sources += files(
  'meter.c', 'perf.c', 'perf_event.c', 'perf_group.c', 'perf_modes.c', 'run_queue.c', 'sched.c')
