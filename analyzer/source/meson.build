analyzer_sources += files(
  # Files and their DWARF
  'binary.c', 'debug_info.c', 'split_unit.c', 'die.c', 'scopes.c',
  # What the DWARF says
  'lines.c', 'function_index.c', 'function_walk.c', 'index_cache.c',
  # Source functions against machine functions
  'source_module.c', 'caveats.c', 'inlined_everywhere.c', 'sharing.c', 'recursion.c',
  'erased.c', 'go_inlining.c', 'source_text.c', 'machine_code.c', 'name_list.c',
  'runtime_names.c',
  # What functions call
  'call_graph.c')
analyzer_libraries += [dependency('libdw'), dependency('threads')]
