test('change', executable('test-change', 'change.c', dependencies: [analyzer_dep, cmocka]))
