analyzer_sources += files('caveats.c', 'event_value.c', 'heap_json.c', 'heap_text.c', 'prose.c',
  'stack_text.c', 'wait_text.c',
  'diff/json.c', 'diff/text.c', 'explain/json.c', 'explain/text.c')
subdir('report')
subdir('export')
subdir('top')
subdir('serve')
