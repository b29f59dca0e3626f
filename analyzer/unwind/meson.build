analyzer_sources += files(
  # Files and processes
  'fault_guard.c', 'process_memory.c', 'code_file.c', 'address_space.c', 'own_code.c',
  # From registers to a stack
  'frame_table.c', 'places.c', 'step.c', 'walk.c', 'arch' / cpu / 'cpu.c',
  # Names
  'namer.c', 'measurable.c', 'unwinder.c')
if cpu == 'x86_64'
  analyzer_sources += files('arch/x86_64/code_rules.c')
endif
