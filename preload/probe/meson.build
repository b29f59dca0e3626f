core_sources += files(
  'call_tree.c', 'enter.c', 'exit.c', 'fast_asm.c', 'fast_path.c', 'fibers.c',
  'fork_guard.c', 'frames.c', 'hook.c', 'late_returns.c', 'open_calls.c',
  'personality.c', 'dummy_function.c',
  'slow_path.c', 'table.c', 'thread.c', 'thunks.c', 'tls.c')
core_sources += files('await_regions.c', 'coroutines.c', 'instance_totals.c',
  'instances.c', 'poll_fast_path.c', 'poll_watch.c', 'polls.c')
core_sources += files('budget.c', 'budget_children.c', 'budget_excess.c')
core_sources += files('wait_kind.c', 'wait_log.c', 'waits.c')
core_sources += files('argument_values.c', 'call_details.c', 'callees.c', 'value_rows.c',
  'arch' / cpu / 'arguments.c')
core_sources += files(
  'arch/offsets.c', 'arch' / cpu / 'entry_stub.c', 'arch' / cpu / 'stubs.S',
  'arch' / cpu / 'thunks.S')
if cpu == 'x86_64'
  core_sources += files('arch/x86_64/fast_path.S')
endif
