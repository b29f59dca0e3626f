foreach name, source : {'bpf': '../common/control/cbpf.c', 'histogram': 'recording/histogram.c'}
  test('preload_' + name,
    executable('preload_' + name, name + '.c', '../../../preload' / source,
      include_directories: includes, dependencies: cmocka), suite: 'preload')
endforeach

if get_option('library')
  foreach name : ['heap_blocks', 'patches']
    test('preload_' + name,
      executable('preload_' + name, name + '.c', link_with: core,
        include_directories: includes, dependencies: [cmocka, dependency('threads')]),
      suite: 'preload')
  endforeach
endif
