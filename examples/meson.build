executable('kvstore', 'storage/log.c', 'storage/main.c', 'storage/store.c', 'storage/table.c',
  include_directories: includes, dependencies: dependency('threads'))
