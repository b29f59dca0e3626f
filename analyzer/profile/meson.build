analyzer_sources += files('build_tools.c', 'catalog.c', 'costs.c', 'distribution.c',
  'goroutines.c', 'heap.c', 'heap_names.c',
  'load.c', 'measured_time.c',
  'merge.c', 'notes.c', 'optimised.c', 'query.c', 'recorded_selectors.c', 'records.c', 'rows.c',
  'sample_idle.c', 'sample_merge.c', 'sample_sums.c', 'sampled_frames.c',
  'sampled_select.c', 'save.c',
  'single_calls.c', 'succession.c', 'tree.c', 'uncalled.c', 'window.c')
analyzer_sources += files('by_value.c', 'call_details.c')
