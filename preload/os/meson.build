core_sources += files(
  'clock.c', 'log.c', 'memory.c', 'own_stack.c', 'safe_read.c', 'seccomp.c', 'string.c',
  'syscall.c')
injected_sources += files('thread_local.c')
text_sources = files('format.c', 'text.c')
core_sources += files('kept_descriptor.c')
