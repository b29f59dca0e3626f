# Always optimised, so that the floor does not depend on the build type.
executable('calls', 'calls.c', 'loops.c', 'functions.S',
  include_directories: includes, dependencies: dependency('threads'),
  c_args: '-fno-builtin', override_options: ['optimization=2', 'b_sanitize=none'])

executable('sampled', 'sampled.c', override_options: ['optimization=2', 'b_sanitize=none'])

executable('loader', 'loader.c', override_options: ['optimization=2', 'b_sanitize=none'])
foreach number : range(8)
  shared_module('plugin@0@'.format(number), 'plugin.c',
    override_options: ['optimization=2', 'b_sanitize=none'])
endforeach

executable('standstill', 'standstill.c', dependencies: dependency('threads'),
  override_options: ['optimization=2', 'b_sanitize=none'])
