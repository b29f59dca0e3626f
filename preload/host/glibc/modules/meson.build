host_sources += files(
  'changes.c', 'install.c', 'lock.c', 'misses.c', 'modules.c', 'namespaces.c', 'peers.c', 'phdr.c',
  'plan_request.c', 'planning.c', 'reselect.c', 'retired.c', 'selection.c', 'selectors.c',
  'sites.c', 'take_off.c', 'unwind_rules.c')
preloaded_sources += files('loader.c', 'stop_threads.c')
