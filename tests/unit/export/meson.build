test('export_bars', executable('export_bars', 'bars.c', dependencies: [analyzer_dep, cmocka]))
