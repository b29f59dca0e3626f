foreach name : ['ledger', 'refusals', 'registers', 'ring', 'sample_set', 'searches', 'sections',
  'text', 'unwind']
  test('analyzer_' + name,
    executable('analyzer_' + name, name + '.c', dependencies: [analyzer_dep, cmocka]),
    suite: 'analyzer')
endforeach

if get_option('fuzzers')
  executable('fuzz_reader', '../../fuzz/reader.c', util_sources, recording_sources,
    analyzer_sources,
    dependencies: analyzer_libraries,
    c_args: ['-fsanitize=fuzzer,address,undefined', '-fno-sanitize-recover=all'],
    link_args: '-fsanitize=fuzzer,address,undefined')
endif
