core_sources += files(
  'heap.c', 'heap_balance.c', 'heap_blocks.c', 'heap_odds.c', 'heap_sites.c', 'io.c', 'live_heap.c',
  'regions.c', 'software_counters.c', 'stacks.c', 'wait_hooks.c')
if cpu == 'x86_64'
  preloaded_core_sources += files('arch/x86_64/heap.S')
endif
