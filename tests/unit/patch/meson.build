patch_tests = {
  'relocate': files('listing.c', cpu / 'relocate.c'),
  'plan': files('sample.c', cpu / 'plan.c'),
  'equivalence': files('equivalence.c', 'random_module.c', cpu / 'machine.c'),
}
foreach name, sources : patch_tests
  test('patch_' + name,
    executable('patch_' + name, sources, dependencies: [common_dep, cmocka]), suite: 'patch')
endforeach

if get_option('fuzzers')
  executable('fuzz_patch', '../../fuzz/patch.c', patch_sources, include_directories: includes,
    dependencies: common_libraries,
    c_args: '-fsanitize=fuzzer,address,undefined', link_args: '-fsanitize=fuzzer,address,undefined')
endif
