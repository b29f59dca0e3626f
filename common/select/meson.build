common_sources += files('expression.c', 'match.c', 'name.c', 'near_miss.c', 'selector.c',
  'selector_file.c', 'selectors.c', 'sieve.c', 'spelling.c', 'syntax.c', 'word_index.c')
common_libraries += cc.find_library('iberty')
