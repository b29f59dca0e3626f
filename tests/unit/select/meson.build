foreach name : ['selectors', 'events', 'settings', 'address']
  test('select_' + name,
    executable('select_' + name, name + '.c', dependencies: [common_dep, cmocka]), suite: 'select')
endforeach

if get_option('fuzzers')
  sanitize = ['-fsanitize=address,undefined', '-fno-sanitize-recover=all']
  fuzzed_common = static_library('fuzzed_common', common_sources, include_directories: includes,
    dependencies: common_libraries, c_args: sanitize + '-fsanitize=fuzzer-no-link')
  foreach name : ['selectors', 'elf']
    executable('fuzz_' + name, '../../fuzz' / name + '.c', include_directories: includes,
      link_with: fuzzed_common, dependencies: common_libraries,
      c_args: sanitize + '-fsanitize=fuzzer', link_args: sanitize + '-fsanitize=fuzzer')
  endforeach
  foreach name : ['monitor', 'readings']
    executable('fuzz_' + name, '../../fuzz' / name + '.c', monitor_sources,
      include_directories: includes,
      link_with: fuzzed_common, dependencies: [common_libraries, monitor_libraries],
      c_args: sanitize + '-fsanitize=fuzzer', link_args: sanitize + '-fsanitize=fuzzer')
  endforeach
endif
