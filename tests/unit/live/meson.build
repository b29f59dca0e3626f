foreach name : ['address', 'advice', 'series', 'window']
  test('live ' + name, executable('test_' + name, name + '.c', dependencies: [analyzer_dep, cmocka]))
endforeach
