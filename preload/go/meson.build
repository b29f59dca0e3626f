if cpu == 'x86_64'
  core_sources += files(
    'calibrate.c', 'calls.c', 'figures.c', 'go.c', 'goroutine.c', 'hooks.c', 'nodes.c', 'waits.c',
    'worker.c',
    'arch/x86_64/points.c', 'arch/x86_64/signals.c', 'arch/x86_64/stubs.S')
else
  core_sources += files('arch' / cpu / 'unsupported.c')
endif
