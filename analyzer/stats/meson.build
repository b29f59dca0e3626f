analyzer_sources += files('auto_choice.c', 'breakdown.c',
  'diff/caveats.c', 'diff/change.c', 'diff/comparison.c', 'diff/gate.c',
  'diff/lengths.c', 'diff/matching.c', 'diff/sampled.c', 'diff/wanted.c',
  'explain/causes.c', 'explain/origin.c',
  'explain/goroutine_callees.c',
  'explain/tail.c', 'stack_source.c')
analyzer_libraries += dependency('gsl')
