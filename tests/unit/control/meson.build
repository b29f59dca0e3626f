test('control_window', executable('control_window', 'window.c', dependencies: [analyzer_dep, cmocka]))
test('control_run_variable',
  executable('control_run_variable', 'run_variable.c', dependencies: [common_dep, cmocka]))
