analyzer_sources += files('destination.c', 'launch.c', 'libraries.c', 'library.c', 'program.c',
  'commands.c', 'changer.c', 'child.c', 'go_heap.c', 'go_heap_layout.c', 'go_heaps.c',
  'injector.c', 'live_samples.c', 'log_writer.c', 'undo.c', 'watch.c')

prefix = get_option('prefix')
configure_file(output: 'install_paths.h', configuration: {
  'INSTALL_BINDIR': '"@0@"'.format(prefix / get_option('bindir')),
  'INSTALL_LIBDIR': '"@0@"'.format(prefix / get_option('libdir'))})
