foreach name : ['causes', 'change', 'finding']
  test(name, executable('test-' + name, name + '.c', dependencies: [analyzer_dep, cmocka]))
endforeach
