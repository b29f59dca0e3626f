core_sources += files(
  'calibrate.c', 'calibrate_polls.c', 'session.c')
