common_sources += files('argument_spec.c')
common_sources += files('body_name.c', 'expression.c', 'go_name.c', 'match.c', 'name.c', 'selector.c',
  'selector_file.c',
  'selector_file_open.c', 'selectors.c', 'prefilter.c', 'spelling.c', 'syntax.c', 'word_index.c')

# LLVM's demangler is all in headers, so the build machine's copy serves a cross build too.
llvm_headers = run_command(find_program('llvm-config-19', native: true), '--includedir',
  check: true).stdout().strip()
itanium_built = static_library('itanium_built', 'itanium.cc',
  include_directories: includes,
  cpp_args: ['-isystem' + llvm_headers, '-DNDEBUG', '-fno-exceptions', '-fno-rtti',
    '-fvisibility=hidden'],
  override_options: ['cpp_std=gnu++17', 'optimization=2', 'b_sanitize=none', 'b_coverage=false'],
  pic: true)
# Meson links whatever uses a C++ target with the C++ compiler. It does not do so for a copy.
itanium = custom_target('itanium', input: itanium_built, output: 'libitanium.a',
  command: ['cp', '@INPUT@', '@OUTPUT@'])

# Only operator delete comes from libstdc++, so it is linked statically.
common_libraries += declare_dependency(link_with: itanium,
  dependencies: [cc.find_library('iberty'), cc.find_library('stdc++', static: true)])
