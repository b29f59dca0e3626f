analyzer_sources += files('frame_chain.c', 'ledger.c', 'method.c', 'perf_records.c', 'perf_rings.c', 'sampler.c',
  'search.c', 'stop.c', 'system_calls.c', 'task_files.c', 'tasks.c', 'tracer.c',
  'program.c', 'refusals.c', 'tracer_parent.c', 'tracer_samples.c', 'transfer.c', 'waits.c',
  'arch' / cpu / 'registers.c')
analyzer_libraries += dependency('threads')

system_call_list = []
foreach line : run_command(cc.cmd_array(), '-E', '-dM', '-include', 'sys/syscall.h', '-xc',
                           '/dev/null', check: true).stdout().split('\n')
  if line.startswith('#define SYS_')
    system_call_list += 'SYSTEM_CALL(@0@)'.format(line.split()[1].substring(4))
  endif
endforeach
configure_file(output: 'system_call_list.h',
  configuration: {'SYSTEM_CALL_LIST': ' '.join(system_call_list)})
