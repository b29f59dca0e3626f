foreach name : ['causes', 'change']
  test(name, executable('test-' + name, name + '.c', dependencies: [analyzer_dep, cmocka]))
endforeach
