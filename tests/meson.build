cmocka = dependency('cmocka')

subdir('unit/select')
subdir('unit/patch')
subdir('unit/go')
if get_option('library')
  subdir('unit/preload')
endif
if get_option('analyzer')
  subdir('unit/analyzer')
  subdir('unit/control')
  subdir('unit/stats')
  subdir('unit/output')
  subdir('unit/cmd')
endif
