injector_sources = files(
  'agent.c', 'at_exec.c', 'attach.c', 'borrow.c', 'call_frames.c', 'change.c', 'core.c',
  'detach.c', 'family.c', 'filters.c', 'inject.c', 'main.c', 'process.c', 'refusal.c', 'run.c',
  'rewrite.c', 'selection.c', 'stack.c', 'standstill.c',
  'start.c', 'stop.c', 'switch.c', 'thunk_removal.c', 'tracee.c', 'arch' / cpu / 'cpu.c')
