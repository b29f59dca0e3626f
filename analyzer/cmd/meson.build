analyzer_sources += files('control.c', 'diff/compare.c', 'diff/diff.c', 'diff/request_options.c',
  'doctor/advice.c', 'doctor/attach_trial.c', 'doctor/bench_child.c', 'doctor/bench_run.c',
  'doctor/doctor.c', 'doctor/print.c', 'doctor/system_info.c', 'explain.c', 'export.c', 'heap.c',
  'list/list.c', 'list/print.c', 'operands.c', 'options.c', 'record/attach.c',
  'record/automatic.c', 'record/daemons.c',
  'record/guard.c', 'record/heap_run.c',
  'record/named_process.c', 'record/other_user.c', 'record/record.c',
  'record/report_file.c', 'record/run_settings.c', 'record/running.c',
  'record/inlined_names.c', 'record/sampling.c', 'record/wrapped.c', 'report.c', 'save.c',
  'serve.c', 'top.c', 'why/search.c', 'why/subject.c', 'why/why.c')
analyzer_sources += files('../output/explain/gap_json.c', '../output/explain/gap_text.c',
  '../output/why/answer.c')

# The library has to find this function in a stripped hwprof too.
analyzer_libraries += declare_dependency(
  link_args: '-Wl,--export-dynamic-symbol=hwprof_bench_call')
analyzer_sources += files('slowest.c', '../output/slow_calls.c')
