analyzer_sources += files('caption.c', 'columns.c', 'interval.c', 'rows.c', 'sampled.c',
  'screen.c', 'sheet.c')
analyzer_libraries += dependency('ncursesw')
