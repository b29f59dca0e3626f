analyzer_sources += files('auto_choice.c', 'breakdown.c',
  'diff/caveats.c', 'diff/change.c', 'diff/comparison.c', 'diff/gate.c',
  'diff/lengths.c', 'diff/matching.c', 'diff/sampled.c', 'diff/wanted.c',
  'explain/causes.c', 'explain/origin.c',
  'explain/gap_tree.c', 'explain/slow_value.c', 'explain/tail_parts.c',
  'explain/usual_wait.c',
  'explain/tail.c', 'stack_source.c', 'why/descent.c', 'why/finding.c')
analyzer_libraries += dependency('gsl')
